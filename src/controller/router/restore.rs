//! Restores the user's objects, in an order that loses no request. It works on whichever objects are still there.

use jiff::Timestamp;
use serde_json::Value;

use super::objects::{grace_seconds, other_editor};
use super::selectors::{self, WantedSelectors};
use super::{reach, read};
use crate::api::{FinalisingStep, Object, Sides, Write, keys};
use crate::controller::decision::Clock;
use crate::release::Snapshot;
use crate::routing::{service, subsets, virtual_service};

pub(crate) struct RestoreInput {
    pub(crate) stage: FinalisingStep,
    pub(crate) stage_began: Timestamp,
    pub(crate) revisions: Sides<String>,
    pub(crate) is_rolling_back: bool,
    /// The release got far enough to edit the objects.
    pub(crate) has_routed: bool,
}

pub(crate) enum RestoreProgress {
    Write(Write),
    /// The last write has yet to reach the proxies.
    Waiting,
    Enter(FinalisingStep),
}

/// First stable selects every revision again, which a rollback skips. Then the routes go back. The subsets and Services
/// go last, once no proxy routes to them.
pub(crate) fn next(snapshot: &Snapshot, clock: &Clock, input: RestoreInput) -> RestoreProgress {
    use FinalisingStep::{LiftHold, RestoreRoutes, RestoreSelectors, Unpin};
    match (&input.stage, virtual_services(snapshot)) {
        (Unpin, _) => unpin(snapshot, clock, input),
        (RestoreRoutes, Some(write)) => RestoreProgress::Write(write),
        (RestoreRoutes, None) => RestoreProgress::Enter(RestoreSelectors),
        // A VirtualService can come back with our edits in it.
        (_, Some(_)) => RestoreProgress::Enter(RestoreRoutes),
        _ if input.has_routed && !clock.has_passed(input.stage_began, grace_seconds(snapshot)) => {
            RestoreProgress::Waiting
        }
        _ => subsets_and_services(snapshot).map_or(RestoreProgress::Enter(LiftHold), RestoreProgress::Write),
    }
}

fn unpin(snapshot: &Snapshot, clock: &Clock, input: RestoreInput) -> RestoreProgress {
    let next_stage = RestoreProgress::Enter(FinalisingStep::RestoreRoutes);
    if !input.has_routed {
        return next_stage;
    }
    let has_pods = |revision: &str| snapshot.pods_of(revision).any(|pod| pod.is_ready());
    let Sides { stable, canary } = &input.revisions;
    let promote = !input.is_rolling_back && !canary.is_empty() && (has_pods(canary) || !has_pods(stable));
    // Objects that cannot be read or written must not keep a release from ending.
    let Ok(Some(objects)) = read::routing_objects(snapshot, clock, input.revisions) else { return next_stage };
    let wanted = WantedSelectors { pin_stable: false, define_canary: false, promote };
    if let Ok(Some(write)) = selectors::next_write(&objects, wanted) {
        return RestoreProgress::Write(write);
    }
    if objects.selectors_settled() { next_stage } else { RestoreProgress::Waiting }
}

/// The next write that restores any object, without waiting for the proxies.
pub(crate) fn at_once(snapshot: &Snapshot) -> Option<Write> {
    virtual_services(snapshot).or_else(|| subsets_and_services(snapshot))
}

/// Whether an object has edits of this Rollout's, as one that comes back from a backup can.
pub(crate) fn has_leftovers(snapshot: &Snapshot) -> bool {
    let mut objects = snapshot.virtual_services.iter().chain(&snapshot.destination_rules).chain(&snapshot.service);
    objects.any(|object| object.annotation(keys::EDITED_BY) == Some(&snapshot.rollout.metadata.name))
}

pub(super) fn virtual_services(snapshot: &Snapshot) -> Option<Write> {
    first_restored(snapshot, &snapshot.virtual_services, virtual_service::restore)
}

fn subsets_and_services(snapshot: &Snapshot) -> Option<Write> {
    let in_use = reach::subsets_named(&snapshot.virtual_services);
    if let Some(write) = first_restored(snapshot, &snapshot.destination_rules, |rule| subsets::restore(rule, &in_use)) {
        return Some(write);
    }
    if let Some(write) = first_restored(snapshot, snapshot.service.as_slice(), service::restore) {
        return Some(write);
    }
    let generated = snapshot.canary_service.as_ref()?;
    let is_ours = generated.is_owned_by(snapshot.stored.uid());
    (is_ours && !generated.is_deleting()).then(|| Write::Delete(generated.clone()))
}

/// The write for the first of `objects` that `restore` changes. Another Rollout's edits are left alone.
fn first_restored(snapshot: &Snapshot, objects: &[Value], restore: impl Fn(&Value) -> Value) -> Option<Write> {
    for stored in objects.iter().filter(|object| other_editor(snapshot, object).is_none()) {
        let mut restored = restore(stored);
        restored.annotate(keys::WRITTEN_AT, None);
        restored.annotate(keys::EDITED_BY, None);
        if restored != *stored {
            return Some(Write::Replace(restored));
        }
    }
    None
}
