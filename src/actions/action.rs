//! What an operator can ask for. A key and its subcommand both come here.
//!
//! [`Action::propose`] says what would change, `Cluster::send` sends that if it still holds, and `Sent::outcome`
//! tells when the controller has taken it up.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::describe::{Description, describe};
use super::preconditions;
use crate::api::object::{Labels, Object};
use crate::api::rollout::{Rollout, Step};
use crate::api::status::StepState;
use crate::api::{keys, workload};
use crate::kruise::rollback;
use crate::release::snapshot::Snapshot;
use crate::release::state::{self, ReleaseState};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Approve,
    Pause,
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
    /// The change to the Istio objects as lines of a diff: of YAML for parameters, and otherwise rule by rule.
    pub(crate) diff: Vec<String>,
    /// What `diff` compares: `now, at step 2`, or `at step 1 of the next release`.
    pub(crate) diff_basis: String,
    pub(crate) position: ReleasePosition,
    /// For a rollback, the workload's template that it replaces.
    replaces: Option<Value>,
    /// A rollback that takes effect only with a resume after it.
    pub(crate) resumes: bool,
    /// When the step entered the state that the operator saw.
    pub(crate) entered: Option<Timestamp>,
}

/// Where the operator saw the release.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ReleasePosition {
    pub(crate) uid: String,
    pub(crate) revision: Option<String>,
    pub(crate) step: Option<usize>,
    steps: Vec<Step>,
    pub(crate) awaits_start: bool,
}

/// A merge patch or, if `body` is a list, a JSON patch. Either is guarded by the object's `resourceVersion`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Patch {
    pub(crate) to: PatchTarget,
    pub(crate) body: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PatchTarget {
    Rollout,
    Status,
    Workload,
}

pub(crate) fn refuse<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal(reason.into()))
}

pub(crate) const NO_PARAMS: &str = "stock Kruise runs this Rollout, and has no additionalParams; \
    saving them needs rollscope's CRD and controller (see `rollscope install`)";

const ROUTINGS: &str = "/spec/strategy/canary/trafficRoutings";

impl ReleasePosition {
    pub(crate) fn of(rollout: &Rollout) -> ReleasePosition {
        ReleasePosition {
            uid: rollout.metadata.uid.clone(),
            revision: state::current(rollout).map(|sub| sub.canary_revision.clone()),
            step: state::step_index(rollout),
            steps: rollout.steps().to_vec(),
            awaits_start: state::awaits_start(rollout),
        }
    }
}

impl Action {
    /// Whether the Rollout's state allows it. Cheap enough to decide on each frame whether to offer a key.
    pub(crate) fn check(&self, snapshot: &Snapshot) -> Result<(), Refusal> {
        let rollout = &snapshot.rollout;
        match self {
            Action::Approve => preconditions::approval(rollout),
            Action::Rollback => preconditions::rollback(snapshot).map(drop),
            Action::Cut { .. } => preconditions::cut(snapshot),
            Action::Uncut if rollout.is_cut() => Ok(()),
            Action::Uncut => refuse("the canary is not cut off"),
            Action::Jump(step) => preconditions::jump(snapshot, *step),
            Action::Pause => preconditions::pause(rollout),
            Action::Resume if rollout.spec.strategy.paused => Ok(()),
            Action::Resume if ReleaseState::of(rollout) == ReleaseState::WaitingForApproval => {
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

    /// Whether checking it takes the workload, the pods or the routes, and not the Rollout alone.
    pub(crate) fn needs_objects(&self) -> bool {
        matches!(self, Action::Rollback | Action::Cut { .. } | Action::Jump(_))
    }

    fn replaces(&self, snapshot: &Snapshot) -> Option<Value> {
        snapshot.workload.as_ref().filter(|_| *self == Action::Rollback).map(workload::template)
    }

    fn resumes(&self, snapshot: &Snapshot) -> bool {
        *self == Action::Rollback && rollback::needs_resume(snapshot)
    }

    pub(crate) fn propose(self, snapshot: &Snapshot) -> Result<Proposal, Refusal> {
        self.check(snapshot)?;
        let Description { title, changes, warnings, diff, diff_basis } = describe(&self, snapshot)?;
        let rollout = &snapshot.rollout;
        Ok(Proposal {
            replaces: self.replaces(snapshot),
            resumes: self.resumes(snapshot),
            entered: state::current(rollout).and_then(|sub| sub.last_update_time),
            action: self,
            namespace: rollout.metadata.namespace.clone(),
            name: rollout.metadata.name.clone(),
            title,
            changes,
            warnings,
            diff,
            diff_basis,
            position: ReleasePosition::of(rollout),
        })
    }
}

impl Proposal {
    /// Whether it takes the release to a later step, so that the verdict on this one matters.
    pub(crate) fn goes_on(&self) -> bool {
        match self.action {
            Action::Approve => !self.position.awaits_start,
            Action::Jump(step) => Some(step) > self.position.step,
            _ => false,
        }
    }

    /// The reason and the message of the Event that the write leaves.
    pub(crate) fn event(&self, operator: &str) -> (&'static str, String) {
        let at = self.position.step.map(|step| format!(" at step {step}")).unwrap_or_default();
        let (reason, deed) = match &self.action {
            Action::Approve => ("OperatorApproved", "approved the release".into()),
            Action::Pause => ("OperatorPaused", "paused the Rollout".into()),
            Action::Resume => ("OperatorResumed", "resumed the Rollout".into()),
            Action::Rollback => ("OperatorRolledBack", "put the stable template back".into()),
            Action::Cut { .. } => ("OperatorCut", "cut the canary off".into()),
            Action::Uncut => ("OperatorUncut", "lifted the cut".into()),
            Action::Jump(step) => ("OperatorJumped", format!("asked for a jump to step {step}")),
            Action::SetParams { .. } => ("OperatorSetParams", format!("set {}", self.changes.join(", "))),
        };
        (reason, format!("{operator} {deed}{at}"))
    }

    /// Whether the release is still where the operator saw it. If not, the prompt is withdrawn.
    pub(crate) fn still_holds(&self, snapshot: &Snapshot) -> Result<(), Refusal> {
        let (then, now) = (&self.position, ReleasePosition::of(&snapshot.rollout));
        match (&self.action, now.step) {
            _ if now.uid != then.uid => refuse("the Rollout was deleted and made again meanwhile"),
            // Refused only here, so that the editor and a dry run still preview.
            (Action::SetParams { .. }, _) if snapshot.rollout.controller().kruise_writes_routes() => refuse(NO_PARAMS),
            (Action::SetParams { .. }, _) => self.action.check(snapshot),
            _ if now.revision.is_none() && then.revision.is_some() => refuse("the release has ended meanwhile"),
            _ if now.revision != then.revision => refuse("a new revision has arrived meanwhile"),
            (_, Some(step)) if now.step != then.step => refuse(format!("the release has moved to step {step}")),
            _ if now.steps != then.steps => refuse("the steps were edited meanwhile"),
            _ if now != *then => refuse("the release has moved on meanwhile"),
            _ => {
                self.action.check(snapshot)?;
                if self.action.replaces(snapshot) != self.replaces {
                    return refuse("the workload's template was changed meanwhile");
                }
                if self.action.resumes(snapshot) != self.resumes {
                    return refuse("the release was paused or resumed meanwhile");
                }
                Ok(())
            }
        }
    }

    /// The write, made against the release as it is now.
    pub(crate) fn patch(&self, snapshot: &Snapshot) -> Result<Patch, Refusal> {
        self.still_holds(snapshot)?;
        let blue_green = snapshot.rollout.status.blue_green_status.is_some();
        let status =
            |fields| json!({"status": {(if blue_green { "blueGreenStatus" } else { "canaryStatus" }): fields}});
        let mut body = match &self.action {
            Action::Rollback => return put_back(snapshot),
            Action::Approve => status(json!({"currentStepState": StepState::StepReady})),
            Action::Jump(step) if state::is_next_step(&snapshot.rollout, *step) => {
                status(json!({"nextStepIndex": step, "currentStepState": StepState::StepReady}))
            }
            Action::Jump(step) => status(json!({"nextStepIndex": step})),
            Action::Cut { by } => json!({"metadata": {"annotations": {keys::CUT: by}}}),
            Action::Uncut => json!({"metadata": {"annotations": {keys::CUT: null}}}),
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
        Ok(Patch { to: if body.get("status").is_some() { PatchTarget::Status } else { PatchTarget::Rollout }, body })
    }
}

/// A merge patch would keep what only the new template has, such as an added label.
fn put_back(snapshot: &Snapshot) -> Result<Patch, Refusal> {
    let (workload, stable) = preconditions::rollback(snapshot)?;
    let replace = |path: &str, value: Value| json!({"op": "replace", "path": path, "value": value});
    let mut body = vec![
        replace("/metadata/resourceVersion", workload["metadata"]["resourceVersion"].clone()),
        replace("/spec/template", stable),
    ];
    let id_path = format!("/metadata/annotations/{}", keys::ROLLOUT_ID.replace('/', "~1"));
    body.extend(rollback::new_rollout_id(snapshot).map(|id| replace(&id_path, id.into())));
    Ok(Patch { to: PatchTarget::Workload, body: body.into() })
}
