//! Which rule of a VirtualService takes a request, and why the earlier ones do not.

use serde_json::Value;

pub(crate) use super::request::TraceRequest;
use super::request::{Obstacle, narrows, serves};
use crate::api::object::Object;
use crate::routing::RouteTarget;
use crate::routing::read::{self, Rule};

/// Istio's name for the sidecars, as a gateway.
pub(crate) const MESH: &str = "mesh";

/// A request's way through one VirtualService.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Walk {
    pub(crate) virtual_service: String,
    /// `mesh`, or a Gateway as `namespace/name`.
    pub(crate) gateway: String,
    /// Why the request never comes to this VirtualService.
    pub(crate) bypassed: Option<String>,
    /// In order, up to the one that is taken. If none is, the proxy answers 404.
    pub(crate) attempts: Vec<RuleAttempt>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RuleAttempt {
    /// The delegate that holds the rule, if one does.
    pub(crate) delegate: Option<String>,
    pub(crate) rule: Rule,
    pub(crate) outcome: RuleOutcome,
    /// Who gets copies, and of what percentage of the requests.
    pub(crate) mirrors: Vec<(String, f64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RuleOutcome {
    Taken,
    /// Why not.
    Skipped(String),
    /// Taken if this holds, which the request does not tell.
    Depends(String),
}

impl Walk {
    pub(crate) fn is_taken(&self) -> bool {
        self.attempts.last().is_some_and(|attempt| attempt.outcome == RuleOutcome::Taken)
    }
}

fn qualified(gateway: &str, namespace: &str) -> String {
    match (gateway.split_once('/'), gateway.split('.').collect::<Vec<_>>().as_slice()) {
        _ if gateway == MESH => MESH.to_owned(),
        (Some((".", name)), _) => format!("{namespace}/{name}"),
        (Some(_), _) => gateway.to_owned(),
        (None, [name, namespace, ..]) => format!("{namespace}/{name}"),
        (None, _) => format!("{namespace}/{gateway}"),
    }
}

fn listed(holder: &Value, namespace: &str) -> Vec<String> {
    holder["gateways"].items().iter().map(|gateway| qualified(gateway.text(), namespace)).collect()
}

/// Where a VirtualService's rules apply, unless a `match` says otherwise.
pub(crate) fn gateways(vs: &Value) -> Vec<String> {
    Some(listed(&vs["spec"], vs.namespace())).filter(|all| !all.is_empty()).unwrap_or_else(|| vec![MESH.to_owned()])
}

/// Follows a request through `vs`. Its delegates are looked for in `known`.
pub(crate) fn walk(vs: &Value, known: &[&Value], target: &RouteTarget, request: &TraceRequest) -> Walk {
    let bound = gateways(vs);
    let usual = bound.iter().find(|gateway| *gateway == MESH).or(bound.first()).map_or(MESH, String::as_str);
    let asked = request.gateway.as_deref();
    // A bare name stands for the Gateway of that name, in whichever namespace.
    let named = bound.iter().find(|gateway| gateway.rsplit('/').next() == asked).map(String::as_str);
    let gateway = qualified(named.or(asked).unwrap_or(usual), vs.namespace());
    let bypassed = match request.authority() {
        _ if !bound.contains(&gateway) => Some(format!("it applies only to {}", bound.join(", "))),
        Some(host) if !serves(vs, host) => Some(format!("its hosts do not include {host}")),
        _ if vs["spec"]["http"].items().is_empty() => Some("it has no http rules".to_owned()),
        _ => None,
    };
    let walker = Walker { known, target, request, gateway: &gateway };
    let attempts = if bypassed.is_some() { Vec::new() } else { walker.rules(vs, None) };
    Walk { virtual_service: vs.name().to_owned(), gateway, bypassed, attempts }
}

struct Walker<'a> {
    known: &'a [&'a Value],
    target: &'a RouteTarget,
    request: &'a TraceRequest,
    gateway: &'a str,
}

impl Walker<'_> {
    /// `parent` is the rule that delegates to `vs`, and how the request fared with it.
    fn rules(&self, vs: &Value, parent: Option<(&Value, &RuleOutcome)>) -> Vec<RuleAttempt> {
        let mut attempts = Vec::new();
        for (stored, rule) in vs["spec"]["http"].items().iter().zip(read::rules(vs, self.target)) {
            let outcome = match (self.judge(stored, vs.namespace()), parent) {
                (_, Some((parent, _))) if !stays_within(parent, stored) => {
                    RuleOutcome::Skipped("istiod drops it: its match is not within the delegating rule's".into())
                }
                (RuleOutcome::Taken, Some((_, above))) => above.clone(),
                (RuleOutcome::Depends(own), Some((_, RuleOutcome::Depends(above)))) => {
                    RuleOutcome::Depends(format!("({above}) and ({own})"))
                }
                (outcome, _) => outcome,
            };
            let is_child = |child: &&&Value| {
                let to = &stored["delegate"];
                to["name"] == child.name() && to["namespace"].as_str().unwrap_or(vs.namespace()) == child.namespace()
            };
            let enters = parent.is_none() && !matches!(outcome, RuleOutcome::Skipped(_));
            // istiod puts a delegate's rules in the parent rule's place, so what none takes goes on to the next.
            match self.known.iter().find(is_child).filter(|_| enters) {
                Some(child) => attempts.extend(self.rules(child, Some((stored, &outcome)))),
                None => {
                    let inherited = || parent.map(|(parent, _)| mirrors(parent)).unwrap_or_default();
                    let mirrors = Some(mirrors(stored)).filter(|own| !own.is_empty()).unwrap_or_else(inherited);
                    let outcome = match outcome {
                        RuleOutcome::Taken if stored["delegate"].is_object() => {
                            RuleOutcome::Depends("its delegate, which was not found here, has a rule for it".into())
                        }
                        outcome => outcome,
                    };
                    attempts.push(RuleAttempt {
                        delegate: parent.map(|_| vs.name().to_owned()),
                        rule,
                        outcome,
                        mirrors,
                    });
                }
            }
            if attempts.last().is_some_and(|attempt| attempt.outcome == RuleOutcome::Taken) {
                break;
            }
        }
        attempts
    }

    fn judge(&self, rule: &Value, namespace: &str) -> RuleOutcome {
        let (mut failures, mut conditions) = (Vec::new(), Vec::new());
        for entry in rule["match"].items() {
            let only = listed(entry, namespace);
            let mut obstacles = self.request.obstacles(entry, only.is_empty());
            if !only.is_empty() && only.iter().all(|gateway| gateway != self.gateway) {
                obstacles.insert(0, Obstacle::Fails(format!("is only for {}", only.join(", "))));
            }
            let (mut failed, mut open) = (None, Vec::new());
            for obstacle in obstacles {
                match obstacle {
                    Obstacle::Fails(why) => failed = failed.or(Some(why)),
                    Obstacle::Open(condition) => open.push(condition),
                }
            }
            match failed {
                Some(why) => failures.push(why),
                None if open.is_empty() => return RuleOutcome::Taken,
                None => conditions.push(open.join(" and ")),
            }
        }
        failures.dedup();
        match (conditions.is_empty(), failures.is_empty()) {
            (false, _) => RuleOutcome::Depends(conditions.join(", or ")),
            (true, false) => RuleOutcome::Skipped(failures.join("; or ")),
            (true, true) => RuleOutcome::Taken,
        }
    }
}

fn stays_within(parent: &Value, child: &Value) -> bool {
    let above = parent["match"].items();
    above.is_empty() || child["match"].items().iter().all(|entry| above.iter().any(|parent| narrows(parent, entry)))
}

fn mirrors(rule: &Value) -> Vec<(String, f64)> {
    // A percentage that is there but empty is 0.
    let percent = |given: &Value| given.as_object().map(|_| given["value"].as_f64().unwrap_or(0.0));
    let one = rule.get("mirror").map(|to| (to, percent(&rule["mirrorPercentage"]).or(rule["mirrorPercent"].as_f64())));
    let many = rule["mirrors"].items().iter().map(|mirror| (&mirror["destination"], percent(&mirror["percentage"])));
    let name = |to: &Value| match to["subset"].text() {
        "" => to["host"].text().to_owned(),
        subset => format!("{} subset {subset}", to["host"].text()),
    };
    let all = one.into_iter().chain(many).map(|(to, percent)| (name(to), percent.unwrap_or(100.0)));
    all.filter(|(_, percent)| *percent > 0.0).collect()
}
