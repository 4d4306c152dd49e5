//! What every decision on a release under way begins with, whoever moves its pods.

use std::time::Duration;

use super::context::RoutedRelease;
use super::status::StatusBuilder;
use super::transitions;
use crate::api::{FrozenSpec, Object, Phase, Progress, Rollout, TERMINATING, keys};
use crate::controller::decision::{Clock, PlannedWrite};
use crate::controller::router::{CutChange, RoutingObjects, read, virtual_services};
use crate::findings::gate;
use crate::history::{EntryKind, TimelineEntry};
use crate::problem::Problem;
use crate::release::Snapshot;
use crate::routing::Split;

/// What keeps a release from routing, such as another release, can end without a change to anything that is watched.
pub(super) const ROUTING_POLL: Duration = Duration::from_secs(30);

pub(super) fn set_phase(rollout: &Rollout, status: &mut StatusBuilder) {
    if rollout.metadata.deletion_timestamp.is_some() {
        status.common.phase = Phase::Terminating;
        status.set_condition(TERMINATING, true, "InTerminating");
    } else if rollout.spec.disabled {
        status.common.phase = Phase::Disabling;
    } else {
        status.common.phase = Phase::Progressing;
    }
}

/// Before a release first routes, everything that it needs must be there, so that it never stops half way in.
pub(super) fn read_routing<'a>(
    snapshot: &'a Snapshot,
    clock: &'a Clock,
    status: &StatusBuilder,
    validate: fn(&Snapshot) -> Result<(), Problem>,
) -> Result<Option<RoutingObjects<'a>>, Problem> {
    if snapshot.rollout.frozen_spec().is_some() {
        return read::routing_objects(snapshot, clock, status.revisions());
    }
    validate(snapshot)?;
    let routing = read::routing_objects(snapshot, clock, status.revisions())?;
    if let Some(objects) = &routing {
        virtual_services::check_all(objects, &Split::Weight(0))?;
        gate::check(snapshot)?;
    }
    Ok(routing)
}

pub(super) fn count_pods(context: &RoutedRelease, status: &mut StatusBuilder) {
    status.sub.canary_replicas = context.pods.canary.wanted;
    status.sub.canary_ready_replicas = context.pods.canary.ready;
}

/// Records what the release routes with, before its first edit. True if it did so just now.
pub(super) fn freeze_spec(rollout: &Rollout, status: &mut StatusBuilder) -> bool {
    if rollout.frozen_spec().is_some() {
        return false;
    }
    status.rollscope.began = Some(FrozenSpec {
        workload_ref: rollout.spec.workload_ref.clone(),
        enable_extra_workload_for_canary: rollout.uses_extra_workload(),
        disable_generate_canary_service: rollout.uses_subsets(),
        traffic_routing: rollout.traffic_routing().cloned(),
    });
    true
}

pub(super) fn follow_cut(
    context: &RoutedRelease,
    change: CutChange,
    status: &mut StatusBuilder,
) -> Option<PlannedWrite> {
    match change {
        CutChange::Refused(write) => return Some(write),
        CutChange::TookEffect(event) => {
            status.rollscope.cut = true;
            status.rollscope.cut_by =
                context.snapshot.cut_object().annotation(keys::CUT).unwrap_or_default().to_owned();
            status.rollscope.cut_at = Some(context.clock.now);
            status.history.add(TimelineEntry { by: status.rollscope.cut_by.clone(), ..status.entry(EntryKind::Cut) });
            status.rollscope.routed_at = None;
            status.event = Some(event);
        }
        CutChange::Lifted(event) => {
            status.rollscope.cut = false;
            status.rollscope.cut_by.clear();
            status.rollscope.cut_at = None;
            status.add_to_timeline(EntryKind::Uncut);
            let is_at_step = matches!(status.common.progress(), Some(Progress::InRolling | Progress::Paused));
            if is_at_step && !status.rollscope.awaiting_start {
                transitions::rerun_step(status);
            }
            status.event = Some(event);
        }
    }
    None
}
