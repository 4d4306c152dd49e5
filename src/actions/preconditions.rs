//! When each action is possible, and why not.

use serde_json::Value;

use super::action::{Refusal, refuse};
use crate::api::kind::Kind;
use crate::api::rollout::{ObjectRef, Rollout};
use crate::api::status::{FinalisingStep, Phase, Progress, StepState};
use crate::api::workload;
use crate::kruise::rollback;
use crate::release::pod_counts::PodCounts;
use crate::release::snapshot::Snapshot;
use crate::release::state::{self, ReleaseState};
use crate::release::unresponsive::asked_step;
use crate::view::release::ReleaseView;

/// No webhook sees an approval, and outside a pause it would skip the rest of the step.
pub(crate) fn approval(rollout: &Rollout) -> Result<(), Refusal> {
    let state = ReleaseState::of(rollout);
    let rolling = rollout.status.phase == Phase::Progressing && rollout.status.progress() == Some(Progress::InRolling);
    let pausing = state::current(rollout).is_some_and(|sub| sub.current_step_state == StepState::StepPaused);
    match state {
        _ if !rollout.is_releasing() => refuse(format!("no release is under way ({state})")),
        _ if rollout.spec.strategy.paused => refuse("the release is paused; resume it first"),
        _ if rollout.is_cut() => refuse("the canary is cut off from traffic, so this step has not been tried"),
        _ if rollout.controller().kruise_moves_pods() && asked_step(rollout).is_some() => {
            refuse("a jump is waiting for the controller, and would outrank the approval")
        }
        ReleaseState::WaitingForApproval | ReleaseState::TimedPause(_) | ReleaseState::Stuck if rolling && pausing => {
            Ok(())
        }
        ReleaseState::Stuck => refuse(format!("the release is stuck: {}", rollout.status.message)),
        ReleaseState::Advancing | ReleaseState::WaitingForApproval => refuse("this step has been approved already"),
        _ => refuse(format!("the release is not waiting for approval ({state})")),
    }
}

pub(crate) fn pause(rollout: &Rollout) -> Result<(), Refusal> {
    match ReleaseState::of(rollout) {
        _ if rollout.spec.strategy.paused => refuse("it is paused already"),
        ReleaseState::Finishing if state::is_promoting(rollout) => Ok(()),
        state if state.is_ending() => refuse(format!("it is {state}, which a pause does not stop")),
        _ => Ok(()),
    }
}

/// A release can take another direction until it begins to give the routes back.
fn can_turn(rollout: &Rollout) -> Result<(), Refusal> {
    let Some(sub) = state::current(rollout) else {
        return refuse(format!("no release is under way ({})", ReleaseState::of(rollout)));
    };
    match rollout.status.progress() {
        _ if rollout.controller().kruise_moves_pods() && ReleaseState::of(rollout) == ReleaseState::Promoting => {
            refuse("stock Kruise is promoting it, and does not turn back; afterwards, release the old version again")
        }
        Some(Progress::Finalising) if !state::is_promoting(rollout) => {
            refuse("the release is too near its end; once it has ended, release the old version again")
        }
        Some(Progress::Cancelling) if sub.finalising_step != FinalisingStep::None => {
            refuse("the rollback has all but ended")
        }
        _ => Ok(()),
    }
}

/// The workload, and the template to put back into it.
pub(crate) fn rollback(snapshot: &Snapshot) -> Result<(&Value, Value), Refusal> {
    let rollout = &snapshot.rollout;
    can_turn(rollout)?;
    if rollout.status.progress() == Some(Progress::Cancelling) {
        return refuse("it is rolling back already");
    }
    let ObjectRef { kind, name, .. } = &rollout.spec.workload_ref;
    let revision = state::current(rollout).map_or("", |sub| &sub.stable_revision);
    let Some((workload, stable)) = snapshot.workload.as_ref().zip(snapshot.template_of(revision)) else {
        let needed = [Kind::Deployment, Kind::StatefulSet, Kind::ReplicaSet, Kind::ControllerRevision];
        let why = needed.iter().find_map(|kind| snapshot.unread.get(kind)).map_or("it was not found", String::as_str);
        return refuse(format!(
            "cannot read stable revision {revision:?} of {kind} {name}: {why}; apply the old manifest instead"
        ));
    };
    if workload::template(workload) == stable {
        let remedy = match rollback::needs_resume(snapshot) {
            true => "resume, since stock Kruise does not roll back while paused",
            false => "check that the controller is running",
        };
        return refuse(format!("{kind} {name} has the stable template already; {remedy}"));
    }
    Ok((workload, stable))
}

pub(crate) fn cut(snapshot: &Snapshot) -> Result<(), Refusal> {
    let rollout = &snapshot.rollout;
    can_turn(rollout)?;
    let view = ReleaseView::of(snapshot);
    let is_unrouted = view.routed.percent.is_none() && !snapshot.unread.contains_key(&Kind::VirtualService);
    match view.routed.note {
        _ if rollout.is_cut() => refuse("the canary is cut off already"),
        _ if view.controller().kruise_writes_routes() => {
            refuse("the stock Kruise controller cannot cut; roll back, or jump to an earlier step")
        }
        Some(why) if is_unrouted => refuse(format!("nothing is routed ({why}); roll back instead")),
        _ if view.stable.ready == Some(0) => refuse("no stable pod is Ready to take the traffic; roll back instead"),
        _ => Ok(()),
    }
}

pub(crate) fn jump(snapshot: &Snapshot, step: usize) -> Result<(), Refusal> {
    let rollout = &snapshot.rollout;
    let (state, last) = (ReleaseState::of(rollout), rollout.steps().len());
    let rolling = rollout.status.phase == Phase::Progressing && rollout.status.progress() == Some(Progress::InRolling);
    match state {
        _ if !rollout.is_releasing() => refuse(format!("no release is under way ({state})")),
        _ if !(1..=last).contains(&step) => refuse(format!("there is no step {step}; the steps are 1 to {last}")),
        _ if rollout.spec.strategy.paused => refuse("the release is paused; resume it first"),
        _ if !rolling => refuse(format!("the release is not at a step ({state})")),
        _ if state::awaits_start(rollout) => refuse("this revision was rolled back before; approve its start first"),
        _ if rollout.is_cut() && state::is_next_step(rollout, step) => {
            refuse("going to the next step is an approval, which waits while the canary is cut off; uncut first")
        }
        _ if rollout.controller().kruise_moves_pods() => stock_jump(snapshot, step),
        _ => Ok(()),
    }
}

fn stock_jump(snapshot: &Snapshot, step: usize) -> Result<(), Refusal> {
    let rollout = &snapshot.rollout;
    let Some(sub) = state::current(rollout) else { return refuse("the release is not at a step") };
    // From v0.6 it is the next step or -1. An older CRD drops the field, and still answers that all is well.
    if !snapshot.has_next_step_index() {
        return refuse("Kruise Rollouts before v0.6 cannot jump; approve step by step, or roll back");
    }
    if sub.current_step_state == StepState::Completed {
        return refuse("the release is past its last step");
    }
    let routes_back = Some(step) < state::step_index(rollout) && rollout.traffic_routing().is_some();
    if routes_back && PodCounts::now(snapshot).is_some_and(|pods| pods.stable == 0) {
        return refuse("no stable pod is left, and stock Kruise would send traffic to none; roll back instead");
    }
    Ok(())
}
