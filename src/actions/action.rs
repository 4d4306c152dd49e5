//! What an operator can ask for.

use serde_json::Value;

use crate::api::Labels;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Approve,
    Pause {
        by: String,
    },
    Resume,
    /// Puts the stable revision's template back into the workload.
    Rollback,
    Cut {
        by: String,
    },
    Uncut,
    /// To this step, from 1.
    Jump(usize),
    /// `from` is what the operator began to edit, so that someone else's change is noticed.
    SetParams {
        from: Labels,
        to: Labels,
    },
    /// Likewise, the steps as they are stored.
    SetSteps {
        from: Vec<Value>,
        to: Vec<Value>,
    },
    /// Starts a release with these images, by the name of their container.
    SetImages(Labels),
    /// Starts a release of an earlier template. `to` is a release's number, a revision label or an image.
    Undo {
        to: Option<String>,
    },
}

impl Action {
    pub(crate) fn starts_release(&self) -> bool {
        matches!(self, Action::SetImages(_) | Action::Undo { .. })
    }
}

/// Why an action is not possible, and what to do instead. It is only ever shown.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Refusal(pub(crate) String);

pub(crate) fn refuse<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal(reason.into()))
}
