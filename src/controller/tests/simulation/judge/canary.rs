//! How far one new revision may have come.
//!
//! The judge cannot know when the controller takes up a request, so it keeps every step at which the revision may be.
//! It forgets one only when the controller must have left it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::facts::{Facts, Portion, RevisionFacts};
use super::steps::{self, NOT_STARTED};

/// Whether the revision's pods are those of its present release.
#[derive(Clone, Copy, PartialEq)]
enum PodOrigin {
    /// They may be left from an earlier one.
    Earlier,
    NoPods,
    ThisRelease,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CutState {
    /// It is not cut, or the docs allow the controller to refuse or lift the cut.
    NotBinding,
    Requested,
    /// The weight was set to 0 by hand. Until the controller has seen that, a reset of the routes undoes it.
    Zeroed,
    InEffect,
}

pub(super) struct CanaryModel {
    /// Each step at which it may be, with the earliest time at which that step's pause can have begun.
    possible: BTreeMap<usize, Option<Timestamp>>,
    /// The steps that it may act on. What is asked for during a pause counts only from the resume.
    permitted: BTreeSet<usize>,
    /// Where the last approval or jump leads, if nothing can keep the controller from taking it up.
    expected: Option<BTreeSet<usize>>,
    pods: PodOrigin,
    pub(super) cut: CutState,
    /// The most that any state allows on which the controller may still act.
    pub(super) allowed: Portion,
    /// The most that it had before it was paused or cut.
    pub(super) peak: Portion,
    /// The workload was scaled at this step, and even a paused or cut release follows that.
    pub(super) is_rescaled: bool,
    /// A StatefulSet was scaled to zero. It comes back with new pods only, and those have to serve.
    pub(super) has_every_pod: bool,
}

impl CanaryModel {
    pub(super) fn new() -> CanaryModel {
        CanaryModel {
            possible: BTreeMap::new(),
            permitted: BTreeSet::new(),
            expected: None,
            pods: PodOrigin::NoPods,
            cut: CutState::NotBinding,
            allowed: Portion::default(),
            peak: Portion::default(),
            is_rescaled: false,
            has_every_pod: false,
        }
    }

    /// The revision has become the template. If it was so a moment ago, the controller may not notice and go on.
    pub(super) fn start(&mut self, revision: RevisionFacts, must_wait: bool) {
        if !self.possible.is_empty() || revision.portion.pods + revision.running > 0 {
            self.pods = PodOrigin::Earlier;
        }
        let first = if must_wait { NOT_STARTED } else { 1 };
        for index in [NOT_STARTED, first] {
            self.possible.entry(index).or_default();
            self.permitted.insert(index);
        }
        self.cut = CutState::NotBinding;
    }

    pub(super) fn has_started(&self) -> bool {
        self.pods == PodOrigin::ThisRelease
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = usize> {
        self.permitted.iter().copied()
    }

    pub(super) fn may_be_promoted(&self, facts: &Facts) -> bool {
        self.steps().any(|index| steps::is_promotion(facts, index))
    }

    pub(super) fn approve(&mut self, is_certain: bool) {
        let next = self.possible.keys().map(|index| index + 1).collect();
        self.request(next, is_certain);
    }

    pub(super) fn jump(&mut self, index: usize, is_certain: bool) {
        let mut next = BTreeSet::from([index]);
        // `nextStepIndex` names the following step anyway, so a jump to that one asks for nothing.
        if self.possible.contains_key(&(index - 1)) {
            next.insert(index - 1);
        }
        self.request(next, is_certain);
    }

    fn request(&mut self, next: BTreeSet<usize>, is_certain: bool) {
        for index in &next {
            self.possible.entry(*index).or_default();
        }
        self.expected = (is_certain && self.has_started()).then_some(next);
    }

    /// Something else has happened, which may make the controller drop the last approval or jump.
    pub(super) fn doubt_request(&mut self) {
        self.expected = None;
    }

    /// Follows the clock and the revision's pods.
    pub(super) fn observe(&mut self, facts: &Facts, revision: RevisionFacts, is_paused: bool) {
        if self.pods == PodOrigin::NoPods && revision.running > 0 && self.possible.len() > 1 {
            self.pods = PodOrigin::ThisRelease;
            self.possible.remove(&NOT_STARTED);
        }
        if !is_paused {
            if self.cut != CutState::InEffect {
                self.run_pauses(facts, revision);
            }
            self.permitted = self.possible.keys().copied().collect();
        }
        for index in &self.permitted {
            self.allowed = self.allowed.max(steps::portion(facts, *index));
        }
    }

    /// A timed pause cannot begin before the revision has a Ready pod.
    fn run_pauses(&mut self, facts: &Facts, revision: RevisionFacts) {
        for index in 1..=facts.steps.len() {
            let Some(began) = self.possible.get_mut(&index) else { continue };
            if began.is_none() && revision.ready > 0 {
                *began = Some(facts.now);
            }
            let (Some(began), Some(seconds)) = (*began, steps::pause_seconds(facts, index)) else { continue };
            if facts.now.duration_since(began).as_secs() >= seconds {
                self.possible.entry(index + 1).or_default();
            }
        }
    }

    /// The controller has seen everything and has nothing to do, so it acts on nothing older.
    pub(super) fn note_rest(&mut self, revision: RevisionFacts) {
        if let Some(expected) = self.expected.take() {
            // Only a jump to the following step can leave a single step as it was, and then nothing has begun anew.
            self.is_rescaled &= expected.len() > 1;
            self.possible.retain(|index, _| expected.contains(index));
            self.permitted = expected;
        }
        if self.pods == PodOrigin::Earlier && revision.portion.pods + revision.running == 0 {
            self.pods = PodOrigin::NoPods;
        }
        if self.cut == CutState::InEffect {
            // A timed pause starts afresh after a cut.
            self.possible.values_mut().for_each(|began| *began = None);
        }
        self.allowed = Portion::default();
    }
}
