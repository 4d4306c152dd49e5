//! The judge's own account of a release, from the spec, the clock and what was done to it.

use std::collections::{BTreeMap, BTreeSet};

use super::canary::{CanaryModel, CutState};
use super::facts::Facts;

/// What the operator or an accident did. A new template or an edited step is read from the spec.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Intervention {
    Approve,
    Jump(usize),
    Pause,
    Resume,
    Cut,
    Uncut,
    ZeroWeight,
    Scale,
    DisableOrDelete,
    /// A VirtualService is put back as the user has it, or deleted.
    ResetRoutes,
    Other,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum PauseState {
    #[default]
    Running,
    /// A write that was decided earlier may still land.
    Requested,
    InEffect,
}

#[derive(Default)]
pub(super) struct ReleaseModel {
    /// The images that may be the stable revision. There are several only if a template came during a roll or a
    /// promotion, and none while no release is judged.
    pub(super) stable: BTreeSet<String>,
    /// By image: the template's, and earlier ones that the controller may not have given up yet.
    pub(super) canaries: BTreeMap<String, CanaryModel>,
    /// The image that has to wait for approval if it is applied next.
    rolled_back: Option<String>,
    pause: PauseState,
    may_be_cut: bool,
    /// The controller takes a zeroed weight as a cut only once it can, which may be after an uncut.
    was_zeroed: bool,
    /// The Rollout is disabled or deleted, so the template is promoted without pauses.
    pub(super) is_leaving: bool,
    /// Nothing has been done since the controller last came to rest.
    pub(super) is_at_rest: bool,
}

impl ReleaseModel {
    pub(super) fn is_releasing(&self) -> bool {
        !self.stable.is_empty()
    }

    pub(super) fn is_paused(&self) -> bool {
        self.pause == PauseState::InEffect && !self.is_leaving
    }

    fn is_reverted(&self, facts: &Facts) -> bool {
        facts.template.as_ref().is_some_and(|image| self.stable.contains(image))
    }

    pub(super) fn stable_can_serve(&self, facts: &Facts) -> bool {
        self.stable.iter().all(|image| facts.can_serve(image))
    }

    /// Whether the workload may go back to its own controller, which gives every pod the template.
    pub(super) fn may_end(&self, facts: &Facts) -> bool {
        let Some(image) = &facts.template else { return true };
        let may_promote = self.canaries.get(image).is_some_and(|canary| canary.may_be_promoted(facts));
        may_promote || self.is_leaving || self.is_reverted(facts) || self.may_be_given_back(facts)
    }

    /// The docs' cases in which everything is given back as it is: the workload is gone or has no pods yet, or the
    /// release is to end and no write can bring it there.
    fn may_be_given_back(&self, facts: &Facts) -> bool {
        let has_begun = self.canaries.values().any(CanaryModel::has_started);
        if facts.template.is_none() || !has_begun && facts.revisions.values().all(|revision| revision.running == 0) {
            return true;
        }
        if self.is_leaving && facts.replicas == 1 {
            return true;
        }
        facts.cannot_route && (self.is_leaving || self.is_reverted(facts))
    }

    /// Whether an approval or a jump is sure to be taken up before anything else.
    pub(super) fn is_responsive(&self, facts: &Facts) -> bool {
        self.is_at_rest && self.pause == PauseState::Running && !self.may_be_cut && facts.is_pinned
    }

    /// `facts` are those from before the intervention.
    pub(super) fn record(&mut self, intervention: Intervention, facts: &Facts) {
        let is_certain = self.is_responsive(facts);
        self.is_at_rest = false;
        match intervention {
            Intervention::Pause if self.pause == PauseState::Running => self.pause = PauseState::Requested,
            Intervention::Resume => self.pause = PauseState::Running,
            Intervention::Cut => self.may_be_cut = true,
            Intervention::Uncut => self.may_be_cut = self.was_zeroed,
            Intervention::ZeroWeight => (self.may_be_cut, self.was_zeroed) = (true, true),
            Intervention::DisableOrDelete => self.is_leaving = true,
            _ => {}
        }
        for canary in self.canaries.values_mut() {
            canary.doubt_request();
            match (intervention, canary.cut) {
                (Intervention::Approve, _) => canary.approve(is_certain),
                (Intervention::Jump(index), _) => canary.jump(index, is_certain),
                (Intervention::Scale, _) => canary.is_rescaled = true,
                // A cut that comes before a revision has pods may be lifted along with the revision before it.
                (Intervention::Cut, CutState::NotBinding | CutState::Zeroed) if canary.has_started() => {
                    canary.cut = CutState::Requested;
                }
                (Intervention::ZeroWeight, CutState::NotBinding) if canary.has_started() => {
                    canary.cut = CutState::Zeroed;
                }
                (Intervention::Uncut, _) | (Intervention::ResetRoutes, CutState::Zeroed) => {
                    canary.cut = CutState::NotBinding;
                }
                _ => {}
            }
        }
    }

    pub(super) fn observe(&mut self, before: &Facts, facts: &Facts) {
        if facts.template != before.template {
            self.follow_template(before, facts);
        }
        if self.is_releasing() && (!facts.is_held && self.may_end(facts) || self.may_be_given_back(facts)) {
            self.stable.clear();
            self.canaries.clear();
        }
        self.follow_stable(facts);
        let stable_can_serve = self.stable_can_serve(facts);
        let stable_runs = self.stable.iter().any(|image| facts.of(image).ready > 0);
        let is_paused = self.pause != PauseState::Running;
        let is_pause_in_effect = self.is_paused();
        for (image, canary) in &mut self.canaries {
            canary.observe(facts, facts.of(image), is_paused);
            let has_no_rival = !stable_runs || facts.current_image.as_ref() == Some(image);
            canary.has_every_pod =
                facts.is_stateful_set && (facts.replicas == 0 || canary.has_every_pod && has_no_rival);
            if canary.cut == CutState::InEffect {
                continue;
            }
            // A cut is refused while no stable pod is Ready.
            if !stable_can_serve {
                canary.cut = CutState::NotBinding;
            }
            if !is_pause_in_effect {
                canary.peak = canary.peak.max(facts.of(image).portion);
            }
        }
    }

    fn follow_template(&mut self, before: &Facts, facts: &Facts) {
        let must_wait = self.rolled_back.take() == facts.template;
        let Some(image) = &facts.template else { return };
        let is_protected = !self.is_leaving && before.replicas > 0 && facts.replicas > 0;
        if !before.is_held && is_protected {
            let running = facts.revisions.iter().filter(|(_, it)| it.running + it.portion.pods > 0);
            self.stable = running.map(|(image, _)| image.clone()).collect();
        }
        if self.is_releasing() && self.stable != BTreeSet::from([image.clone()]) {
            self.canaries.entry(image.clone()).or_insert_with(CanaryModel::new).start(facts.of(image), must_wait);
        }
    }

    /// A canary that has every pod when another template comes is the next release's stable revision.
    fn follow_stable(&mut self, facts: &Facts) {
        let Some(template) = &facts.template else { return };
        let has_pods = |image: &String| facts.of(image).portion.pods > 0;
        if !self.stable.iter().any(has_pods) {
            self.stable.extend(self.canaries.keys().filter(|image| *image != template && has_pods(image)).cloned());
        }
        // Every revision but the stable one is removed before the template's first pod is made.
        let has_started = self.canaries.get(template).is_some_and(CanaryModel::has_started);
        if has_started && !self.stable.contains(template) && self.stable.iter().any(has_pods) {
            self.stable.retain(has_pods);
        }
    }

    pub(super) fn note_rest(&mut self, facts: &Facts) {
        self.is_at_rest = true;
        if self.pause == PauseState::Requested {
            self.pause = PauseState::InEffect;
        }
        // Until it can route, the controller takes up nothing.
        if facts.cannot_route {
            return;
        }
        if let Some((image, canary)) = self.canaries.first_key_value()
            && (self.canaries.len(), self.stable.len()) == (1, 1)
            && self.is_reverted(facts)
            && canary.has_started()
            && !canary.may_be_promoted(facts)
        {
            self.rolled_back = Some(image.clone());
        }
        let may_take_over = self.stable.len() > 1;
        self.canaries.retain(|image, _| may_take_over || facts.template.as_ref() == Some(image));
        for (image, canary) in &mut self.canaries {
            if matches!(canary.cut, CutState::Requested | CutState::Zeroed) {
                canary.cut = CutState::InEffect;
            }
            canary.note_rest(facts.of(image));
        }
    }
}
