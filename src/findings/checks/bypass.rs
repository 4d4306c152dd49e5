//! Requests that reach the Service without passing the release's rules.

use serde_json::Value;

use crate::api::{Kind, Object};
use crate::findings::context::CheckContext;
use crate::findings::located_rule::LocatedRule;
use crate::problem::{Problem, ProblemId};
use crate::release::{exported_to, is_on_mesh, is_service};
use crate::routing::{EXPORT_TO, RouteTarget};

pub(super) fn check(context: &CheckContext, target: &RouteTarget, found: &mut Vec<Problem>) {
    for rule in &context.other_rules {
        undivided_routes(rule, target, found);
    }
    let snapshot = context.snapshot;
    let all = snapshot.virtual_services.iter().chain(snapshot.neighbours_of_kind(Kind::VirtualService));
    let for_host: Vec<&Value> = all.filter(|object| has_service_host(object, target)).collect();
    if let [first, others @ ..] = for_host.as_slice() {
        for other in others.iter().filter(|other| share_callers(first, other)) {
            let cause =
                format!("it has host {} on the mesh, as {} has; sidecars use only one", target.service, first.name());
            let remedy = "merge the two into one VirtualService";
            found.push(Problem::new(ProblemId::RivalVirtualService, *other, cause, remedy));
        }
    }
    // With two Services, the user's is pinned to stable, which is safe for callers without routes.
    if target.subsets && context.has_all(Kind::VirtualService) {
        found.extend(match for_host.first() {
            Some(object) => narrow_export(context, target, object),
            None => not_on_mesh(context, target),
        });
    }
}

/// Whether sidecars use a VirtualService for requests to the Service.
fn has_service_host(object: &Value, target: &RouteTarget) -> bool {
    is_on_mesh(object) && object["spec"]["hosts"].items().iter().any(|host| is_service(object, host.text(), target))
}

fn share_callers(one: &Value, other: &Value) -> bool {
    match (exported_to(one), exported_to(other)) {
        (Some(one), Some(other)) => !one.is_disjoint(&other),
        _ => true,
    }
}

/// A rule of a VirtualService that the Rollout does not name.
fn undivided_routes(rule: &LocatedRule, target: &RouteTarget, found: &mut Vec<Problem>) {
    for to in rule.used_destinations().filter(|to| rule.is_service(&to.host, target)) {
        let (id, effect) = if to.subset.is_none() && target.subsets {
            (ProblemId::BypassedSplit, "with no subset, so new pods get them whatever the step")
        } else if to.subset.is_none() || to.side.is_some() {
            (ProblemId::UnsplitRoute, "that the release does not divide")
        } else {
            continue;
        };
        let gateway = rule.object["spec"]["gateways"].items().iter().find(|gateway| *gateway != "mesh");
        let from = gateway.map(|gateway| format!(" from gateway {}", gateway.text())).unwrap_or_default();
        let remedy = match rule.object.namespace() {
            own if own == target.namespace => "add the VirtualService to customNetworkRefs".to_owned(),
            own => format!("delegate from namespace {own} to a VirtualService in customNetworkRefs"),
        };
        found.push(rule.problem(id, format!("it sends {} requests{from} {effect}", target.service), remedy));
    }
}

fn narrow_export(context: &CheckContext, target: &RouteTarget, object: &Value) -> Option<Problem> {
    let service = context.snapshot.service.as_ref()?;
    if exported_to(object).is_none() || service.annotation(EXPORT_TO).is_some() {
        return None;
    }
    let cause = format!("callers that its exportTo leaves out reach every pod of {}, new ones too", target.service);
    Some(Problem::new(ProblemId::UnroutedCallers, object, cause, "export it as widely as the Service"))
}

fn not_on_mesh(context: &CheckContext, target: &RouteTarget) -> Option<Problem> {
    // A delegate has no hosts of its own, and a wildcard may cover the Service.
    let may_have_host = |object: &Value| {
        let hosts = object["spec"]["hosts"].items();
        hosts.is_empty() || (is_on_mesh(object) && hosts.iter().any(|host| host.text().starts_with('*')))
    };
    let named = &context.snapshot.virtual_services;
    if context.snapshot.neighbours.is_none() || named.iter().any(may_have_host) {
        return None;
    }
    let service = &target.service;
    let cause = format!("it does not apply to callers in the mesh, which reach every pod of {service}, new ones too");
    let remedy = format!("list {service} in its hosts, and mesh in its gateways");
    Some(Problem::new(ProblemId::UnroutedCallers, named.first()?, cause, remedy))
}
