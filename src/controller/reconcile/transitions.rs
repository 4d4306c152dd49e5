//! What the status notes when a release turns to another step, or to its end.

use serde_json::json;

use super::context::RoutedRelease;
use super::converge::Convergence;
use super::status::StatusBuilder;
use crate::analysis::{Grade, published};
use crate::api::params::ON_FAILURE;
use crate::api::{
    FinalisingStep, OnFailure, Phase, Progress, Rollout, SUCCEEDED, Step, StepState, SubStatus, short_name,
};
use crate::controller::decision::PlannedWrite;
use crate::controller::workload::hold;
use crate::history::{EntryKind, TimelineEntry};

/// Changes when the step is edited in a way that moves pods or traffic.
pub(super) fn step_hash(step: &Step) -> String {
    short_name(json!([step.replicas, step.traffic, step.matches, step.request_header_modifier]))
}

pub(super) fn last_step(rollout: &Rollout) -> i64 {
    i64::try_from(rollout.steps().len()).unwrap_or(i64::MAX)
}

/// `nextStepIndex` when nobody asks for a jump.
pub(super) fn default_next_step(rollout: &Rollout, index: i64) -> i64 {
    if index < last_step(rollout) { index + 1 } else { -1 }
}

/// `sub` has the release's revisions.
pub(super) fn begin_release(rollout: &Rollout, sub: SubStatus, status: &mut StatusBuilder) {
    status.sub = SubStatus { current_step_index: 1, next_step_index: default_next_step(rollout, 1), ..sub };
    status.set_step_state(StepState::BeforeStepUpgrade);
    status.common.phase = Phase::Progressing;
    status.forget_idle_revision();
    status.common.conditions.retain(|condition| condition.r#type != SUCCEEDED);
    status.set_progress(Progress::Initializing);
    status.record("ReleaseStarted", format!("A release started from stable revision {}", status.sub.stable_revision));
}

/// Notes where a move to another desired state starts from.
fn begin_move(context: &RoutedRelease, status: &mut StatusBuilder) {
    status.rollscope.load_before = Some(context.pod_loads());
    status.rollscope.routed_at = None;
}

pub(super) fn begin_step(context: &RoutedRelease, index: i64, status: &mut StatusBuilder) {
    let rollout = &context.snapshot.rollout;
    begin_move(context, status);
    status.rollscope.awaiting_start = false;
    if let Some(companion) = &mut status.common.companion {
        (companion.step_began, companion.kruise_pause_ends) = (Some(context.clock.now), None);
    }
    status.sub.current_step_index = index;
    status.sub.next_step_index = default_next_step(rollout, index);
    status.sub.rollout_hash = rollout.step(index).map(step_hash).unwrap_or_default();
    status.set_step_state(StepState::BeforeStepUpgrade);
    status.record("StepStarted", format!("Step {index} of {} started", last_step(rollout)));
}

/// One past the last step is the promotion.
pub(super) fn go_to_step(context: &RoutedRelease, index: i64, status: &mut StatusBuilder) {
    add_request_to_timeline(&context.snapshot.rollout, index, status);
    if index <= last_step(&context.snapshot.rollout) {
        return begin_step(context, index, status);
    }
    status.set_step_state(StepState::Completed);
    begin_promotion(context, status);
}

/// An approval or a jump, unless the release goes to step `next` by itself or because that step was edited.
fn add_request_to_timeline(rollout: &Rollout, next: i64, status: &mut StatusBuilder) {
    let index = status.sub.current_step_index;
    let is_edited = next == index && rollout.step(index).is_some_and(|step| step_hash(step) != status.sub.rollout_hash);
    let is_timed = status.history.has_since_routed(EntryKind::PauseEnded)
        || usize::try_from(index).is_ok_and(|index| rollout.ends_by_itself(index));
    if status.rollscope.awaiting_start || (next == index + 1 && !is_timed) {
        status.add_to_timeline(EntryKind::Approve);
    } else if next != index + 1 && !is_edited {
        status.history.add(TimelineEntry { to_step: Some(next), ..status.entry(EntryKind::Jump) });
    }
}

/// The step has to be reached again, and a timed pause starts afresh.
pub(super) fn rerun_step(status: &mut StatusBuilder) {
    status.rollscope.routed_at = None;
    status.set_step_state(StepState::StepUpgrade);
}

pub(super) fn restart_for_newer_revision(context: &RoutedRelease, status: &mut StatusBuilder) {
    begin_move(context, status);
    // Under Kruise, a release that starts is at step 1 whatever came before.
    if status.common.companion.is_some() {
        (status.sub.current_step_index, status.rollscope.awaiting_start) = (1, false);
    }
    status.set_progress(Progress::Initializing);
    status.set_finalising_step(FinalisingStep::None);
    status.set_step_state(StepState::BeforeStepUpgrade);
    status.record("Superseded", "A newer revision arrived; removing the present canary first");
}

pub(super) fn begin_promotion(context: &RoutedRelease, status: &mut StatusBuilder) {
    begin_move(context, status);
    status.rollscope.awaiting_start = false;
    status.set_progress(Progress::Finalising);
    status.set_finalising_step(FinalisingStep::Promote);
    status.add_to_timeline(EntryKind::Promote);
    status.record("Promoting", "Promoting the new revision to every pod");
}

pub(super) fn begin_rollback(context: &RoutedRelease, status: &mut StatusBuilder) {
    let rollout = &context.snapshot.rollout;
    let is_automatic = rollout.params().analysis.on_failure == OnFailure::Rollback
        && published::current(rollout).is_some_and(|published| published.verdict == Grade::Failing);
    let by = if is_automatic { ON_FAILURE } else { "" }.to_owned();
    status.history.add(TimelineEntry { by, ..status.entry(EntryKind::Rollback) });
    begin_move(context, status);
    status.rollscope.awaiting_start = false;
    status.rollscope.rolled_back.clone_from(&status.sub.canary_revision);
    status.set_progress(Progress::Cancelling);
    status.set_finalising_step(FinalisingStep::None);
    status.record("RollingBack", format!("Rolling back to revision {}", status.sub.stable_revision));
}

/// Ends a release whose pods we cannot move, and leaves them to the workload's own controller.
pub(super) fn abandon(reason: impl std::fmt::Display, status: &mut StatusBuilder) {
    if status.common.progress() != Some(Progress::Cancelling) {
        status.set_progress(Progress::Finalising);
    }
    status.set_finalising_step(FinalisingStep::Unpin);
    status.record("HandedOver", format!("Restoring your routes, and leaving the pods as they are. {reason}"));
}

/// Like `write_or_report`, but a Rollout that is disabled or deleted does not wait for the impossible.
pub(super) fn continue_or_abandon(
    rollout: &Rollout,
    convergence: Convergence,
    status: &mut StatusBuilder,
) -> Option<PlannedWrite> {
    match convergence {
        Convergence::Impossible(problem) if !hold::is_active(rollout) => {
            abandon(problem, status);
            None
        }
        convergence => convergence.write_or_report(status),
    }
}
