//! A release's steps.

use std::cmp::Ordering;
use std::time::Duration;

use crate::api::{Rollout, Step, workload};
use crate::kruise::{Batch, pods};
use crate::release::{PodCounts, Share, Snapshot, state};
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
    pub(crate) stable_pods: Option<u32>,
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

pub(super) fn all(snapshot: &Snapshot) -> Vec<StepView> {
    let rollout = &snapshot.rollout;
    let replicas = snapshot.workload.as_ref().map(workload::replicas);
    let view = |(step, index): (&Step, usize)| StepView {
        index,
        stage: StepProgress::of(index, state::step_index(rollout)),
        label: label(step),
        pods: replicas.map(|total| PodCounts::at_step(rollout, step, total).canary),
        stable_pods: replicas.map(|total| PodCounts::at_step(rollout, step, total).stable),
        planned: Share::planned_at_step(rollout, step, replicas),
        gate: wait(rollout, step, index),
        batch: pods::batch(snapshot, index),
    };
    rollout.steps().iter().zip(1..).map(view).collect()
}

fn wait(rollout: &Rollout, step: &Step, index: usize) -> StepWait {
    if rollout.ends_by_itself(index) {
        return StepWait::Nothing;
    }
    match step.pause.duration {
        None => StepWait::Approval,
        Some(..=0) => StepWait::Nothing,
        Some(seconds) => StepWait::Timer(Duration::from_secs(seconds.unsigned_abs())),
    }
}

fn label(step: &Step) -> String {
    if !step.matches.is_empty() {
        return step.matches_text();
    }
    if let Some(weight) = step.weight() {
        return format!("{weight}%");
    }
    if step.is_all_pods() {
        return "all pods".into();
    }
    match &step.replicas {
        Some(replicas) if replicas.percent().is_some() => format!("{replicas} of pods"),
        _ => text::count(step.canary_pods(u32::MAX), "pod"),
    }
}
