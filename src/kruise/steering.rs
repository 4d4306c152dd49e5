//! What stock Kruise makes of an approval, a pause, a jump, a cut and edited steps. `rollback` has the rest.

use crate::api::{Rollout, StepState, workload};
use crate::release::{PodCounts, ReleaseState, Snapshot, state};

pub(crate) const NO_CUT: &str = "stock Kruise alone cannot cut; roll back, or jump to an earlier step. \
    To cut in later releases, see `rollscope adopt`";
pub(crate) const NO_PARAMS: &str = "under stock Kruise alone, only analysis.* can be saved; \
    the other additionalParams need the companion (see `rollscope adopt`)";
pub(crate) const NO_ON_FAILURE: &str =
    "analysis.onFailure needs a controller, so stock Kruise alone will not act on it (see `rollscope adopt`)";
pub(crate) const PAUSE_WARNING: &str =
    "Stock Kruise still finishes the pods of this step, and a timed pause keeps counting.";
pub(crate) const TRAFFIC_OF_UNROUTED_STEP: &str =
    "stock Kruise removes its routing, so it follows the pods that your own routes select";
/// Kruise writes its status whole, from a copy that may be older than an approval or a jump.
pub(crate) const OVERWRITTEN: &str =
    "the change was stored, but stock Kruise wrote its own status over it; look, then send it again";

pub(crate) fn why_no_approval(rollout: &Rollout) -> Option<&'static str> {
    state::requested_jump(rollout)?;
    Some("a jump is waiting for the controller, which would ignore the approval; wait for the jump")
}

pub(crate) fn why_no_jump(snapshot: &Snapshot, step: usize) -> Option<&'static str> {
    let rollout = &snapshot.rollout;
    let Some(sub) = state::current(rollout) else { return Some("the release is not at a step") };
    // From v0.6 every sub-status has this field. An older CRD drops it, and still answers that all is well.
    let status = &snapshot.stored["status"];
    if ["canaryStatus", "blueGreenStatus"].iter().all(|sub| status[sub].get("nextStepIndex").is_none()) {
        return Some("Kruise Rollouts before v0.6 cannot jump; approve step by step, or roll back");
    }
    let is_kruise_past = rollout.companion.as_ref().is_some_and(|companion| {
        companion.kruise_release().is_none_or(|kruise| kruise.current_step_state == StepState::Completed)
    });
    if is_kruise_past {
        return Some("Kruise has left its last step, and takes no jump; approve, cut or roll back");
    }
    if sub.current_step_state == StepState::Completed {
        return Some("the release is past its last step");
    }
    let routes_back = Some(step) < state::step_index(rollout) && rollout.traffic_routing().is_some();
    if routes_back && rollout.is_stable_leaving() {
        return Some("Kruise is replacing every stable pod, so no traffic can go back; roll back instead");
    }
    if routes_back && PodCounts::now(snapshot).is_some_and(|pods| pods.stable == 0) {
        return Some("no stable pod is left, and stock Kruise would send traffic to none; roll back instead");
    }
    None
}

/// When any step's pods or traffic are edited, Kruise works out anew which step it is at, and runs that again.
pub(crate) fn why_no_new_plan(snapshot: &Snapshot, edited: &Rollout) -> Option<String> {
    let rollout = &snapshot.rollout;
    let kruise = match &rollout.companion {
        Some(companion) => companion.kruise_release(),
        None => state::current(rollout).filter(|_| !ReleaseState::of(rollout).is_ending()),
    }?;
    let index = kruise.current_step_index;
    if kruise.current_step_state != StepState::StepPaused {
        return Some(format!("stock Kruise could route step {index} before its pods are Ready; wait until it pauses"));
    }
    let total = snapshot.workload.as_ref().map_or(100, workload::replicas);
    let pods = |rollout: &Rollout| Some(rollout.step(index)?.replicas.as_ref()?.of(total));
    (pods(edited) < pods(rollout)).then(|| {
        format!(
            "step {index}, replicas: stock Kruise takes no pod back, and would go on to a later step; keep or raise it"
        )
    })
}

pub(crate) fn backward_jump_warnings(snapshot: &Snapshot) -> Vec<String> {
    let mut warnings = vec!["The stock Kruise controller moves the traffic back, but keeps the new pods.".into()];
    if PodCounts::now(snapshot).is_none() {
        warnings.push("The pods cannot be read. If no stable pod is left, requests will fail.".into());
    }
    warnings
}
