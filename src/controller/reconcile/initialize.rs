//! Before step 1: the routes are pinned to stable, and any earlier canary is removed.

use super::context::ReconcileContext;
use super::converge::{Convergence, reconcile_to};
use super::status::StatusBuilder;
use super::{desired_state, transitions};
use crate::api::{Progress, StepState};
use crate::controller::decision::{PlannedWrite, RolloutEvent};
use crate::controller::router::{cut, restore, virtual_services};

pub(super) fn reconcile(context: &ReconcileContext, status: &mut StatusBuilder) -> Option<PlannedWrite> {
    let snapshot = context.snapshot;
    // One `kubectl apply` can change the template and then the subsets. Forgetting the names that the release began
    // with lets the parameters mend that.
    if context.pods.canary.wanted == 0 && context.routing.as_ref().is_some_and(virtual_services::cannot_start) {
        status.rollscope.began = None;
        return restore::at_once(snapshot).map(PlannedWrite::from);
    }
    match reconcile_to(context, &desired_state::all_stable(context), status) {
        Convergence::Reached => {}
        other => return transitions::continue_or_abandon(&snapshot.rollout, other, status),
    }
    let revision = context.workload.template_revision();
    if revision != status.sub.canary_revision && snapshot.rollout.is_cut() {
        let message = "The revision that was cut is gone, so the cut is lifted for the next";
        return Some(PlannedWrite::with_event(cut::annotate(snapshot, None), RolloutEvent::normal("Uncut", message)));
    }
    status.sub.canary_revision = revision;
    status.sub.pod_template_hash.clear();
    status.set_progress(Progress::InRolling);
    transitions::begin_step(context, 1, status);
    if status.sub.canary_revision == status.rollscope.rolled_back {
        status.rollscope.awaiting_start = true;
        status.set_step_state(StepState::StepPaused);
        status.record("RolledBackBefore", "This revision was rolled back before, and waits for approval");
    }
    None
}
