//! A release's steps, in words.

use std::cmp::Ordering;
use std::time::Duration;

use super::pod_counts::PodCounts;
use super::share::Share;
use super::state::{self, ReleaseState};
use crate::api::convert;
use crate::api::rollout::{Match, MatchCondition, Rollout, Step};
use crate::kruise::batch_release::Batch;
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StepView {
    /// From 1.
    pub(crate) index: usize,
    pub(crate) stage: StepProgress,
    /// Short: `20%`, `x-tester=anna`, `3 pods`, `all pods`.
    pub(crate) label: String,
    /// New pods at this step; unknown without the workload.
    pub(crate) pods: Option<u32>,
    pub(crate) planned: Share,
    pub(crate) gate: StepWait,
    /// Only while stock Kruise has a BatchRelease for the release.
    pub(crate) batch: Option<Batch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StepProgress {
    Done,
    Current,
    /// Every step of an idle Rollout is ahead.
    Ahead,
}

impl StepProgress {
    /// Of step `index`, while `current` is under way.
    pub(crate) fn of(index: usize, current: Option<usize>) -> StepProgress {
        match current.map(|current| index.cmp(&current)) {
            Some(Ordering::Less) => StepProgress::Done,
            Some(Ordering::Equal) => StepProgress::Current,
            _ => StepProgress::Ahead,
        }
    }
}

/// What a step waits for once its pods and routes are in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StepWait {
    Approval,
    Timer(Duration),
    Nothing,
}

/// Every step, for a workload of `replicas` pods.
pub(crate) fn all(rollout: &Rollout, replicas: Option<u32>) -> Vec<StepView> {
    let current = state::step_index(rollout);
    let view = |(step, index): (&Step, usize)| StepView {
        index,
        stage: StepProgress::of(index, current),
        label: label(step),
        pods: replicas.map(|total| PodCounts::at_step(rollout, step, total).canary),
        batch: None,
        planned: planned(rollout, step, replicas),
        gate: match step.pause.duration.map(|seconds| u64::try_from(seconds).unwrap_or(0)) {
            _ if state::ends_by_itself(rollout, index) => StepWait::Nothing,
            None => StepWait::Approval,
            Some(0) => StepWait::Nothing,
            Some(seconds) => StepWait::Timer(Duration::from_secs(seconds)),
        },
    };
    rollout.steps().iter().zip(1..).map(view).collect()
}

/// The share that the release plans now.
pub(crate) fn planned_now(rollout: &Rollout, replicas: Option<u32>) -> Share {
    if !rollout.is_releasing() {
        return Share::unknown("no release is under way");
    }
    match (ReleaseState::of(rollout), state::current(rollout).and_then(|sub| rollout.step(sub.current_step_index))) {
        (ReleaseState::RollingBack, _) => Share::of(0.0).noting("rolling back"),
        (ReleaseState::Finishing | ReleaseState::Promoting, _) => Share::of(100.0).noting("the release is ending"),
        (_, Some(step)) if !state::awaits_start(rollout) => planned(rollout, step, replicas),
        _ => Share::of(0.0).noting("no step has started"),
    }
}

fn label(step: &Step) -> String {
    match (step.weight(), &step.replicas) {
        _ if !step.matches.is_empty() => matches_text(&step.matches),
        (Some(weight), _) => format!("{weight}%"),
        _ if step.is_all_pods() => "all pods".into(),
        (None, Some(replicas)) if replicas.percent().is_some() => format!("{replicas} of pods"),
        _ => text::count(step.canary_pods(u32::MAX), "pod"),
    }
}

fn planned(rollout: &Rollout, step: &Step, replicas: Option<u32>) -> Share {
    if let Some(name) = shared_routing(rollout) {
        return Share::unknown(format!("TrafficRouting {name} sets it, not the steps"));
    }
    let routes = rollout.traffic_routing().is_some();
    if routes && !step.matches.is_empty() {
        return Share::of(0.0).noting(format!("plus requests with {}", matches_text(&step.matches)));
    }
    if let Some(weight) = step.weight().filter(|_| routes) {
        return Share::of(weight.into());
    }
    if step.is_all_pods() && !rollout.keeps_stable_pods() {
        return Share::of(100.0);
    }
    let Some(total) = replicas.filter(|total| *total > 0) else {
        return Share::unknown("it follows the pod count, which is not known");
    };
    let pods = PodCounts::at_step(rollout, step, total);
    let (stable, canary) = (f64::from(pods.stable), f64::from(pods.canary));
    Share::of(100.0 * canary / (stable + canary)).noting("by pod count")
}

/// The TrafficRouting that routes for this Rollout and others, if it has no routing of its own.
pub(crate) fn shared_routing(rollout: &Rollout) -> Option<&str> {
    let field = rollout.strategy().map(|strategy| &strategy.traffic_routing_ref).filter(|name| !name.is_empty());
    let name = rollout.metadata.annotations.get(convert::TRAFFIC_ROUTING).or(field)?;
    rollout.traffic_routing().is_none().then_some(name)
}

/// One condition of a match. Kruise has its types from the Gateway API.
pub(crate) fn test_text(subject: &str, r#type: &str, value: &str) -> String {
    match r#type {
        "RegularExpression" => format!("{subject}~{value}"),
        "PathPrefix" => format!("{subject}={value}*"),
        _ => format!("{subject}={value}"),
    }
}

fn matches_text(matches: &[Match]) -> String {
    let condition =
        |subject: String, condition: &MatchCondition| test_text(&subject, &condition.r#type, &condition.value);
    let entry = |entry: &Match| {
        let path = entry.path.iter().map(|path| condition("path".into(), path));
        let headers = entry.headers.iter().map(|header| condition(header.name.clone(), header));
        let query = entry.query_params.iter().map(|param| condition(format!("?{}", param.name), param));
        path.chain(headers).chain(query).collect::<Vec<_>>().join(" and ")
    };
    matches.iter().map(entry).collect::<Vec<_>>().join(" or ")
}
