//! What we wrote into a VirtualService, and what others have done to it since.

use std::collections::BTreeSet;

use serde_json::Value;

use super::edit_record::{EditRecord, RuleEdit};
use super::route_edit::side_weights;
use super::rules::PROTOCOLS;
use crate::api::{Object, Retries, Side, Sides};
use crate::routing::record::digest;
use crate::routing::target::{RouteTarget, Split, SubsetNames, subset_of, subsets_of};

/// What the record on a VirtualService says was written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WrittenRoutes {
    pub(crate) split: Split,
    pub(crate) names: SubsetNames,
    pub(crate) extra_subsets: BTreeSet<String>,
    pub(crate) retries: Retries,
}

impl WrittenRoutes {
    /// Every subset that stands for a side.
    pub(crate) fn subsets_of(&self, side: Side) -> Vec<String> {
        subsets_of(side, &self.names, &self.extra_subsets)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Drift {
    None,
    /// It was changed, but our edits are intact.
    Edited,
    /// Someone took the canary's weight away by hand.
    Zeroed,
    /// Our edits are undone or changed, wholly or in part.
    Reset,
}

pub(crate) fn written(vs: &Value) -> Option<WrittenRoutes> {
    let record = EditRecord::load(vs)?;
    let RouteTarget { names, extra_subsets, retries, .. } = record.target;
    Some(WrittenRoutes { split: record.split, names, extra_subsets, retries })
}

/// `None` also when there is no record.
pub(crate) fn drift(vs: &Value) -> Drift {
    let Some(record) = EditRecord::load(vs) else { return Drift::None };
    if record.spec_digest == digest(&vs["spec"]) {
        return Drift::None;
    }
    let target = &record.target;
    let (mut rules_found, mut copies_found) = (0, 0);
    let mut is_changed = false;
    for protocol in PROTOCOLS {
        let rules = vs["spec"][protocol].items();
        for (rule, edit) in rules.iter().zip(record.edits_of(protocol, rules, target)) {
            let route = rule["route"].items();
            if record.is_added_rule(rule, target) {
                let Sides { stable, canary } = side_weights(route, target);
                if canary == 0 && route.iter().any(|entry| target.side_of(entry) == Some(Side::Canary)) {
                    return Drift::Zeroed;
                }
                copies_found += 1;
                is_changed |= stable > 0 || canary == 0 || !record.has_copy_like(rule);
            } else if let Some(edit) = edit {
                if edit.route.is_zeroed(route, target) {
                    return Drift::Zeroed;
                }
                rules_found += 1;
                is_changed |= !is_intact(rule, edit, target, &record.split);
            }
        }
    }
    let rules_gone = record.rule_count().saturating_sub(rules_found);
    let all_rules_gone = rules_found == 0 && rules_gone > 0;
    // A copy may go with the rule that it was made from, but not alone.
    let lost_a_copy = copies_found + rules_gone < record.copies.len();
    if is_changed || all_rules_gone || lost_a_copy { Drift::Reset } else { Drift::Edited }
}

/// Whether a rule still has the share, the subsets and the retries that we gave it.
fn is_intact(rule: &Value, edit: &RuleEdit, target: &RouteTarget, split: &Split) -> bool {
    let route = rule["route"].items();
    let Sides { stable, canary } = side_weights(route, target);
    let has_our_subset =
        |entry| target.side_of(entry).is_none_or(|side| subset_of(entry) == target.subset_for(side, entry));
    canary * 100 == (stable + canary) * u64::from(split.percent())
        && (!target.subsets || route.iter().all(has_our_subset))
        && edit.retries.as_ref().is_none_or(|[original, _]| rule["retries"] != *original)
}
