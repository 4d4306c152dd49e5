//! What `analysis.onFailure` makes of the verdict.

use super::context::ReconcileContext;
use crate::analysis::{Grade, Verdict};
use crate::api::{OnFailure, Write, with_field};
use crate::controller::decision::{PlannedWrite, RolloutEvent};
use crate::controller::router::cut;
use crate::release::Snapshot;

/// Whether the controller acts on this release's verdict now, and so has to measure it.
pub(crate) fn is_analysed(snapshot: &Snapshot) -> bool {
    let rollout = &snapshot.rollout;
    let is_routed = rollout.status.rollscope.as_ref().is_some_and(|stored| stored.routed_at.is_some());
    is_routed && rollout.is_releasing() && rollout.params().analysis.on_failure != OnFailure::Ignore
}

/// The verdict, if the controller acts on it.
pub(super) fn verdict(snapshot: &Snapshot) -> Option<Verdict> {
    if !is_analysed(snapshot) {
        return None;
    }
    Some(snapshot.verdict.clone().unwrap_or_else(|| Verdict::no_data("nothing has been measured yet")))
}

/// The cut or rollback that a failing verdict calls for.
pub(super) fn act_on_failure(context: &ReconcileContext, stable_revision: &str) -> Option<PlannedWrite> {
    let snapshot = context.snapshot;
    let verdict = verdict(snapshot).filter(|verdict| verdict.grade == Grade::Failing)?;
    let (write, action) = match (snapshot.rollout.params().analysis.on_failure, snapshot.template_of(stable_revision)) {
        (OnFailure::Hold | OnFailure::Ignore, _) => return None,
        (OnFailure::Rollback, Some(template)) => {
            (Write::Replace(with_field(snapshot.workload.as_ref()?, &["spec", "template"], template)), "Rolling back")
        }
        (OnFailure::Cut | OnFailure::Rollback, _) => {
            if context.pods.stable.ready == 0 || snapshot.rollout.is_cut() {
                return None;
            }
            (cut::annotate(snapshot, Some(&format!("analysis: {}", verdict.reason))), "Cutting the canary's traffic")
        }
    };
    let event = RolloutEvent::warning("AnalysisFailed", format!("{action}, since {}", verdict.reason));
    Some(PlannedWrite::with_event(write, event))
}
