//! What `analysis.onFailure` makes of the verdict.

use super::context::Situation;
use super::converge::annotate_cut;
use super::status::{Act, warning};
use crate::analysis::verdict::{Grade, Verdict};
use crate::api::object::Object;
use crate::api::params::{OnFailure, Params};
use crate::api::write::Write;
use crate::release::snapshot::Snapshot;

/// Whether the controller acts on this release's verdict now, and so has to measure it.
pub(crate) fn is_analysed(snapshot: &Snapshot) -> bool {
    let is_routed = snapshot.rollout.status.rollscope.as_ref().is_some_and(|memory| memory.routed_at.is_some());
    is_routed && snapshot.rollout.is_releasing() && on_failure(snapshot) != OnFailure::Ignore
}

fn on_failure(snapshot: &Snapshot) -> OnFailure {
    let given = snapshot.rollout.traffic_routing().map(|routing| &routing.additional_params);
    given.map(|given| Params::read(given).analysis.on_failure).unwrap_or_default()
}

impl Situation<'_> {
    fn verdict(&self) -> Option<Verdict> {
        let unmeasured = || Verdict::no_data("nothing has been measured yet");
        is_analysed(self.snapshot).then(|| self.snapshot.verdict.clone().unwrap_or_else(unmeasured))
    }

    /// The cut or rollback that a failing canary has earned.
    pub(crate) fn answer_failure(&self, stable_revision: &str) -> Option<Act> {
        let verdict = self.verdict().filter(|verdict| verdict.grade == Grade::Failing)?;
        let event = |what: &str| warning("AnalysisFailed", format!("{what}, since {}", verdict.reason));
        let cut = || {
            let is_possible = self.stable.ready > 0 && !self.snapshot.rollout.is_cut();
            let by = format!("analysis: {}", verdict.reason);
            is_possible.then(|| (annotate_cut(self, Some(&by)), event("Cutting the canary's traffic")))
        };
        match (on_failure(self.snapshot), self.snapshot.template_of(stable_revision)) {
            (OnFailure::Rollback, Some(template)) => {
                let mut workload = self.snapshot.workload.clone()?;
                workload.set(&["spec", "template"], template);
                Some((Write::Replace(workload), event("Rolling back")))
            }
            (OnFailure::Cut | OnFailure::Rollback, _) => cut(),
            (OnFailure::Hold | OnFailure::Ignore, _) => None,
        }
    }

    /// The verdict, if it is one on which a step may not go on by itself.
    pub(crate) fn objection(&self) -> Option<Verdict> {
        self.verdict().filter(|verdict| verdict.grade != Grade::Healthy)
    }
}
