//! Dividing one rule's `route` between the sides, and joining it again.
//!
//! Each of the release's entries stays and points at stable, with weight 0 at 100%. Its canary entry goes right *before*
//! it. People write stable first, so this order tells our pairs from theirs even when the record is lost.

use serde_json::Value;

use super::route_edit::{RouteEdit, RouteEntry};
use crate::api::{Object, Side, Sides, put};
use crate::routing::target::{RouteTarget, RuleError, set_subset, subset_of};
use crate::routing::weights;

/// Which sides the user's own routes name. One that they do not name may vanish with the release.
pub(super) type UserSides = Sides<bool>;

impl UserSides {
    pub(super) const UNKNOWN: UserSides = UserSides { stable: true, canary: true };

    pub(super) fn named_in<'a>(entries: impl Iterator<Item = &'a Value>, target: &RouteTarget) -> UserSides {
        let mut sides = UserSides { stable: false, canary: false };
        for entry in entries {
            match target.side_of(entry) {
                _ if target.extra_subset(subset_of(entry)).is_some() => {}
                Some(Side::Stable) => sides.stable |= !subset_of(entry).is_empty(),
                Some(Side::Canary) => sides.canary = true,
                None => {}
            }
        }
        sides
    }
}

/// Whether two of the release's entries can be the two sides of one destination.
fn are_sides_of_one(a: &Value, b: &Value, target: &RouteTarget) -> bool {
    let extra = |entry| target.extra_subset(subset_of(entry)).map(|(name, _)| name);
    a["destination"]["port"] == b["destination"]["port"] && extra(a) == extra(b)
}

fn indexes_of(side: Side, route: &[Value], target: &RouteTarget) -> Vec<usize> {
    (0..route.len()).filter(|index| target.side_of(&route[*index]) == Some(side)).collect()
}

/// Gives the canary `percent` of the release's share of a route.
pub(super) fn divide(
    route: &[Value],
    target: &RouteTarget,
    percent: u64,
) -> Result<(Vec<Value>, RouteEdit), RuleError> {
    let mut shares = weights::effective(route);
    let stable_indexes = indexes_of(Side::Stable, route, target);
    // A canary entry of the user's gives its weight to the stable entry of its port, and is the template for ours.
    let mut canary_templates: Vec<&Value> = route.iter().collect();
    let mut displaced = Vec::new();
    for index in indexes_of(Side::Canary, route, target) {
        let entry = &route[index];
        if let Some(&stable) = stable_indexes.iter().find(|stable| are_sides_of_one(&route[**stable], entry, target)) {
            shares[stable] += shares[index];
            canary_templates[stable] = entry;
        } else if shares[index] > 0 || stable_indexes.is_empty() {
            continue;
        }
        displaced.push((index, entry.clone()));
    }

    let (mut divided, mut parts) = (Vec::new(), Vec::new());
    for (index, entry) in route.iter().enumerate() {
        if displaced.iter().any(|(displaced, _)| *displaced == index) {
            continue;
        }
        let share = shares[index];
        if target.side_of(entry).is_none() {
            divided.push(entry.clone());
            parts.push(share * 100);
            continue;
        }
        if share * percent > 0 {
            divided.push(target.pointed_at(Side::Canary, canary_templates[index]));
            parts.push(share * percent);
        }
        divided.push(target.pointed_at(Side::Stable, entry));
        parts.push(share * (100 - percent));
    }
    // Where no entry came or went, the user's weights stay as they are.
    if divided.len() != route.len() || !displaced.is_empty() {
        for (entry, weight) in divided.iter_mut().zip(weights::exact(&parts)?) {
            entry.set(&["weight"], weight);
        }
    }
    let original = RouteEntry::list(route, target);
    let written = RouteEntry::list(&divided, target);
    Ok((divided, RouteEdit { original, written, displaced }))
}

/// The route without our edits. With no record of the `edit`, it only stops naming what the release made.
pub(super) fn restore(
    route: &[Value],
    target: &RouteTarget,
    user_sides: UserSides,
    mut edit: Option<&RouteEdit>,
) -> Vec<Value> {
    let mut route = route.to_vec();
    let now = RouteEntry::list(&route, target);
    if edit.is_some_and(|edit| now == edit.original && now != edit.written) {
        return route;
    }
    let may_be_users =
        |canary: &Value| user_sides.canary && (!target.subsets || subset_of(canary) == target.original_names.canary);
    let canary_indexes = indexes_of(Side::Canary, &route, target);
    // A canary entry of the user's, where we put none, shows that they have written the route anew.
    let precedes_stable = |index: usize| now.get(index + 1).is_some_and(|next| next.side == Some(Side::Stable));
    if canary_indexes.iter().any(|&index| may_be_users(&route[index]) && !precedes_stable(index)) {
        edit = None;
    }
    for index in canary_indexes.into_iter().rev() {
        if edit.is_some() || !may_be_users(&route[index]) || starts_our_pair(&route[index..], target) {
            merge_into_stable(&mut route, index, target);
        }
    }

    let kept = edit.map(RouteEdit::kept_entries).unwrap_or_default();
    let has_same_entries =
        route.iter().map(|entry| target.side_of(entry).is_some()).eq(kept.iter().map(|entry| entry.side.is_some()));
    restore_destinations(&mut route, &kept, target, user_sides);
    let Some(edit) = edit else { return route };

    let weights: Vec<u64> = route.iter().map(weights::written).collect();
    let is_untouched = has_same_entries && edit.explains(&weights);
    let we_set_weights = edit.written.len() != edit.original.len() || !edit.displaced.is_empty();
    if is_untouched && we_set_weights {
        for (entry, original) in route.iter_mut().zip(&kept) {
            put(entry, &["weight"], original.weight.into());
        }
    }
    for (index, entry) in &edit.displaced {
        let mut entry = entry.clone();
        if !is_untouched {
            // Its weight is in the stable entry's now. An entry that was alone needs a weight once it is not.
            entry.set(&["weight"], 0);
            if let [only] = route.as_mut_slice() {
                only.set(&["weight"], 100);
            }
        }
        route.insert((*index).min(route.len()), entry);
    }
    route
}

/// Whether these entries begin with a canary entry and its stable one, as we write them.
fn starts_our_pair(entries: &[Value], target: &RouteTarget) -> bool {
    let [canary, stable, ..] = entries else { return false };
    let comparable = |entry: &Value| {
        let mut entry = target.pointed_at(Side::Canary, entry);
        entry.unset(&["weight"]);
        entry
    };
    target.side_of(stable) == Some(Side::Stable)
        && weights::written(canary) > 0
        && comparable(canary) == comparable(stable)
}

/// Gives a canary entry's weight to a stable entry: the next with its port, or else the nearest. Without any, it
/// becomes a stable entry itself.
fn merge_into_stable(route: &mut Vec<Value>, canary: usize, target: &RouteTarget) {
    let after_then_before = (canary + 1..route.len()).chain((0..canary).rev());
    let candidates: Vec<usize> =
        after_then_before.filter(|index| target.side_of(&route[*index]) == Some(Side::Stable)).collect();
    let with_same_port = candidates.iter().find(|index| are_sides_of_one(&route[**index], &route[canary], target));
    let nearest = candidates.iter().min_by_key(|index| index.abs_diff(canary + 1));
    let Some(&stable) = with_same_port.or(nearest) else {
        route[canary] = target.pointed_at(Side::Stable, &route[canary]);
        return;
    };
    let sum = weights::written(&route[stable]) + weights::written(&route[canary]);
    route[stable].set(&["weight"], sum);
    route.remove(canary);
}

/// Points each stable entry back at what the user had there. `kept` are their entries, as far as those are known.
fn restore_destinations(route: &mut [Value], kept: &[&RouteEntry], target: &RouteTarget, user_sides: UserSides) {
    // An entry for an extra subset keeps its name throughout.
    let is_extra = |subset: &str| target.extra_subset(subset).is_some();
    let names_subsets = user_sides.stable || !target.extra_subsets.is_empty();
    let usual_subset = if names_subsets { target.original_names.stable.as_str() } else { "" };
    let mut originals = kept.iter().filter(|entry| entry.side.is_some() && !is_extra(&entry.subset));
    for entry in route {
        if target.side_of(entry) != Some(Side::Stable) || is_extra(subset_of(entry)) {
            continue;
        }
        let original = originals.next();
        if !target.subsets {
            if original.is_some_and(|original| original.is_canary()) {
                *entry = target.pointed_at(Side::Canary, entry);
            }
        } else if subset_of(entry) == target.names.stable {
            set_subset(entry, original.map_or(usual_subset, |original| &original.subset));
        }
    }
}
