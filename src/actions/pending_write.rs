//! A write that is stored, and what the controller makes of it.

use std::time::Duration;

use super::action::Action;
use super::proposal::{Proposal, ReleasePosition};
use crate::api::{Progress, Rollout, StepState, params};
use crate::kruise;
use crate::release::{ReleaseState, has_pending_request, state};

/// How long a change may take to show before the operator is told that it has not.
pub(crate) const OBSERVE_TIMEOUT: Duration = Duration::from_secs(15);

/// A proposal that the API server has stored.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PendingWrite {
    pub(crate) proposal: Proposal,
    /// The Rollout's generation after the write.
    pub(crate) generation: i64,
    /// The `resourceVersion` after the write, of the IstioRouting if that was written, and otherwise of the Rollout.
    pub(crate) version: String,
    pub(crate) wrote_routing: bool,
    /// The operator gave a reason, and the Rollout could not be annotated with it.
    pub(crate) is_reason_lost: bool,
}

impl PendingWrite {
    /// What to say once the controller has acted on the change, or has refused it. Until then it is not done.
    pub(crate) fn outcome(&self, rollout: &Rollout) -> Option<Result<String, String>> {
        let (action, is_later) = (&self.proposal.action, self.precedes(rollout));
        if let Action::SetParams { from, to } = action
            && is_later
            && rollout.has_params_in_annotation()
            && params::changes_routing(from, to)
        {
            return Some(Err(format!("not in effect: {}", kruise::steering::NO_PARAMS)));
        }
        if self.is_released_anew(rollout) {
            return Some(Ok("the stable template is back, and stock Kruise is releasing it from step 1".into()));
        }
        if self.is_observed(rollout) {
            let lost = if self.is_reason_lost {
                "; your reason is not in the history, which needs patch on rollouts"
            } else {
                ""
            };
            return Some(Ok(self.done() + lost));
        }
        if matches!(action, Action::Cut { .. }) && is_later && !rollout.is_cut() {
            return Some(Err(
                "the cut was refused or lifted, and is not in effect; the Rollout's Events say why".into()
            ));
        }
        None
    }

    /// A watch that lags can show a Rollout from before the write, which for a cut or a rerun looks like one after.
    fn precedes(&self, rollout: &Rollout) -> bool {
        let seen = match &rollout.companion {
            Some(companion) if self.wrote_routing => &companion.routing.metadata.resource_version,
            _ => &rollout.metadata.resource_version,
        };
        (self.version.len(), &self.version) < (seen.len(), seen)
    }

    /// Kruise has taken a rollback for a release of the old template.
    fn is_released_anew(&self, rollout: &Rollout) -> bool {
        let (then, now) = (&self.proposal.position, ReleasePosition::of(rollout));
        self.proposal.action == Action::Rollback
            && rollout.controller().kruise_moves_pods()
            && self.precedes(rollout)
            && rollout.is_releasing()
            && rollout.status.progress() != Some(Progress::Cancelling)
            && now.uid == then.uid
            && now.revision != then.revision
            && rollout.companion.as_ref().is_none_or(|companion| !companion.is_behind())
    }

    fn is_observed(&self, rollout: &Rollout) -> bool {
        let (then, now) = (&self.proposal.position, ReleasePosition::of(rollout));
        if now.uid != then.uid {
            return false;
        }
        let is_current = rollout.status.observed_generation >= self.generation;
        let progress = if rollout.is_releasing() { rollout.status.progress() } else { None };
        let same_release = now.revision == then.revision && progress != Some(Progress::Cancelling);
        let is_cut = rollout.status.rollscope.as_ref().is_some_and(|ours| ours.cut);
        match &self.proposal.action {
            Action::Approve if then.awaits_start => same_release && !now.awaits_start,
            Action::Approve if same_release => {
                let completed =
                    state::current(rollout).is_some_and(|sub| sub.current_step_state == StepState::Completed);
                now.step > then.step || completed || progress == Some(Progress::Finalising)
            }
            Action::Approve => ReleaseState::of(rollout) == ReleaseState::Released,
            Action::Rollback => {
                let is_over = !rollout.is_releasing() && rollout.status.succeeded() == Some(false);
                // The companion may be there before Kruise has written the Rollout.
                let is_later = self.precedes(rollout) || rollout.companion.is_some();
                is_later && (progress == Some(Progress::Cancelling) || is_over)
            }
            Action::Cut { .. } => is_cut && rollout.is_cut(),
            Action::Uncut => !is_cut && !rollout.is_cut(),
            Action::Jump(step) if same_release => self.precedes(rollout) && self.has_jumped(rollout, *step),
            Action::Jump(_) => self.precedes(rollout) && ReleaseState::of(rollout) == ReleaseState::Released,
            Action::Pause { .. } => is_current && rollout.spec.strategy.paused && progress != Some(Progress::InRolling),
            Action::Resume => is_current && !rollout.spec.strategy.paused && progress != Some(Progress::Paused),
            Action::SetParams { to, .. } => {
                (is_current || rollout.has_params_in_annotation()) && rollout.additional_params() == *to
            }
            Action::SetSteps { .. } => is_current,
            // The canary that is superseded keeps its place in the status until its pods have gone.
            Action::SetImages(_) | Action::Undo { .. } => {
                rollout.is_releasing() && (now.revision != then.revision || progress == Some(Progress::Initializing))
            }
        }
    }

    fn has_jumped(&self, rollout: &Rollout, step: usize) -> bool {
        let Some(sub) = state::current(rollout) else { return false };
        let (then, now) = (self.proposal.position.step, state::step_index(rollout));
        if now < Some(step) || usize::try_from(sub.next_step_index) == Ok(step) {
            return false;
        }
        // Kruise can write its own status over a request, so a request that is gone need not have been taken.
        let has_moved = now != then || (then == Some(step) && sub.last_update_time != self.proposal.entered);
        has_moved || !rollout.controller().kruise_moves_pods()
    }

    fn done(&self) -> String {
        match (&self.proposal.action, self.proposal.position.step) {
            (Action::Approve, Some(step)) if !self.proposal.position.awaits_start => format!("approved step {step}"),
            (Action::Approve, _) => "approved".into(),
            (Action::Rollback, _) => "the rollback has begun".into(),
            (Action::Cut { .. }, _) => "all traffic is routed to stable".into(),
            (Action::Uncut, _) => "the cut is lifted".into(),
            (Action::Jump(step), _) => format!("jumped to step {step}"),
            (Action::Pause { .. }, _) => "paused".into(),
            (Action::Resume, _) => "resumed".into(),
            (Action::SetParams { .. }, _) => "additionalParams saved".into(),
            (Action::SetSteps { .. }, _) => "the steps are saved".into(),
            (Action::SetImages(_) | Action::Undo { .. }, _) => "the release has started".into(),
        }
    }

    /// What to say if it has not shown after [`OBSERVE_TIMEOUT`], given the Rollout as it was last seen.
    pub(crate) fn overdue(&self, rollout: Option<&Rollout>) -> String {
        if let (Action::Approve | Action::Jump(_), Some(rollout)) = (&self.proposal.action, rollout)
            && rollout.controller().kruise_moves_pods()
            && !self.wrote_routing
            && self.precedes(rollout)
            && !rollout.spec.strategy.paused
            && !has_pending_request(rollout)
        {
            return kruise::steering::OVERWRITTEN.into();
        }
        format!(
            "the change was stored, but no controller took it up in {} seconds; it may still take effect, \
             so check that the controller is running",
            OBSERVE_TIMEOUT.as_secs()
        )
    }
}
