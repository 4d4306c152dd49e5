//! `status.rollscope.history`: the releases that our controller or the companion has run.
//!
//! It is no part of the typed status, so that a list of thousands of Rollouts does not hold it in memory.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::operator_action::OperatorAction;
use super::release_record::{EntryKind, LastVerdict, ReleaseOutcome, ReleaseRecord, TimelineEntry};
use crate::api::{Object, Rollout};

const MAX_RELEASES: usize = 10;
const MAX_ENTRIES: usize = 40;
/// Every list of the Rollouts carries it. The latest release and the last promotion stay even past this.
const MAX_BYTES: usize = 16 * 1024;

/// The newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedReleases(pub(super) Vec<ReleaseRecord>);

impl RecordedReleases {
    const PATH: [&str; 3] = ["status", "rollscope", "history"];

    /// From a Rollout or an IstioRouting.
    pub(crate) fn read(object: &Value) -> RecordedReleases {
        let stored = RecordedReleases::PATH.iter().fold(object, |value, field| &value[field]);
        RecordedReleases::deserialize(stored).unwrap_or_default()
    }

    pub(crate) fn write(mut self, object: &mut Value) {
        if self.0.is_empty() {
            return;
        }
        for release in &mut self.0 {
            if let extra @ 1.. = release.timeline.len().saturating_sub(MAX_ENTRIES) {
                release.omitted += release.timeline.drain(1..=extra).count();
            }
        }
        let size = |releases: &[ReleaseRecord]| json!(releases).to_string().len();
        while self.0.len() > MAX_RELEASES || (self.0.len() > 2 && size(&self.0) > MAX_BYTES) {
            self.drop_oldest();
        }
        object.set(&RecordedReleases::PATH, json!(self));
    }

    /// An undo needs the last promotion, however many releases have failed since.
    fn drop_oldest(&mut self) {
        let oldest = self.0.len() - 1;
        let last_promotion = self.0.iter().position(|release| release.outcome == ReleaseOutcome::Released);
        self.0.remove(if last_promotion == Some(oldest) { oldest - 1 } else { oldest });
    }

    pub(crate) fn under_way(&mut self) -> Option<&mut ReleaseRecord> {
        self.0.first_mut().filter(|release| release.outcome == ReleaseOutcome::InProgress)
    }

    /// Gives the release its number. One that was under way is superseded, unless its rollback had begun.
    pub(crate) fn begin(&mut self, release: ReleaseRecord, now: Timestamp) {
        let was_rolling_back = self.under_way().is_some_and(|earlier| earlier.has_entry(EntryKind::Rollback));
        self.end(if was_rolling_back { ReleaseOutcome::RolledBack } else { ReleaseOutcome::Superseded }, now);
        let number = self.0.first().map_or(1, |latest| latest.number.saturating_add(1));
        let at = release.started_at.unwrap_or(now);
        let timeline = vec![TimelineEntry { at, action: EntryKind::Start, ..TimelineEntry::default() }];
        self.0.insert(0, ReleaseRecord { number, outcome: ReleaseOutcome::InProgress, timeline, ..release });
    }

    pub(crate) fn end(&mut self, outcome: ReleaseOutcome, now: Timestamp) {
        if let Some(release) = self.under_way() {
            (release.outcome, release.ended_at) = (outcome, Some(now));
        }
    }

    pub(crate) fn add(&mut self, entry: TimelineEntry) {
        if let Some(release) = self.under_way() {
            release.timeline.push(entry);
        }
    }

    /// Whether there has been such an entry since the step under way was last routed.
    pub(crate) fn has_since_routed(&mut self, kind: EntryKind) -> bool {
        let Some(release) = self.under_way() else { return false };
        let newest_first = release.timeline.iter().rev().map(|entry| entry.action);
        newest_first.take_while(|action| *action != EntryKind::StepRouted).any(|action| action == kind)
    }

    /// A verdict on no requests, as at the start of a step, does not replace one that has counts.
    pub(crate) fn set_verdict(&mut self, verdict: LastVerdict) {
        let has_counts = |verdict: &LastVerdict| verdict.counts.canary.requests > 0.0;
        if let Some(release) = self.under_way()
            && (has_counts(&verdict) || !release.verdict.as_ref().is_some_and(has_counts))
        {
            release.verdict = Some(verdict);
        }
    }

    /// Takes over who did what, from the Rollout's annotation. `uid` is that of the object which stores the record.
    pub(crate) fn add_operator_actions(&mut self, rollout: &Rollout, uid: &str) {
        // Of two that ask for the same, the first had no effect.
        let (for_entries, others): (Vec<_>, Vec<_>) = OperatorAction::all(rollout)
            .into_iter()
            .filter(|action| action.position.uid == uid)
            .partition(|action| action.entry.action.is_recorded_by_controller());
        for action in for_entries.iter().rev().chain(&others) {
            if let Some(release) = self.0.iter_mut().rev().find(|release| action.belongs_to(release)) {
                action.add_to_record(release);
            }
        }
    }
}
