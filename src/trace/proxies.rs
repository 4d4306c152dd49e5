//! What a sidecar or a gateway does with a request besides trying one VirtualService's rules.

use serde_json::{Value, json};

use super::request::TraceRequest;
use super::rules::{self, Walk};
use crate::api::Object;
use crate::release::{Snapshot, sidecar_routes};
use crate::routing::gateway_merge::{is_catch_all, merge_order, merged_with};
use crate::routing::{Destination, PROTOCOLS, RouteTarget, gateways};

/// From a sidecar that uses `vs` for the Service.
pub(super) fn from_sidecar(vs: &Value, snapshot: &Snapshot, target: &RouteTarget, request: &TraceRequest) -> Walk {
    let known = snapshot.known_virtual_services();
    let service_ports = snapshot.service.iter().flat_map(|service| service["spec"]["ports"].items());
    let mut ports: Vec<_> = service_ports.cloned().collect();
    if ports.is_empty() {
        ports.push(json!({}));
    }
    let is_served = |protocol: &&str| ports.iter().any(|port| sidecar_routes::protocols_of(port).contains(protocol));
    let served = PROTOCOLS.into_iter().filter(is_served);
    let with_rules = served.clone().find(|protocol| !vs["spec"][protocol].items().is_empty());
    let protocol = with_rules.or(served.clone().next()).unwrap_or("http");

    let mut walk = rules::walk(vs, protocol, &known, target, request);
    if let Some(why) = &mut walk.bypassed {
        if with_rules.is_none() {
            *why += &format!(", which the ports of Service {} need", target.service);
        }
        return walk;
    }
    if !walk.is_taken() {
        let entries = sidecar_routes::mesh_entries(vs, protocol, &known);
        let has_rules_for_all = |port: &Value| {
            entries.iter().any(|entry| sidecar_routes::is_for_port(entry, port) && !gateways::tests_caller(entry))
        };
        let mut ports = ports.iter().filter(|port| sidecar_routes::protocols_of(port).contains(&protocol));
        // A sidecar that gets any http rule has no default route, and one that gets a catch-all never answers 404.
        walk.may_use_default = protocol != "http" || !ports.all(has_rules_for_all);
        walk.may_fail &= !entries.iter().all(is_catch_all);
    }
    if sidecar_routes::by_address(snapshot, target).is_some() {
        for attempt in &mut walk.attempts {
            join_sides(&mut attempt.rule.destinations, target);
        }
    }
    walk
}

/// For a sidecar that keeps the caller's choice of pod, all destinations at the Service are one.
fn join_sides(destinations: &mut Vec<Destination>, target: &RouteTarget) {
    let at_service = destinations.extract_if(.., |to| target.service_of(&to.host).is_some());
    let share = at_service.map(|to| to.share).sum();
    destinations.insert(0, Destination { share, ..default_route(target) });
}

/// Where Istio sends a request to the Service that no rule applies to.
pub(super) fn default_route(target: &RouteTarget) -> Destination {
    Destination { host: target.service.clone(), subset: None, port: None, share: 100.0, side: None }
}

/// From anywhere else. If the gateway gives the request to another VirtualService first, that one's walk follows.
pub(super) fn from_gateway(vs: &Value, known: &[&Value], target: &RouteTarget, request: &TraceRequest) -> Vec<Walk> {
    let mut own = rules::walk(vs, "http", known, target, request);
    if own.bypassed.is_some() {
        return vec![own];
    }
    let request = TraceRequest { gateway: Some(own.gateway.clone()), ..request.clone() };
    let is_last = |walk: &Walk| walk.attempts.last().is_some_and(|attempt| attempt.is_catch_all);
    let others = merged_with(vs, &own.gateway, known).into_iter();
    let walks = others.map(|other| (other, rules::walk(other, "http", known, target, &request)));
    let first =
        walks.filter(|(_, walk)| walk.is_taken()).min_by_key(|(other, walk)| (is_last(walk), merge_order(other)));
    match first {
        Some((other, walk))
            if !own.is_taken() || (is_last(&walk), merge_order(other)) < (is_last(&own), merge_order(vs)) =>
        {
            let name = format!("{}/{}", other.namespace(), other.name());
            own.bypassed = Some(format!("on the hosts that they share, VirtualService {name} takes it first"));
            (own.attempts, own.may_fail) = (Vec::new(), false);
            vec![own, walk]
        }
        _ => vec![own],
    }
}
