//! Which controller runs a Rollout, and whether it answers. The Rollout alone tells, so a namespace Role is enough.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use super::state::{self, State};
use crate::api::rollout::Rollout;
use crate::api::status::{Phase, Status};

/// A controller that runs changes the status well within this time of being asked for something.
pub(crate) const SILENCE: Duration = Duration::from_secs(5);

pub(crate) const SILENT: &str = "no controller is responding";
pub(crate) const WILL_WAIT: &str = "No controller is responding. The change is sent, and waits until one does.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Controller {
    Rollscope,
    Stock,
}

impl Controller {
    /// The one that wrote the status, if any has. Stock Kruise writes it whole, which takes `status.rollscope` out.
    pub(crate) fn of(rollout: &Rollout) -> Option<Controller> {
        match rollout.status.rollscope {
            Some(_) => Some(Controller::Rollscope),
            None => (rollout.status.phase != Phase::Unknown).then_some(Controller::Stock),
        }
    }

    /// Its name in JSON.
    pub(crate) const fn id(self) -> &'static str {
        match self {
            Controller::Rollscope => "rollscope",
            Controller::Stock => "stock",
        }
    }
}

impl fmt::Display for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Controller::Stock { "stock Kruise" } else { self.id() })
    }
}

pub(super) fn is_stock(rollout: &Rollout) -> bool {
    Controller::of(rollout) == Some(Controller::Stock)
}

/// The step that a jump asks for, until the controller takes it.
pub(super) fn asked_step(rollout: &Rollout) -> Option<usize> {
    let next = state::current(rollout)?.next_step_index;
    rollout.step(next).and(usize::try_from(next).ok()).filter(|step| !state::is_next_step(rollout, *step))
}

/// Whether the Rollout holds something that a running controller would take up at once.
pub(crate) fn is_asked(rollout: &Rollout) -> bool {
    let is_steered = match State::of(rollout) {
        State::Advancing => true,
        State::UpdatingPods | State::MovingTraffic | State::WaitingForApproval | State::TimedPause(_) => {
            asked_step(rollout).is_some()
        }
        _ => false,
    };
    is_steered || Controller::of(rollout).is_none() || rollout.status.observed_generation < rollout.metadata.generation
}

/// For how long the status has stood still since the controller was asked for something.
#[derive(Default)]
pub(crate) struct Silence(Option<(Status, Timestamp)>);

impl Silence {
    /// `writing` is a write of ours that has yet to show: a rollback leaves no mark on the Rollout.
    pub(crate) fn follow(&mut self, rollout: Option<&Rollout>, writing: bool, now: Timestamp) {
        self.0.take_if(|(status, _)| rollout.is_none_or(|rollout| rollout.status != *status));
        if let Some(rollout) = rollout.filter(|rollout| writing || is_asked(rollout)) {
            self.0.get_or_insert_with(|| (rollout.status.clone(), now));
        }
    }

    pub(crate) fn is_long(&self, now: Timestamp) -> bool {
        self.0.as_ref().is_some_and(|(_, since)| now.duration_since(*since).unsigned_abs() >= SILENCE)
    }
}
