//! The status that a decision leaves, in Kruise's terms.

use jiff::Timestamp;

use super::history;
use crate::api::{
    CompanionStatus, Condition, ControllerStatus, FinalisingStep, PROGRESSING, Phase, Progress, Sides, Status,
    StepState, SubStatus, Write, with_field,
};
use crate::controller::decision::{PlannedWrite, RolloutEvent};
use crate::history::{EntryKind, RecordedReleases, ReleaseOutcome, TimelineEntry};
use crate::problem::{ObjectName, Problem};
use crate::release::Snapshot;

/// Begins as the stored status. If the decision writes another object, it is dropped, Event and all.
pub(super) struct StatusBuilder {
    /// The fields at the top of the status.
    pub(super) common: Status,
    /// `status.canaryStatus`.
    pub(super) sub: SubStatus,
    pub(super) rollscope: ControllerStatus,
    pub(super) history: RecordedReleases,
    /// Recorded only if the status has changed.
    pub(super) event: Option<RolloutEvent>,
    stored: Status,
    stored_history: RecordedReleases,
    rollout: ObjectName,
    now: Timestamp,
}

impl StatusBuilder {
    pub(super) fn new(snapshot: &Snapshot, now: Timestamp) -> StatusBuilder {
        StatusBuilder::from_stored(snapshot, snapshot.rollout.status.clone(), snapshot.rollout.metadata.generation, now)
    }

    /// `stored` and `generation` are those of the snapshot's `status_object`.
    pub(super) fn from_stored(snapshot: &Snapshot, stored: Status, generation: i64, now: Timestamp) -> StatusBuilder {
        let mut common = Status { observed_generation: generation, ..stored.clone() };
        let sub = common.canary_status.take().unwrap_or_default();
        let rollscope = common.rollscope.take().unwrap_or_default();
        let (stored_history, rollout) =
            (RecordedReleases::read(snapshot.status_object()), snapshot.rollout.object_name());
        let history = stored_history.clone();
        StatusBuilder { common, sub, rollscope, history, event: None, stored, stored_history, rollout, now }
    }

    /// Only for the status of an IstioRouting.
    pub(super) fn companion(&mut self) -> &mut CompanionStatus {
        self.common.companion.get_or_insert_default()
    }

    pub(super) fn revisions(&self) -> Sides<String> {
        Sides::from_fn(|side| self.sub.revision(side).to_owned())
    }

    /// Says what the release is doing. It must not change while nothing else does, or every decision would write.
    pub(super) fn set_message(&mut self, message: impl Into<String>) {
        self.common.message = message.into();
        self.rollscope.stuck = false;
        self.rollscope.problem = None;
        self.rollscope.awaiting_proxies = false;
    }

    /// Says what stays until the proxies have stopped using it.
    pub(super) fn set_awaiting_proxies(&mut self, message: String) {
        self.set_message(message);
        self.rollscope.awaiting_proxies = true;
    }

    /// Sets the message, and records it in an Event too.
    pub(super) fn record(&mut self, reason: &'static str, message: impl Into<String>) {
        self.set_message(message);
        self.event = Some(RolloutEvent::normal(reason, &self.common.message));
    }

    /// An entry for what happens now, at the step under way.
    pub(super) fn entry(&self, action: EntryKind) -> TimelineEntry {
        TimelineEntry { at: self.now, action, step: Some(self.sub.current_step_index), ..TimelineEntry::default() }
    }

    pub(super) fn add_to_timeline(&mut self, action: EntryKind) {
        self.history.add(self.entry(action));
    }

    pub(super) fn end_history(&mut self, outcome: ReleaseOutcome) {
        self.history.end(outcome, self.now);
    }

    /// Says why the release cannot go on. A new problem gets an Event, unless the decision has one already.
    pub(super) fn set_stuck(&mut self, problem: Problem) {
        self.common.message =
            if problem.object == self.rollout { problem.without_object() } else { problem.to_string() };
        let is_new = !self.rollscope.stuck || self.rollscope.problem.as_ref() != Some(&problem);
        if is_new && self.event.is_none() {
            self.event = Some(RolloutEvent::warning("Stuck", &self.common.message));
        }
        self.rollscope.stuck = true;
        self.rollscope.awaiting_proxies = false;
        self.rollscope.problem = Some(problem);
    }

    pub(super) fn forget_idle_revision(&mut self) {
        self.rollscope.idle_revision.clear();
        self.rollscope.skipped = None;
    }

    pub(super) fn set_step_state(&mut self, state: StepState) {
        self.sub.current_step_state = state;
        self.sub.last_update_time = Some(self.now);
    }

    pub(super) fn set_finalising_step(&mut self, step: FinalisingStep) {
        self.sub.finalising_step = step;
        self.rollscope.draining = None;
        self.sub.last_update_time = Some(self.now);
    }

    pub(super) fn set_progress(&mut self, progress: Progress) {
        self.set_condition(PROGRESSING, true, progress.into());
    }

    pub(super) fn set_condition(&mut self, r#type: &str, is_true: bool, reason: &str) {
        let mut new = Condition {
            r#type: r#type.to_owned(),
            status: if is_true { "True" } else { "False" }.to_owned(),
            reason: reason.to_owned(),
            message: String::new(),
            last_update_time: Some(self.now),
            last_transition_time: Some(self.now),
        };
        let Some(old) = self.common.conditions.iter_mut().find(|old| old.r#type == r#type) else {
            self.common.conditions.push(new);
            return;
        };
        if old.status == new.status {
            if old.reason == new.reason {
                return;
            }
            new.last_transition_time = old.last_transition_time.or(Some(self.now));
        }
        *old = new;
    }

    pub(super) fn set_condition_message(&mut self, r#type: &str, message: String) {
        if let Some(condition) = self.common.conditions.iter_mut().find(|condition| condition.r#type == r#type) {
            condition.message = message;
        }
    }

    /// The write to `/status`, unless nothing has changed.
    pub(super) fn into_write(self, snapshot: &Snapshot) -> Option<PlannedWrite> {
        let StatusBuilder {
            common: mut status, sub, rollscope, mut history, event, stored, stored_history, now, ..
        } = self;
        status.current_step_index = sub.current_step_index;
        status.current_step_state = sub.current_step_state;
        status.canary_status = (status.phase != Phase::Initial && sub != SubStatus::default()).then_some(sub);
        status.rollscope = Some(rollscope);
        history::follow(&mut history, snapshot, &status, now);
        if status == stored && history == stored_history {
            return None;
        }
        let mut stored = with_field(snapshot.status_object(), &["status"], serde_json::to_value(status).ok()?);
        history.write(&mut stored);
        Some(PlannedWrite { write: Write::Status(stored), event })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::problem::{Field, ProblemId};

    /// Stores what `change` makes of the status, and gives the reason of the Event. `None` if nothing is written.
    fn write(snapshot: &mut Snapshot, change: impl FnOnce(&mut StatusBuilder)) -> Option<&'static str> {
        let mut status = StatusBuilder::new(snapshot, Timestamp::UNIX_EPOCH);
        change(&mut status);
        let PlannedWrite { write: Write::Status(stored), event } = status.into_write(snapshot)? else { panic!() };
        snapshot.rollout = serde_json::from_value(stored.clone()).unwrap();
        snapshot.stored = stored;
        Some(event.map_or("no Event", |event| event.reason))
    }

    #[test]
    fn a_problem_is_stored_and_recorded_once_and_goes_with_the_next_message() {
        let mut snapshot = Snapshot { stored: json!({}), ..Snapshot::default() };
        let problem = Problem::new(ProblemId::Unroutable, ObjectName::new("VirtualService", "web"), "a; b", "mend it")
            .at(Field::Rule { protocol: "http".to_owned(), index: 1, name: None });
        assert_eq!(write(&mut snapshot, |status| status.set_stuck(problem.clone())), Some("Stuck"));
        assert_eq!(snapshot.rollout.status.message, "VirtualService web: http[1]: a; b; mend it");
        assert_eq!(snapshot.rollout.status.rollscope.as_ref().unwrap().problem.as_ref(), Some(&problem));
        assert_eq!(write(&mut snapshot, |status| status.set_stuck(problem.clone())), None);

        let other = Problem { cause: "c".to_owned(), ..problem };
        assert_eq!(write(&mut snapshot, |status| status.set_stuck(other)), Some("Stuck"));
        assert_eq!(write(&mut snapshot, |status| status.set_message("Paused")), Some("no Event"));
        assert_eq!(snapshot.stored["status"]["rollscope"], json!({}));
    }
}
