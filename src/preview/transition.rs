//! Where an action takes a release.

use crate::api::{Rollout, Step};
use crate::release::{ReleaseState, Snapshot, state};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transition {
    /// From 1.
    Step(usize),
    Cut,
    Rollback,
    Promotion,
}

impl Transition {
    /// What an approval leads to; `None` while the release is not at a step.
    pub(crate) fn next(snapshot: &Snapshot) -> Option<Transition> {
        let rollout = &snapshot.rollout;
        if ReleaseState::of(rollout).is_ending() {
            return None;
        }
        let current = state::step_index(rollout)?;
        let next = if state::awaits_start(rollout) { 1 } else { current + 1 };
        Some(if next > rollout.steps().len() { Transition::Promotion } else { Transition::Step(next) })
    }

    /// When its preview is true, in words.
    pub(crate) fn moment(self) -> String {
        match self {
            Transition::Step(index) => format!("at step {index}"),
            Transition::Cut => "after the cut".into(),
            Transition::Rollback => "after the rollback".into(),
            Transition::Promotion => "after the release".into(),
        }
    }

    pub(super) fn step(self, rollout: &Rollout) -> Option<&Step> {
        let Transition::Step(index) = self else { return None };
        rollout.steps().get(index.checked_sub(1)?)
    }
}
