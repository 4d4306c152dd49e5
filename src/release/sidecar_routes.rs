//! Whether the callers' sidecars divide their requests as the routes say. The findings, the share and `trace` ask here.
//!
//! A sidecar that gets no rule for a port uses Istio's default route, which leads to every pod that the Service selects.

use itertools::Itertools;
use serde_json::Value;

use super::endpoints::{Endpoints, is_service};
use super::snapshot::Snapshot;
use crate::api::Object;
use crate::problem::{Problem, ProblemId};
use crate::routing::gateways::{self, MESH};
use crate::routing::{PROTOCOLS, RouteTarget, delegate};

/// The ports that Istio takes for TCP unless they name a protocol: SMTP, DNS, MySQL and MongoDB.
const SERVER_FIRST_PORTS: [u64; 4] = [25, 53, 3306, 27017];

/// The lists of a VirtualService whose rules apply to a port of a Service.
pub(crate) fn protocols_of(port: &Value) -> &'static [&'static str] {
    let name = port["appProtocol"].as_str().unwrap_or(port["name"].text()).to_ascii_lowercase();
    match name.split('-').next().unwrap_or_default() {
        _ if port["protocol"] == "UDP" => &[],
        "udp" => &[],
        "http" | "http2" | "grpc" | "kubernetes.io/h2c" | "kubernetes.io/ws" => &["http"],
        "https" | "tls" | "kubernetes.io/wss" => &["tls"],
        "tcp" | "mongo" | "mysql" | "redis" => &["tcp"],
        _ if port["port"].as_u64().is_some_and(|number| SERVER_FIRST_PORTS.contains(&number)) => &["tcp"],
        // The sidecar detects the protocol of each connection.
        _ => &["http", "tcp"],
    }
}

/// Whether sidecars use a VirtualService for requests to the Service.
pub(crate) fn is_used_by_sidecars(vs: &Value, target: &RouteTarget) -> bool {
    let full_name = format!("{}.{}.svc.cluster.local", target.service, target.namespace);
    let is_host = |host: &Value| is_service(vs, host.text(), target) || gateways::covers(host.text(), &full_name);
    gateways::of(vs).iter().any(|gateway| gateway == MESH) && vs["spec"]["hosts"].items().iter().any(is_host)
}

/// The `match` entries of one of a VirtualService's lists that any sidecar gets.
pub(crate) fn mesh_entries(vs: &Value, protocol: &str, known: &[&Value]) -> Vec<Value> {
    let entries = delegate::entries(vs, protocol, known).into_iter().map(|(_, entry)| entry);
    entries.filter(|entry| gateways::of_entry(vs, entry).iter().any(|gateway| gateway == MESH)).collect()
}

/// Whether a sidecar gets the entry for a port of the Service.
pub(crate) fn is_for_port(entry: &Value, port: &Value) -> bool {
    entry["port"].as_u64().unwrap_or(0) == 0 || entry["port"] == port["port"]
}

/// Why sidecars keep the pod address that the caller chose, whichever destination a rule names.
pub(crate) fn by_address(snapshot: &Snapshot, target: &RouteTarget) -> Option<Problem> {
    let problem = |object: &Value, what: String, remedy: &str| {
        let cause = format!("{what}, so sidecars call the pod that the caller chose, whatever the weights say");
        Some(Problem::new(ProblemId::HeadlessService, object, cause, remedy))
    };
    if let Some(service) = snapshot.service.as_ref().filter(|service| service["spec"]["clusterIP"] == "None") {
        let what = format!("Service {} is headless", target.service);
        return problem(service, what, "route through a second Service that has a cluster IP");
    }
    let rules = Endpoints::of(snapshot, target).destination_rules;
    let rule = rules.into_iter().next().filter(|rule| rule["spec"]["workloadSelector"].is_null() && target.subsets)?;
    if rule["spec"]["trafficPolicy"]["loadBalancer"]["simple"] != "PASSTHROUGH" {
        return None;
    }
    problem(rule, format!("the load balancer of {} is PASSTHROUGH", target.service), "choose another load balancer")
}

/// Why the routes do not divide requests from sidecars. It is an error if they divide no request at all, and
/// `unrouted-callers` if they divide some.
pub(crate) fn undivided(snapshot: &Snapshot, target: &RouteTarget) -> Option<Problem> {
    let known = snapshot.known_virtual_services();
    let mut roots = Vec::new();
    for vs in &snapshot.virtual_services {
        roots.push(vs);
        roots.extend(delegate::parents(vs, &known).into_iter().map(|(parent, _)| parent));
    }
    let vs = roots.iter().find(|vs| is_used_by_sidecars(vs, target))?;
    let mut problem = by_address(snapshot, target).or_else(|| without_rules(snapshot, vs, &known, target))?;
    if roots.iter().any(|vs| gateways::of(vs).iter().any(|gateway| gateway != MESH)) {
        problem.id = ProblemId::UnroutedCallers;
    }
    Some(problem)
}

fn without_rules(snapshot: &Snapshot, vs: &Value, known: &[&Value], target: &RouteTarget) -> Option<Problem> {
    let entries = PROTOCOLS.map(|protocol| (protocol, mesh_entries(vs, protocol, known)));
    let for_port = |port: &Value| {
        let lists = entries.iter().filter(|(protocol, _)| protocols_of(port).contains(protocol));
        lists.flat_map(|(_, entries)| entries).filter(|entry| is_for_port(entry, port)).collect_vec()
    };
    let ports = snapshot.service.iter().flat_map(|service| service["spec"]["ports"].items());
    let (unrouted, routed): (Vec<_>, Vec<_>) =
        ports.filter(|port| !protocols_of(port).is_empty()).partition(|port| for_port(port).is_empty());
    let service = &target.service;
    let effect = format!("reach every pod that Service {service} selects, whatever the weights say");

    if let Some(port) = unrouted.first() {
        let (number, protocol) = (&port["port"], protocols_of(port).first()?);
        let id = if routed.is_empty() { ProblemId::UnroutedPort } else { ProblemId::UnroutedCallers };
        let cause = format!("port {number} takes {protocol} rules and has none, so callers in the mesh {effect}");
        let mut remedy = format!("add a rule for it under {protocol}");
        if *protocol == "tcp" {
            remedy += ", or set its appProtocol to http if it serves that";
        }
        return Some(Problem::new(id, vs, cause, remedy));
    }
    let are_for_some = |entries: Vec<&Value>| !entries.is_empty() && entries.into_iter().all(gateways::tests_caller);
    let all = entries.iter().flat_map(|(_, entries)| entries).collect();
    if !are_for_some(all) && !routed.into_iter().map(for_port).any(are_for_some) {
        return None;
    }
    let cause = format!("only some callers get its rules, and the others {effect}");
    Some(Problem::new(ProblemId::UnroutedCallers, vs, cause, "end it with a rule that has no match"))
}
