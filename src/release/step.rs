//! A release's steps, in words.

use std::cmp::Ordering;
use std::time::Duration;

use super::share::Share;
use super::state::{self, State};
use crate::api::rollout::{Condition, Match, Rollout, Step};
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StepView {
    /// From 1.
    pub(crate) index: usize,
    pub(crate) stage: Stage,
    /// Short: `20%`, `x-tester=anna`, `3 pods`, `all pods`.
    pub(crate) label: String,
    /// New pods at this step; unknown without the workload.
    pub(crate) pods: Option<u32>,
    pub(crate) planned: Share,
    pub(crate) gate: Gate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Done,
    Current,
    /// Every step of an idle Rollout is ahead.
    Ahead,
}

/// What a step waits for once its pods and routes are in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gate {
    Approval,
    Timer(Duration),
    Nothing,
}

/// Every step, for a workload of `replicas` pods.
pub(crate) fn all(rollout: &Rollout, replicas: Option<u32>) -> Vec<StepView> {
    let current = state::step_index(rollout);
    let view = |(step, index): (&Step, usize)| StepView {
        index,
        stage: match current.map(|current| index.cmp(&current)) {
            Some(Ordering::Less) => Stage::Done,
            Some(Ordering::Equal) => Stage::Current,
            _ => Stage::Ahead,
        },
        label: label(step),
        pods: replicas.map(|total| step.canary_pods(total)),
        planned: planned(rollout, step, replicas),
        gate: match step.pause.duration.map(|seconds| u64::try_from(seconds).unwrap_or(0)) {
            _ if state::ends_by_itself(rollout, index) => Gate::Nothing,
            None => Gate::Approval,
            Some(0) => Gate::Nothing,
            Some(seconds) => Gate::Timer(Duration::from_secs(seconds)),
        },
    };
    rollout.steps().iter().zip(1..).map(view).collect()
}

/// The share that the release plans now.
pub(crate) fn planned_now(rollout: &Rollout, replicas: Option<u32>) -> Share {
    let Some(sub) = state::current(rollout) else { return Share::unknown("no release is under way") };
    match (State::of(rollout), rollout.step(sub.current_step_index)) {
        (State::RollingBack, _) => Share::of(0.0).noting("rolling back"),
        (State::Finishing | State::Promoting, _) => Share::of(100.0).noting("the release is ending"),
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
    let routes = rollout.traffic_routing().is_some();
    if routes && !step.matches.is_empty() {
        return Share::of(0.0).noting(format!("plus requests with {}", matches_text(&step.matches)));
    }
    if let Some(weight) = step.weight().filter(|_| routes) {
        return Share::of(weight.into());
    }
    if step.is_all_pods() && !rollout.uses_extra_workload() {
        return Share::of(100.0);
    }
    let Some(total) = replicas.filter(|total| *total > 0) else {
        return Share::unknown("it follows the pod count, which is not known");
    };
    let canary = f64::from(step.canary_pods(total));
    let all = f64::from(total) + if rollout.uses_extra_workload() { canary } else { 0.0 };
    Share::of(100.0 * canary / all).noting("by pod count")
}

fn matches_text(matches: &[Match]) -> String {
    let condition = |subject: String, condition: &Condition| match condition.r#type.as_str() {
        "RegularExpression" => format!("{subject}~{}", condition.value),
        "PathPrefix" => format!("{subject}={}*", condition.value),
        _ => format!("{subject}={}", condition.value),
    };
    let entry = |entry: &Match| {
        let path = entry.path.iter().map(|path| condition("path".into(), path));
        let headers = entry.headers.iter().map(|header| condition(header.name.clone(), header));
        let query = entry.query_params.iter().map(|param| condition(format!("?{}", param.name), param));
        path.chain(headers).chain(query).collect::<Vec<_>>().join(" and ")
    };
    matches.iter().map(entry).collect::<Vec<_>>().join(" or ")
}
