//! What stock Kruise needs to roll back, and what it makes of the old template's return.

use serde_json::{Value, json};

use crate::api::{Object, Rollout, keys, short_name};
use crate::problem::{Problem, ProblemId};
use crate::release::{PodCounts, Snapshot};

pub(crate) const TOO_LATE: &str =
    "stock Kruise is promoting it, and does not turn back; afterwards, release the old version again";
pub(crate) const TRAFFIC: &str = "All traffic moves to stable at once, and only then does stock Kruise move the pods.";

/// Why Kruise will take the old template through the steps, instead of cancelling the release.
pub(crate) fn why_released_anew(snapshot: &Snapshot) -> Option<&'static str> {
    let rollout = &snapshot.rollout;
    let kind = rollout.spec.workload_ref.kind.as_str();
    let pods = PodCounts::now(snapshot);
    if kind == "DaemonSet" {
        return Some("This is a DaemonSet");
    }
    if pods.is_some_and(|pods| pods.stable == 0) {
        return Some("No stable pod is left");
    }
    if kind == "Deployment" {
        return None;
    }
    if pods.is_some_and(|pods| pods.canary == 0) {
        return Some("No pod is new yet");
    }
    let in_batches = snapshot.stored.annotation(keys::ROLLBACK_IN_BATCH) == Some("true");
    (in_batches && rollout.traffic_routing().is_none()).then_some("The Rollout asks for rollback-in-batch")
}

/// A warning, if an init container has a `restartPolicy` in one of the two templates alone.
pub(crate) fn lost_sidecar(current: &Value, earlier: &Value) -> Option<&'static str> {
    let [current, earlier] = [current, earlier].map(|template| template["spec"]["initContainers"].items());
    current.iter().zip(earlier).any(|(one, other)| one["restartPolicy"] != other["restartPolicy"]).then_some(
        "Stock Kruise drops an init container's restartPolicy from ReplicaSets, and a sidecar without it keeps new \
         pods from starting. If the old version had one, apply the old manifest instead.",
    )
}

/// While it is paused, Kruise looks for nothing but the resume.
pub(crate) fn needs_resume(snapshot: &Snapshot) -> bool {
    snapshot.rollout.controller().kruise_moves_pods() && snapshot.rollout.spec.strategy.paused
}

pub(crate) fn blocked_by_pause(rollout: &Rollout) -> Problem {
    let cause = "the stable template is back, but stock Kruise does not roll back while paused";
    Problem::new(ProblemId::StockRollbackBlocked, rollout.object_name(), cause, "resume it")
}

/// Where a workload has a `rollout-id`, Kruise's webhook holds it only if that changes with the template.
fn rollout_id(snapshot: &Snapshot) -> Option<&str> {
    let id = snapshot.workload.as_ref()?.annotation(keys::ROLLOUT_ID)?;
    (snapshot.rollout.controller().kruise_moves_pods() && !id.is_empty()).then_some(id)
}

/// The `rollout-id` for a rollback, if the workload needs one.
pub(crate) fn new_rollout_id(snapshot: &Snapshot) -> Option<String> {
    rollout_id(snapshot).map(|id| format!("{id}-rollback"))
}

/// Likewise for a release of this template.
pub(crate) fn rollout_id_for(snapshot: &Snapshot, template: &Value) -> Option<String> {
    rollout_id(snapshot).map(|id| short_name(json!([id, template])))
}
