//! A write that is stored, and what the controller makes of it.

use std::time::Duration;

use super::action::{Action, NO_PARAMS, Proposal, ReleasePosition};
use crate::api::rollout::Rollout;
use crate::api::status::{Progress, StepState};
use crate::release::state::{self, ReleaseState};
use crate::release::unresponsive::has_pending_request;

/// How long a change may take to show before the operator is told that it has not.
pub(crate) const OBSERVE_TIMEOUT: Duration = Duration::from_secs(15);

/// A proposal that the API server has stored.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PendingWrite {
    pub(crate) proposal: Proposal,
    /// The Rollout's generation after the write.
    pub(crate) generation: i64,
    /// The Rollout's `resourceVersion` after the write.
    pub(crate) version: String,
}

impl PendingWrite {
    /// What to say once the controller has taken the change up, or has turned it down. Until then it is not done.
    pub(crate) fn outcome(&self, rollout: &Rollout) -> Option<Result<String, String>> {
        if matches!(self.proposal.action, Action::SetParams { .. })
            && self.precedes(rollout)
            && rollout.controller().kruise_writes_routes()
        {
            return Some(Err(format!("not in effect: {NO_PARAMS}")));
        }
        if self.is_released_anew(rollout) {
            return Some(Ok("the stable template is back, and stock Kruise is releasing it from step 1".into()));
        }
        if self.has_shown(rollout) {
            return Some(Ok(self.done()));
        }
        let is_lifted =
            matches!(self.proposal.action, Action::Cut { .. }) && self.precedes(rollout) && !rollout.is_cut();
        is_lifted
            .then(|| Err("the cut was refused or lifted, and is not in effect; the Rollout's Events say why".into()))
    }

    /// A watch that lags can show a Rollout from before the write, which for a cut or a rerun looks like one after.
    fn precedes(&self, rollout: &Rollout) -> bool {
        let seen = &rollout.metadata.resource_version;
        (self.version.len(), &self.version) < (seen.len(), seen)
    }

    /// Stock Kruise has taken a rollback for a release of the old template.
    fn is_released_anew(&self, rollout: &Rollout) -> bool {
        let (then, now) = (&self.proposal.position, ReleasePosition::of(rollout));
        self.proposal.action == Action::Rollback
            && rollout.controller().kruise_moves_pods()
            && self.precedes(rollout)
            && rollout.is_releasing()
            && rollout.status.progress() != Some(Progress::Cancelling)
            && now.uid == then.uid
            && now.revision != then.revision
    }

    /// Stock Kruise can write its own status over a request, so a request that is gone need not have been taken.
    fn has_left_its_step(&self, rollout: &Rollout) -> bool {
        let is_rerun = self.proposal.position.step.is_some_and(|step| self.proposal.action == Action::Jump(step));
        state::step_index(rollout) != self.proposal.position.step
            || is_rerun && state::current(rollout).is_some_and(|sub| sub.last_update_time != self.proposal.entered)
    }

    fn has_shown(&self, rollout: &Rollout) -> bool {
        let (then, now) = (&self.proposal.position, ReleasePosition::of(rollout));
        let observed = rollout.status.observed_generation >= self.generation;
        let progress = rollout.status.progress().filter(|_| rollout.is_releasing());
        let same_release = now.revision == then.revision && progress != Some(Progress::Cancelling);
        let is_cut = rollout.status.rollscope.as_ref().is_some_and(|memory| memory.cut);
        now.uid == then.uid
            && match &self.proposal.action {
                Action::Approve if then.awaits_start => same_release && !now.awaits_start,
                Action::Approve if same_release => {
                    let completed =
                        state::current(rollout).is_some_and(|s| s.current_step_state == StepState::Completed);
                    now.step > then.step || completed || progress == Some(Progress::Finalising)
                }
                Action::Approve => ReleaseState::of(rollout) == ReleaseState::Released,
                Action::Rollback => {
                    self.precedes(rollout)
                        && (progress == Some(Progress::Cancelling)
                            || !rollout.is_releasing() && rollout.status.succeeded() == Some(false))
                }
                Action::Cut { .. } => is_cut && rollout.is_cut(),
                Action::Uncut => !is_cut && !rollout.is_cut(),
                Action::Jump(step) if same_release => {
                    let next = state::current(rollout).and_then(|sub| usize::try_from(sub.next_step_index).ok());
                    self.precedes(rollout)
                        && now.step >= Some(*step)
                        && next != Some(*step)
                        && (!rollout.controller().kruise_moves_pods() || self.has_left_its_step(rollout))
                }
                Action::Jump(_) => self.precedes(rollout) && ReleaseState::of(rollout) == ReleaseState::Released,
                Action::Pause => observed && rollout.spec.strategy.paused && progress != Some(Progress::InRolling),
                Action::Resume => observed && !rollout.spec.strategy.paused && progress != Some(Progress::Paused),
                Action::SetParams { to, .. } => {
                    observed && rollout.traffic_routing().is_some_and(|routing| routing.additional_params == *to)
                }
            }
    }

    fn done(&self) -> String {
        match (&self.proposal.action, self.proposal.position.step) {
            (Action::Approve, Some(step)) if !self.proposal.position.awaits_start => format!("approved step {step}"),
            (Action::Approve, _) => "approved".into(),
            (Action::Rollback, _) => "the rollback has begun".into(),
            (Action::Cut { .. }, _) => "all traffic is routed to stable".into(),
            (Action::Uncut, _) => "the cut is lifted".into(),
            (Action::Jump(step), _) => format!("jumped to step {step}"),
            (Action::Pause, _) => "paused".into(),
            (Action::Resume, _) => "resumed".into(),
            (Action::SetParams { .. }, _) => "additionalParams saved".into(),
        }
    }

    /// What to say if it has not shown after [`OBSERVE_TIMEOUT`], given the Rollout as it was last seen.
    pub(crate) fn overdue(&self, rollout: Option<&Rollout>) -> String {
        let is_overwritten = |rollout: &Rollout| {
            rollout.controller().kruise_moves_pods()
                && self.precedes(rollout)
                && !rollout.spec.strategy.paused
                && !has_pending_request(rollout)
        };
        if matches!(self.proposal.action, Action::Approve | Action::Jump(_)) && rollout.is_some_and(is_overwritten) {
            return "the change was stored, but stock Kruise wrote its own status over it; look, then send it again"
                .into();
        }
        format!(
            "the change was stored, but no controller took it up in {} seconds; it may still take effect, \
             so check that the controller is running",
            OBSERVE_TIMEOUT.as_secs()
        )
    }
}
