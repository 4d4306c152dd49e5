//! What the pure core asks of the runtime.

use std::time::Duration;

use crate::api::write::Write;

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
