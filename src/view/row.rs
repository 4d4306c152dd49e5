//! One line of the list. It needs only the Rollout and the objects that route it.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::reading::Reading;
use crate::analysis::{ListTraffic, Traffic, Verdict};
use crate::api::{ControllerKind, Grade, Kind, Phase, Rollout};
use crate::history::{OperatorAction, ReleaseOutcome, TimelineEntry};
use crate::release::{ReleaseState, Routes, Share, state};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Row {
    /// Whoever has read the Rollout sets it.
    pub(crate) context: Arc<str>,
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// `Deployment/web`.
    pub(crate) workload: String,
    pub(crate) controller: Option<ControllerKind>,
    pub(crate) phase: Phase,
    pub(crate) state: ReleaseState,
    pub(crate) since: Option<Timestamp>,
    /// How the last release ended. `None` while one is under way.
    pub(crate) outcome: Option<ReleaseOutcome>,
    /// The write that brought it into this state, if someone gave a reason for that.
    pub(crate) cause: Option<Box<TimelineEntry>>,
    /// The step under way, from 1.
    pub(crate) step: Option<usize>,
    pub(crate) steps: usize,
    pub(crate) planned: Share,
    pub(crate) routed: Share,
    /// Why it is stuck, not ready or unreadable, or what it awaits of the proxies; else empty.
    pub(crate) message: String,
    /// The Rollout, while a release is under way. Measuring needs it.
    pub(crate) releasing: Option<Arc<Rollout>>,
    /// [`with_readings`] sets it for each release under way.
    pub(crate) reading: Option<Box<Reading>>,
}

impl Row {
    /// All but the routed share.
    pub(super) fn of(rollout: &Rollout, replicas: Option<u32>) -> Row {
        let (state, workload) = (ReleaseState::of(rollout), &rollout.spec.workload_ref);
        Row {
            context: Arc::default(),
            namespace: rollout.metadata.namespace.clone(),
            name: rollout.metadata.name.clone(),
            workload: format!("{}/{}", workload.kind_label(), workload.name),
            controller: rollout.has_status().then(|| rollout.controller()),
            phase: rollout.status.phase,
            state,
            since: state.since(rollout),
            outcome: rollout.status.succeeded().filter(|_| !rollout.is_releasing()).map(ReleaseOutcome::of_succeeded),
            cause: OperatorAction::cause_of(state, rollout).map(|action| Box::new(action.entry)),
            step: state::step_index(rollout),
            steps: rollout.steps().len(),
            planned: Share::planned_now(rollout, replicas),
            routed: Share::default(),
            message: state.reason(&rollout.status),
            releasing: rollout.is_releasing().then(|| Arc::new(rollout.clone())),
            reading: None,
        }
    }

    pub(crate) fn grade(&self) -> Option<Grade> {
        self.reading.as_ref().map(|reading| reading.verdict.grade)
    }

    /// The verdict, where its reason says more than `message`.
    pub(crate) fn verdict_to_explain(&self) -> Option<&Verdict> {
        let verdict = &self.reading.as_ref()?.verdict;
        let needs_words = verdict.grade == Grade::Inconclusive || verdict.cannot_be_measured();
        (self.is_failing() || (needs_words && self.message.is_empty())).then_some(verdict)
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.grade() == Some(Grade::Failing)
    }

    /// Its place in the list, unless it is failing. The routed share has no part in it.
    pub(crate) fn order(&self) -> impl Ord + '_ {
        let quiet = self.phase != Phase::Progressing && self.state != ReleaseState::Promoting;
        (!self.state.needs_person(), quiet, &self.namespace, &self.name)
    }
}

/// All that the list keeps of a Rollout: enough to make its row again when its routes change.
pub(crate) struct RolloutSummary {
    row: Row,
    routes: Routes,
}

impl RolloutSummary {
    pub(crate) fn of(rollout: &Rollout) -> RolloutSummary {
        RolloutSummary { row: Row::of(rollout, None), routes: Routes::of(rollout) }
    }

    pub(crate) fn unreadable(namespace: &str, name: &str, why: &str) -> RolloutSummary {
        let (namespace, name, message) = (namespace.to_owned(), name.to_owned(), why.to_owned());
        let row = Row { namespace, name, state: ReleaseState::Unreadable, message, ..Row::default() };
        RolloutSummary { row, routes: Routes::unknown("the Rollout cannot be read") }
    }

    /// The kind and the names of the objects that route it.
    pub(crate) fn route_objects(&self) -> (Kind, &[String]) {
        self.routes.objects()
    }

    /// The row, less its routed share.
    pub(crate) fn unrouted(&self) -> &Row {
        &self.row
    }

    /// Takes those of its route objects that exist, or why they are not known.
    pub(crate) fn row(&self, found: Result<&[Value], &str>) -> Row {
        Row { routed: self.routes.share(found), ..self.row.clone() }
    }
}

/// One list of several that [`with_readings`] has given. Rows of the same name keep the order of their lists.
pub(crate) fn merged<'a>(lists: impl IntoIterator<Item = &'a Vec<Arc<Row>>>) -> Vec<Arc<Row>> {
    let mut rows: Vec<_> = lists.into_iter().flatten().cloned().collect();
    rows.sort_by(|a, b| b.is_failing().cmp(&a.is_failing()).then_with(|| a.order().cmp(&b.order())));
    rows
}

/// The rows with a reading for each release under way. The failing ones come first, and the rest keep their order.
pub(crate) fn with_readings(rows: &[Arc<Row>], traffic: &ListTraffic, now: Timestamp) -> Vec<Arc<Row>> {
    let unmeasured = Arc::new(Traffic::default());
    let (mut failing, mut others) = (Vec::new(), Vec::with_capacity(rows.len()));
    for row in rows {
        let Some(rollout) = &row.releasing else {
            others.push(row.clone());
            continue;
        };
        let reading = Reading::of(rollout, traffic.get(&rollout.metadata.uid).unwrap_or(&unmeasured), now);
        let row = Arc::new(Row { reading: Some(Box::new(reading)), ..Row::clone(row) });
        if row.is_failing() { failing.push(row) } else { others.push(row) }
    }
    others.splice(..0, failing);
    others
}
