//! Whether the controller answers. The Rollout alone tells, so a Role for one namespace is enough.

use std::time::Duration;

use jiff::Timestamp;

use super::state::{self, ReleaseState};
use crate::api::{Rollout, Status};

/// A controller that runs changes the status well within this time of being asked for something.
pub(crate) const RESPONSE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) const NOT_RESPONDING: &str = "no controller is responding";
pub(crate) const WILL_WAIT: &str = "No controller is responding. The change is sent, and waits until one does.";

/// Whether the Rollout has a request that a running controller would act on at once.
pub(crate) fn has_pending_request(rollout: &Rollout) -> bool {
    let is_steered = match ReleaseState::of(rollout) {
        ReleaseState::Advancing => true,
        ReleaseState::UpdatingPods
        | ReleaseState::MovingTraffic
        | ReleaseState::WaitingForApproval
        | ReleaseState::TimedPause(_) => state::requested_jump(rollout).is_some(),
        _ => false,
    };
    is_steered || !rollout.has_status() || rollout.status.observed_generation < rollout.metadata.generation
}

/// For how long the status has stood still since the controller was asked for something.
#[derive(Default)]
pub(crate) struct ResponseTimer {
    /// The status as it was at that time.
    waiting: Option<(Status, Timestamp)>,
}

impl ResponseTimer {
    /// `writing` is a write of ours that has yet to show: a rollback leaves no mark on the Rollout.
    pub(crate) fn follow(&mut self, rollout: Option<&Rollout>, writing: bool, now: Timestamp) {
        let Some(rollout) = rollout else {
            self.waiting = None;
            return;
        };
        if self.waiting.as_ref().is_some_and(|(status, _)| *status == rollout.status) {
            return;
        }
        self.waiting = (writing || has_pending_request(rollout)).then(|| (rollout.status.clone(), now));
    }

    pub(crate) fn is_long(&self, now: Timestamp) -> bool {
        self.waiting.as_ref().is_some_and(|(_, since)| now.duration_since(*since).unsigned_abs() >= RESPONSE_TIMEOUT)
    }
}
