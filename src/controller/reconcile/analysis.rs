//! Publishes the verdict, and acts on it as `analysis.onFailure` says.

use super::context::RoutedRelease;
use super::status::StatusBuilder;
use crate::analysis::{Grade, Missing, Verdict, published};
use crate::api::{OnFailure, Write, with_field};
use crate::controller::decision::{PlannedWrite, RolloutEvent};
use crate::controller::router::cut;
use crate::history::{EntryKind, LastVerdict, TimelineEntry};
use crate::release::Snapshot;

/// A source may be away for this many seconds before that is reported.
const WITHOUT_DATA_AFTER: i64 = 30;

/// Whether a step gives the canary its share, so that there is something to judge.
pub(crate) fn is_routed(snapshot: &Snapshot) -> bool {
    let rollout = &snapshot.rollout;
    rollout.is_releasing() && rollout.status.rollscope.as_ref().is_some_and(|stored| stored.routed_at.is_some())
}

/// Whether the controller acts on this release's verdict now, and so has to measure it.
pub(crate) fn is_analysed(snapshot: &Snapshot) -> bool {
    is_routed(snapshot) && snapshot.rollout.params().analysis.on_failure != OnFailure::Ignore
}

/// The verdict, if the controller acts on it.
pub(super) fn verdict(snapshot: &Snapshot) -> Option<Verdict> {
    if !is_analysed(snapshot) {
        return None;
    }
    Some(snapshot.verdict.clone().unwrap_or_else(Verdict::not_measured_yet))
}

/// Puts the verdict into the status if it has changed, or has stood there for a while. True if it did.
pub(super) fn publish(context: &RoutedRelease, status: &mut StatusBuilder) -> bool {
    let (snapshot, clock) = (context.snapshot, context.clock);
    let rollout = &snapshot.rollout;
    // A new leader must not replace its predecessor's verdict with the news that it has only just begun.
    let Some(verdict) = snapshot.verdict.as_ref().filter(|it| it.missing != Some(Missing::Reading)) else {
        return false;
    };
    let Some(mut new) = published::status(rollout, verdict, clock.now).filter(|_| !rollout.is_cut()) else {
        return false;
    };
    new.canary_percent = snapshot.canary_percent.map(|percent| (percent * 100.0).round() / 100.0);
    let old = published::current(rollout);
    let is_unmeasurable = is_analysed(snapshot) && verdict.cannot_be_measured();
    new.without_data = is_unmeasurable && clock.has_passed(new.since, WITHOUT_DATA_AFTER);
    let is_due = old.is_none_or(|old| {
        let wait = if new.verdict < old.verdict { published::IMPROVEMENT_DELAY } else { published::REFRESH };
        new.verdict > old.verdict
            || new.without_data != old.without_data
            || clock.has_passed(old.measured_at, wait.as_secs())
    });
    if !is_due {
        return false;
    }
    if new.without_data && old.is_none_or(|old| !old.without_data) {
        let problem = published::without_data_problem(rollout, &new);
        status.event = Some(RolloutEvent::warning("AnalysisWithoutData", problem.without_object()));
    }
    if new.verdict == Grade::Failing && !status.history.has_since_routed(EntryKind::Failing) {
        status.history.add(TimelineEntry { detail: new.reason.clone(), ..status.entry(EntryKind::Failing) });
    }
    status.history.set_verdict(LastVerdict::from(&new));
    status.rollscope.analysis = Some(Box::new(new));
    true
}

/// The cut or rollback that a failing verdict calls for. An assumed baseline is too little to take traffic away on.
pub(super) fn act_on_failure(context: &RoutedRelease, stable_revision: &str) -> Option<PlannedWrite> {
    let snapshot = context.snapshot;
    let verdict =
        verdict(snapshot).filter(|verdict| verdict.grade == Grade::Failing && !verdict.rests_on_assumption)?;
    let (write, action) = match (snapshot.rollout.params().analysis.on_failure, snapshot.template_of(stable_revision)) {
        (OnFailure::Hold | OnFailure::Ignore, _) => return None,
        (OnFailure::Rollback, Some(template)) => {
            (Write::Replace(with_field(snapshot.workload.as_ref()?, &["spec", "template"], template)), "Rolling back")
        }
        (OnFailure::Cut | OnFailure::Rollback, _) => {
            if context.pods.stable.ready == 0 || snapshot.rollout.is_cut() || snapshot.rollout.is_stable_leaving() {
                return None;
            }
            (cut::annotate(snapshot, Some(&format!("analysis: {}", verdict.reason))), "Cutting the canary's traffic")
        }
    };
    let event = RolloutEvent::warning("AnalysisFailed", format!("{action}, since {}", verdict.reason));
    Some(PlannedWrite::with_event(write, event))
}
