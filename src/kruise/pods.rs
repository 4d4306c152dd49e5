//! How many new pods stock Kruise runs.

use crate::api::{IntOrPercent, Rollout, Step};
use crate::release::state;

/// New pods at a step, of `total`. Only in a Deployment that it updates in place does Kruise spare a last stable pod.
pub(crate) fn canary_pods(rollout: &Rollout, step: &Step, total: u32) -> u32 {
    if rollout.updates_deployment_in_place() {
        return step.canary_pods(total);
    }
    step.replicas.as_ref().map_or(0, |replicas| replicas.of(total)).min(total)
}

/// New pods once the release has gone to `step` from where it is, with `now` of them. Kruise never takes one away.
pub(crate) fn canary_pods_after_move(rollout: &Rollout, step: &Step, total: u32, now: u32) -> u32 {
    let mut passed = rollout.steps().iter().take(state::step_index(rollout).unwrap_or(0));
    if passed.any(|earlier| ignores_count(rollout, earlier, step)) {
        return now;
    }
    canary_pods(rollout, step, total).max(now)
}

/// Whether Kruise writes the steps into a Deployment's partition.
pub(super) fn is_partition(rollout: &Rollout) -> bool {
    rollout.updates_deployment_in_place() && rollout.spec.strategy.canary.is_some()
}

/// In a Deployment's partition, Kruise takes any percentage for more than any count.
pub(super) fn ignores_count(rollout: &Rollout, earlier: &Step, step: &Step) -> bool {
    is_partition(rollout)
        && matches!(earlier.replicas, Some(IntOrPercent::Text(_)))
        && matches!(step.replicas, Some(IntOrPercent::Count(_)))
}
