//! Requests that reach the Service without passing the release's rules.

use serde_json::Value;

use super::context::{CheckContext, is_service};
use super::subsets::audience;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::problem::{Problem, ProblemId};
use crate::routing::RouteTarget;

fn is_on_mesh(object: &Value) -> bool {
    let gateways = object["spec"]["gateways"].items();
    gateways.is_empty() || gateways.iter().any(|gateway| gateway == "mesh")
}

/// Whether sidecars use it for requests to the Service.
fn claims(object: &Value, target: &RouteTarget) -> bool {
    is_on_mesh(object) && object["spec"]["hosts"].items().iter().any(|host| is_service(object, host.text(), target))
}

pub(super) fn check(scene: &CheckContext, target: &RouteTarget, found: &mut Vec<Problem>) {
    for placed in &scene.foreign {
        for to in placed.used().filter(|to| placed.leads_to(&to.host, target)) {
            let (id, effect) = match &to.subset {
                None if target.subsets => {
                    (ProblemId::BypassedSplit, "with no subset, so new pods get them whatever the step")
                }
                _ if to.side.is_some() || to.subset.is_none() => {
                    (ProblemId::UnsplitRoute, "that the release does not divide")
                }
                _ => continue,
            };
            let gateway = placed.object["spec"]["gateways"].items().iter().find(|gateway| *gateway != "mesh");
            let from = gateway.map(|gateway| format!(" from gateway {}", gateway.text())).unwrap_or_default();
            let message = format!("{} sends {} requests{from} {effect}", placed.position(), target.service);
            let fix = match placed.object.namespace() {
                own if own == target.namespace => "add it to customNetworkRefs".to_owned(),
                own => format!("delegate from namespace {own} to a VirtualService in customNetworkRefs"),
            };
            found.push(Problem::new(id, placed.object, message, fix));
        }
    }
    let named = &scene.snapshot.virtual_services;
    let mut claimants = named.iter().chain(scene.neighbours(Kind::VirtualService)).filter(|it| claims(it, target));
    let first = claimants.next();
    if let Some(first) = first {
        let meet = |other: &&Value| audience(first).zip(audience(other)).is_none_or(|(a, b)| !a.is_disjoint(&b));
        for other in claimants.filter(meet) {
            let message =
                format!("it has host {} on the mesh, as {} has; sidecars use only one", target.service, first.name());
            found.push(Problem::new(ProblemId::RivalRoutes, other, message, "merge the two into one VirtualService"));
        }
    }
    // With two Services, the user's is pinned to stable, which is safe for callers without routes.
    if target.subsets && scene.has_all(Kind::VirtualService) {
        found.extend(unrouted(scene, target, first));
    }
}

fn unrouted(scene: &CheckContext, target: &RouteTarget, claimant: Option<&Value>) -> Option<Problem> {
    let effect = format!("reach every pod of {}, new ones too", target.service);
    if let Some(claimant) = claimant {
        let service = scene.snapshot.service.as_ref()?;
        audience(claimant).filter(|_| service.annotation("networking.istio.io/exportTo").is_none())?;
        let message = format!("callers that its exportTo leaves out {effect}");
        return Some(Problem::new(ProblemId::UnroutedCallers, claimant, message, "export it as widely as the Service"));
    }
    // A delegate has no hosts of its own, and a wildcard may cover the Service.
    let may_claim = |object: &Value| {
        let hosts = object["spec"]["hosts"].items();
        hosts.is_empty() || is_on_mesh(object) && hosts.iter().any(|host| host.text().starts_with('*'))
    };
    let named = &scene.snapshot.virtual_services;
    let first = named.first().filter(|_| scene.snapshot.neighbours.is_some() && !named.iter().any(may_claim))?;
    let message = format!("it does not apply to callers in the mesh, which {effect}");
    let fix = format!("list {} in its hosts, and mesh in its gateways", target.service);
    Some(Problem::new(ProblemId::UnroutedCallers, first, message, fix))
}
