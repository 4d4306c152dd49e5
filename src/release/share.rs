//! The canary's share of the traffic.

use std::fmt;

use super::pod_counts::PodCounts;
use super::state::{self, ReleaseState};
use crate::api::{Rollout, Step};

/// A share, or the reason why it is not known.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Share {
    /// 0 to 100.
    pub(crate) percent: Option<f64>,
    /// What the number leaves out, or why there is none: `plus x-tester=anna`. Shown beside it.
    pub(crate) note: Option<String>,
}

impl Share {
    /// As the steps plan it at the step under way, for a workload of `replicas` pods.
    pub(crate) fn planned_now(rollout: &Rollout, replicas: Option<u32>) -> Share {
        if !rollout.is_releasing() {
            return Share::unknown("no release is under way");
        }
        match (ReleaseState::of(rollout), state::current_step(rollout)) {
            (ReleaseState::RollingBack, _) => Share::of(0.0).noting("rolling back"),
            (ReleaseState::Finishing | ReleaseState::Promoting, _) => Share::of(100.0).noting("the release is ending"),
            (_, Some(step)) if !state::awaits_start(rollout) => Share::planned_at_step(rollout, step, replicas),
            _ => match state::missing_step(rollout) {
                Some(index) => Share::unknown(format!("step {index} is not in the spec")),
                None => Share::of(0.0).noting("no step has started"),
            },
        }
    }

    pub(crate) fn planned_at_step(rollout: &Rollout, step: &Step, replicas: Option<u32>) -> Share {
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

    /// What a step sends to the canary, in words: `20% of the traffic`.
    pub(crate) fn planned_text(rollout: &Rollout, step: &Step, replicas: Option<u32>) -> String {
        if rollout.traffic_routing().is_some() && !step.matches.is_empty() {
            return format!("requests with {}", step.matches_text());
        }
        match Share::planned_at_step(rollout, step, replicas).percent {
            Some(percent) => format!("{} of the traffic", percent_text(percent)),
            None => "an unknown share of the traffic".to_owned(),
        }
    }

    pub(crate) fn of(percent: f64) -> Share {
        Share { percent: Some(percent), note: None }
    }

    pub(crate) fn unknown(reason: impl Into<String>) -> Share {
        Share::default().noting(reason)
    }

    pub(crate) fn noting(self, note: impl Into<String>) -> Share {
        Share { note: Some(note.into()), ..self }
    }
}

/// `20%`, `0.4%`. Only none reads as `0%`, and only all as `100%`.
pub(crate) fn percent_text(percent: f64) -> String {
    match percent {
        ..=0.0 => "0%".into(),
        ..0.05 => "<0.1%".into(),
        ..1.0 => format!("{}%", (percent * 10.0).round() / 10.0),
        ..99.5 => format!("{}%", percent.round()),
        ..100.0 => ">99%".into(),
        _ => "100%".into(),
    }
}

/// The number alone, or `-`.
impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.percent.map_or_else(|| "-".into(), percent_text))
    }
}
