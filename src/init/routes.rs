//! The Service and the Istio objects of a first canary. Those that exist are named, and never rewritten.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::api::{Kind, Object, Params, STABLE_SUBSET, selects};
use crate::release::{is_service, sidecar_routes};
use crate::routing::{PROTOCOLS, RouteTarget, read, virtual_service};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ServiceChoiceError {
    #[error("several Services select its pods: {}; pick one with --service", .0.join(", "))]
    Several(Vec<String>),
    #[error("Service {0} does not exist or does not select its pods; give another --service")]
    NotSelecting(String),
}

/// `None` if no Service has a cluster IP for the pods. Sidecars do not divide requests to a headless one.
pub(super) fn pick_service<'a>(
    workload: &Value,
    objects: &'a [Value],
    wanted: Option<&str>,
) -> Result<Option<&'a Value>, ServiceChoiceError> {
    let labels = workload["spec"]["template"]["metadata"]["labels"].to_labels();
    let selects_pods = |service: &&Value| {
        let selector = service["spec"]["selector"].to_labels();
        service.kind() == Some(Kind::Service) && !selector.is_empty() && selects(&selector, &labels)
    };
    let mut services = objects.iter().filter(selects_pods);
    if let Some(name) = wanted {
        return services
            .find(|it| it.name() == name)
            .map(Some)
            .ok_or(ServiceChoiceError::NotSelecting(name.to_owned()));
    }
    let routable = services.filter(|service| service["spec"]["clusterIP"] != "None").at_most_one();
    routable.map_err(|several| ServiceChoiceError::Several(several.map(|it| it.name().to_owned()).collect()))
}

pub(super) fn manifest(kind: Kind, namespace: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    json!({"apiVersion": kind.api_version(), "kind": kind.names().kind, "metadata": metadata, "spec": spec})
}

pub(super) fn reference(object: &Value) -> Value {
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": object.name()})
}

/// With a rule for each protocol of the Service's ports. It sends requests where they go without it.
pub(super) fn new_virtual_service(service: &Value, name: &str) -> Value {
    let ports = service["spec"]["ports"].items();
    let mut spec = json!({"hosts": [service.name()]});
    for protocol in PROTOCOLS {
        let own = ports.iter().filter(|port| sidecar_routes::protocols_of(port).first() == Some(&protocol));
        let mut rules = own.map(|port| new_rule(service, port, protocol)).collect_vec();
        // Stock Kruise gives weight only to rules without a match. A `tcp` rule without one would take every port.
        if !rules.is_empty() && (protocol == "http" || (protocol == "tcp" && ports.len() == 1)) {
            rules[0].unset(&["match"]);
            rules.rotate_left(1);
        }
        if !rules.is_empty() {
            spec.set(&[protocol], rules);
        }
    }
    manifest(Kind::VirtualService, service.namespace(), name, spec)
}

fn new_rule(service: &Value, port: &Value, protocol: &str) -> Value {
    let (mut destination, mut conditions) = (json!({"host": service.name()}), json!({"port": port["port"]}));
    if service["spec"]["ports"].items().len() > 1 {
        destination.set(&["port", "number"], port["port"].clone());
    }
    if protocol == "tls" {
        conditions.set(&["sniHosts"], [service.name()]);
    }
    json!({"match": [conditions], "route": [{"destination": destination}]})
}

/// A release adds the subsets, and takes them out again.
pub(super) fn new_destination_rule(service: &Value, name: &str) -> Value {
    manifest(Kind::DestinationRule, service.namespace(), name, json!({"host": service.name()}))
}

/// One way to route the release.
pub(super) struct ProposedRouting {
    /// An entry of `trafficRoutings`, or the spec of an IstioRouting.
    pub(super) spec: Value,
    pub(super) uses_subsets: bool,
    pub(super) new_objects: Vec<Value>,
}

/// `objects` are those of the Service's namespace.
pub(super) fn propose(workload: &Value, service: &Value, objects: &[Value], uses_subsets: bool) -> ProposedRouting {
    let (namespace, name) = (service.namespace().to_owned(), service.name().to_owned());
    let target = RouteTarget { namespace, service: name, ..RouteTarget::default() };
    let of_kind = |kind| objects.iter().filter(move |object| object.kind() == Some(kind));
    let free_name = |kind| {
        let is_taken = of_kind(kind).any(|object| object.name() == service.name());
        if is_taken { format!("{}-mesh", service.name()) } else { service.name().to_owned() }
    };
    let reaches_service = |routes: &&Value| {
        let mut entries = virtual_service::all_rules(routes).flat_map(|rule| rule["route"].items());
        entries.any(|entry| is_service(routes, entry["destination"]["host"].text(), &target))
    };
    let mut named: Vec<Value> = of_kind(Kind::VirtualService).filter(reaches_service).cloned().collect();
    let used_subsets =
        named.iter().flat_map(|routes| read::destinations(routes, &target)).filter_map(|(_, it)| it).collect_vec();
    let mut new_objects = Vec::new();
    if !of_kind(Kind::VirtualService).any(|routes| sidecar_routes::is_used_by_sidecars(routes, &target)) {
        new_objects.push(new_virtual_service(service, &free_name(Kind::VirtualService)));
    }
    let mut spec = json!({"service": service.name()});
    let rules = of_kind(Kind::DestinationRule).filter(|rule| is_service(rule, rule["spec"]["host"].text(), &target));
    let rules = rules.cloned().collect_vec();
    if uses_subsets && rules.is_empty() {
        new_objects.push(new_destination_rule(service, &free_name(Kind::DestinationRule)));
    }
    let stable = stable_subset(workload, &rules, &used_subsets);
    named.extend(rules.into_iter().filter(|_| uses_subsets));
    spec.set(&["customNetworkRefs"], named.iter().chain(&new_objects).map(reference).collect_vec());
    if let Some(stable) = stable.filter(|name| *name != Params::default().subsets.stable) {
        spec.set(&["additionalParams", STABLE_SUBSET], stable);
    }
    ProposedRouting { spec, uses_subsets, new_objects }
}

/// Of the subsets that the routes use, the first that selects the workload's pods.
fn stable_subset(workload: &Value, rules: &[Value], used: &[String]) -> Option<String> {
    let labels = workload["spec"]["template"]["metadata"]["labels"].to_labels();
    let defined = rules.iter().flat_map(|rule| rule["spec"]["subsets"].items());
    let own = defined.filter(|subset| selects(&subset["labels"].to_labels(), &labels)).collect_vec();
    used.iter().find(|name| own.iter().any(|subset| subset["name"] == name.as_str())).cloned()
}
