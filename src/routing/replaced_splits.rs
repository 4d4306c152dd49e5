//! The splits that a VirtualService had lately. Proxies follow it late, so any of them may still be in use.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::record;
use super::target::Split;
use crate::api::{Object, Side, keys};

/// Clusters store these, so the serialized names must not change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReplacedSplit {
    pub(crate) split: SplitKind,
    /// When it was replaced.
    pub(crate) at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum SplitKind {
    /// The canary's percentage.
    Weight(u32),
    Matches,
    /// The user's own routes, or routes of which no record was kept.
    Unknown,
}

#[derive(Default, Serialize, Deserialize)]
struct ReplacedSplits {
    replaced: Vec<ReplacedSplit>,
}

impl SplitKind {
    /// `None` stands for the user's own routes.
    pub(crate) fn of(split: Option<&Split>) -> SplitKind {
        match split {
            Some(Split::Weight(weight)) => SplitKind::Weight(*weight),
            Some(Split::Matches { .. }) => SplitKind::Matches,
            None => SplitKind::Unknown,
        }
    }

    /// The percentage of the requests that the side needs pods for. A match step's share counts as the smallest.
    pub(crate) fn weight(self, side: Side) -> u32 {
        match (self, side) {
            (SplitKind::Weight(weight), Side::Stable) => 100_u32.saturating_sub(weight),
            (SplitKind::Weight(weight), Side::Canary) => weight,
            (SplitKind::Matches, Side::Canary) => 1,
            (SplitKind::Matches, Side::Stable) | (SplitKind::Unknown, _) => 100,
        }
    }
}

pub(crate) fn read(virtual_service: &Value) -> Vec<ReplacedSplit> {
    if let Some(ReplacedSplits { replaced }) = record::load(virtual_service, keys::REPLACED_SPLITS) {
        return replaced;
    }
    // The first version kept only the time of its last write.
    let written_at = virtual_service.annotation(keys::WRITTEN_AT).and_then(|time| time.parse().ok());
    Vec::from_iter(written_at.map(|at| ReplacedSplit { split: SplitKind::Unknown, at }))
}

/// Adds a split, and forgets those that were replaced `seconds` or more before it.
pub(crate) fn add(virtual_service: &mut Value, latest: ReplacedSplit, seconds: i64) {
    let mut replaced = read(virtual_service);
    replaced
        .retain(|earlier| earlier.split != latest.split && latest.at.duration_since(earlier.at).as_secs() < seconds);
    replaced.push(latest);
    record::store(virtual_service, keys::REPLACED_SPLITS, &ReplacedSplits { replaced });
}
