//! The share of the traffic that a release's steps plan for the canary.

use super::pod_counts::PodCounts;
use super::share::Share;
use super::state::{self, ReleaseState};
use crate::api::{Rollout, Step};

/// At the step under way, for a workload of `replicas` pods.
pub(crate) fn now(rollout: &Rollout, replicas: Option<u32>) -> Share {
    if !rollout.is_releasing() {
        return Share::unknown("no release is under way");
    }
    match (ReleaseState::of(rollout), state::current_step(rollout)) {
        (ReleaseState::RollingBack, _) => Share::of(0.0).noting("rolling back"),
        (ReleaseState::Finishing | ReleaseState::Promoting, _) => Share::of(100.0).noting("the release is ending"),
        (_, Some(step)) if !state::awaits_start(rollout) => at_step(rollout, step, replicas),
        _ => Share::of(0.0).noting("no step has started"),
    }
}

pub(crate) fn at_step(rollout: &Rollout, step: &Step, replicas: Option<u32>) -> Share {
    if let Some(name) = rollout.shared_routing() {
        return Share::unknown(format!("TrafficRouting {name} sets it, not the steps"));
    }
    if rollout.traffic_routing().is_some() {
        if !step.matches.is_empty() {
            return Share::of(0.0).noting(format!("plus requests with {}", step.matches_text()));
        }
        if let Some(weight) = step.weight() {
            return Share::of(weight.into());
        }
    }
    if step.is_all_pods() && !rollout.keeps_stable_pods() {
        return Share::of(100.0);
    }
    let Some(total @ 1..) = replicas else {
        return Share::unknown("it follows the pod count, which is not known");
    };
    let pods = PodCounts::at_step(rollout, step, total);
    let (stable, canary) = (f64::from(pods.stable), f64::from(pods.canary));
    Share::of(100.0 * canary / (stable + canary)).noting("by pod count")
}
