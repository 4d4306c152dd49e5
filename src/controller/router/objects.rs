//! What the router works on: a release's VirtualServices, DestinationRule and Services, and the state of its pods.

use jiff::Timestamp;
use serde_json::Value;

use crate::api::{Object, Side, Sides, Write, keys};
use crate::controller::decision::{Clock, PlannedWrite, RolloutEvent};
use crate::controller::planner::SidePods;
use crate::problem::Problem;
use crate::release::Snapshot;
use crate::routing::{Drift, ManagedSubset, Revisions, RouteTarget, Split, WrittenRoutes, service, subsets};

pub(crate) struct RoutingObjects<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) clock: &'a Clock,
    /// The revision label of each side's pods. The canary's is empty until it is known.
    pub(super) revisions: Sides<String>,
    pub(super) target: RouteTarget,
    pub(super) service: &'a Value,
    /// The one that has the release's subsets. `None` when the sides are two Services.
    pub(super) destination_rule: Option<&'a Value>,
    pub(super) virtual_services: Vec<ManagedVirtualService<'a>>,
    /// A VirtualService that the Rollout names does not exist.
    pub(crate) missing: Option<Problem>,
    /// Why the release goes on with its earlier parameters.
    pub(crate) bad_params: Option<Problem>,
}

pub(super) struct ManagedVirtualService<'a> {
    pub(super) object: &'a Value,
    /// What our record in it says that we last wrote.
    pub(super) written: Option<WrittenRoutes>,
    pub(super) drift: Drift,
}

impl ManagedVirtualService<'_> {
    /// What we wrote, unless someone has undone it.
    pub(super) fn in_effect(&self) -> Option<&WrittenRoutes> {
        if self.drift == Drift::Reset { None } else { self.written.as_ref() }
    }
}

/// The seconds that a change is given to reach the proxies.
pub(crate) fn grace_seconds(snapshot: &Snapshot) -> i64 {
    snapshot.rollout.traffic_routing().map_or(0, |routing| routing.grace_seconds())
}

/// The name of another Rollout whose release has edited the object.
pub(super) fn other_editor<'a>(snapshot: &Snapshot, object: &'a Value) -> Option<&'a str> {
    object.annotation(keys::EDITED_BY).filter(|editor| *editor != snapshot.rollout.metadata.name)
}

impl RoutingObjects<'_> {
    /// A VirtualService in which our edits are not in effect.
    pub(super) fn unrouted(&self) -> Option<&Value> {
        Some(self.virtual_services.iter().find(|managed| managed.in_effect().is_none())?.object)
    }

    /// A VirtualService in which someone set the canary's weight to 0.
    pub(super) fn zeroed(&self) -> Option<&Value> {
        Some(self.virtual_services.iter().find(|managed| managed.drift == Drift::Zeroed)?.object)
    }

    /// What we last wrote in each VirtualService. Part of one that was reset may still be so.
    pub(super) fn written_routes(&self) -> impl Iterator<Item = &WrittenRoutes> {
        self.virtual_services.iter().filter_map(|managed| managed.written.as_ref())
    }

    /// The subset names under which the routes send requests to a side.
    pub(super) fn names_in_use(&self, side: Side) -> impl Iterator<Item = &str> {
        self.written_routes()
            .filter(move |written| side == Side::Stable || written.split != Split::Weight(0))
            .map(move |written| written.names[side].as_str())
    }

    /// The object that pins stable to its revision: the DestinationRule, or else the Service.
    pub(super) fn selector_object(&self) -> &Value {
        self.destination_rule.unwrap_or(self.service)
    }

    pub(super) fn revisions(&self) -> Revisions<'_> {
        Sides::from_fn(|side| self.revisions[side].as_str())
    }

    pub(super) fn managed_subsets(&self) -> Vec<ManagedSubset> {
        self.destination_rule.map(subsets::written).unwrap_or_default()
    }

    pub(super) fn canary_service(&self) -> Option<&Value> {
        if self.destination_rule.is_some() { None } else { self.snapshot.canary_service.as_ref() }
    }

    /// Whether routes may send a side's requests to this subset name.
    pub(super) fn defines(&self, name: &str, side: Side) -> bool {
        if self.destination_rule.is_none() {
            return side == Side::Stable || self.canary_service().is_some();
        }
        self.managed_subsets().iter().any(|subset| subset.name == name && subset.side == side)
    }

    pub(super) fn defines_canary(&self) -> bool {
        self.defines(&self.target.names.canary, Side::Canary)
    }

    /// Whether the stable side's destination selects stable pods only.
    pub(super) fn is_pinned(&self) -> bool {
        let stable = Some(&self.revisions.stable);
        if self.destination_rule.is_none() {
            return service::pinned(self.service).as_ref() == stable;
        }
        let mut pinned = self.managed_subsets();
        pinned.retain(|subset| subset.revision.as_ref() == stable);
        let is_pinned = |name: &str| pinned.iter().any(|subset| subset.name == name);
        !pinned.is_empty() && self.names_in_use(Side::Stable).all(is_pinned)
    }

    pub(super) fn routes_settled(&self) -> bool {
        self.have_settled(self.virtual_services.iter().map(|managed| managed.object))
    }

    pub(super) fn selectors_settled(&self) -> bool {
        self.have_settled([self.selector_object()].into_iter().chain(self.canary_service()))
    }

    /// Whether our last write to any of them has had the grace period to reach the proxies.
    fn have_settled<'v>(&self, objects: impl Iterator<Item = &'v Value>) -> bool {
        let written_at = |object: &Value| object.annotation(keys::WRITTEN_AT)?.parse::<Timestamp>().ok();
        let last_write = objects.filter_map(written_at).max();
        last_write.is_none_or(|last| self.clock.has_passed(last, grace_seconds(self.snapshot)))
    }

    /// Notes in the object when it was written, and for which Rollout.
    pub(super) fn stamp(&self, mut object: Value) -> Value {
        object.annotate(keys::WRITTEN_AT, Some(&self.clock.now.to_string()));
        object.annotate(keys::EDITED_BY, Some(&self.snapshot.rollout.metadata.name));
        object
    }

    pub(super) fn replace_if_changed(&self, stored: &Value, wanted: Value) -> Option<Write> {
        (wanted != *stored).then(|| Write::Replace(self.stamp(wanted)))
    }
}

pub(crate) struct RouterInput {
    pub(crate) pods: Sides<SidePods>,
    /// A cut is asked for.
    pub(crate) is_cut: bool,
    /// The router has reported that the cut took effect, and not yet that it was lifted.
    pub(crate) is_cut_in_effect: bool,
    /// The routes are being pinned to stable, before the first step.
    pub(crate) is_starting: bool,
    pub(crate) is_rolling_back: bool,
    /// The routes have had the desired split since it was last changed.
    pub(crate) has_reached_split: bool,
}

/// What the routes need before pods or weights may move.
pub(crate) enum RouteUpkeep {
    Write(PlannedWrite),
    /// A VirtualService cannot take our edits until pods turn Ready or the selectors reach the proxies.
    Waiting,
    /// Someone has undone the routes, and the repair is not due. The Event is set when that is first seen.
    Reset(Problem, Option<RolloutEvent>),
    /// Pods and weights may move.
    Done,
}
