//! Where one request goes: through which rule, to which subsets, and on to which pods. Pure.
//!
//! `request` is what the operator typed, and `rules` walks it through a VirtualService. `proxies` adds what sidecars and
//! gateways do besides, this file adds the pods, and `report` makes text and JSON of it.

mod proxies;
mod report;
mod request;
mod rules;
#[cfg(test)]
mod tests;

use itertools::Itertools;
use serde_json::Value;

pub(crate) use self::report::{TraceLine, TraceLineKind};
pub(crate) use self::request::TraceRequest;
use self::rules::{RuleAttempt, RuleOutcome, Walk};
use crate::api::{Kind, Object, Pod, Side};
use crate::preview::{self, Transition};
use crate::release::{Endpoints, NoEndpoints, Routes, Snapshot, is_service, sidecar_routes, state};
use crate::routing::gateways::{self, MESH};
use crate::routing::virtual_service::{all_rules, hosts_of};
use crate::routing::{Destination, RouteTarget, delegate};

/// A request's way through the objects of one moment.
pub(crate) struct Trace<'a> {
    snapshot: &'a Snapshot,
    target: RouteTarget,
    endpoints: Endpoints<'a>,
    walks: Vec<Walk>,
}

/// What is behind a destination.
enum Backend<'a> {
    /// Ready pods, which share its requests evenly. One that is not known yet has no name.
    Pods(Vec<(&'a str, Option<Side>)>),
    /// Why the caller gets 503.
    Lost(&'static str),
    /// Why there is no telling.
    Unknown(&'a str),
}

/// The moment after the next step, in words, and the release as it will be then or why that is not known.
pub(crate) fn next(snapshot: &Snapshot) -> (String, Result<Snapshot, String>) {
    match Transition::next(snapshot) {
        Some(next) => (format!("Next, {}", next.moment()), preview::after(snapshot, next).map_err(|e| e.to_string())),
        None => ("Next".into(), Err("the release is not at a step".into())),
    }
}

/// The release's own VirtualServices and those that lead to it. A delegate is seen through its parent, if that is known.
fn roots<'a>(snapshot: &'a Snapshot, target: &RouteTarget) -> Vec<&'a Value> {
    let all = snapshot.known_virtual_services();
    let delegates = |parent: &Value, child: &Value| !delegate::parents(child, &[parent]).is_empty();
    let leads_here = |vs: &Value| {
        snapshot.virtual_services.iter().any(|own| std::ptr::eq(own, vs))
            || vs["spec"]["hosts"].items().iter().any(|host| is_service(vs, host.text(), target))
            || all_rules(vs).flat_map(hosts_of).any(|host| is_service(vs, host, target))
    };
    let leading = all.iter().filter(|vs| leads_here(vs)).collect_vec();
    let is_root = |vs: &&Value| {
        let is_delegate = !delegate::parents(vs, &all).is_empty();
        !is_delegate && (leads_here(vs) || leading.iter().any(|child| delegates(vs, child)))
    };
    all.iter().copied().filter(is_root).collect()
}

/// The ways in that a request can be traced from.
pub(crate) fn gateways(snapshot: &Snapshot) -> Vec<String> {
    let routes = Routes::of(&snapshot.rollout);
    let Ok(target) = routes.target(&[]) else { return Vec::new() };
    roots(snapshot, &target).into_iter().flat_map(gateways::of).sorted().dedup().collect()
}

impl<'a> Trace<'a> {
    /// The error says why there is nothing to trace.
    pub(crate) fn of(snapshot: &'a Snapshot, request: &TraceRequest) -> Result<Trace<'a>, String> {
        if let Some(why) = snapshot.unread.get(&Kind::VirtualService) {
            return Err(why.clone());
        }
        let target = Routes::of(&snapshot.rollout).target(&snapshot.virtual_services)?;
        let known = snapshot.known_virtual_services();
        let mut walks = Vec::new();
        for vs in roots(snapshot, &target) {
            if rules::entry_gateway(vs, request) == MESH && sidecar_routes::is_used_by_sidecars(vs, &target) {
                walks.push(proxies::from_sidecar(vs, snapshot, &target, request));
            } else {
                walks.extend(proxies::from_gateway(vs, &known, &target, request));
            }
        }
        // The one that takes a request from another on a gateway may lead here itself.
        let walks =
            walks.into_iter().unique_by(|walk| (walk.namespace.clone(), walk.virtual_service.clone())).collect_vec();
        if walks.is_empty() {
            return Err(
                "no VirtualService that the Rollout names exists; create it, or correct customNetworkRefs".into()
            );
        }
        Ok(Trace { snapshot, endpoints: Endpoints::of(snapshot, &target), target, walks })
    }

    /// The destinations of a rule that may take the request, but for those without weight.
    fn destinations<'b>(&self, attempt: &'b RuleAttempt) -> impl Iterator<Item = (&'b Destination, Backend<'a>)> {
        let may_take = !matches!(attempt.outcome, RuleOutcome::Skipped(_));
        attempt.rule.destinations.iter().filter(move |to| may_take && to.share > 0.0).map(|to| (to, self.backend(to)))
    }

    fn backend(&self, to: &Destination) -> Backend<'a> {
        let snapshot = self.snapshot;
        let Some(service) = self.target.service_of(&to.host) else {
            return Backend::Unknown("not this release's Service");
        };
        let mut needed = vec![Kind::Service, Kind::Pod];
        if to.subset.is_some() {
            needed.push(Kind::DestinationRule);
        }
        if let Some(why) = snapshot.why_unread(&needed) {
            return Backend::Unknown(why);
        }
        match self.endpoints.ready_pods(service, to.subset.as_deref()) {
            Err(NoEndpoints::NoService) => Backend::Lost("the Service does not exist"),
            Err(NoEndpoints::UndefinedSubset) if self.endpoints.destination_rules.is_empty() => {
                Backend::Unknown("no DestinationRule for it was found here")
            }
            Err(NoEndpoints::UndefinedSubset) => Backend::Lost("no DestinationRule here defines this subset (NC)"),
            Err(NoEndpoints::NoReadyPod) if snapshot.knows_pods() => Backend::Lost("it selects no Ready pod (UH)"),
            Ok(pods) if snapshot.knows_pods() => {
                Backend::Pods(pods.into_iter().map(|pod| (pod.metadata.name.as_str(), self.side_of(pod))).collect())
            }
            _ => Backend::Unknown("its pods are not known"),
        }
    }

    /// `None` for a pod of a third revision or of another workload.
    fn side_of(&self, pod: &Pod) -> Option<Side> {
        if self.snapshot.other_pods.iter().any(|other| other.metadata.name == pod.metadata.name) {
            return None;
        }
        state::side_of(&self.snapshot.rollout, pod)
    }
}
