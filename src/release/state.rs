//! Where a release stands, in an operator's words.

use std::fmt;

use jiff::{SignedDuration, Timestamp};

use crate::api::rollout::Rollout;
use crate::api::status::{self, Phase, Progress, StepState, SubStatus};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum State {
    /// The Rollout will not parse.
    Unreadable,
    /// No controller has written a status.
    #[default]
    Unseen,
    /// The controller has not accepted it, most often because the workload is missing.
    NotReady,
    Idle,
    Released,
    RolledBack,
    Disabled,
    Deleting,
    Starting,
    UpdatingPods,
    MovingTraffic,
    WaitingForApproval,
    /// The step ends by itself, at this time if it is known.
    TimedPause(Option<Timestamp>),
    Advancing,
    Paused,
    Cut,
    Stuck,
    Finishing,
    RollingBack,
    /// Disabled or deleted in mid-release, which gives every pod the new revision.
    Promoting,
}

/// The sub-status of the release under way. At any other time it is a leftover.
pub(crate) fn current(rollout: &Rollout) -> Option<&SubStatus> {
    // Stock Kruise keeps the last release's until it has initialized the next, which a missing Service holds up.
    let is_initializing =
        rollout.status.rollscope.is_none() && rollout.status.progress() == Some(Progress::Initializing);
    let is_fresh = |sub: &SubStatus| {
        sub.current_step_index == 1
            && matches!(sub.current_step_state, StepState::BeforeStepUpgrade | StepState::StepUpgrade)
    };
    rollout.status.sub_status().filter(|sub| rollout.is_releasing() && (!is_initializing || is_fresh(sub)))
}

/// The step under way, from 1.
pub(crate) fn step_index(rollout: &Rollout) -> Option<usize> {
    let index = current(rollout)?.current_step_index;
    rollout.step(index).and(usize::try_from(index).ok())
}

/// A revision that was rolled back is here again, and has not been let start.
pub(crate) fn awaits_start(rollout: &Rollout) -> bool {
    rollout.is_releasing() && rollout.status.rollscope.as_ref().is_some_and(|memory| memory.awaiting_start)
}

/// `nextStepIndex` rests at this step, so only an approval can ask for it.
pub(super) fn is_next_step(rollout: &Rollout, step: usize) -> bool {
    step_index(rollout).is_some_and(|current| current + 1 == step)
}

/// Our controller is moving the last pods and traffic to the new revision, and can still be stopped or turned back.
pub(super) fn is_promoting(rollout: &Rollout) -> bool {
    rollout.status.rollscope.is_some()
        && rollout.status.progress() == Some(Progress::Finalising)
        && current(rollout).is_some_and(|sub| sub.finalising_step == status::finalising::PROMOTE)
}

/// Whether a canary's step is the last and names every pod. Such a step never pauses.
pub(crate) fn ends_by_itself(rollout: &Rollout, index: usize) -> bool {
    let steps = rollout.steps();
    rollout.spec.strategy.canary.is_some() && index == steps.len() && steps.last().is_some_and(|s| s.is_all_pods())
}

impl State {
    pub(crate) fn of(rollout: &Rollout) -> State {
        match rollout.status.phase {
            Phase::Progressing => State::of_release(rollout),
            Phase::Disabling | Phase::Terminating if rollout.is_releasing() => match rollout.status.progress() {
                Some(Progress::Cancelling) => State::RollingBack,
                _ => State::Promoting,
            },
            Phase::Disabling | Phase::Disabled => State::Disabled,
            Phase::Terminating => State::Deleting,
            Phase::Initial => State::NotReady,
            Phase::Unknown => State::Unseen,
            Phase::Healthy => match rollout.status.succeeded() {
                Some(true) => State::Released,
                Some(false) => State::RolledBack,
                None => State::Idle,
            },
        }
    }

    fn of_release(rollout: &Rollout) -> State {
        let memory = rollout.status.rollscope.as_ref();
        match rollout.status.progress() {
            Some(Progress::InRolling | Progress::Paused) if memory.is_some_and(|memory| memory.cut) => State::Cut,
            _ if memory.is_some_and(|memory| memory.stuck) => State::Stuck,
            Some(Progress::Cancelling) => State::RollingBack,
            Some(Progress::Finalising) => State::Finishing,
            Some(Progress::Paused) => State::Paused,
            _ if awaits_start(rollout) => State::WaitingForApproval,
            Some(Progress::InRolling) => State::of_step(rollout).unwrap_or(State::Starting),
            Some(Progress::Initializing) | None => State::Starting,
        }
    }

    fn of_step(rollout: &Rollout) -> Option<State> {
        let sub = current(rollout)?;
        Some(match sub.current_step_state {
            StepState::Unknown => State::Starting,
            StepState::BeforeStepUpgrade | StepState::StepUpgrade => State::UpdatingPods,
            StepState::StepTrafficRouting | StepState::StepMetricsAnalysis => State::MovingTraffic,
            StepState::StepReady => State::Advancing,
            StepState::Completed => State::Finishing,
            StepState::StepPaused if ends_by_itself(rollout, step_index(rollout)?) => State::Finishing,
            StepState::StepPaused => match rollout.step(sub.current_step_index)?.pause.duration {
                None => State::WaitingForApproval,
                Some(seconds) => {
                    let end = |began: Timestamp| began.checked_add(SignedDuration::from_secs(seconds)).ok();
                    State::TimedPause(sub.last_update_time.and_then(end))
                }
            },
        })
    }

    /// When this state began, where the status tells.
    pub(crate) fn since(self, rollout: &Rollout) -> Option<Timestamp> {
        match self {
            State::Released | State::RolledBack => rollout.status.condition(status::SUCCEEDED)?.last_transition_time,
            State::Paused | State::Cut | State::Stuck => None,
            _ => current(rollout)?.last_update_time,
        }
    }

    pub(crate) fn is_ending(self) -> bool {
        matches!(self, State::Finishing | State::RollingBack | State::Promoting | State::Deleting)
    }

    /// Nothing more will happen until someone acts.
    pub(crate) fn needs_person(self) -> bool {
        matches!(self, State::WaitingForApproval | State::Paused | State::Cut | State::Stuck)
    }

    /// The controller's message, where it explains this state. At other times it only repeats it.
    pub(crate) fn reason(self, message: &str) -> String {
        if matches!(self, State::Stuck | State::NotReady) { message.to_owned() } else { String::new() }
    }

    pub(crate) const fn label(self) -> &'static str {
        match self {
            State::Unreadable => "unreadable",
            State::Unseen => "no status yet",
            State::NotReady => "not ready",
            State::Idle => "idle",
            State::Released => "released",
            State::RolledBack => "rolled back",
            State::Disabled => "disabled",
            State::Deleting => "deleting",
            State::Starting => "starting",
            State::UpdatingPods => "updating pods",
            State::MovingTraffic => "moving traffic",
            State::WaitingForApproval => "waiting for approval",
            State::TimedPause(_) => "timed pause",
            State::Advancing => "advancing",
            State::Paused => "paused",
            State::Cut => "canary cut off",
            State::Stuck => "stuck",
            State::Finishing => "finishing",
            State::RollingBack => "rolling back",
            State::Promoting => "promoting",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.label())
    }
}
