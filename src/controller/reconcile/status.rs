//! The status that a decision leaves, in Kruise's terms.

use jiff::Timestamp;

use crate::api::object::Object;
use crate::api::status::{
    Condition, ControllerStatus, FinalisingStep, PROGRESSING, Phase, Progress, Status, StepState, SubStatus,
};
use crate::api::write::Write;
use crate::controller::decision::RolloutEvent;
use crate::release::snapshot::Snapshot;

/// A write to anything but the status, with its Event. The status then waits for the next decision.
pub(crate) type Act = (Write, Option<RolloutEvent>);

pub(crate) fn normal(reason: &'static str, message: String) -> Option<RolloutEvent> {
    Some(RolloutEvent { warning: false, reason, message })
}

pub(crate) fn warning(reason: &'static str, message: String) -> Option<RolloutEvent> {
    Some(RolloutEvent { warning: true, reason, message })
}

pub(crate) struct Report {
    pub(crate) status: Status,
    pub(crate) sub: SubStatus,
    pub(crate) memory: ControllerStatus,
    pub(crate) event: Option<RolloutEvent>,
    now: Timestamp,
}

impl Report {
    pub(crate) fn new(snapshot: &Snapshot, now: Timestamp) -> Report {
        let mut status = snapshot.rollout.status.clone();
        status.observed_generation = snapshot.rollout.metadata.generation;
        let (sub, memory) = (status.canary_status.take(), status.rollscope.take());
        Report { status, sub: sub.unwrap_or_default(), memory: memory.unwrap_or_default(), event: None, now }
    }

    /// Says what the release is doing. It must not change while nothing else does, or every decision would write.
    pub(crate) fn say(&mut self, message: impl Into<String>) {
        self.status.message = message.into();
        self.memory.stuck = false;
    }

    /// Says why it cannot go on, and once in an Event.
    pub(crate) fn stuck(&mut self, message: String) {
        if message != self.status.message || !self.memory.stuck {
            self.event = self.event.take().or_else(|| warning("Stuck", message.clone()));
        }
        self.status.message = message;
        self.memory.stuck = true;
    }

    pub(crate) fn announce(&mut self, reason: &'static str, message: String) {
        self.say(message.clone());
        self.event = normal(reason, message);
    }

    pub(crate) fn enter(&mut self, state: StepState) {
        self.sub.current_step_state = state;
        self.sub.last_update_time = Some(self.now);
    }

    pub(crate) fn finalise(&mut self, step: FinalisingStep) {
        self.sub.finalising_step = step;
        self.sub.last_update_time = Some(self.now);
    }

    pub(crate) fn progress(&mut self, progress: Progress) {
        self.condition(PROGRESSING, true, progress.reason());
    }

    pub(crate) fn condition(&mut self, r#type: &str, holds: bool, reason: &str) {
        let status = if holds { "True" } else { "False" };
        let old = self.status.condition(r#type);
        if old.is_some_and(|old| old.status == status && old.reason == reason) {
            return;
        }
        let since = old.filter(|old| old.status == status).and_then(|old| old.last_transition_time);
        let condition = Condition {
            r#type: r#type.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: String::new(),
            last_update_time: Some(self.now),
            last_transition_time: since.or(Some(self.now)),
        };
        match self.status.conditions.iter_mut().find(|old| old.r#type == r#type) {
            Some(old) => *old = condition,
            None => self.status.conditions.push(condition),
        }
    }

    /// The write to `/status`, unless nothing has changed.
    pub(crate) fn finish(self, snapshot: &Snapshot) -> Option<Act> {
        let Report { mut status, sub, memory, event, .. } = self;
        (status.current_step_index, status.current_step_state) = (sub.current_step_index, sub.current_step_state);
        status.canary_status = (status.phase != Phase::Initial && sub != SubStatus::default()).then_some(sub);
        status.rollscope = Some(memory);
        if status == snapshot.rollout.status {
            return None;
        }
        let mut stored = snapshot.stored.clone();
        stored.set(&["status"], serde_json::to_value(status).ok()?);
        Some((Write::Status(stored), event))
    }
}
