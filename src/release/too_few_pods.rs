//! Steps that our controller cannot run, because the workload has too few pods to serve both sides.
//!
//! The controller stops for these reasons, and `check`, `plan` and the prompts foresee them with the same code.

use serde_json::Value;

use super::pod_counts::PodCounts;
use crate::api::{Kind, Object, Rollout, workload};
use crate::problem::{Problem, ProblemId};

/// Why the release would be stuck at a step, counted from 1.
pub(crate) fn at_step(rollout: &Rollout, workload: &Value, index: usize) -> Option<Problem> {
    let step = rollout.steps().get(index.checked_sub(1)?)?;
    let total = workload::replicas(workload);
    if !shares_replicas(rollout) || step.canary_pods(total) < total {
        return None;
    }
    if total == 1 {
        return no_second_pod(rollout, workload);
    }
    if PodCounts::at_step(rollout, step, total).stable == 0 {
        return None;
    }
    let cause = format!("step {index} makes all {total} pods new but leaves traffic on stable");
    let remedy = "lower its replicas, scale the workload up, or jump to another step";
    Some(Problem::new(ProblemId::StepWillStick, rollout.object_name(), cause, remedy))
}

/// Why the release would be stuck as it promotes the canary.
pub(crate) fn at_promotion(rollout: &Rollout, workload: &Value) -> Option<Problem> {
    if shares_replicas(rollout) { no_second_pod(rollout, workload) } else { None }
}

/// Whether our controller must serve both sides' traffic from the workload's own replicas.
fn shares_replicas(rollout: &Rollout) -> bool {
    !rollout.controller().kruise_moves_pods() && rollout.traffic_routing().is_some() && !rollout.keeps_stable_pods()
}

/// Why the workload's only pod cannot be replaced by one of the other side.
pub(crate) fn no_second_pod(rollout: &Rollout, workload: &Value) -> Option<Problem> {
    if workload::replicas(workload) != 1 || workload::max_surge(workload) > 0 {
        return None;
    }
    let or_surge = if workload.kind() == Some(Kind::Deployment) { ", allow a maxSurge of 1" } else { "" };
    let cause = "it has one replica and no room for a second pod, so replacing it would drop requests";
    let remedy = format!("scale it to 2{or_surge}, or disable the Rollout to replace it anyway");
    Some(Problem::new(ProblemId::StepWillStick, rollout.spec.workload_ref.object_name(), cause, remedy))
}
