//! The DestinationRules of the generated Service. Istio applies a policy by host, so the user's do not reach it.

use serde_json::{Value, json};

use super::service::copy_metadata;
use super::subsets::have_same_callers;
use super::target::{RouteTarget, subset_of};
use super::virtual_service::all_rules;
use crate::api::{Object, Side, put};

/// The end of the name of every DestinationRule that we make.
const SUFFIX: &str = "-rollscope-canary";

/// The settings of a policy that one port can have its own of.
const PORT_SETTINGS: [&str; 4] = ["connectionPool", "loadBalancer", "outlierDetection", "tls"];

fn service_of(rule: &Value, target: &RouteTarget) -> Option<Side> {
    let is_here = ["", &target.namespace].contains(&rule.namespace());
    target.service_of(rule["spec"]["host"].text()).filter(|_| is_here)
}

/// Whether a release made this DestinationRule.
pub(crate) fn is_generated(rule: &Value) -> bool {
    rule.name().ends_with(SUFFIX)
}

/// A copy of each of the namespace's `rules` for the Service, with the generated one as its host.
///
/// Rules that Istio merges become one. There are none if the user has written their own for that host.
pub(crate) fn wanted<'a>(
    rules: impl IntoIterator<Item = &'a Value>,
    routes: &[Value],
    target: &RouteTarget,
) -> Vec<Value> {
    let mut rules: Vec<_> = rules.into_iter().filter(|rule| !is_generated(rule)).collect();
    if target.subsets || rules.iter().any(|rule| service_of(rule, target) == Some(Side::Canary)) {
        return Vec::new();
    }
    rules.retain(|rule| service_of(rule, target).is_some());
    rules.sort_by_key(|rule| (rule["metadata"]["creationTimestamp"].text(), rule.name()));
    let mut entries = routes.iter().flat_map(all_rules).flat_map(|rule| rule["route"].items());
    let stable = entries.find(|entry| target.side_of(entry).is_some() && !subset_of(entry).is_empty());
    let mut copies = Vec::new();
    while let Some(&first) = rules.first() {
        let merged: Vec<_> = rules.extract_if(.., |rule| have_same_callers(first, rule)).collect();
        let metadata = json!({"name": format!("{}{SUFFIX}", first.name()), "namespace": target.namespace});
        let mut copy = json!({"apiVersion": first["apiVersion"], "kind": first["kind"], "metadata": metadata});
        copy_metadata(first, &mut copy);
        copy.set(&["spec"], first["spec"].clone());
        copy.set(&["spec", "host"], target.host_of(Side::Canary, first["spec"]["host"].text()));
        copy.unset(&["spec", "subsets"]);
        put(&mut copy, &["spec", "trafficPolicy"], policy(&merged, stable.map(subset_of)));
        copies.push(copy);
    }
    copies
}

/// The policy that requests to a subset get from `merged` rules. The canary's destination names no subset.
fn policy(merged: &[&Value], subset: Option<&str>) -> Value {
    let mut policies = merged.iter().map(|rule| &rule["spec"]["trafficPolicy"]);
    let mut policy = policies.find(|policy| !policy.is_null()).cloned().unwrap_or_default();
    let mut subsets = merged.iter().flat_map(|rule| rule["spec"]["subsets"].items());
    let Some(own) = subsets.find(|it| Some(it["name"].text()) == subset).map(|it| &it["trafficPolicy"]) else {
        return policy;
    };
    // The subset's settings replace the rule's, block by block, and those of the rule's ports too.
    let mut ports = policy["portLevelSettings"].items().to_vec();
    for (key, block) in own.fields() {
        policy.set(&[key], block.clone());
        if PORT_SETTINGS.contains(&key.as_str()) {
            ports.iter_mut().for_each(|port| port.set(&[key], block.clone()));
        }
    }
    let own_ports = own["portLevelSettings"].items();
    ports.retain(|port| own_ports.iter().all(|own| own["port"] != port["port"]));
    if !ports.is_empty() {
        policy.set(&["portLevelSettings"], [own_ports, &ports].concat());
    }
    policy
}
