//! One line of the list. It needs only the Rollout and its VirtualServices.

use jiff::Timestamp;

use super::share::Share;
use super::state::State;
use crate::api::status::Phase;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Row {
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// `Deployment/web`.
    pub(crate) workload: String,
    pub(crate) phase: Phase,
    pub(crate) state: State,
    pub(crate) since: Option<Timestamp>,
    /// The step under way, from 1.
    pub(crate) step: Option<usize>,
    pub(crate) steps: usize,
    pub(crate) planned: Share,
    pub(crate) routed: Share,
    /// Why it is stuck, not ready or unreadable; else empty.
    pub(crate) message: String,
}
