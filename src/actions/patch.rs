//! The write that carries out a proposal.

use serde_json::{Value, json};

use super::action::{Action, Refusal};
use super::preconditions::{self, ROUTINGS};
use super::proposal::Proposal;
use crate::api::{Labels, Object, StepState, keys};
use crate::kruise;
use crate::release::{Snapshot, state};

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

impl Proposal {
    /// The write, made against the release as it is now.
    pub(crate) fn patch(&self, snapshot: &Snapshot) -> Result<Patch, Refusal> {
        self.still_holds(snapshot)?;
        let sub = if snapshot.rollout.status.blue_green_status.is_some() { "blueGreenStatus" } else { "canaryStatus" };
        let status = |fields| Patch { to: PatchTarget::Status, body: json!({"status": {sub: fields}}) };
        let rollout = |body| Patch { to: PatchTarget::Rollout, body };
        let mut patch = match &self.action {
            Action::Rollback => return rollback(snapshot),
            Action::Approve => status(json!({"currentStepState": StepState::StepReady})),
            Action::Jump(step) if state::is_next_step(&snapshot.rollout, *step) => {
                status(json!({"nextStepIndex": step, "currentStepState": StepState::StepReady}))
            }
            Action::Jump(step) => status(json!({"nextStepIndex": step})),
            Action::Cut { by } => rollout(json!({"metadata": {"annotations": {keys::CUT: by}}})),
            Action::Uncut => rollout(json!({"metadata": {"annotations": {keys::CUT: null}}})),
            Action::Pause => rollout(json!({"spec": {"strategy": {"paused": true}}})),
            Action::Resume => rollout(json!({"spec": {"strategy": {"paused": false}}})),
            Action::SetParams { to, .. } => rollout(set_params(snapshot, to)),
        };
        patch.body.set(&["metadata", "resourceVersion"], snapshot.rollout.metadata.resource_version.as_str());
        Ok(patch)
    }
}

/// A merge patch replaces a list whole, so the rest of the list is copied.
fn set_params(snapshot: &Snapshot, params: &Labels) -> Value {
    let mut routings = snapshot.stored.pointer(ROUTINGS).cloned().unwrap_or_default();
    match routings.get_mut(0) {
        Some(routing) if params.is_empty() => drop(routing.unset(&["additionalParams"])),
        Some(routing) => routing.set(&["additionalParams"], json!(params)),
        None => {}
    }
    json!({"spec": {"strategy": {"canary": {"trafficRoutings": routings}}}})
}

/// A merge patch would keep what only the new template has, such as an added label.
fn rollback(snapshot: &Snapshot) -> Result<Patch, Refusal> {
    let (workload, stable) = preconditions::rollback(snapshot)?;
    let replace = |path: &str, value: Value| json!({"op": "replace", "path": path, "value": value});
    let mut body = vec![
        replace("/metadata/resourceVersion", workload["metadata"]["resourceVersion"].clone()),
        replace("/spec/template", stable),
    ];
    if let Some(id) = kruise::rollback::new_rollout_id(snapshot) {
        body.push(replace(&format!("/metadata/annotations/{}", keys::ROLLOUT_ID.replace('/', "~1")), id.into()));
    }
    Ok(Patch { to: PatchTarget::Workload, body: body.into() })
}
