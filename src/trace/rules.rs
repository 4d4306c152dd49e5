//! Which rule of a VirtualService takes a request, and why the earlier ones do not.

use serde_json::Value;

use super::request::TraceRequest;
use crate::api::Object;
use crate::routing::{RouteTarget, Rule, StringMatch, read};

/// Istio's name for the sidecars, as a gateway.
pub(crate) const MESH: &str = "mesh";

/// A request's way through one VirtualService.
pub(crate) struct Walk {
    pub(crate) virtual_service: String,
    /// `mesh`, or a Gateway as `namespace/name`.
    pub(crate) gateway: String,
    /// Why the request never comes to this VirtualService.
    pub(crate) bypassed: Option<String>,
    /// In order, up to the one that is taken. If none is, the proxy answers 404.
    pub(crate) attempts: Vec<RuleAttempt>,
}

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

/// A gateway as `namespace/name`, from any of the forms that Istio takes.
fn qualified(gateway: &str, namespace: &str) -> String {
    if gateway == MESH {
        return MESH.to_owned();
    }
    if let Some(name) = gateway.strip_prefix("./") {
        return format!("{namespace}/{name}");
    }
    if gateway.contains('/') {
        return gateway.to_owned();
    }
    let mut labels = gateway.split('.');
    let name = labels.next().unwrap_or_default();
    format!("{}/{name}", labels.next().unwrap_or(namespace))
}

/// The `gateways` of a spec or of a `match` entry.
fn listed_gateways(json: &Value, namespace: &str) -> Vec<String> {
    json["gateways"].items().iter().map(|gateway| qualified(gateway.text(), namespace)).collect()
}

/// Where a VirtualService's rules apply, unless a `match` says otherwise.
pub(crate) fn gateways(vs: &Value) -> Vec<String> {
    let listed = listed_gateways(&vs["spec"], vs.namespace());
    if listed.is_empty() { vec![MESH.to_owned()] } else { listed }
}

/// Follows a request through `vs`. Its delegates are looked for in `known`.
pub(crate) fn walk(vs: &Value, known: &[&Value], target: &RouteTarget, request: &TraceRequest) -> Walk {
    let gateway = entry_gateway(vs, request);
    let bypassed = why_bypassed(vs, &gateway, request);
    let mut attempts = Vec::new();
    if bypassed.is_none() {
        attempts = RuleMatcher { known, target, request, gateway: &gateway }.try_rules(vs, None);
    }
    Walk { virtual_service: vs.name().to_owned(), gateway, bypassed, attempts }
}

/// Where the request enters: where it says, or else the mesh or the VirtualService's first Gateway.
fn entry_gateway(vs: &Value, request: &TraceRequest) -> String {
    let bound = gateways(vs);
    let gateway = match request.gateway.as_deref() {
        // A bare name stands for the Gateway of that name, in whichever namespace.
        Some(asked) => {
            bound.iter().map(String::as_str).find(|it| it.rsplit('/').next() == Some(asked)).unwrap_or(asked)
        }
        None if bound.iter().any(|gateway| gateway == MESH) => MESH,
        None => bound.first().map_or(MESH, String::as_str),
    };
    qualified(gateway, vs.namespace())
}

fn why_bypassed(vs: &Value, gateway: &str, request: &TraceRequest) -> Option<String> {
    let bound = gateways(vs);
    if !bound.iter().any(|bound| bound == gateway) {
        return Some(format!("it applies only to {}", bound.join(", ")));
    }
    if let Some(host) = request.authority()
        && !lists_host(vs, host)
    {
        return Some(format!("its hosts do not include {host}"));
    }
    if vs["spec"]["http"].items().is_empty() {
        return Some("it has no http rules".to_owned());
    }
    None
}

fn lists_host(vs: &Value, authority: &str) -> bool {
    let asked = authority.split(':').next().unwrap_or(authority).to_ascii_lowercase();
    vs["spec"]["hosts"].items().iter().map(Value::text).any(|host| {
        let host = if host.contains(['.', '*']) {
            host.to_ascii_lowercase()
        } else {
            format!("{host}.{}.svc.cluster.local", vs.namespace())
        };
        match host.strip_prefix('*') {
            Some(suffix) => asked.ends_with(suffix),
            // A caller may leave out the end of a Service's name.
            None => host == asked || (host.contains(".svc.") && host.starts_with(&format!("{asked}."))),
        }
    })
}

struct RuleMatcher<'a> {
    known: &'a [&'a Value],
    target: &'a RouteTarget,
    request: &'a TraceRequest,
    gateway: &'a str,
}

impl RuleMatcher<'_> {
    /// `parent` is the rule that delegates to `vs`, and its outcome.
    fn try_rules(&self, vs: &Value, parent: Option<(&Value, &RuleOutcome)>) -> Vec<RuleAttempt> {
        let mut attempts = Vec::new();
        for (json, rule) in vs["spec"]["http"].items().iter().zip(read::rules(vs, self.target)) {
            let mut outcome = self.outcome(json, vs.namespace());
            let mut mirrors = mirrors_of(json);
            let mut delegate = None;
            if let Some((parent_rule, parent_outcome)) = parent {
                delegate = Some(vs.name().to_owned());
                outcome = outcome_in_delegate(json, outcome, parent_rule, parent_outcome);
                if mirrors.is_empty() {
                    mirrors = mirrors_of(parent_rule);
                }
            }
            if parent.is_none()
                && !matches!(outcome, RuleOutcome::Skipped(_))
                && let Some(child) = self.find_delegate(json, vs.namespace())
            {
                // istiod puts a delegate's rules in the parent rule's place, so what none takes goes on to the next.
                attempts.extend(self.try_rules(child, Some((json, &outcome))));
            } else {
                if outcome == RuleOutcome::Taken && json["delegate"].is_object() {
                    outcome = RuleOutcome::Depends("its delegate, which was not found here, has a rule for it".into());
                }
                attempts.push(RuleAttempt { delegate, rule, outcome, mirrors });
            }
            if attempts.last().is_some_and(|attempt| attempt.outcome == RuleOutcome::Taken) {
                break;
            }
        }
        attempts
    }

    fn find_delegate(&self, rule: &Value, namespace: &str) -> Option<&Value> {
        let name = rule["delegate"]["name"].as_str()?;
        let namespace = rule["delegate"]["namespace"].as_str().unwrap_or(namespace);
        self.known.iter().copied().find(|vs| vs.name() == name && vs.namespace() == namespace)
    }

    fn outcome(&self, rule: &Value, namespace: &str) -> RuleOutcome {
        let (mut failures, mut conditions) = (Vec::new(), Vec::new());
        for entry in rule["match"].items() {
            let gateways = listed_gateways(entry, namespace);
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
    let parent_entries = parent["match"].items();
    let is_within_parent = |entry: &Value| parent_entries.iter().any(|parent| is_within(entry, parent));
    if !parent_entries.is_empty() && !rule["match"].items().iter().all(is_within_parent) {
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

/// Whether a delegate's `match` entry stays within its parent's, as istiod demands.
fn is_within(child: &Value, parent: &Value) -> bool {
    let narrows = |child: &Value, parent: &Value| match (StringMatch::read(child), StringMatch::read(parent)) {
        (StringMatch::Present, _) | (_, StringMatch::Present) => true,
        (StringMatch::Prefix(text) | StringMatch::Exact(text), StringMatch::Prefix(prefix)) => text.starts_with(prefix),
        (child, parent) => child == parent,
    };
    let narrows_each =
        |field: &str| parent[field].fields().all(|(name, condition)| narrows(&child[field][name], condition));
    ["uri", "scheme", "method", "authority"].iter().all(|field| narrows(&child[field], &parent[field]))
        && ["headers", "withoutHeaders", "queryParams"].into_iter().all(narrows_each)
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
