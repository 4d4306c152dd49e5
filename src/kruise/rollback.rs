//! What stock Kruise needs to roll back, and what it makes of the old template's return.

use crate::api::keys;
use crate::api::object::Object;
use crate::release::pod_counts::PodCounts;
use crate::release::snapshot::Snapshot;

/// Why stock Kruise will take the old template through the steps, instead of cancelling the release.
pub(crate) fn walks_the_steps(snapshot: &Snapshot) -> Option<&'static str> {
    let rollout = &snapshot.rollout;
    let pods = PodCounts::now(snapshot);
    let in_batches = snapshot.stored.annotation(keys::ROLLBACK_IN_BATCH) == Some("true");
    match rollout.spec.workload_ref.kind.as_str() {
        _ if !rollout.controller().kruise_moves_pods() => None,
        "DaemonSet" => Some("This is a DaemonSet"),
        _ if pods.is_some_and(|pods| pods.stable == 0) => Some("No stable pod is left"),
        "Deployment" => None,
        _ if pods.is_some_and(|pods| pods.canary == 0) => Some("No pod is new yet"),
        _ if in_batches && rollout.traffic_routing().is_none() => Some("The Rollout asks for rollback-in-batch"),
        _ => None,
    }
}

/// A paused stock controller looks for nothing but the resume.
pub(crate) fn needs_resume(snapshot: &Snapshot) -> bool {
    snapshot.rollout.controller().kruise_moves_pods() && snapshot.rollout.spec.strategy.paused
}

/// Where a workload has a `rollout-id`, the stock webhook holds its pods only if that changes with the template.
pub(crate) fn new_rollout_id(snapshot: &Snapshot) -> Option<String> {
    let id = snapshot.workload.as_ref()?.annotation(keys::ROLLOUT_ID)?;
    (snapshot.rollout.controller().kruise_moves_pods() && !id.is_empty()).then(|| format!("{id}-rollback"))
}
