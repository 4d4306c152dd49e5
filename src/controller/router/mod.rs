//! The Istio objects and Services of a release: what they do now, and the next write to them.

mod reach;
mod routes;
mod selectors;

use jiff::Timestamp;
use serde_json::Value;

pub(crate) use self::reach::{excluding_label, restored_loss};
use super::clock::Clock;
use crate::api::keys;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::status::SubStatus;
use crate::api::write::Write;
use crate::release::snapshot::Snapshot;
use crate::routing::virtual_service::{Drift, WrittenRoutes};
use crate::routing::{self, RouteTarget, Side, Split, subsets};

pub(crate) struct Network<'a> {
    snapshot: &'a Snapshot,
    clock: &'a Clock,
    sub: SubStatus,
    target: RouteTarget,
    service: &'a Value,
    /// The DestinationRule that holds the subsets, in subset mode.
    rule: Option<&'a Value>,
    routes: Vec<Route<'a>>,
    /// A VirtualService that is named but not there.
    pub(crate) missing: Option<String>,
    /// Why the release goes on with its earlier parameters.
    pub(crate) complaint: Option<String>,
}

struct Route<'a> {
    object: &'a Value,
    written: Option<WrittenRoutes>,
    drift: Drift,
}

impl Route<'_> {
    /// What it does, while our edits stand.
    fn standing(&self) -> Option<&WrittenRoutes> {
        self.written.as_ref().filter(|_| self.drift != Drift::Reset)
    }
}

pub(crate) fn weight(split: &Split) -> u32 {
    match split {
        Split::Weight(weight) => *weight,
        Split::Matches { .. } => 0,
    }
}

/// Seconds that a change is given to reach the proxies.
pub(crate) fn grace(snapshot: &Snapshot) -> i64 {
    snapshot.rollout.traffic_routing().map_or(0, |routing| routing.grace_seconds())
}

fn written_at(object: &Value) -> Option<Timestamp> {
    object.annotation(keys::WRITTEN_AT)?.parse().ok()
}

fn is_ours(snapshot: &Snapshot, object: &Value) -> bool {
    object.annotation(keys::EDITED_BY) == Some(&snapshot.rollout.metadata.name)
}

/// Whether no other Rollout's release has edited it.
fn is_free(snapshot: &Snapshot, object: &Value) -> bool {
    object.annotation(keys::EDITED_BY).is_none() || is_ours(snapshot, object)
}

fn absent(snapshot: &Snapshot, kind: Kind, present: &[Value]) -> Option<String> {
    let routing = snapshot.rollout.traffic_routing()?;
    let name = routing.names(kind).find(|name| present.iter().all(|object| object.name() != *name))?;
    Some(format!("{kind} {name} does not exist; create it, or correct customNetworkRefs"))
}

impl<'a> Network<'a> {
    /// None when the Rollout routes nothing; the reason when it cannot.
    pub(crate) fn read(snapshot: &'a Snapshot, sub: &SubStatus, clock: &'a Clock) -> Result<Option<Self>, String> {
        let Some(routing) = snapshot.rollout.traffic_routing() else { return Ok(None) };
        let (target, complaint) = target(snapshot)?;
        let service = snapshot.service.as_ref().ok_or_else(|| {
            format!("Service {} does not exist; create it, or correct trafficRoutings.service", routing.service)
        })?;
        let mut rule = None;
        if target.subsets {
            absent(snapshot, Kind::DestinationRule, &snapshot.destination_rules).map_or(Ok(()), Err)?;
            let index = subsets::pick(&snapshot.destination_rules, &target).map_err(|refusal| refusal.to_string())?;
            rule = snapshot.destination_rules.get(index);
        }
        let mut edited = snapshot.virtual_services.iter().chain([rule.unwrap_or(service)]);
        if let Some(taken) = edited.find(|object| !is_free(snapshot, object)) {
            let (kind, other) = (taken["kind"].text(), taken.annotation(keys::EDITED_BY).unwrap_or_default());
            return Err(format!(
                "{kind} {} is in use by the release of Rollout {other}; this one goes on when that has ended",
                taken.name()
            ));
        }
        let route = |object| Route {
            object,
            written: routing::virtual_service::written(object),
            drift: routing::virtual_service::drift(object),
        };
        let routes = snapshot.virtual_services.iter().filter(|object| !only_delegates(object, &target)).map(route);
        let routes = routes.collect();
        let missing = absent(snapshot, Kind::VirtualService, &snapshot.virtual_services);
        let mut network =
            Network { snapshot, clock, sub: sub.clone(), target, service, rule, routes, missing, complaint };
        network.fall_back();
        Ok(Some(network))
    }

    /// Parameters that cannot be applied must not stop a cut or a rollback: keep to those in use.
    fn fall_back(&mut self) {
        let Some(written) = self.routes.iter().find_map(|route| route.written.clone()) else { return };
        self.complaint = self.complaint.take().or_else(|| self.rename_refusal(&written.names));
        if let Some(complaint) = &mut self.complaint {
            complaint.push_str(". The release keeps its earlier parameters");
            (self.target.names, self.target.retries) = (written.names, written.retries);
        }
    }

    fn revision(&self, side: Side) -> &str {
        side.revision(&self.sub)
    }

    fn have_settled<'v>(&self, objects: impl Iterator<Item = &'v Value>) -> bool {
        objects.filter_map(written_at).max().is_none_or(|last| self.clock.has_passed(last, grace(self.snapshot)))
    }

    fn stamp(&self, mut object: Value) -> Value {
        object.annotate(keys::WRITTEN_AT, Some(&self.clock.now.to_string()));
        object.annotate(keys::EDITED_BY, Some(&self.snapshot.rollout.metadata.name));
        object
    }

    fn replace(&self, stored: &Value, wanted: Value) -> Option<Write> {
        (wanted != *stored).then(|| Write::Replace(self.stamp(wanted)))
    }
}

fn only_delegates(object: &Value, target: &RouteTarget) -> bool {
    object["spec"]["http"].items().iter().any(|rule| rule.get("delegate").is_some())
        && routing::read::destinations(object, target).is_empty()
}

/// What to route, from the parameters that the release began with if today's are bad.
fn target(snapshot: &Snapshot) -> Result<(RouteTarget, Option<String>), String> {
    let refusal = match RouteTarget::of(&snapshot.rollout) {
        Ok(target) => return Ok((target, None)),
        Err(refusal) => refusal.to_string(),
    };
    let mut earlier = snapshot.rollout.clone();
    let began = earlier.status.rollscope.as_ref().and_then(|memory| memory.began.as_ref()?.traffic_routing.clone());
    if let (Some(began), Some(canary)) = (began, &mut earlier.spec.strategy.canary) {
        canary.traffic_routings = vec![began];
    }
    RouteTarget::of(&earlier).map(|target| (target, Some(refusal.clone()))).map_err(|_| refusal)
}

fn give_back(snapshot: &Snapshot, stored: &Value, restore: impl Fn(&Value) -> Value) -> Option<Write> {
    let mut restored = is_free(snapshot, stored).then(|| restore(stored))?;
    restored.annotate(keys::WRITTEN_AT, None);
    restored.annotate(keys::EDITED_BY, None);
    (restored != *stored).then_some(Write::Replace(restored))
}

/// The next write that gives a VirtualService back to the user.
pub(crate) fn restore_routes(snapshot: &Snapshot) -> Option<Write> {
    snapshot.virtual_services.iter().find_map(|object| give_back(snapshot, object, routing::virtual_service::restore))
}

/// The next write that gives the DestinationRules and the Service back, and removes the generated Service.
pub(crate) fn restore_selectors(snapshot: &Snapshot) -> Option<Write> {
    let generated = snapshot.canary_service.iter().find(|s| s.is_owned_by(snapshot.stored.uid()) && !s.is_deleting());
    let restore_rule = |rule: &Value| subsets::restore(rule, &reach::subsets_named(&snapshot.virtual_services));
    (snapshot.destination_rules.iter().find_map(|rule| give_back(snapshot, rule, restore_rule)))
        .or_else(|| give_back(snapshot, snapshot.service.as_ref()?, routing::service::restore))
        .or_else(|| generated.cloned().map(Write::Delete))
}

/// Whether an object carries edits of this Rollout's, as one that comes back from a backup can.
pub(crate) fn has_leftovers(snapshot: &Snapshot) -> bool {
    let mut objects = snapshot.virtual_services.iter().chain(&snapshot.destination_rules).chain(&snapshot.service);
    objects.any(|object| is_ours(snapshot, object))
}
