//! A Rollout's releases, from the controller's record or else from the workload's revisions.

use jiff::SignedDuration;
use serde::Serialize;

use super::operator_action::{OperatorAction, TimelinePosition};
use super::recorded::RecordedReleases;
use super::release_record::{EntryKind, ReleaseOutcome, ReleaseRecord};
use super::revisions;
use crate::api::{Object, Rollout, Side};
use crate::release::{ReleaseState, Snapshot, state};

/// How long a write may take to bring its state about.
const LONGEST_EFFECT: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum HistorySource {
    #[default]
    Record,
    /// ReplicaSets or ControllerRevisions, which tell less.
    Revisions,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ReleaseHistory {
    pub(crate) source: HistorySource,
    /// The newest first.
    pub(crate) releases: Vec<ReleaseRecord>,
}

/// Of the object in which the next entry will be numbered.
fn numbering_uid(snapshot: &Snapshot) -> &str {
    match &snapshot.workload {
        Some(workload) if snapshot.rollout.controller().kruise_writes_routes() => workload.uid(),
        _ => snapshot.status_object().uid(),
    }
}

fn recorded(snapshot: &Snapshot) -> Vec<ReleaseRecord> {
    let object = snapshot.status_object();
    let mut record = RecordedReleases::read(object);
    record.add_operator_actions(&snapshot.rollout, object.uid());
    record.0
}

impl ReleaseHistory {
    pub(crate) fn of(snapshot: &Snapshot) -> ReleaseHistory {
        let is_kept = !snapshot.rollout.controller().kruise_writes_routes();
        let releases = if is_kept { recorded(snapshot) } else { Vec::new() };
        if !releases.is_empty() {
            return ReleaseHistory { source: HistorySource::Record, releases };
        }
        let mut actions = OperatorAction::all(&snapshot.rollout);
        actions.retain(|action| snapshot.workload.as_ref().is_some_and(|it| it.uid() == action.position.uid));
        let releases = revisions::releases(snapshot, &actions);
        let source = if is_kept && releases.is_empty() { HistorySource::Record } else { HistorySource::Revisions };
        ReleaseHistory { source, releases }
    }
}

impl TimelinePosition {
    /// For an action that is taken now.
    pub(crate) fn of(snapshot: &Snapshot, action: EntryKind) -> TimelinePosition {
        let (rollout, uid) = (&snapshot.rollout, numbering_uid(snapshot).to_owned());
        let is_kept = !rollout.controller().kruise_writes_routes();
        let latest =
            if is_kept { recorded(snapshot) } else { ReleaseHistory::of(snapshot).releases }.into_iter().next();
        let stable =
            if rollout.is_releasing() { state::revision(rollout, Side::Stable) } else { snapshot.template_revision() };
        let stable_revision = stable.filter(|_| !is_kept).unwrap_or_default().to_owned();
        let latest = latest.unwrap_or_default();
        if action == EntryKind::Start {
            let release = if is_kept { latest.number.saturating_add(1) } else { revisions::next_number(snapshot) };
            return TimelinePosition { uid, release, entries: Some(0), stable_revision };
        }
        if latest.outcome != ReleaseOutcome::InProgress {
            return TimelinePosition { uid, release: latest.number, ..TimelinePosition::default() };
        }
        let entries = Some(latest.timeline.len() + latest.omitted);
        TimelinePosition { uid, release: latest.number, entries, stable_revision }
    }
}

impl OperatorAction {
    /// The last one with a reason, unless a release has begun since.
    pub(crate) fn last_with_reason(snapshot: &Snapshot) -> Option<OperatorAction> {
        let last =
            OperatorAction::all(&snapshot.rollout).into_iter().rfind(|action| !action.entry.reason.is_empty())?;
        let now = TimelinePosition::of(snapshot, EntryKind::Unknown);
        (last.position.uid == now.uid && last.position.release >= now.release).then_some(last)
    }

    /// The pause, cut or rollback that has led to a state, if it has a reason. The Rollout alone must tell.
    pub(crate) fn cause_of(state: ReleaseState, rollout: &Rollout) -> Option<OperatorAction> {
        let kind = match state {
            ReleaseState::Paused => EntryKind::Pause,
            ReleaseState::Cut => EntryKind::Cut,
            ReleaseState::RollingBack | ReleaseState::RolledBack => EntryKind::Rollback,
            _ => return None,
        };
        let last = OperatorAction::all(rollout).pop().filter(|last| last.entry.action == kind)?;
        // The same may have been done again since, with kubectl.
        let is_recent = state.since(rollout)?.duration_since(last.entry.at).abs() < LONGEST_EFFECT;
        (is_recent && !last.entry.reason.is_empty()).then_some(last)
    }
}
