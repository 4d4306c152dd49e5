//! An action as the operator is shown it, and whether it is still valid when they say yes.

use jiff::Timestamp;
use serde_json::Value;

use super::action::{Action, Refusal, refuse};
use super::describe::describe;
use super::description::Description;
use super::steps;
use crate::analysis::{Grade, checks};
use crate::api::{CheckValue, Rollout, Step, params, workload};
use crate::history::{EntryKind, OperatorAction, TimelineEntry, TimelinePosition};
use crate::release::{Snapshot, state};
use crate::{kruise, text};

#[derive(Clone, Debug, PartialEq, derive_more::Deref, derive_more::DerefMut)]
pub(crate) struct Proposal {
    pub(crate) action: Action,
    pub(crate) namespace: String,
    pub(crate) name: String,
    #[deref]
    #[deref_mut]
    pub(crate) description: Description,
    pub(super) position: ReleasePosition,
    /// Why the operator does this; may be empty.
    pub(crate) reason: String,
    /// How the history is to tell of it.
    recorded_as: (EntryKind, TimelinePosition),
    /// For a change of the workload's template, the one that it replaces and the new one.
    templates: Option<(Value, Value)>,
    /// A rollback that takes effect only with a resume after it.
    pub(crate) resumes: bool,
    /// When the step entered the state that the operator saw.
    pub(super) entered: Option<Timestamp>,
}

/// Where the operator saw the release.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ReleasePosition {
    pub(super) uid: String,
    pub(super) revision: Option<String>,
    pub(super) step: Option<usize>,
    steps: Vec<Step>,
    pub(super) awaits_start: bool,
}

impl ReleasePosition {
    pub(super) fn of(rollout: &Rollout) -> ReleasePosition {
        ReleasePosition {
            uid: rollout.metadata.uid.clone(),
            revision: state::current(rollout).map(|sub| sub.canary_revision.clone()),
            step: state::step_index(rollout),
            steps: rollout.steps().to_vec(),
            awaits_start: state::awaits_start(rollout),
        }
    }

    /// Refuses with what has changed since, if anything has.
    fn check_unchanged(&self, now: &ReleasePosition) -> Result<(), Refusal> {
        if now.revision.is_none() && self.revision.is_some() {
            return refuse("the release has ended meanwhile");
        }
        if self.revision.is_none() && now.revision.is_some() {
            return refuse("a release has started meanwhile");
        }
        if now.revision != self.revision {
            return refuse("a new revision has arrived meanwhile");
        }
        if let Some(step) = now.step
            && now.step != self.step
        {
            return refuse(format!("the release has moved to step {step}"));
        }
        if now.steps != self.steps {
            return refuse("the steps were edited meanwhile");
        }
        if now != self { refuse("the release has moved on meanwhile") } else { Ok(()) }
    }
}

impl Action {
    pub(crate) fn propose(self, snapshot: &Snapshot) -> Result<Proposal, Refusal> {
        self.check(snapshot)?;

        let rollout = &snapshot.rollout;
        let (is_rollback, kind) = (self == Action::Rollback, self.entry_kind(rollout));
        Ok(Proposal {
            description: describe(&self, snapshot)?,
            templates: self.templates(snapshot)?,
            action: self,
            namespace: rollout.metadata.namespace.clone(),
            name: rollout.metadata.name.clone(),
            position: ReleasePosition::of(rollout),
            reason: String::new(),
            recorded_as: (kind, TimelinePosition::of(snapshot, kind)),
            resumes: is_rollback && kruise::rollback::needs_resume(snapshot),
            entered: state::current(rollout).and_then(|sub| sub.last_update_time),
        })
    }

    fn templates(&self, snapshot: &Snapshot) -> Result<Option<(Value, Value)>, Refusal> {
        let new = self.new_template(snapshot)?;
        Ok(new.and_then(|new| Some((workload::template(snapshot.workload.as_ref()?), new))))
    }

    fn entry_kind(&self, rollout: &Rollout) -> EntryKind {
        match self {
            Action::Approve => EntryKind::Approve,
            Action::Jump(step) if state::is_next_step(rollout, *step) => EntryKind::Approve,
            Action::Jump(_) => EntryKind::Jump,
            Action::Pause { .. } => EntryKind::Pause,
            Action::Resume => EntryKind::Resume,
            Action::Rollback => EntryKind::Rollback,
            Action::Cut { .. } => EntryKind::Cut,
            Action::Uncut => EntryKind::Uncut,
            Action::SetParams { .. } => EntryKind::SetParam,
            Action::SetSteps { .. } => EntryKind::SetSteps,
            Action::SetImages(_) | Action::Undo { .. } => EntryKind::Start,
        }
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

    /// The release with the checks that this would save, if they differ from those that it has.
    pub(crate) fn with_new_checks(&self, snapshot: &Snapshot) -> Option<Snapshot> {
        let Action::SetParams { to, .. } = &self.action else { return None };
        let rollout = snapshot.rollout.clone().with_params(to);
        let (old, new) = (snapshot.rollout.params().analysis.checks, rollout.params().analysis.checks);
        new.iter().any(|check| !old.contains(check)).then(|| Snapshot { rollout, ..snapshot.clone() })
    }

    /// Adds what those checks gave when they were tried.
    pub(crate) fn add_tried_checks(&mut self, values: &[CheckValue]) {
        for value in values {
            let tried = format!("Tried just now: {}", checks::describe(value));
            match checks::grade(value) {
                Grade::Healthy => self.notes.push(tried),
                Grade::Failing => self.warnings.push(format!("{tried}. That makes a canary failing.")),
                _ => self.warnings.push(format!("{tried}. Without a value, no canary is healthy.")),
            }
        }
    }

    /// The reason and the message of the Event that the write leaves.
    pub(crate) fn event(&self, operator: &str) -> (&'static str, String) {
        let at = self.position.step.map(|step| format!(" at step {step}")).unwrap_or_default();
        let (reason, did) = match &self.action {
            Action::Approve => ("OperatorApproved", "approved the release".into()),
            Action::Pause { .. } => ("OperatorPaused", "paused the Rollout".into()),
            Action::Resume => ("OperatorResumed", "resumed the Rollout".into()),
            Action::Rollback => ("OperatorRolledBack", "put the stable template back".into()),
            Action::Cut { .. } => ("OperatorCut", "cut the canary off".into()),
            Action::Uncut => ("OperatorUncut", "lifted the cut".into()),
            Action::Jump(step) => ("OperatorJumped", format!("asked for a jump to step {step}")),
            Action::SetParams { .. } => ("OperatorSetParams", format!("set {}", self.detail())),
            Action::SetSteps { .. } => ("OperatorSetSteps", "changed the steps".into()),
            Action::SetImages(images) => {
                let images: Vec<_> = images.iter().map(|(container, image)| format!("{container}={image}")).collect();
                ("OperatorSetImage", format!("set the image {}", images.join(", ")))
            }
            Action::Undo { .. } => ("OperatorUndid", "released an earlier template again".into()),
        };
        (reason, format!("{operator} {did}{at}"))
    }

    fn detail(&self) -> String {
        match &self.action {
            Action::SetParams { .. } | Action::SetSteps { .. } => self.changes.join(", "),
            Action::Undo { .. } => self.title.to_lowercase(),
            _ => String::new(),
        }
    }

    /// What the history is to know of the write.
    pub(crate) fn operator_action(&self, operator: &str, now: Timestamp) -> OperatorAction {
        let (kind, position) = self.recorded_as.clone();
        let number = |step: usize| i64::try_from(step).ok();
        let entry = TimelineEntry {
            at: now,
            action: kind,
            step: self.position.step.and_then(number).filter(|_| kind != EntryKind::Start),
            to_step: if let (Action::Jump(step), EntryKind::Jump) = (&self.action, kind) {
                number(*step)
            } else {
                None
            },
            detail: text::clipped(self.detail()),
            by: operator.to_owned(),
            reason: self.reason.clone(),
            requested_at: None,
        };
        OperatorAction { entry, position, template: String::new() }
    }

    /// Whether the release is still where the operator saw it. If not, the prompt is withdrawn.
    pub(crate) fn still_holds(&self, snapshot: &Snapshot) -> Result<(), Refusal> {
        let now = ReleasePosition::of(&snapshot.rollout);
        if now.uid != self.position.uid {
            return refuse("the Rollout was deleted and made again meanwhile");
        }
        if let Action::SetParams { from, to } = &self.action {
            // Refused only here, so that the editor and a dry run still preview.
            if snapshot.rollout.has_params_in_annotation() && params::changes_routing(from, to) {
                return refuse(kruise::steering::NO_PARAMS);
            }
            return self.action.check(snapshot);
        }
        self.position.check_unchanged(&now)?;
        self.action.check(snapshot)?;
        if let Action::SetSteps { to, .. } = &self.action {
            steps::check_edit(snapshot, to)?;
        }
        if self.action.templates(snapshot)? != self.templates {
            return refuse("the workload's template was changed meanwhile");
        }
        if self.action == Action::Rollback && kruise::rollback::needs_resume(snapshot) != self.resumes {
            return refuse("the release was paused or resumed meanwhile");
        }
        Ok(())
    }
}
