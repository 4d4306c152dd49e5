//! The end of a release: every pod and request goes to one side, the routes are restored, and the hold is lifted.

use super::context::{ReconcileContext, RoutedRelease};
use super::converge::{Convergence, reconcile_to};
use super::status::StatusBuilder;
use super::{desired_state, transitions};
use crate::api::{
    ControllerStatus, FinalisingStep, Object, PROGRESSING, Phase, Progress, SUCCEEDED, Side, StepState, Write, keys,
};
use crate::controller::decision::{Clock, PlannedWrite};
use crate::controller::router::{RestoreInput, RestoreProgress, reach, restore, virtual_services};
use crate::controller::workload::{TemplateMatch, Workload, hold};
use crate::history::ReleaseOutcome;
use crate::problem::{Problem, ProblemId};
use crate::release::Snapshot;
use crate::routing::Split;

pub(super) fn roll_back(context: &ReconcileContext, status: &mut StatusBuilder) -> Option<PlannedWrite> {
    let snapshot = context.snapshot;
    if abandon_if_unroutable(context, status) {
        return None;
    }
    match reconcile_to(context, &desired_state::all_stable(context), status) {
        Convergence::Reached => {}
        other => return transitions::continue_or_abandon(&snapshot.rollout, other, status),
    }
    restore_once_stable_is_alone(context, status);
    None
}

/// Routes that someone has turned to other subsets are no longer ours to steer, and must not block the way back.
pub(super) fn abandon_if_unroutable(context: &RoutedRelease, status: &mut StatusBuilder) -> bool {
    let Some(Err(problem)) =
        context.routing.as_ref().map(|objects| virtual_services::check(objects, &Split::Weight(0)))
    else {
        return false;
    };
    transitions::abandon(problem, status);
    true
}

/// The user's own routes would send requests to a new pod that is still Ready.
pub(super) fn restore_once_stable_is_alone(context: &RoutedRelease, status: &mut StatusBuilder) {
    let (pods, label) = (&context.snapshot.pods, context.snapshot.rollout.revision_label());
    match pods.iter().find(|pod| pod.is_ready() && pod.label(label) != Some(&status.sub.stable_revision)) {
        Some(pod) => status.set_message(format!("waiting for pod {} to stop", pod.metadata.name)),
        None => begin_restoring(context, Side::Stable, status),
    }
}

pub(super) fn promote(context: &ReconcileContext, status: &mut StatusBuilder) -> Option<PlannedWrite> {
    let rollout = &context.snapshot.rollout;
    let mut desired = desired_state::all_canary(context, !status.sub.pod_template_hash.is_empty());
    let problem = promotion_problem(context);
    if problem.is_some() || (rollout.spec.strategy.paused && hold::is_active(rollout)) {
        match reconcile_to(context, &desired_state::capped(context, desired), status).blocked_by(problem, status) {
            Convergence::Reached => status.set_message("Paused while promoting"),
            other => return other.write_or_report(status),
        }
        return None;
    }
    // An extra Deployment goes at the end, so the pods that replace it must have had their time to start.
    if context.workload.extra_replicas() > 0 && !context.pods.canary.unhealthy {
        desired.tolerance = 0;
    }
    // The next revision may be the fix for pods that will never turn Ready.
    let has_next_revision = context.workload.template_match() == TemplateMatch::Neither;
    if has_next_revision {
        desired.tolerance = desired.pods.canary;
    }
    let convergence = reconcile_to(context, &desired, status);
    let is_promoted = match convergence {
        Convergence::Reached => desired.pods.stable == 0,
        Convergence::Waiting(_) | Convergence::Draining(_) | Convergence::Stuck(_) => {
            has_next_revision && context.pods.canary.ready == 0
        }
        Convergence::Write(_) | Convergence::Impossible(_) => false,
    };
    if !is_promoted {
        return transitions::continue_or_abandon(rollout, convergence, status);
    }
    begin_restoring(context, Side::Canary, status);
    None
}

/// Why the promotion must not go on.
pub(super) fn promotion_problem(context: &RoutedRelease) -> Option<Problem> {
    let rollout = &context.snapshot.rollout;
    if let Some(missing) = context.routing.as_ref().and_then(|objects| objects.missing.clone())
        && hold::is_active(rollout)
    {
        return Some(missing);
    }
    let (cause, remedy) = ("the promotion is cut", "uncut to go on, or roll back");
    rollout.is_cut().then(|| Problem::new(ProblemId::StuckStep, rollout.object_name(), cause, remedy))
}

/// Goes on to restore the user's routes, if those would reach the pods of the side that stays.
pub(super) fn begin_restoring(context: &RoutedRelease, side: Side, status: &mut StatusBuilder) {
    let mut pods = context.side_pods[side].clone();
    pods.retain(|pod| pod.is_ready() && pod.label(keys::CANARY_DEPLOYMENT).is_none());
    if let Some(objects) = &context.routing
        && let Err(problem) = reach::check_restored(objects, &pods, side)
    {
        status.set_stuck(problem);
        return;
    }
    status.set_finalising_step(if side == Side::Stable {
        FinalisingStep::RestoreRoutes
    } else {
        FinalisingStep::Unpin
    });
    status.set_message("Restoring your routes");
}

/// Whether the release is past the point where it can take another direction.
pub(super) fn is_restoring(status: &StatusBuilder) -> bool {
    use FinalisingStep::{LiftHold, RestoreRoutes, RestoreSelectors, Unpin};
    matches!(status.sub.finalising_step, Unpin | RestoreRoutes | RestoreSelectors | LiftHold)
}

/// Every stage before `LiftHold`.
pub(super) fn restore(snapshot: &Snapshot, clock: &Clock, status: &mut StatusBuilder) -> Option<Write> {
    let is_rolling_back = status.common.progress() == Some(Progress::Cancelling);
    let input = RestoreInput {
        stage: status.sub.finalising_step.clone(),
        stage_began: status.sub.last_update_time.unwrap_or_default(),
        revisions: status.revisions(),
        is_rolling_back,
        has_routed: snapshot.rollout.frozen_spec().is_some(),
    };
    match restore::next(snapshot, clock, input) {
        RestoreProgress::Write(write) => return Some(write),
        RestoreProgress::Waiting => {}
        RestoreProgress::WaitingToRemove(seconds) => {
            let what = if snapshot.rollout.uses_subsets() { "subsets stay" } else { "canary's Service stays" };
            status.set_awaiting_proxies(format!("your routes are back; the {what} for {seconds}s, for late proxies"));
        }
        RestoreProgress::Enter(stage) => status.set_finalising_step(stage),
    }
    None
}

pub(super) fn lift_hold(
    snapshot: &Snapshot,
    workload: Option<&dyn Workload>,
    status: &mut StatusBuilder,
) -> Option<Write> {
    let is_rolling_back = status.common.progress() == Some(Progress::Cancelling);
    if let Some(extra) = snapshot.canary_workloads.iter().find(|extra| !extra.is_deleting()) {
        return Some(Write::Delete(extra.clone()));
    }
    if let (Some(object), Some(workload)) = (&snapshot.workload, workload)
        && hold::is_held_by(object, &snapshot.rollout)
    {
        match (workload.template_match(), is_rolling_back) {
            (TemplateMatch::Unobserved, _) => return None,
            (TemplateMatch::Stable, true) | (TemplateMatch::Canary, false) => {
                return Some(Write::Replace(hold::lift(object)));
            }
            // Any other template stays held, and is the next release.
            _ => {}
        }
    }
    end_release(workload.is_none().then_some("The release has ended, since the workload is gone"), status);
    None
}

/// `abandoned` is the message for a release that was neither released nor rolled back.
pub(super) fn end_release(abandoned: Option<&str>, status: &mut StatusBuilder) {
    let is_rolling_back = status.common.progress() == Some(Progress::Cancelling);
    status.set_finalising_step(FinalisingStep::End);
    status.set_step_state(StepState::Completed);
    status.set_condition(PROGRESSING, false, "Completed");
    status.common.phase = Phase::Healthy;
    let ControllerStatus { rolled_back, .. } = std::mem::take(&mut status.rollscope);
    if let Some(message) = abandoned {
        return status.record("Abandoned", message);
    }
    status.set_condition(SUCCEEDED, !is_rolling_back, "");
    status.end_history(ReleaseOutcome::of_succeeded(!is_rolling_back));
    if is_rolling_back {
        status.rollscope.rolled_back = rolled_back;
        status.sub.canary_revision.clone_from(&status.sub.stable_revision);
        status.record("RolledBack", format!("Rolled back to revision {}", status.sub.stable_revision));
    } else {
        status.record("Released", format!("Released revision {}", status.sub.pod_template_hash));
    }
}
