//! What the pure core asks of the runtime.

use std::time::Duration;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Decision {
    /// Make this one write, record the Event if it is accepted, then observe and decide again.
    Write(Write, Option<Event>),
    /// Nothing to do until an object changes or, if given, this time has passed.
    Wait(Option<Duration>),
}

/// Each holds a whole object. Its `resourceVersion` guards every write but a creation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Write {
    Create(Value),
    Replace(Value),
    /// To the Rollout's `/status`.
    Status(Value),
    /// Only `apiVersion`, `kind` and `metadata` count. Dependents go in the background.
    Delete(Value),
}

/// An Event on the Rollout.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Event {
    pub(crate) warning: bool,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}
