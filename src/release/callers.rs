//! Which DestinationRules each caller of the Service gets, as istiod chooses and merges them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::endpoints::is_service;
use super::snapshot::Snapshot;
use crate::api::Object;
use crate::routing::{EXPORT_TO, RouteTarget};

/// Istio's default, which a mesh may change.
const ROOT_NAMESPACE: &str = "istio-system";

/// Proxies that see the release's routes, and get the same DestinationRules.
pub(crate) struct Callers<'a> {
    /// Empty for all the namespaces that no object mentions.
    pub(crate) namespace: &'a str,
    /// Merged in this order. Only the first one's `workloadSelector` counts.
    pub(crate) rules: Vec<&'a Value>,
    /// A rule of their own namespace. If there is one, Istio looks no further, even for callers that it does not select.
    pub(crate) local_rule: Option<&'a Value>,
}

impl<'a> Callers<'a> {
    pub(crate) fn all(snapshot: &'a Snapshot, target: &'a RouteTarget) -> Vec<Callers<'a>> {
        let mut rules: Vec<_> = snapshot.all_destination_rules().filter(|rule| applies(rule, target)).collect();
        rules.sort_by_key(|rule| (selector(rule).is_null(), rule["metadata"]["creationTimestamp"].text(), rule.name()));

        let mut namespaces = BTreeSet::from(["", ROOT_NAMESPACE]);
        for object in rules.iter().copied().chain(&snapshot.virtual_services).chain(&snapshot.service) {
            namespaces.insert(object.namespace());
            namespaces.extend(exported_to(object).into_iter().flatten());
            namespaces.extend(gateway_namespaces(object));
        }
        namespaces.retain(|namespace| sees_routes(snapshot, namespace));
        namespaces.into_iter().flat_map(|namespace| Callers::in_namespace(namespace, &rules, target)).collect()
    }

    fn in_namespace(namespace: &'a str, rules: &[&'a Value], target: &RouteTarget) -> Vec<Callers<'a>> {
        // The root namespace's exported rules are defaults for everyone, and come last for its own proxies too.
        let is_local =
            |rule: &Value| if namespace == ROOT_NAMESPACE { is_private(rule) } else { is_seen(rule, namespace) };
        let mut found = merged(rules, |rule| rule.namespace() == namespace && is_local(rule));
        let local_rule = found.first().map(|group| group[0]);
        for owner in [target.namespace.as_str(), ROOT_NAMESPACE] {
            if found.is_empty() {
                found = merged(rules, |rule| rule.namespace() == owner && !is_private(rule));
                found.retain(|group| is_seen(group[0], namespace));
            }
        }
        let (mut for_rest, mut groups): (Vec<_>, Vec<_>) = found.into_iter().partition(|it| selector(it[0]).is_null());
        groups.push(for_rest.pop().unwrap_or_default());
        groups.into_iter().map(|rules| Callers { namespace, rules, local_rule }).collect()
    }
}

fn selector(rule: &Value) -> &Value {
    &rule["spec"]["workloadSelector"]
}

/// Whether a DestinationRule's host is the Service, or a wildcard that covers it.
fn applies(rule: &Value, target: &RouteTarget) -> bool {
    let host = rule["spec"]["host"].text();
    is_service(rule, host, target) || wildcard_covers(host, &target.namespace, &target.service)
}

pub(super) fn wildcard_covers(host: &str, namespace: &str, service: &str) -> bool {
    let Some(suffix) = host.strip_prefix('*') else { return false };
    // The cluster's domain is not known. Whatever follows `.svc.` is taken for it.
    let domain = suffix.split_once(".svc.").map_or("cluster.local", |(_, domain)| domain);
    format!("{service}.{namespace}.svc.{domain}").ends_with(suffix)
}

/// The namespaces that see an Istio object or a Service; `None` is all.
pub(crate) fn exported_to(object: &Value) -> Option<BTreeSet<&str>> {
    let written = written_exports(object).into_iter();
    let names: BTreeSet<_> = written.map(|name| if name == "." { object.namespace() } else { name }).collect();
    if names.is_empty() || names.contains("*") { None } else { Some(names) }
}

fn written_exports(object: &Value) -> BTreeSet<&str> {
    if !selector(object).is_null() {
        return ["."].into();
    }
    match object.annotation(EXPORT_TO) {
        Some(list) if object["kind"] == "Service" => list.split(',').map(str::trim).collect(),
        _ => object["spec"]["exportTo"].items().iter().map(Value::text).collect(),
    }
}

fn is_seen(object: &Value, namespace: &str) -> bool {
    exported_to(object).is_none_or(|all| all.contains(namespace))
}

fn is_private(rule: &Value) -> bool {
    exported_to(rule).is_some_and(|all| all.iter().eq([&rule.namespace()]))
}

/// Where the Gateways of a VirtualService are.
fn gateway_namespaces(object: &Value) -> impl Iterator<Item = &str> {
    let gateways = object["spec"]["gateways"].items().iter().map(Value::text);
    gateways.map(|gateway| gateway.split_once('/').map_or(object.namespace(), |(namespace, _)| namespace))
}

/// Whether sidecars use a VirtualService.
pub(crate) fn is_on_mesh(object: &Value) -> bool {
    let gateways = object["spec"]["gateways"].items();
    gateways.is_empty() || gateways.iter().any(|gateway| gateway == "mesh")
}

fn sees_routes(snapshot: &Snapshot, namespace: &str) -> bool {
    // A gateway's pods mostly run beside its Gateway, or in the root namespace.
    let has_proxies = |routes: &Value| {
        is_on_mesh(routes) || namespace == ROOT_NAMESPACE || gateway_namespaces(routes).any(|it| it == namespace)
    };
    snapshot.service.iter().all(|service| is_seen(service, namespace))
        && snapshot.virtual_services.iter().any(|routes| is_seen(routes, namespace) && has_proxies(routes))
}

/// Of the rules that are `wanted`, those with the most specific host, in the groups that istiod merges. None is empty.
fn merged<'a>(rules: &[&'a Value], wanted: impl Fn(&Value) -> bool) -> Vec<Vec<&'a Value>> {
    let specificity = |rule: &Value| rule["spec"]["host"].text().strip_prefix('*').map_or(usize::MAX, str::len);
    let rules: Vec<_> = rules.iter().copied().filter(|rule| wanted(rule)).collect();
    let most = rules.iter().map(|rule| specificity(rule)).max();
    let mut groups: Vec<Vec<&Value>> = Vec::new();
    for rule in rules.into_iter().filter(|rule| Some(specificity(rule)) == most) {
        let exports = written_exports(rule);
        // As in istiod, the last group alone decides this.
        let mut stands_alone = true;
        for group in &mut groups {
            let (theirs, same_selector) = (written_exports(group[0]), selector(group[0]) == selector(rule));
            let joins = (exports == theirs || (!theirs.is_empty() && exports.is_superset(&theirs)))
                && (same_selector || selector(rule).is_null());
            stands_alone = !joins || (exports != theirs && !same_selector);
            if joins {
                group.push(rule);
            }
        }
        if stands_alone {
            groups.push(vec![rule]);
        }
    }
    groups
}
