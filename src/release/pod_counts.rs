//! How many pods each side has at a step. The controller, `plan`, the previews and the screen all ask here.

use super::snapshot::Snapshot;
use super::state;
use crate::api::{Rollout, Sides, Step, pod};
use crate::kruise;
use crate::routing::Split;

pub(crate) type PodCounts = Sides<u32>;

impl PodCounts {
    /// What the controller in charge runs at a step, for a workload of `total` replicas.
    pub(crate) fn at_step(rollout: &Rollout, step: &Step, total: u32) -> PodCounts {
        let canary = if rollout.controller().kruise_moves_pods() {
            kruise::pods::canary_pods(rollout, step, total)
        } else {
            step.canary_pods(total)
        };
        PodCounts::with_canary(rollout, step, total, canary)
    }

    /// The same where the canary gets another number of pods than the step asks for.
    pub(crate) fn with_canary(rollout: &Rollout, step: &Step, total: u32, canary: u32) -> PodCounts {
        let stable = if rollout.keeps_stable_pods() { total } else { total.saturating_sub(canary) };
        let has_stable_traffic = rollout.traffic_routing().is_some() && Split::keeps_stable(step);
        // Our controller keeps a pod for the traffic that stays on stable.
        if stable == 0 && total > 0 && has_stable_traffic && !rollout.controller().kruise_moves_pods() {
            return PodCounts { stable: 1, canary: (total - 1).max(1) };
        }
        PodCounts { stable, canary }
    }

    /// The pods that exist, Ready or not. `None` unless a release is under way and its pods are known.
    pub(crate) fn now(snapshot: &Snapshot) -> Option<PodCounts> {
        if !snapshot.knows_pods() {
            return None;
        }
        let sub = state::current(&snapshot.rollout)?;
        Some(Sides::from_fn(|side| pod::count(snapshot.pods_of(sub.revision(side)).filter(|pod| !pod.is_leaving()))))
    }
}
