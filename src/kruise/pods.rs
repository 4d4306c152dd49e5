//! How many new pods stock Kruise runs, and what its BatchRelease reports of each step's.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{IntOrPercent, Object, Rollout, Step, workload};
use crate::release::{ReleaseState, Snapshot, state};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Batch {
    pub(crate) state: BatchState,
    /// New pods that are Ready. Kruise counts them only for the batch under way.
    pub(crate) ready: Option<u32>,
    pub(crate) wanted: Option<u32>,
}

/// Kruise names the middle three, which are those of the batch under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum BatchState {
    Pending,
    Upgrading,
    Verifying,
    Ready,
    Done,
}

fn count(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

/// The batch of a step, from 1. Once a release is ending, the counts are no longer those of any batch.
pub(crate) fn batch(snapshot: &Snapshot, step: usize) -> Option<Batch> {
    let rollout = &snapshot.rollout;
    if state::current(rollout).is_none() || ReleaseState::of(rollout).is_ending() {
        return None;
    }
    let release = snapshot.batch_release.as_ref().filter(|release| !release.is_deleting())?;
    let (index, status) = (step.checked_sub(1)?, &release["status"]["canaryStatus"]);
    let planned = release["spec"]["releasePlan"]["batches"].get(index)?;
    let planned = IntOrPercent::deserialize(&planned["canaryReplicas"]).ok();
    let total = snapshot.workload.as_ref().map(workload::replicas);
    let total = total.or(count(&release["status"]["observedWorkloadReplicas"]));
    let wanted = match (&planned, total) {
        (Some(_), Some(total)) => Some(canary_pods(rollout, &Step { replicas: planned, ..Step::default() }, total)),
        _ => None,
    };
    // Kruise leaves out a count of zero.
    let place = (index as u64).cmp(&status["currentBatch"].as_u64().unwrap_or(0));
    let (state, ready) = match (place, BatchState::deserialize(&status["batchState"])) {
        (Ordering::Less, _) => (BatchState::Done, None),
        (Ordering::Equal, Ok(state)) => (state, Some(count(&status["updatedReadyReplicas"]).unwrap_or(0))),
        _ => (BatchState::Pending, None),
    };
    Some(Batch { state, ready, wanted })
}

/// `1/2 pods, verifying`, or `5 pods, pending`.
impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(ready) = self.ready {
            write!(f, "{ready}/")?;
        }
        let wanted = self.wanted.map_or_else(|| "? pods".into(), |wanted| crate::text::count(wanted, "pod"));
        write!(f, "{wanted}, {}", format!("{:?}", self.state).to_lowercase())
    }
}
