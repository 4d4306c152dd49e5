//! What a step gives, worked out from the spec alone.
//!
//! Steps count from 1. Step 0 is the wait before a revision that was rolled back starts again, and the step after the
//! last is the promotion.

use serde_json::Value;

use super::facts::{Facts, Portion};
use crate::api::Object;

pub(super) const NOT_STARTED: usize = 0;

fn fraction(value: &Value) -> Option<f64> {
    let percent: f64 = value.text().strip_suffix('%')?.parse().ok()?;
    Some(percent / 100.0)
}

/// A count of pods, or a percentage of `replicas`, not yet rounded.
pub(super) fn pods_in(amount: &Value, replicas: u32) -> f64 {
    match amount.as_f64() {
        Some(count) => count,
        None => (fraction(amount).unwrap() * 100.0).round() * f64::from(replicas) / 100.0,
    }
}

pub(super) fn is_promotion(facts: &Facts, index: usize) -> bool {
    index > facts.steps.len()
}

/// The most that the canary may have.
pub(super) fn portion(facts: &Facts, index: usize) -> Portion {
    if index == NOT_STARTED {
        return Portion::default();
    }
    let Some(step) = facts.steps.get(index - 1) else { return Portion::ALL };
    let pods = pods_in(&step["replicas"], facts.replicas).ceil();
    if !step["matches"].is_null() {
        return Portion { pods: pods as u32, traffic: 0.0, matched_traffic: 1.0 };
    }
    // Weights are whole percentages.
    let traffic = fraction(&step["traffic"]).unwrap_or(pods / f64::from(facts.replicas.max(1)) + 0.005);
    Portion { pods: pods as u32, traffic, matched_traffic: traffic }
}

/// The seconds after which a step goes on by itself. None if it waits for approval.
pub(super) fn pause_seconds(facts: &Facts, index: usize) -> Option<i64> {
    let step = facts.steps.get(index.checked_sub(1)?)?;
    if index == facts.steps.len() && step["replicas"] == "100%" {
        return Some(0);
    }
    step["pause"]["duration"].as_i64()
}

/// The fraction of plain requests that one pod takes once a step is reached: a stable pod, then a canary pod.
pub(super) fn loads(facts: &Facts, index: usize, has_extra_workload: bool) -> [f64; 2] {
    let replicas = f64::from(facts.replicas);
    if index == NOT_STARTED || is_promotion(facts, index) {
        return [1.0 / replicas; 2];
    }
    let step = &facts.steps[index - 1];
    let mut canary = f64::from(portion(facts, index).pods);
    if step["replicas"] != "100%" {
        canary = canary.min(replicas - 1.0).max(1.0);
    }
    let stable = if has_extra_workload { replicas } else { replicas - canary };
    let by_pods = (100.0 * canary / (stable + canary)).round() / 100.0;
    let traffic = if step["matches"].is_null() { fraction(&step["traffic"]).unwrap_or(by_pods) } else { 0.0 };
    [(1.0 - traffic) / stable.max(1.0), traffic / canary]
}
