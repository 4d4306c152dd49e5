//! Who made a write, and why. A controller sees only the change, so rollscope notes this in an annotation of the Rollout.
//!
//! Clusters store these types, so fields may be added but never changed.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::release_record::{EntryKind, ReleaseOutcome, ReleaseRecord, TimelineEntry};
use crate::api::{Rollout, keys};

/// In characters.
const MAX_REASON: usize = 500;
/// The annotation keeps the latest actions, as far as both limits allow.
const MAX_ACTIONS: usize = 16;
const MAX_BYTES: usize = 8 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct OperatorAction {
    #[serde(flatten)]
    pub(crate) entry: TimelineEntry,
    #[serde(flatten)]
    pub(crate) position: TimelinePosition,
    /// For the start of a release, the digest of its template.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) template: String,
}

/// Where in the history the operator saw the release. It is no time, since the clocks of two machines differ.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TimelinePosition {
    /// Of the object that the releases are numbered in.
    pub(crate) uid: String,
    pub(crate) release: u64,
    /// How many entries that release had. `None` if it had ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) entries: Option<usize>,
    /// The revision label of the pods that were stable, which ReplicaSets do not tell afterwards.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) stable_revision: String,
}

#[derive(Debug, thiserror::Error)]
#[error("a reason may have {MAX_REASON} characters at most; shorten it")]
pub(crate) struct ReasonTooLong;

impl OperatorAction {
    pub(crate) fn parse_reason(typed: &str) -> Result<String, ReasonTooLong> {
        if typed.trim().chars().count() > MAX_REASON { Err(ReasonTooLong) } else { Ok(typed.trim().to_owned()) }
    }

    /// The oldest first. An annotation that someone has spoilt holds none.
    pub(crate) fn all(rollout: &Rollout) -> Vec<OperatorAction> {
        let json = rollout.metadata.annotations.get(keys::ACTIONS);
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// The Rollout's annotation with this action added.
    pub(crate) fn annotation(&self, rollout: &Rollout) -> String {
        let mut all = OperatorAction::all(rollout);
        all.push(self.clone());
        while all.len() > MAX_ACTIONS || (all.len() > 1 && json!(all).to_string().len() > MAX_BYTES) {
            all.remove(0);
        }
        json!(all).to_string()
    }

    pub(super) fn belongs_to(&self, release: &ReleaseRecord) -> bool {
        let number = self.position.release;
        if self.entry.action != EntryKind::Start || release.template.is_empty() {
            return release.number == number && self.position.entries.is_some();
        }
        // A template that came just before may have taken the number.
        release.template == self.template && [number, number.saturating_add(1)].contains(&release.number)
    }

    /// Puts the operator's name and reason into the controller's entry for the action, once that is there.
    pub(super) fn add_to_record(&self, release: &mut ReleaseRecord) {
        let (asked, seen) = (&self.entry, self.position.entries.unwrap_or_default());
        let is_dropped = (1..=release.omitted).contains(&seen);
        if is_dropped || release.timeline.iter().any(|entry| entry.requested_at == Some(asked.at)) {
            return;
        }
        if !asked.action.is_recorded_by_controller() {
            let ended_at = release.ended_at.filter(|_| release.outcome != ReleaseOutcome::InProgress);
            let at = ended_at.map_or(asked.at, |end| end.min(asked.at));
            return release.timeline.push(TimelineEntry { at, requested_at: Some(asked.at), ..asked.clone() });
        }
        let is_its_entry = |entry: &&mut TimelineEntry| {
            // A timer can move the release on before the controller sees a cut, a pause or a rollback.
            let is_same_step = entry.step == asked.step || entry.action != EntryKind::Approve;
            let is_by_another = entry.action == EntryKind::Cut && entry.by != asked.by;
            entry.action == asked.action && entry.to_step == asked.to_step && is_same_step && !is_by_another
        };
        let later = release.timeline.iter_mut().skip(seen.saturating_sub(release.omitted));
        if let Some(entry) = later.into_iter().find(is_its_entry).filter(|entry| entry.requested_at.is_none()) {
            *entry = TimelineEntry { at: entry.at, step: entry.step, requested_at: Some(asked.at), ..asked.clone() };
        }
    }
}
