//! What an operator can ask for. A key and its subcommand both come here.
//!
//! [`Action::propose`] says what would change, `Cluster::send` sends that if it still holds, and [`Sent::has_shown`]
//! tells when the controller has taken it up.

use std::time::Duration;

use serde_json::{Value, json};

use super::describe::{Description, describe};
use super::snapshot::Snapshot;
use super::state::{self, State};
use crate::api::object::{Labels, Object};
use crate::api::rollout::{Rollout, Step};
use crate::api::status::{Phase, Progress, StepState};

/// How long a change may take to show before the operator is told that it has not.
pub(crate) const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Approve,
    Pause,
    Resume,
    /// `from` is what the operator began to edit, so that someone else's change is noticed.
    SetParams {
        from: Labels,
        to: Labels,
    },
}

/// Why an action is not possible: one sentence, with what to do instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Refusal(pub(crate) String);

/// An action, and all that the operator is shown before saying yes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Proposal {
    pub(crate) action: Action,
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// `Approve step 2 of 4`.
    pub(crate) title: String,
    /// What will change, a line each.
    pub(crate) changes: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// For parameters, the change to the Istio objects as lines of a unified diff.
    pub(crate) diff: Vec<String>,
    /// What `diff` compares: `now, at step 2`, or `at step 1 of the next release`.
    pub(crate) diff_basis: String,
    position: Position,
}

/// Where the operator saw the release.
#[derive(Clone, Debug, PartialEq)]
struct Position {
    uid: String,
    revision: Option<String>,
    step: Option<usize>,
    steps: Vec<Step>,
    awaits_start: bool,
}

/// A merge patch of the Rollout, guarded by its `resourceVersion`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Patch {
    pub(crate) to_status: bool,
    pub(crate) body: Value,
}

/// A proposal that the API server has stored.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sent {
    pub(crate) proposal: Proposal,
    /// The Rollout's generation after the write.
    pub(crate) generation: i64,
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal(reason.into()))
}

const ROUTINGS: &str = "/spec/strategy/canary/trafficRoutings";

impl Position {
    fn of(rollout: &Rollout) -> Position {
        Position {
            uid: rollout.metadata.uid.clone(),
            revision: state::current(rollout).map(|sub| sub.canary_revision.clone()),
            step: state::step_index(rollout),
            steps: rollout.steps().to_vec(),
            awaits_start: state::awaits_start(rollout),
        }
    }
}

impl Action {
    /// Whether the Rollout's state allows it. Cheap enough to grey out a key with.
    pub(crate) fn check(&self, snapshot: &Snapshot) -> Result<(), Refusal> {
        let rollout = &snapshot.rollout;
        match self {
            Action::Approve => check_approval(rollout),
            Action::Pause if rollout.spec.strategy.paused => refuse("it is paused already"),
            Action::Pause => match State::of(rollout) {
                state @ (State::Finishing | State::RollingBack | State::Promoting | State::Deleting) => {
                    refuse(format!("it is {state}, which a pause does not stop"))
                }
                _ => Ok(()),
            },
            Action::Resume if rollout.spec.strategy.paused => Ok(()),
            Action::Resume if State::of(rollout) == State::WaitingForApproval => {
                refuse("it is not paused but waiting for approval; approve it to go on")
            }
            Action::Resume => refuse("it is not paused"),
            Action::SetParams { from, .. } => match snapshot.stored.pointer(ROUTINGS).and_then(|all| all.get(0)) {
                None => refuse("it has no spec.strategy.canary.trafficRoutings entry to hold additionalParams"),
                Some(routing) if routing["additionalParams"].to_labels() != *from => {
                    refuse("someone else changed additionalParams meanwhile; look at their change, then save again")
                }
                Some(_) => Ok(()),
            },
        }
    }

    pub(crate) fn propose(self, snapshot: &Snapshot) -> Result<Proposal, Refusal> {
        self.check(snapshot)?;
        let Description { title, changes, warnings, diff, diff_basis } = describe(&self, snapshot)?;
        let rollout = &snapshot.rollout;
        Ok(Proposal {
            action: self,
            namespace: rollout.metadata.namespace.clone(),
            name: rollout.metadata.name.clone(),
            title,
            changes,
            warnings,
            diff,
            diff_basis,
            position: Position::of(rollout),
        })
    }
}

/// No webhook sees an approval, and outside a pause it would skip the rest of the step.
fn check_approval(rollout: &Rollout) -> Result<(), Refusal> {
    let state = State::of(rollout);
    let rolling = rollout.status.phase == Phase::Progressing && rollout.status.progress() == Some(Progress::InRolling);
    let pausing = state::current(rollout).is_some_and(|sub| sub.current_step_state == StepState::StepPaused);
    match state {
        _ if !rollout.is_releasing() => refuse(format!("no release is under way ({state})")),
        _ if rollout.spec.strategy.paused => refuse("the release is paused; resume it first"),
        _ if rollout.is_cut() => refuse("the canary is cut off from traffic, so this step has not been tried"),
        State::WaitingForApproval | State::TimedPause(_) | State::Stuck if rolling && pausing => Ok(()),
        State::Stuck => refuse(format!("the release is stuck: {}", rollout.status.message)),
        State::Advancing | State::WaitingForApproval => refuse("this step has been approved already"),
        _ => refuse(format!("the release is not waiting for approval ({state})")),
    }
}

impl Proposal {
    /// Whether the release is still where the operator saw it. If not, the prompt is withdrawn.
    pub(crate) fn still_holds(&self, snapshot: &Snapshot) -> Result<(), Refusal> {
        let (then, now) = (&self.position, Position::of(&snapshot.rollout));
        match (&self.action, now.step) {
            _ if now.uid != then.uid => refuse("the Rollout was deleted and made again meanwhile"),
            (Action::SetParams { .. }, _) => self.action.check(snapshot),
            _ if now.revision.is_none() && then.revision.is_some() => refuse("the release has ended meanwhile"),
            _ if now.revision != then.revision => refuse("a new revision has arrived meanwhile"),
            (_, Some(step)) if now.step != then.step => refuse(format!("the release has moved to step {step}")),
            _ if now.steps != then.steps => refuse("the steps were edited meanwhile"),
            _ if now != *then => refuse("the release has moved on meanwhile"),
            _ => self.action.check(snapshot),
        }
    }

    /// The write, made against the Rollout as it is now.
    pub(crate) fn patch(&self, snapshot: &Snapshot) -> Result<Patch, Refusal> {
        self.still_holds(snapshot)?;
        let mut body = match &self.action {
            Action::Approve => {
                let blue_green = snapshot.rollout.status.blue_green_status.is_some();
                let sub_status = if blue_green { "blueGreenStatus" } else { "canaryStatus" };
                json!({"status": {sub_status: {"currentStepState": StepState::StepReady}}})
            }
            Action::Pause => json!({"spec": {"strategy": {"paused": true}}}),
            Action::Resume => json!({"spec": {"strategy": {"paused": false}}}),
            Action::SetParams { to, .. } => {
                // A merge patch replaces a list whole, so the rest of it is copied.
                let mut routings = snapshot.stored.pointer(ROUTINGS).cloned().unwrap_or_default();
                match routings.get_mut(0) {
                    Some(routing) if to.is_empty() => drop(routing.unset(&["additionalParams"])),
                    Some(routing) => routing.set(&["additionalParams"], json!(to)),
                    None => {}
                }
                json!({"spec": {"strategy": {"canary": {"trafficRoutings": routings}}}})
            }
        };
        body.set(&["metadata", "resourceVersion"], snapshot.rollout.metadata.resource_version.as_str());
        Ok(Patch { to_status: self.action == Action::Approve, body })
    }
}

impl Sent {
    /// Whether the controller has taken the change up. Until then it is not done.
    pub(crate) fn has_shown(&self, rollout: &Rollout) -> bool {
        let (then, now) = (&self.proposal.position, Position::of(rollout));
        let observed = rollout.status.observed_generation >= self.generation;
        let progress = rollout.status.progress().filter(|_| rollout.is_releasing());
        let same_release = now.revision == then.revision && progress != Some(Progress::Cancelling);
        now.uid == then.uid
            && match &self.proposal.action {
                Action::Approve if then.awaits_start => same_release && !now.awaits_start,
                Action::Approve if same_release => {
                    let completed =
                        state::current(rollout).is_some_and(|s| s.current_step_state == StepState::Completed);
                    now.step > then.step || completed || progress == Some(Progress::Finalising)
                }
                Action::Approve => State::of(rollout) == State::Released,
                Action::Pause => observed && rollout.spec.strategy.paused && progress != Some(Progress::InRolling),
                Action::Resume => observed && !rollout.spec.strategy.paused && progress != Some(Progress::Paused),
                Action::SetParams { to, .. } => {
                    observed && rollout.traffic_routing().is_some_and(|routing| routing.additional_params == *to)
                }
            }
    }

    /// What to say once it has shown.
    pub(crate) fn done(&self) -> String {
        match (&self.proposal.action, self.proposal.position.step) {
            (Action::Approve, Some(step)) if !self.proposal.position.awaits_start => format!("approved step {step}"),
            (Action::Approve, _) => "approved".into(),
            (Action::Pause, _) => "paused".into(),
            (Action::Resume, _) => "resumed".into(),
            (Action::SetParams { .. }, _) => "additionalParams saved".into(),
        }
    }

    /// What to say if it has not shown after [`PATIENCE`].
    pub(crate) fn overdue(&self) -> String {
        format!(
            "the change was stored, but no controller took it up in {} seconds; it may still take effect, \
             so check that the controller is running",
            PATIENCE.as_secs()
        )
    }
}
