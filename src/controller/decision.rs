//! What the pure core asks of the runtime.

use std::time::Duration;

use crate::api::Write;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Decision {
    /// Make this one write, record the Event if it is accepted, then observe and decide again.
    Write(Write, Option<RolloutEvent>),
    /// Nothing to do until an object changes or, if given, this time has passed.
    Wait(Option<Duration>),
}

/// An Event on the Rollout.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RolloutEvent {
    pub(crate) warning: bool,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

impl RolloutEvent {
    pub(super) fn normal(reason: &'static str, message: impl Into<String>) -> RolloutEvent {
        RolloutEvent { warning: false, reason, message: message.into() }
    }

    pub(super) fn warning(reason: &'static str, message: impl Into<String>) -> RolloutEvent {
        RolloutEvent { warning: true, reason, message: message.into() }
    }
}

/// A write, and the Event to record once it is accepted.
pub(super) struct PlannedWrite {
    pub(super) write: Write,
    pub(super) event: Option<RolloutEvent>,
}

impl PlannedWrite {
    pub(super) fn with_event(write: Write, event: RolloutEvent) -> PlannedWrite {
        PlannedWrite { write, event: Some(event) }
    }
}

impl From<Write> for PlannedWrite {
    fn from(write: Write) -> PlannedWrite {
        PlannedWrite { write, event: None }
    }
}
