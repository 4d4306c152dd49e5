//! The DestinationRules' policies, and whether every caller sees the release's subsets.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::api::Object;
use crate::findings::context::CheckContext;
use crate::problem::{Problem, ProblemId};
use crate::release::Endpoints;
use crate::routing::{RouteTarget, subsets};

/// Istio's default. Its DestinationRules count only where the Service's own namespace has none.
const ROOT_NAMESPACE: &str = "istio-system";

pub(super) fn check(context: &CheckContext, target: &RouteTarget, endpoints: &Endpoints, found: &mut Vec<Problem>) {
    let named = &context.snapshot.destination_rules;
    for object in named {
        policies(context, object, found);
    }
    if !target.subsets {
        return;
    }
    let Some(own) = subsets::pick(named, target).ok().and_then(|at| named.get(at)) else { return };
    hidden_from_callers(context, own, found);
    for other in &endpoints.destination_rules {
        if !named.iter().any(|named| std::ptr::eq(named, *other)) {
            found.extend(conflict(context, target, own, other));
        }
    }
}

/// The namespaces that see an Istio object; `None` is all.
pub(super) fn exported_to(object: &Value) -> Option<HashSet<&str>> {
    let listed = object["spec"]["exportTo"].items().iter().map(Value::text);
    let names: HashSet<_> = listed.map(|name| if name == "." { object.namespace() } else { name }).collect();
    if names.is_empty() || names.contains(&"*") { None } else { Some(names) }
}

fn policies(context: &CheckContext, object: &Value, found: &mut Vec<Problem>) {
    let subsets = object["spec"]["subsets"].items();
    let policies = || subsets.iter().chain([&object["spec"]]).map(|parent| &parent["trafficPolicy"]);
    if policies().any(|policy| *policy == json!({}) || policy["connectionPool"] == json!({})) {
        let cause = "it has an empty trafficPolicy or connectionPool";
        found.push(Problem::new(ProblemId::RefusedByIstio, object, cause, "remove the empty object"));
    }
    let mut labels = subsets.iter().filter_map(|subset| subset["labels"].as_object()).flatten();
    if let Some((key, value)) = labels.find(|(_, value)| !value.is_string()) {
        let cause = format!("the subset label {key}: {value} is not a string");
        found.push(Problem::new(ProblemId::RefusedByIstio, object, cause, "put the value in quotes"));
    }
    if context.has_weighted_step() && policies().any(|policy| !policy["loadBalancer"]["consistentHash"].is_null()) {
        let cause = "consistentHash is sticky only within a side, so one user's requests reach both revisions";
        let remedy = "use steps with matches, if a user must stay on one revision";
        found.push(Problem::new(ProblemId::StickySessions, object, cause, remedy));
    }
}

fn hidden(object: &Value, cause: &str, remedy: &str) -> Problem {
    Problem::new(ProblemId::HiddenSubsets, object, format!("{cause}, so they get 503"), remedy)
}

/// Settings of the DestinationRule with the release's subsets that keep it from some callers.
fn hidden_from_callers(context: &CheckContext, own: &Value, found: &mut Vec<Problem>) {
    if let Some(namespaces) = exported_to(own) {
        let is_wider = |object: &&Value| exported_to(object).is_none_or(|theirs| !theirs.is_subset(&namespaces));
        if let Some(wider) = context.snapshot.virtual_services.iter().find(is_wider) {
            let cause = format!("its exportTo leaves out callers that see VirtualService {}", wider.name());
            found.push(hidden(own, &cause, "give both the same exportTo"));
        }
    }
    if !own["spec"]["workloadSelector"].is_null() {
        let remedy = "keep the subsets in a DestinationRule without a workloadSelector";
        found.push(hidden(own, "its workloadSelector keeps the subsets from all other callers", remedy));
    }
}

/// `other` is a DestinationRule for the Service that the Rollout does not name.
fn conflict(context: &CheckContext, target: &RouteTarget, own: &Value, other: &Value) -> Option<Problem> {
    let (namespace, own_name) = (other.namespace(), own.name());
    if namespace == target.namespace {
        let mut names = other["spec"]["subsets"].items().iter().map(|subset| subset["name"].text());
        let name = names.find(|name| target.names.side(name).is_some())?;
        let cause = format!("it defines subset {name}, as {own_name} does in a release; Istio takes the older");
        let remedy = format!("keep {name} in {own_name} alone");
        return Some(Problem::new(ProblemId::DuplicateSubset, other, cause, remedy));
    }
    let is_seen_there = |object: &Value| exported_to(object).is_none_or(|all| all.contains(&namespace));
    if namespace == ROOT_NAMESPACE || !context.snapshot.virtual_services.iter().any(is_seen_there) {
        return None;
    }
    let cause = format!("callers in namespace {namespace} use it in place of {own_name}");
    Some(hidden(other, &cause, "move its settings into the release's DestinationRule"))
}
