//! Dividing one rule's `route` between the sides, and joining it again.
//!
//! Each of the release's entries stays, pinned to stable, with weight 0 at 100%. Its canary twin goes right *before*
//! it. People write stable first, so this order tells our pairs from theirs even when the record is lost.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::object::Object;
use crate::routing::record::put;
use crate::routing::target::{Fault, set_subset, subset_of};
use crate::routing::{RouteTarget, Side, weights};

/// Which sides the user's own routes name. One that they do not name may vanish with the release.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Own {
    stable: bool,
    canary: bool,
}

impl Own {
    pub(super) const UNKNOWN: Own = Own { stable: true, canary: true };

    pub(super) fn seen<'a>(entries: impl Iterator<Item = &'a Value>, target: &RouteTarget) -> Own {
        entries.fold(Own { stable: false, canary: false }, |own, entry| match target.side_of(entry) {
            Some(Side::Stable) => Own { stable: own.stable || !subset_of(entry).is_empty(), ..own },
            Some(Side::Canary) => Own { canary: true, ..own },
            None => own,
        })
    }
}

/// The side (none for another host), subset and weight of an entry: all that we ever change of it.
pub(super) type Slot = (Option<Side>, String, Option<u64>);

pub(super) fn slots(route: &[Value], target: &RouteTarget) -> Vec<Slot> {
    let slot = |entry| {
        let side = target.side_of(entry);
        (side, side.map_or("", |_| subset_of(entry)).to_owned(), entry["weight"].as_u64())
    };
    route.iter().map(slot).collect()
}

/// How to get a route back.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Undo {
    #[serde(with = "short")]
    was: Vec<Slot>,
    #[serde(with = "short")]
    wrote: Vec<Slot>,
    /// The user's own canary entries, which gave way to ours, each with its place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    displaced: Vec<(usize, Value)>,
}

/// Slots as `c:gray:20 s:base:80 o::5`, since a record may hold thousands.
mod short {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{Side, Slot};

    const SIDES: [(Option<Side>, &str); 3] = [(Some(Side::Stable), "s"), (Some(Side::Canary), "c"), (None, "o")];

    pub(super) fn serialize<S: Serializer>(slots: &[Slot], serializer: S) -> Result<S::Ok, S::Error> {
        let word = |(side, subset, weight): &Slot| {
            let letter = SIDES.iter().find(|(known, _)| known == side).map_or("", |(_, letter)| letter);
            format!("{letter}:{subset}:{}", weight.map(|weight| weight.to_string()).unwrap_or_default())
        };
        serializer.serialize_str(&slots.iter().map(word).collect::<Vec<_>>().join(" "))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Slot>, D::Error> {
        let slot = |word: &str| {
            let mut parts = word.split(':');
            let letter = parts.next()?;
            let (side, _) = SIDES.into_iter().find(|(_, known)| *known == letter)?;
            Some((side, parts.next()?.to_owned(), parts.next()?.parse::<u32>().ok().map(u64::from)))
        };
        let slots: Option<_> = String::deserialize(deserializer)?.split(' ').map(slot).collect();
        slots.ok_or_else(|| serde::de::Error::custom("not a list of destinations"))
    }
}

fn weight(slot: &Slot) -> u64 {
    slot.2.unwrap_or(0)
}

fn is_canary(slot: &Slot) -> bool {
    slot.0 == Some(Side::Canary)
}

impl Undo {
    pub(super) fn stands(&self, now: &[Slot]) -> bool {
        now == self.wrote
    }

    pub(super) fn left_a_canary_in(&self, now: &[Slot]) -> bool {
        self.wrote.iter().any(is_canary) && now.iter().any(is_canary)
    }

    /// Whether the canary's weight was set to 0, or its entry alone was cut out.
    pub(super) fn is_zeroed(&self, route: &[Value], target: &RouteTarget) -> bool {
        let now = slots(route, target);
        let cut_out = now != self.was && now.iter().eq(self.wrote.iter().filter(|slot| !is_canary(slot)));
        self.wrote.iter().any(is_canary) && shares(route, target)[1] == 0 && (cut_out || now.iter().any(is_canary))
    }

    /// The user's entries that stayed in the route.
    fn stayed(&self) -> Vec<&Slot> {
        let stayed = self.was.iter().enumerate().filter(|(at, _)| self.displaced.iter().all(|(gone, _)| gone != at));
        stayed.map(|(_, slot)| slot).collect()
    }

    /// The weights as written, without the canary's, or with each added to its twin's.
    fn weights(&self, joined: bool) -> Vec<u64> {
        let (mut weights, mut twin) = (Vec::new(), 0);
        for slot in &self.wrote {
            if is_canary(slot) {
                twin = if joined { weight(slot) } else { 0 };
            } else {
                weights.push(weight(slot) + std::mem::take(&mut twin));
            }
        }
        weights
    }
}

/// The weight of each side: stable, canary.
pub(super) fn shares(route: &[Value], target: &RouteTarget) -> [u64; 2] {
    let weights = weights::effective(route);
    [Side::Stable, Side::Canary].map(|side| {
        route.iter().zip(&weights).filter(|(entry, _)| target.side_of(entry) == Some(side)).map(|(_, w)| w).sum()
    })
}

fn same_port(a: &Value, b: &Value) -> bool {
    a["destination"]["port"] == b["destination"]["port"]
}

/// Gives the canary `percent` of the release's share of a route.
pub(super) fn divide(route: &[Value], target: &RouteTarget, percent: u64) -> Result<(Vec<Value>, Undo), Fault> {
    let mut shares = weights::effective(route);
    let stable: Vec<usize> = (0..route.len()).filter(|at| target.side_of(&route[*at]) == Some(Side::Stable)).collect();
    // A canary entry of the user's hands its weight to the stable one, and is the pattern for that one's twin.
    let (mut displaced, mut patterns) = (Vec::new(), route.iter().collect::<Vec<_>>());
    for (at, entry) in route.iter().enumerate().filter(|(_, entry)| target.side_of(entry) == Some(Side::Canary)) {
        if let Some(&heir) = stable.iter().find(|heir| same_port(&route[**heir], entry)) {
            shares[heir] += shares[at];
            patterns[heir] = entry;
        } else if shares[at] > 0 || stable.is_empty() {
            continue;
        }
        displaced.push((at, entry.clone()));
    }
    let (mut divided, mut parts) = (Vec::new(), Vec::new());
    for (at, entry) in route.iter().enumerate().filter(|(at, _)| displaced.iter().all(|(gone, _)| gone != at)) {
        let mut push = |entry: &Value, side: Option<Side>, percent: u64| {
            let mut entry = entry.clone();
            side.into_iter().for_each(|side| target.aim(&mut entry, side));
            divided.push(entry);
            parts.push(shares[at] * percent);
        };
        if target.side_of(entry).is_none() {
            push(entry, None, 100);
            continue;
        }
        if shares[at] * percent > 0 {
            push(patterns[at], Some(Side::Canary), percent);
        }
        push(entry, Some(Side::Stable), 100 - percent);
    }
    if divided.len() != route.len() || !displaced.is_empty() {
        divided.iter_mut().zip(weights::exact(&parts)?).for_each(|(entry, weight)| entry.set(&["weight"], weight));
    }
    let undo = Undo { was: slots(route, target), wrote: slots(&divided, target), displaced };
    Ok((divided, undo))
}

/// Whether the entry at `at` is a canary twin as we write them.
fn is_twin(route: &[Value], at: usize, target: &RouteTarget) -> bool {
    let (Some(canary), Some(stable)) = (route.get(at), route.get(at + 1)) else { return false };
    let bare = |entry: &Value| {
        let mut entry = entry.clone();
        target.aim(&mut entry, Side::Canary);
        entry.unset(&["weight"]);
        entry
    };
    target.side_of(stable) == Some(Side::Stable) && weights::written(canary) > 0 && bare(canary) == bare(stable)
}

/// Hands the weight of each canary entry that is `ours` to the nearest stable entry, or makes it one.
fn join(route: &mut Vec<Value>, target: &RouteTarget, ours: impl Fn(&[Value], usize) -> bool) {
    for at in (0..route.len()).rev() {
        if target.side_of(&route[at]) != Some(Side::Canary) || !ours(route, at) {
            continue;
        }
        let stable = |other: &usize| target.side_of(&route[*other]) == Some(Side::Stable);
        let near = (at + 1..route.len()).chain((0..at).rev()).filter(stable);
        match near
            .clone()
            .find(|other| same_port(&route[*other], &route[at]))
            .or(near.min_by_key(|o| o.abs_diff(at + 1)))
        {
            Some(heir) => {
                let sum = weights::written(&route[heir]) + weights::written(&route[at]);
                route[heir].set(&["weight"], sum);
                route.remove(at);
            }
            None => target.aim(&mut route[at], Side::Stable),
        }
    }
}

/// The route without our edits. With no `undo`, it only stops naming what the release made.
pub(super) fn restore(route: &[Value], target: &RouteTarget, own: Own, undo: Option<&Undo>) -> Vec<Value> {
    let now = slots(route, target);
    if undo.is_some_and(|undo| now == undo.was && now != undo.wrote) {
        return route.to_vec();
    }
    let users = |route: &[Value], at: usize| {
        own.canary && (!target.subsets || subset_of(&route[at]) == target.original_names.canary)
    };
    let before_stable = |at: usize| now.get(at + 1).is_some_and(|next| next.0 == Some(Side::Stable));
    // A canary entry of the user's, where we put none, shows that they have written the route anew.
    let anew = (0..now.len()).any(|at| is_canary(&now[at]) && users(route, at) && !before_stable(at));
    let undo = undo.filter(|_| !anew);
    let mut route = route.to_vec();
    join(&mut route, target, |route, at| undo.is_some() || !users(route, at) || is_twin(route, at, target));

    let stayed = undo.map(Undo::stayed).unwrap_or_default();
    let same_entries =
        route.iter().map(|entry| target.side_of(entry).is_some()).eq(stayed.iter().map(|s| s.0.is_some()));
    let mut earlier = stayed.iter().filter(|slot| slot.0.is_some());
    for entry in route.iter_mut().filter(|entry| target.side_of(entry) == Some(Side::Stable)) {
        match earlier.next() {
            Some((Some(Side::Canary), ..)) if !target.subsets => target.aim(entry, Side::Canary),
            _ if !target.subsets || subset_of(entry) != target.names.stable => {}
            Some((_, subset, _)) => set_subset(entry, subset),
            None => set_subset(entry, if own.stable { &target.original_names.stable } else { "" }),
        }
    }
    let Some(undo) = undo else { return route };

    let weights: Vec<u64> = route.iter().map(weights::written).collect();
    let untouched = same_entries
        && (route.len() == 1
            || weights::reduced(&weights) == weights::reduced(&undo.weights(true))
            || weights == undo.weights(false));
    // Where we left the weights alone, they are the user's in any case.
    let reweighted = undo.wrote.len() != undo.was.len() || !undo.displaced.is_empty();
    if untouched && reweighted {
        route.iter_mut().zip(&stayed).for_each(|(entry, slot)| put(entry, &["weight"], slot.2.into()));
    }
    for (at, entry) in &undo.displaced {
        let mut entry = entry.clone();
        if !untouched {
            // Its weight is in the stable entry's now. A lone entry needs one of its own once it has company.
            entry.set(&["weight"], 0);
            if let [lone] = route.as_mut_slice() {
                lone.set(&["weight"], 100);
            }
        }
        route.insert((*at).min(route.len()), entry);
    }
    route
}
