//! The write that a proposal makes.

use serde_json::{Value, json};

use super::action::{Action, Refusal};
use super::preconditions::ROUTINGS;
use super::proposal::Proposal;
use super::steps;
use crate::api::{Kind, Labels, Object, Rollout, StepRequest, StepState, keys, params, with_field};
use crate::kruise;
use crate::release::attribution::PausedBy;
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
    IstioRouting,
    Workload,
}

impl Proposal {
    /// The write, made against the release as it is now.
    pub(crate) fn patch(&self, snapshot: &Snapshot) -> Result<Patch, Refusal> {
        self.still_holds(snapshot)?;
        let rollout = &snapshot.rollout;
        let to_rollout = |body| Patch { to: PatchTarget::Rollout, body };
        let cut = |by: Option<&String>| {
            let is_on_routing = snapshot.cut_object().kind() == Some(Kind::IstioRouting);
            let to = if is_on_routing { PatchTarget::IstioRouting } else { PatchTarget::Rollout };
            Patch { to, body: json!({"metadata": {"annotations": {keys::CUT: by}}}) }
        };
        let mut patch = match &self.action {
            Action::Rollback | Action::SetImages(_) | Action::Undo { .. } => return self.set_template(snapshot),
            Action::SetSteps { to, .. } => to_rollout(with_field(&Value::Null, &steps::path(rollout), to.as_slice())),
            Action::Approve => go_to_step(rollout, None),
            Action::Jump(step) => go_to_step(rollout, i64::try_from(*step).ok()),
            Action::Cut { by } => cut(Some(by)),
            Action::Uncut => cut(None),
            Action::Pause { by } => {
                let record = PausedBy { by: by.clone(), generation: rollout.metadata.generation + 1 };
                to_rollout(set_paused(true, json!(record).to_string().into()))
            }
            Action::Resume => to_rollout(set_paused(false, Value::Null)),
            Action::SetParams { from, to } => set_params(snapshot, from, to),
        };
        let version = patch.to.object(snapshot)["metadata"]["resourceVersion"].clone();
        patch.body.set(&["metadata", "resourceVersion"], version);
        Ok(patch)
    }

    /// A merge patch would keep what only the present template has, such as an added label.
    fn set_template(&self, snapshot: &Snapshot) -> Result<Patch, Refusal> {
        let (to, template) = (PatchTarget::Workload, self.action.new_template(snapshot)?.unwrap_or_default());
        let rollout_id = if self.action.starts_release() {
            kruise::rollback::rollout_id_for(snapshot, &template)
        } else {
            kruise::rollback::new_rollout_id(snapshot)
        };
        let replace = |path: &str, value: Value| json!({"op": "replace", "path": path, "value": value});
        let mut body = vec![
            replace("/metadata/resourceVersion", to.object(snapshot)["metadata"]["resourceVersion"].clone()),
            replace("/spec/template", template),
        ];
        if let Some(id) = rollout_id {
            body.push(replace(&format!("/metadata/annotations/{}", keys::ROLLOUT_ID.replace('/', "~1")), id.into()));
        }
        Ok(Patch { to, body: body.into() })
    }
}

impl PatchTarget {
    pub(crate) fn object(self, snapshot: &Snapshot) -> &Value {
        match self {
            PatchTarget::Rollout | PatchTarget::Status => &snapshot.stored,
            PatchTarget::IstioRouting => snapshot.istio_routing.as_ref().unwrap_or(&Value::Null),
            PatchTarget::Workload => snapshot.workload.as_ref().unwrap_or(&Value::Null),
        }
    }
}

/// A jump or, without a step, an approval.
fn go_to_step(rollout: &Rollout, jump: Option<i64>) -> Patch {
    let index = state::current(rollout).map_or(0, |sub| sub.current_step_index);
    let step = jump.unwrap_or(if state::awaits_start(rollout) { index } else { index + 1 });
    let (mut stored, mut stored_index) = (&rollout.status, index);
    if let Some(companion) = &rollout.companion {
        // While Kruise is still starting the release, it would write over a request, or take it to end step 1.
        let first_step = (jump.is_none() && state::awaits_start(rollout)).then_some(index);
        // Kruise is there already or on its way, so only the companion needs telling.
        if let Some(step_began) = companion.status().and_then(|status| status.step_began)
            && companion.kruise_step(rollout.steps().len()).or(first_step) == Some(step)
        {
            let request = json!(StepRequest { step_began, step }).to_string();
            let body = json!({"metadata": {"annotations": {keys::STEP_REQUEST: request}}});
            return Patch { to: PatchTarget::IstioRouting, body };
        }
        stored = &companion.kruise;
        stored_index = stored.sub_status().map_or(index, |sub| sub.current_step_index);
    }
    let mut fields = json!({});
    if jump.is_some() {
        fields.set(&["nextStepIndex"], step);
    }
    // `nextStepIndex` rests at the next step, so only an approval can ask for that one.
    if jump.is_none() || step == stored_index + 1 {
        fields.set(&["currentStepState"], json!(StepState::StepReady));
    }
    let sub = if stored.blue_green_status.is_some() { "blueGreenStatus" } else { "canaryStatus" };
    Patch { to: PatchTarget::Status, body: json!({"status": {sub: fields}}) }
}

fn set_paused(paused: bool, record: Value) -> Value {
    json!({"metadata": {"annotations": {keys::PAUSED_BY: record}}, "spec": {"strategy": {"paused": paused}}})
}

fn set_params(snapshot: &Snapshot, from: &Labels, params: &Labels) -> Patch {
    if snapshot.rollout.companion.is_some() {
        let mut changes = json!(params);
        for removed in from.keys().filter(|key| !params.contains_key(*key)) {
            changes.set(&[removed], Value::Null);
        }
        let changes = if params.is_empty() { Value::Null } else { changes };
        return Patch { to: PatchTarget::IstioRouting, body: json!({"spec": {"additionalParams": changes}}) };
    }
    if snapshot.rollout.has_params_in_annotation() {
        let annotation = params::analysis_annotation(params);
        return Patch {
            to: PatchTarget::Rollout,
            body: json!({"metadata": {"annotations": {keys::ANALYSIS: annotation}}}),
        };
    }
    // A merge patch replaces a list whole, so the rest of the list is copied.
    let mut routings = snapshot.stored.pointer(ROUTINGS).cloned().unwrap_or_default();
    match routings.get_mut(0) {
        Some(routing) if params.is_empty() => drop(routing.unset(&["additionalParams"])),
        Some(routing) => routing.set(&["additionalParams"], json!(params)),
        None => {}
    }
    Patch { to: PatchTarget::Rollout, body: json!({"spec": {"strategy": {"canary": {"trafficRoutings": routings}}}}) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::tests::fixture;

    #[test]
    fn the_approval_of_a_start_goes_to_the_companion_even_while_kruise_initializes() {
        let status = |reason: &str, state: &str| {
            json!({
                "phase": "Progressing", "conditions": [{"type": "Progressing", "status": "True", "reason": reason}],
                "canaryStatus": {"currentStepIndex": 1, "nextStepIndex": 2, "currentStepState": state},
            })
        };
        let mut routing = json!({"spec": {"service": "web"}, "status": status("InRolling", "StepPaused")});
        routing.set(&["status", "rollscope", "awaitingStart"], true);
        routing.set(&["status", "companion", "stepBegan"], "2026-03-01T03:12:45Z");
        for reason in ["Initializing", "InRolling"] {
            let mut stored = fixture::rollout(json!({}));
            stored.unset(&["spec", "strategy", "canary", "trafficRoutings"]);
            stored.set(&["status"], status(reason, "BeforeStepUpgrade"));
            let rollout: Rollout = serde_json::from_value(stored).unwrap();
            let joined = rollout.join(serde_json::from_value(routing.clone()).unwrap());
            assert!(go_to_step(&joined, None).to == PatchTarget::IstioRouting, "{reason}");
        }
    }
}
