//! When each action is possible, and why not.

use serde_json::Value;

use super::action::{Action, Refusal, refuse};
use super::{new_release, steps};
use crate::api::{FinalisingStep, Kind, Labels, Phase, Progress, Rollout, Side, StepState, workload};
use crate::kruise;
use crate::release::{ReleaseState, Routes, Snapshot, attribution, state};

pub(super) const ROUTINGS: &str = "/spec/strategy/canary/trafficRoutings";

impl Action {
    /// Whether checking it takes the workload, the pods or the routes, and not the Rollout alone.
    pub(crate) fn needs_objects(&self) -> bool {
        matches!(self, Action::Rollback | Action::Cut { .. } | Action::Jump(_) | Action::SetSteps { .. })
            || self.starts_release()
    }

    /// Whether the Rollout's state allows it. Cheap enough to decide on each frame whether to offer a key.
    pub(crate) fn check(&self, snapshot: &Snapshot) -> Result<(), Refusal> {
        let rollout = &snapshot.rollout;
        match self {
            Action::Approve => approve(rollout),
            Action::Rollback => rollback(snapshot).map(drop),
            Action::Cut { .. } => cut(snapshot),
            Action::Uncut if rollout.is_cut() => Ok(()),
            Action::Uncut => refuse("the canary is not cut off"),
            Action::Jump(step) => jump(snapshot, *step),
            Action::Pause { .. } => pause(rollout),
            Action::Resume => resume(rollout),
            Action::SetParams { from, .. } => set_params(snapshot, from),
            Action::SetSteps { from, .. } => steps::check(snapshot, from),
            Action::SetImages(images) => new_release::with_images(snapshot, images).map(drop),
            Action::Undo { to } => new_release::undo_target(snapshot, to.as_deref()).map(drop),
        }
    }

    /// The pod template that it gives the workload, if it does.
    pub(super) fn new_template(&self, snapshot: &Snapshot) -> Result<Option<Value>, Refusal> {
        Ok(Some(match self {
            Action::Rollback => rollback(snapshot)?.1,
            Action::SetImages(images) => new_release::with_images(snapshot, images)?,
            Action::Undo { to } => new_release::undo_target(snapshot, to.as_deref())?.template,
            _ => return Ok(None),
        }))
    }
}

fn no_release<T>(rollout: &Rollout) -> Result<T, Refusal> {
    refuse(format!("no release is under way ({})", ReleaseState::of(rollout)))
}

fn is_at_step(rollout: &Rollout) -> bool {
    rollout.status.phase == Phase::Progressing && rollout.status.progress() == Some(Progress::InRolling)
}

/// No webhook sees an approval, and outside a pause it would skip the rest of the step.
fn approve(rollout: &Rollout) -> Result<(), Refusal> {
    if !rollout.is_releasing() {
        return no_release(rollout);
    }
    if rollout.spec.strategy.paused {
        return refuse("the release is paused; resume it first");
    }
    if rollout.is_cut() {
        return refuse("the canary is cut off from traffic, so this step has not been tried");
    }
    if rollout.controller().kruise_moves_pods()
        && let Some(why) = kruise::steering::why_no_approval(rollout)
    {
        return refuse(why);
    }
    let is_step_paused = is_at_step(rollout)
        && state::current(rollout).is_some_and(|sub| sub.current_step_state == StepState::StepPaused);
    match ReleaseState::of(rollout) {
        ReleaseState::WaitingForApproval | ReleaseState::TimedPause(_) | ReleaseState::Stuck if is_step_paused => {
            Ok(())
        }
        ReleaseState::Stuck => refuse(format!("the release is stuck: {}", rollout.status.message)),
        ReleaseState::Advancing | ReleaseState::WaitingForApproval => refuse("this step has been approved already"),
        state => refuse(format!("the release is not waiting for approval ({state})")),
    }
}

fn pause(rollout: &Rollout) -> Result<(), Refusal> {
    if rollout.spec.strategy.paused {
        return refuse(format!("it is paused already{}", attribution::of_pause(rollout)));
    }
    match ReleaseState::of(rollout) {
        ReleaseState::Finishing if state::is_promoting(rollout) => Ok(()),
        state if state.is_ending() => refuse(format!("it is {state}, which a pause does not stop")),
        _ => Ok(()),
    }
}

fn resume(rollout: &Rollout) -> Result<(), Refusal> {
    if rollout.spec.strategy.paused {
        return Ok(());
    }
    if ReleaseState::of(rollout) == ReleaseState::WaitingForApproval {
        return refuse("it is not paused but waiting for approval; approve it to go on");
    }
    refuse("it is not paused")
}

/// A release can be cut or rolled back until it begins to restore the user's routes.
fn can_turn_back(rollout: &Rollout) -> Result<(), Refusal> {
    let Some(sub) = state::current(rollout) else { return no_release(rollout) };
    if rollout.controller().kruise_moves_pods() && ReleaseState::of(rollout) == ReleaseState::Promoting {
        return refuse(kruise::rollback::TOO_LATE);
    }
    match rollout.status.progress() {
        Some(Progress::Finalising) if !state::is_promoting(rollout) => {
            refuse("the release is too near its end; once it has ended, release the old version again")
        }
        Some(Progress::Cancelling) if sub.finalising_step != FinalisingStep::None => {
            refuse("the rollback is almost finished")
        }
        _ => Ok(()),
    }
}

/// The workload, and the template to put back into it.
pub(super) fn rollback(snapshot: &Snapshot) -> Result<(&Value, Value), Refusal> {
    let rollout = &snapshot.rollout;
    can_turn_back(rollout)?;
    // The companion holds a rollback during which the template was changed again.
    let is_held = rollout.companion.is_some() && state::is_stuck(rollout);
    if rollout.status.progress() == Some(Progress::Cancelling) && !is_held {
        return refuse("it is rolling back already");
    }
    let name = rollout.spec.workload_ref.object_name();
    let revision = state::revision(rollout, Side::Stable).unwrap_or_default();
    let (Some(workload), Some(stable)) = (&snapshot.workload, snapshot.template_of(revision)) else {
        let needed = [Kind::Deployment, Kind::StatefulSet, Kind::ReplicaSet, Kind::ControllerRevision];
        let why = snapshot.why_unread(&needed).unwrap_or("it was not found");
        return refuse(format!(
            "cannot read stable revision {revision:?} of {name}: {why}; apply the old manifest instead"
        ));
    };
    if workload::template(workload) != stable {
        return Ok((workload, stable));
    }
    let remedy = if kruise::rollback::needs_resume(snapshot) {
        "resume, since stock Kruise does not roll back while paused"
    } else {
        "check that the controller is running"
    };
    refuse(format!("{name} has the stable template already; {remedy}"))
}

fn cut(snapshot: &Snapshot) -> Result<(), Refusal> {
    let rollout = &snapshot.rollout;
    can_turn_back(rollout)?;
    if rollout.is_cut() {
        return refuse(format!("the canary is cut off already{}", attribution::of_cut(rollout)));
    }
    if rollout.controller().kruise_writes_routes() {
        return refuse(kruise::steering::NO_CUT);
    }
    if rollout
        .companion
        .as_ref()
        .is_some_and(|companion| !companion.is_routing() && !companion.routing.status.permit.is_empty())
    {
        return refuse("the companion does not route this release; roll back instead");
    }
    if rollout.is_stable_leaving() {
        return refuse("Kruise is replacing every stable pod; roll back instead");
    }
    let routed = Routes::of(rollout).share_in(snapshot);
    if let (None, Some(why)) = (routed.percent, routed.note)
        && !snapshot.unread.contains_key(&Kind::VirtualService)
        && !rollout.is_unpinned()
    {
        return refuse(format!("nothing is routed ({why}); roll back instead"));
    }
    if snapshot.knows_pods() && snapshot.ready_pods(Side::Stable).next().is_none() {
        return refuse("no stable pod is Ready to take the traffic; roll back instead");
    }
    Ok(())
}

fn jump(snapshot: &Snapshot, step: usize) -> Result<(), Refusal> {
    let rollout = &snapshot.rollout;
    let last = rollout.steps().len();
    if !rollout.is_releasing() {
        return no_release(rollout);
    }
    if !(1..=last).contains(&step) {
        return refuse(format!("there is no step {step}; the steps are 1 to {last}"));
    }
    if rollout.spec.strategy.paused {
        return refuse("the release is paused; resume it first");
    }
    if !is_at_step(rollout) {
        return refuse(format!("the release is not at a step ({})", ReleaseState::of(rollout)));
    }
    if state::awaits_start(rollout) {
        return refuse("this revision was rolled back before; approve its start first");
    }
    if rollout.is_cut() && state::is_next_step(rollout, step) {
        return refuse("going to the next step is an approval, which waits while the canary is cut off; uncut first");
    }
    if rollout.controller().kruise_moves_pods()
        && let Some(why) = kruise::steering::why_no_jump(snapshot, step)
    {
        return refuse(why);
    }
    Ok(())
}

fn set_params(snapshot: &Snapshot, from: &Labels) -> Result<(), Refusal> {
    let rollout = &snapshot.rollout;
    if let Some(why) = snapshot.unread.get(&Kind::IstioRouting) {
        return refuse(format!("cannot tell whether an IstioRouting holds the parameters: {why}"));
    }
    if !rollout.controller().kruise_moves_pods()
        && snapshot.stored.pointer(ROUTINGS).and_then(|all| all.get(0)).is_none()
    {
        return refuse("additionalParams belong to an entry of spec.strategy.canary.trafficRoutings, and it has none");
    }
    if rollout.additional_params() != *from {
        return refuse("someone else changed additionalParams meanwhile; look at their change, then save again");
    }
    Ok(())
}
