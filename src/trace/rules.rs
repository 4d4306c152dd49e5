//! Which rule of a VirtualService takes a request, and why the earlier ones do not.

use serde_json::Value;

use super::request::TraceRequest;
use crate::api::Object;
use crate::routing::gateway_merge::is_catch_all;
use crate::routing::gateways::{self, MESH};
use crate::routing::virtual_service::is_copy;
use crate::routing::{RouteTarget, Rule, delegate, match_entries, read};

/// A request's way through one VirtualService.
pub(crate) struct Walk {
    pub(crate) namespace: String,
    pub(crate) virtual_service: String,
    /// `mesh`, or a Gateway as `namespace/name`.
    pub(crate) gateway: String,
    /// Why the request never comes to this VirtualService.
    pub(crate) bypassed: Option<String>,
    /// In order, up to the one that is taken.
    pub(crate) attempts: Vec<RuleAttempt>,
    /// Whether a proxy may answer 404 because no rule takes the request.
    pub(crate) may_fail: bool,
    /// Whether a sidecar may use Istio's default route, for want of a rule.
    pub(crate) may_use_default: bool,
}

pub(crate) struct RuleAttempt {
    /// The delegate that holds the rule, if one does.
    pub(crate) delegate: Option<String>,
    pub(crate) rule: Rule,
    pub(crate) outcome: RuleOutcome,
    /// Who gets copies, and of what percentage of the requests.
    pub(crate) mirrors: Vec<(String, f64)>,
    /// Whether a gateway tries it only after the other VirtualServices' rules.
    pub(crate) is_catch_all: bool,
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

/// Follows a request through one list of `vs`. Its delegates are looked for in `known`.
pub(crate) fn walk(vs: &Value, protocol: &str, known: &[&Value], target: &RouteTarget, request: &TraceRequest) -> Walk {
    let gateway = entry_gateway(vs, request);
    let bypassed = why_bypassed(vs, protocol, &gateway, request);
    let mut attempts = Vec::new();
    if bypassed.is_none() {
        attempts = RuleMatcher { protocol, known, target, request, gateway: &gateway }.try_rules(vs, None);
    }
    let (namespace, virtual_service) = (vs.namespace().to_owned(), vs.name().to_owned());
    let mut walk =
        Walk { namespace, virtual_service, gateway, bypassed, attempts, may_fail: false, may_use_default: false };
    walk.may_fail = walk.bypassed.is_none() && !walk.is_taken() && protocol == "http";
    walk
}

/// Where the request enters: where it says, or else the mesh or the VirtualService's first Gateway.
pub(super) fn entry_gateway(vs: &Value, request: &TraceRequest) -> String {
    let bound = gateways::of(vs);
    let gateway = match request.gateway.as_deref() {
        // A bare name stands for the Gateway of that name, in whichever namespace.
        Some(asked) => {
            bound.iter().map(String::as_str).find(|it| it.rsplit('/').next() == Some(asked)).unwrap_or(asked)
        }
        None if bound.iter().any(|gateway| gateway == MESH) => MESH,
        None => bound.first().map_or(MESH, String::as_str),
    };
    gateways::qualified(gateway, vs.namespace())
}

fn why_bypassed(vs: &Value, protocol: &str, gateway: &str, request: &TraceRequest) -> Option<String> {
    let bound = gateways::of(vs);
    if !bound.iter().any(|bound| bound == gateway) {
        return Some(format!("it applies only to {}", bound.join(", ")));
    }
    if let Some(host) = request.authority()
        && !lists_host(vs, host)
    {
        return Some(format!("its hosts do not include {host}"));
    }
    if vs["spec"][protocol].items().is_empty() {
        return Some(format!("it has no {protocol} rules"));
    }
    None
}

fn lists_host(vs: &Value, authority: &str) -> bool {
    let asked = authority.split(':').next().unwrap_or(authority).to_ascii_lowercase();
    // A caller may leave out the end of a Service's name.
    let is_shortened = |host: &str| host.contains(".svc.") && host.starts_with(&format!("{asked}."));
    gateways::hosts(vs).iter().any(|host| gateways::covers(host, &asked) || is_shortened(host))
}

struct RuleMatcher<'a> {
    protocol: &'a str,
    known: &'a [&'a Value],
    target: &'a RouteTarget,
    request: &'a TraceRequest,
    gateway: &'a str,
}

impl RuleMatcher<'_> {
    /// `parent` is the rule that delegates to `vs`, and its outcome.
    fn try_rules(&self, vs: &Value, parent: Option<(&Value, &RuleOutcome)>) -> Vec<RuleAttempt> {
        let mut attempts = Vec::new();
        for mut rule in read::rules(vs, self.target).into_iter().filter(|rule| rule.protocol == self.protocol) {
            let json = &vs["spec"][rule.protocol][rule.index];
            // A short host means a Service beside the VirtualService.
            for to in rule.destinations.iter_mut().filter(|to| !to.host.contains('.')) {
                if !["", self.target.namespace.as_str()].contains(&vs.namespace()) {
                    to.host = format!("{}.{}.svc.cluster.local", to.host, vs.namespace());
                }
            }
            let mut outcome = self.outcome(json, vs.namespace());
            let mut mirrors = mirrors_of(json);
            let mut delegate = None;
            let mut takes_everything = match_entries(json).iter().any(is_catch_all);
            if let Some((parent_rule, parent_outcome)) = parent {
                if is_spare_copy(json, parent_rule) {
                    continue;
                }
                delegate = Some(vs.name().to_owned());
                outcome = outcome_in_delegate(json, outcome, parent_rule, parent_outcome);
                takes_everything &= match_entries(parent_rule).iter().any(is_catch_all);
                if mirrors.is_empty() {
                    mirrors = mirrors_of(parent_rule);
                }
            }
            if parent.is_none()
                && !matches!(outcome, RuleOutcome::Skipped(_))
                && let Some(child) = delegate::find(vs, json, self.known)
            {
                // istiod puts a delegate's rules in the parent rule's place, so what none takes goes on to the next.
                attempts.extend(self.try_rules(child, Some((json, &outcome))));
            } else {
                if outcome == RuleOutcome::Taken && json["delegate"].is_object() {
                    outcome = RuleOutcome::Depends("its delegate, which was not found here, has a rule for it".into());
                }
                attempts.push(RuleAttempt { delegate, rule, outcome, mirrors, is_catch_all: takes_everything });
            }
            if attempts.last().is_some_and(|attempt| attempt.outcome == RuleOutcome::Taken) {
                break;
            }
        }
        attempts
    }

    fn outcome(&self, rule: &Value, namespace: &str) -> RuleOutcome {
        let (mut failures, mut conditions) = (Vec::new(), Vec::new());
        for entry in rule["match"].items() {
            let gateways = gateways::listed(entry, namespace);
            if !gateways.is_empty() && gateways.iter().all(|gateway| gateway != self.gateway) {
                failures.push(format!("is only for {}", gateways.join(", ")));
                continue;
            }
            let unmet = self.request.unmet_conditions(entry, gateways.is_empty());
            if let Some(first) = unmet.failed.into_iter().next() {
                failures.push(first);
            } else if unmet.undecided.is_empty() {
                return RuleOutcome::Taken;
            } else {
                conditions.push(unmet.undecided.join(" and "));
            }
        }
        failures.dedup();
        if !conditions.is_empty() {
            RuleOutcome::Depends(conditions.join(", or "))
        } else if !failures.is_empty() {
            RuleOutcome::Skipped(failures.join("; or "))
        } else {
            RuleOutcome::Taken
        }
    }
}

/// A delegate's rule takes a request only if the delegating rule does too.
fn outcome_in_delegate(rule: &Value, outcome: RuleOutcome, parent: &Value, above: &RuleOutcome) -> RuleOutcome {
    if delegate::merged_match(parent, rule).is_empty() {
        return RuleOutcome::Skipped("istiod drops it: its match is not within the delegating rule's".into());
    }
    match (outcome, above) {
        (RuleOutcome::Taken, _) => above.clone(),
        (RuleOutcome::Depends(own), RuleOutcome::Depends(above)) => {
            RuleOutcome::Depends(format!("({above}) and ({own})"))
        }
        (outcome, _) => outcome,
    }
}

/// A match step writes a copy for each value of the parent's `ignoreUriCase`. Whether this is the one that istiod drops.
fn is_spare_copy(rule: &Value, parent: &Value) -> bool {
    let conflicts = |above| delegate::conflict(above, &rule["match"][0]) == Some("ignoreUriCase");
    is_copy(rule) && delegate::merged_match(parent, rule).is_empty() && parent["match"].items().iter().any(conflicts)
}

fn mirrors_of(rule: &Value) -> Vec<(String, f64)> {
    // A percentage that is there but empty is 0.
    let percentage = |given: &Value| given.is_object().then(|| given["value"].as_f64().unwrap_or(0.0));
    let mut mirrors = Vec::new();
    let mut add = |to: &Value, percent: Option<f64>| {
        let name = match to["subset"].text() {
            "" => to["host"].text().to_owned(),
            subset => format!("{} subset {subset}", to["host"].text()),
        };
        mirrors.push((name, percent.unwrap_or(100.0)));
    };
    if let Some(to) = rule.get("mirror") {
        add(to, percentage(&rule["mirrorPercentage"]).or(rule["mirrorPercent"].as_f64()));
    }
    for mirror in rule["mirrors"].items() {
        add(&mirror["destination"], percentage(&mirror["percentage"]));
    }
    mirrors.retain(|(_, percent)| *percent > 0.0);
    mirrors
}
