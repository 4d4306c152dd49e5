//! Where one request goes: through which rule, to which subsets, and on to which pods.

mod report;
pub(crate) mod request;
pub(crate) mod rules;
#[cfg(test)]
pub(crate) mod tests;

use serde_json::Value;

pub(crate) use self::report::{TraceLine, TraceLineKind};
use self::rules::{RuleAttempt, RuleOutcome, TraceRequest, Walk};
use crate::api::kind::Kind;
use crate::api::object::{Labels, Object, selects};
use crate::preview::{self, Transition};
use crate::release::routes::Routes;
use crate::release::snapshot::Snapshot;
use crate::routing::read::Destination;
use crate::routing::{RouteTarget, Side, subsets};
use crate::view::sides;

/// A request's way through the objects of one moment.
pub(crate) struct Trace<'a> {
    snapshot: &'a Snapshot,
    target: RouteTarget,
    walks: Vec<Walk>,
}

/// What is behind a destination.
enum Reach<'a> {
    /// Ready pods, which share its requests evenly. One that is not known yet has no name.
    Pods(Vec<(&'a str, Option<Side>)>),
    /// Why the caller gets 503.
    Lost(String),
    /// Why there is no telling.
    Unknown(&'a str),
}

/// The moment after the next step, in words, and the release as it will be then or why that is not known.
pub(crate) fn next(snapshot: &Snapshot) -> (String, Result<Snapshot, String>) {
    match Transition::next(snapshot) {
        Some(goal) => (format!("Next, {}", goal.moment()), preview::after(snapshot, goal).map_err(|e| e.to_string())),
        None => ("Next".into(), Err("the release is not at a step".into())),
    }
}

/// Every VirtualService that was read, the release's own first.
fn known(snapshot: &Snapshot) -> Vec<&Value> {
    snapshot.virtual_services.iter().chain(neighbours(snapshot, Kind::VirtualService)).collect()
}

fn neighbours(snapshot: &Snapshot, kind: Kind) -> impl Iterator<Item = &Value> {
    snapshot.neighbours.iter().flatten().map(AsRef::as_ref).filter(move |object: &&Value| object.kind() == Some(kind))
}

/// The release's own VirtualServices and those that lead to it. A delegate is seen through its parent, if that is known.
fn roots<'a>(snapshot: &'a Snapshot, target: &RouteTarget) -> Vec<&'a Value> {
    let all = known(snapshot);
    let delegates = |parent: &Value, child: &Value| {
        parent["spec"]["http"].items().iter().any(|rule| rule["delegate"]["name"] == child.name())
    };
    let leads_here = |vs: &Value| {
        snapshot.virtual_services.iter().any(|own| own.name() == vs.name())
            || vs["spec"]["hosts"].items().iter().any(|host| target.service_of(host.text()).is_some())
            || !crate::routing::read::destinations(vs, target).is_empty()
    };
    let is_root = |vs: &&Value| {
        let is_delegate = vs["spec"]["hosts"].items().is_empty() && all.iter().any(|parent| delegates(parent, vs));
        !is_delegate && (leads_here(vs) || all.iter().any(|child| delegates(vs, child) && leads_here(child)))
    };
    all.iter().copied().filter(is_root).collect()
}

/// The ways in that a request can be traced from.
pub(crate) fn gateways(snapshot: &Snapshot) -> Vec<String> {
    let Ok(target) = Routes::of(&snapshot.rollout).target(&[]).map_err(drop) else { return Vec::new() };
    let mut all: Vec<_> = roots(snapshot, &target).into_iter().flat_map(rules::gateways).collect();
    all.sort();
    all.dedup();
    all
}

impl<'a> Trace<'a> {
    /// The error says why there is nothing to trace.
    pub(crate) fn of(snapshot: &'a Snapshot, request: &TraceRequest) -> Result<Trace<'a>, String> {
        if let Some(why) = snapshot.unread.get(&Kind::VirtualService) {
            return Err(why.clone());
        }
        let target = Routes::of(&snapshot.rollout).target(&snapshot.virtual_services)?;
        let all = known(snapshot);
        let walks: Vec<_> = roots(snapshot, &target).iter().map(|vs| rules::walk(vs, &all, &target, request)).collect();
        if walks.is_empty() {
            return Err("no VirtualService that the Rollout names exists; create it, or mend customNetworkRefs".into());
        }
        Ok(Trace { snapshot, target, walks })
    }

    /// The destinations of a rule that may take the request, but for those without weight.
    fn destinations<'b>(&self, attempt: &'b RuleAttempt) -> impl Iterator<Item = (&'b Destination, Reach<'a>)> {
        let in_play = !matches!(attempt.outcome, RuleOutcome::Skipped(_));
        attempt.rule.destinations.iter().filter(move |to| in_play && to.share > 0.0).map(|to| (to, self.reach(to)))
    }

    fn reach(&self, to: &Destination) -> Reach<'a> {
        let Snapshot { rollout, unread, .. } = self.snapshot;
        let side = self.target.service_of(&to.host);
        let service = match side {
            Some(Side::Stable) => &self.snapshot.service,
            Some(Side::Canary) => &self.snapshot.canary_service,
            None => return Reach::Unknown("not this release's Service"),
        };
        let needed = [Some(Kind::Service), Some(Kind::Pod), to.subset.as_ref().map(|_| Kind::DestinationRule)];
        if let Some(why) = needed.iter().flatten().find_map(|kind| unread.get(kind)) {
            return Reach::Unknown(why);
        }
        let Some(service) = service else { return Reach::Lost("the Service does not exist".into()) };
        let others = neighbours(self.snapshot, Kind::DestinationRule);
        let rules: Vec<_> = self.snapshot.destination_rules.iter().chain(others).cloned().collect();
        let labels = match to.subset.as_ref().map(|name| subsets::labels(&rules, &self.target, name)) {
            None => Labels::new(),
            Some(Some(labels)) if side == Some(Side::Stable) => labels,
            Some(_) if rules.is_empty() => return Reach::Unknown("no DestinationRule for it was found here"),
            Some(_) => return Reach::Lost("no DestinationRule here defines this subset (NC)".into()),
        };
        let selector = service["spec"]["selector"].to_labels();
        if selector.is_empty() || self.snapshot.workload.is_none() {
            return Reach::Unknown("its pods are not known");
        }
        let pods = self.snapshot.pods.iter().filter(|pod| pod.is_ready());
        let pods =
            pods.filter(|pod| selects(&selector, &pod.metadata.labels) && selects(&labels, &pod.metadata.labels));
        match pods.map(|pod| (pod.metadata.name.as_str(), sides::side_of(rollout, pod))).collect::<Vec<_>>() {
            pods if pods.is_empty() => Reach::Lost("it selects no Ready pod of the workload (UH)".into()),
            pods => Reach::Pods(pods),
        }
    }
}
