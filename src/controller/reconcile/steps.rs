//! Kruise's step states: moving, pausing, approval and jumps.

use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::json;

use super::context::Situation;
use super::converge::Outcome;
use super::desired_state::Aim;
use super::status::{Act, Report};
use crate::analysis::verdict::Grade;
use crate::api::rollout::Step;
use crate::api::status::{Progress, StepState};
use crate::controller::workload::{Template, digest};
use crate::routing::Side;

/// Changes when the step is edited in a way that moves pods or traffic.
fn step_hash(step: &Step) -> String {
    digest(json!([step.replicas, step.traffic, step.matches, step.request_header_modifier]))
}

impl Situation<'_> {
    fn last_step(&self) -> i64 {
        i64::try_from(self.snapshot.rollout.steps().len()).unwrap_or(i64::MAX)
    }

    /// `nextStepIndex` when nobody asks for a jump.
    fn resting_index(&self, index: i64) -> i64 {
        if index < self.last_step() { index + 1 } else { -1 }
    }

    /// Notes where a move to another goal starts from.
    pub(crate) fn begin_move(&self, report: &mut Report) {
        report.memory.load_before = Some(self.loads());
        report.memory.routed_at = None;
    }

    pub(crate) fn begin_step(&self, index: i64, report: &mut Report) {
        self.begin_move(report);
        report.memory.awaiting_start = false;
        (report.sub.current_step_index, report.sub.next_step_index) = (index, self.resting_index(index));
        report.sub.rollout_hash = self.snapshot.rollout.step(index).map(step_hash).unwrap_or_default();
        report.enter(StepState::BeforeStepUpgrade);
        report.announce("StepStarted", format!("Step {index} of {} started", self.last_step()));
    }

    /// The step that was asked for by a jump or an approval, or that was edited.
    fn requested_step(&self, step: &Step, report: &Report) -> Option<i64> {
        let (index, next) = (report.sub.current_step_index, report.sub.next_step_index);
        let is_approved = report.sub.current_step_state == StepState::StepReady;
        if next != index + 1 && (1..=self.last_step()).contains(&next) {
            Some(next)
        } else if report.memory.awaiting_start {
            is_approved.then_some(index)
        } else if report.sub.rollout_hash != step_hash(step) {
            Some(index)
        } else {
            (is_approved && !self.snapshot.rollout.is_cut()).then_some(index + 1)
        }
    }

    pub(crate) fn roll(&self, report: &mut Report) -> Option<Act> {
        let rollout = &self.snapshot.rollout;
        let (index, paused) = (report.sub.current_step_index, rollout.spec.strategy.paused);
        let progress = if paused { Progress::Paused } else { Progress::InRolling };
        if report.status.progress() != Some(progress) {
            report.progress(progress);
            let (reason, verb) = if paused { ("Paused", "paused") } else { ("Resumed", "resumed") };
            report.announce(reason, format!("The release was {verb} at step {index}"));
            return None;
        }
        let Some(step) = rollout.step(index) else {
            if self.last_step() > 0 {
                self.begin_step(index.clamp(1, self.last_step()), report);
                return None;
            }
            let aim = self.frozen(self.all_canary(true), rollout.is_cut());
            return self
                .pursue(&aim, Some("the Rollout has no steps; add one".to_owned()), report)
                .break_value()
                .flatten();
        };
        match self.requested_step(step, report) {
            Some(_) if paused => {}
            Some(next) => {
                if next > self.last_step() {
                    report.enter(StepState::Completed);
                    self.begin_ending(Progress::Finalising, report);
                } else {
                    self.begin_step(next, report);
                }
                return None;
            }
            None => report.sub.next_step_index = self.resting_index(index),
        }
        if report.memory.awaiting_start {
            if let Break(act) = self.pursue(&self.all_stable(), None, report) {
                return act;
            }
            report.say("This revision was rolled back before, so step 1 waits for approval to start");
            return None;
        }
        // An approval has been acted on above, so it wins over any verdict.
        let is_approved = report.sub.current_step_state == StepState::StepReady;
        let is_known = self.workload.template() == Template::Canary;
        let answer = self.answer_failure(&report.sub.stable_revision).filter(|_| is_known && !is_approved);
        answer.or_else(|| self.run_step(index, step, report))
    }

    fn run_step(&self, index: i64, step: &Step, report: &mut Report) -> Option<Act> {
        let rollout = &self.snapshot.rollout;
        let mut aim = self.at_step(index, step);
        // A step that Istio cannot express gets no pods either.
        let hindrance = self.network.as_ref().and_then(|n| n.missing.clone().or_else(|| n.check(&aim.split).err()));
        let is_edited = report.sub.rollout_hash != step_hash(step);
        let stopped = rollout.spec.strategy.paused && (report.memory.routed_at.is_none() || is_edited);
        let is_frozen = rollout.is_cut() || stopped || hindrance.is_some();
        if is_frozen {
            aim = self.frozen(aim, rollout.is_cut());
        }
        let has_pods = self.canary.ready >= aim.goal.needed(Side::Canary) && aim.obstacle.is_none() && !is_frozen;
        let state = report.sub.current_step_state;
        let next = match state {
            StepState::BeforeStepUpgrade | StepState::Completed | StepState::Unknown => Some(StepState::StepUpgrade),
            StepState::StepUpgrade if has_pods => Some(StepState::StepTrafficRouting),
            StepState::StepMetricsAnalysis => Some(StepState::StepPaused),
            _ => None,
        };
        if let Some(next) = next {
            report.enter(next);
            if next == StepState::StepPaused {
                report.announce("StepReached", self.pause_message(index, step));
            }
            return None;
        }
        if let Break(act) = self.pursue(&aim, hindrance, report) {
            let is_down = self.canary.ready == 0 && !is_frozen;
            if act.is_none() && is_down && matches!(state, StepState::StepPaused | StepState::StepTrafficRouting) {
                self.rerun_step(report);
            }
            return act;
        }
        let is_last_full = index == self.last_step() && step.is_all_pods();
        match state {
            _ if rollout.is_cut() => report.say(format!("Cut at step {index}: all traffic goes to stable")),
            _ if rollout.spec.strategy.paused => report.say(format!("Paused at step {index}")),
            StepState::StepTrafficRouting => {
                report.memory.routed_at = Some(self.clock.now);
                report.enter(if is_last_full { StepState::StepReady } else { StepState::StepMetricsAnalysis });
            }
            _ => self.pause(index, step, report),
        }
        None
    }

    /// The message names the grade alone: the counts change all the time, and each change would be a write.
    fn pause(&self, index: i64, step: &Step, report: &mut Report) {
        let began = report.sub.last_update_time.unwrap_or_default();
        let is_due = step.pause.duration.is_some_and(|seconds| self.clock.has_passed(began, seconds));
        match self.objection().filter(|verdict| is_due || verdict.grade == Grade::Failing) {
            Some(verdict) => {
                report.stuck(format!(
                    "step {index} is held, since the verdict is {}; approve it to go on",
                    verdict.grade
                ));
                if let Some(event) = &mut report.event {
                    (event.reason, event.message) = ("AnalysisHold", format!("Step {index} is held. {verdict}"));
                }
            }
            None if is_due => report.enter(StepState::StepReady),
            None => match self.network.as_ref().and_then(|network| network.complaint.clone()) {
                Some(complaint) => report.stuck(complaint),
                None => report.say(self.pause_message(index, step)),
            },
        }
    }

    /// The step has to be reached again, and a timed pause starts afresh.
    pub(crate) fn rerun_step(&self, report: &mut Report) {
        report.memory.routed_at = None;
        report.enter(StepState::StepUpgrade);
    }

    fn pause_message(&self, index: i64, step: &Step) -> String {
        let wait =
            step.pause.duration.map_or("waits for approval".to_owned(), |seconds| format!("pauses for {seconds}s"));
        format!("Step {index} of {} {wait}", self.last_step())
    }

    /// Continues once the aim is met and nothing hinders; until then the write to make, or none and the reason in the report.
    pub(crate) fn pursue(&self, aim: &Aim, hindrance: Option<String>, report: &mut Report) -> ControlFlow<Option<Act>> {
        match (self.converge(aim, report), hindrance) {
            (Outcome::Arrived, None) => Continue(()),
            (Outcome::Act(act), _) => Break(Some(act)),
            (_, Some(reason)) => {
                // The hindrance is the cause of whatever else was noticed, so the Event names that.
                report.event = None;
                Break(Outcome::Blocked(reason).tell(report))
            }
            (outcome, None) => Break(outcome.tell(report)),
        }
    }
}
