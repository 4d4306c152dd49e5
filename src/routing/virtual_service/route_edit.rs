//! The record of what was done to one rule's `route`. Clusters store it, so its serialized form must not change.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Side, Sides};
use crate::routing::target::{RouteTarget, subset_of};
use crate::routing::weights;

/// All that we ever change of an entry of a `route`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct RouteEntry {
    /// `None` for a destination that is not the release's. Its subset is then left empty.
    pub(super) side: Option<Side>,
    pub(super) subset: String,
    pub(super) weight: Option<u64>,
}

impl RouteEntry {
    pub(super) fn list(route: &[Value], target: &RouteTarget) -> Vec<RouteEntry> {
        let read = |entry| {
            let side = target.side_of(entry);
            let subset = if side.is_some() { subset_of(entry) } else { "" };
            RouteEntry { side, subset: subset.to_owned(), weight: entry["weight"].as_u64() }
        };
        route.iter().map(read).collect()
    }

    pub(super) fn is_canary(&self) -> bool {
        self.side == Some(Side::Canary)
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct RouteEdit {
    #[serde(rename = "was", with = "compact")]
    pub(super) original: Vec<RouteEntry>,
    #[serde(rename = "wrote", with = "compact")]
    pub(super) written: Vec<RouteEntry>,
    /// The user's own canary entries, which ours replaced, each with its index.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) displaced: Vec<(usize, Value)>,
}

impl RouteEdit {
    pub(super) fn left_a_canary_in(&self, route: &[RouteEntry]) -> bool {
        self.written.iter().any(RouteEntry::is_canary) && route.iter().any(RouteEntry::is_canary)
    }

    /// Whether the canary's weight was set to 0, or its entry alone was removed.
    pub(super) fn is_zeroed(&self, route: &[Value], target: &RouteTarget) -> bool {
        if side_weights(route, target).canary > 0 || !self.written.iter().any(RouteEntry::is_canary) {
            return false;
        }
        let now = RouteEntry::list(route, target);
        let was_removed = now != self.original && now.iter().eq(self.written.iter().filter(|entry| !entry.is_canary()));
        was_removed || now.iter().any(RouteEntry::is_canary)
    }

    /// The user's entries that stayed in the route.
    pub(super) fn kept_entries(&self) -> Vec<&RouteEntry> {
        let is_kept = |index: usize| self.displaced.iter().all(|(displaced, _)| *displaced != index);
        self.original.iter().enumerate().filter(|(index, _)| is_kept(*index)).map(|(_, entry)| entry).collect()
    }

    /// Whether `joined`, the weights of a route whose canary entries are gone, follow from those that we wrote.
    pub(super) fn explains(&self, joined: &[u64]) -> bool {
        let (mut without_canary, mut with_canary) = (Vec::new(), Vec::new());
        let mut canary_weight = 0;
        for entry in &self.written {
            let weight = entry.weight.unwrap_or(0);
            if entry.is_canary() {
                canary_weight = weight;
            } else {
                without_canary.push(weight);
                with_canary.push(weight + canary_weight);
                canary_weight = 0;
            }
        }
        joined.len() == 1 || weights::reduced(joined) == weights::reduced(&with_canary) || joined == without_canary
    }
}

/// The weights of stable and of the canary in a route.
pub(super) fn side_weights(route: &[Value], target: &RouteTarget) -> Sides<u64> {
    let mut sums = Sides::default();
    for (entry, weight) in route.iter().zip(weights::effective(route)) {
        if let Some(side) = target.side_of(entry) {
            sums[side] += weight;
        }
    }
    sums
}

/// Entries as `c:gray:20 s:base:80 o::5`, since a record may hold thousands.
mod compact {
    use itertools::Itertools;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{RouteEntry, Side};

    pub(super) fn serialize<S: Serializer>(entries: &[RouteEntry], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&entries.iter().map(format).join(" "))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<RouteEntry>, D::Error> {
        let entries: Option<_> = String::deserialize(deserializer)?.split(' ').map(parse).collect();
        entries.ok_or_else(|| serde::de::Error::custom("not a list of destinations"))
    }

    fn format(entry: &RouteEntry) -> String {
        let side = match entry.side {
            Some(Side::Stable) => "s",
            Some(Side::Canary) => "c",
            None => "o",
        };
        let weight = entry.weight.map(|weight| weight.to_string()).unwrap_or_default();
        format!("{side}:{}:{weight}", entry.subset)
    }

    fn parse(word: &str) -> Option<RouteEntry> {
        let mut parts = word.split(':');
        let side = match parts.next()? {
            "s" => Some(Side::Stable),
            "c" => Some(Side::Canary),
            "o" => None,
            _ => return None,
        };
        let subset = parts.next()?.to_owned();
        let weight = parts.next()?.parse::<u32>().ok().map(u64::from);
        Some(RouteEntry { side, subset, weight })
    }
}
