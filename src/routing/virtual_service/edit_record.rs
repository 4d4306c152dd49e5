//! The record on a VirtualService, and finding its rules again after others have edited the object.
//!
//! It holds no copy of the spec: only digests to know each rule by, and each distinct edit once. Clusters store it, so
//! its serialized names and its digests must not change.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::route::UserSides;
use super::route_edit::{RouteEdit, RouteEntry, side_weights};
use super::rules::{is_copy, is_released};
use crate::api::{Object, Sides, keys};
use crate::routing::record::{self, digest};
use crate::routing::target::{RouteTarget, Split};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct EditRecord {
    /// What it was written for, less the label, for which routes have no use.
    #[serde(flatten)]
    pub(super) target: RouteTarget,
    pub(super) split: Split,
    #[serde(rename = "own")]
    pub(super) user_sides: UserSides,
    /// Of the spec as written.
    #[serde(rename = "spec")]
    pub(super) spec_digest: u32,
    edits: Vec<RuleEdit>,
    /// For each protocol, the release's rules in order: a [`RuleFingerprint`] and an index into `edits`.
    rules: BTreeMap<String, Vec<(u32, u32, u32, usize)>>,
    /// The digests of the conditions of the rules that a match step added.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) copies: Vec<u32>,
    /// The index of each of `edits`, for writing the record.
    #[serde(skip)]
    edit_indexes: HashMap<RuleEdit, usize>,
    /// `copies` as a set, for reading the record.
    #[serde(skip)]
    copy_set: OnceCell<HashSet<u32>>,
}

/// What was done to one rule.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct RuleEdit {
    #[serde(flatten)]
    pub(super) route: RouteEdit,
    /// Before and after, if they differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) retries: Option<[Value; 2]>,
}

/// Digests to know a rule by, since rules have no identity. An absent part is 0.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct RuleFingerprint {
    name: u32,
    conditions: u32,
    /// Everything else that we never edit.
    rest: u32,
}

impl RuleFingerprint {
    fn of(rule: &Value) -> RuleFingerprint {
        let mut fingerprint = RuleFingerprint::default();
        for (key, value) in rule.fields().filter(|(_, value)| !value.is_null()) {
            match key.as_str() {
                "name" => fingerprint.name = digest(value),
                "match" => fingerprint.conditions = digest(value),
                "route" | "retries" => {}
                _ => fingerprint.rest = fingerprint.rest.wrapping_add(digest(value)),
            }
        }
        fingerprint
    }

    /// With only the parts that are compared. `None` if the rule lacks them.
    fn reduced_to(self, parts: ComparedParts) -> Option<RuleFingerprint> {
        let nothing = RuleFingerprint::default();
        match parts {
            ComparedParts::All => Some(self),
            ComparedParts::Name if self.name == 0 => None,
            ComparedParts::Name => Some(RuleFingerprint { name: self.name, ..nothing }),
            ComparedParts::Conditions => Some(RuleFingerprint { conditions: self.conditions, ..nothing }),
            ComparedParts::Rest => Some(RuleFingerprint { rest: self.rest, ..nothing }),
            ComparedParts::Nothing => Some(nothing),
        }
    }
}

#[derive(Clone, Copy)]
enum ComparedParts {
    All,
    Name,
    Conditions,
    Rest,
    Nothing,
}

/// The ways to tell that a rule is a recorded one, the surest first. Rules that compare equal pair up in order.
///
/// With the flag, its route must also be as we wrote it, or at least still have a canary.
const COMPARISONS: [(ComparedParts, bool); 6] = [
    (ComparedParts::All, true),
    (ComparedParts::All, false),
    (ComparedParts::Name, false),
    (ComparedParts::Conditions, false),
    (ComparedParts::Rest, true),
    (ComparedParts::Nothing, true),
];

impl EditRecord {
    pub(super) fn new(target: &RouteTarget, split: &Split, user_sides: UserSides) -> EditRecord {
        EditRecord { target: target.clone(), split: split.clone(), user_sides, ..EditRecord::default() }
    }

    pub(super) fn load(vs: &Value) -> Option<EditRecord> {
        record::load(vs, keys::ROUTES)
    }

    pub(super) fn add_rule(&mut self, protocol: &str, rule: &Value, edit: RuleEdit) {
        let index = *self.edit_indexes.entry(edit).or_insert_with_key(|edit| {
            self.edits.push(edit.clone());
            self.edits.len() - 1
        });
        let RuleFingerprint { name, conditions, rest } = RuleFingerprint::of(rule);
        self.rules.entry(protocol.to_owned()).or_default().push((name, conditions, rest, index));
    }

    pub(super) fn add_copy(&mut self, copy: &Value) {
        self.copies.push(RuleFingerprint::of(copy).conditions);
    }

    pub(super) fn rule_count(&self) -> usize {
        self.rules.values().map(Vec::len).sum()
    }

    /// Whether a match step added this rule, even if it has been given another name since.
    pub(super) fn is_added_rule(&self, rule: &Value, target: &RouteTarget) -> bool {
        if is_copy(rule) {
            return true;
        }
        if self.copies.is_empty() {
            return false;
        }
        let Sides { stable, canary } = side_weights(rule["route"].items(), target);
        stable == 0 && canary > 0 && self.has_copy_like(rule)
    }

    pub(super) fn has_copy_like(&self, rule: &Value) -> bool {
        let copies = self.copy_set.get_or_init(|| self.copies.iter().copied().collect());
        copies.contains(&RuleFingerprint::of(rule).conditions)
    }

    /// For each of `rules`, the edit that was made to it. A rule that someone else added has none.
    pub(super) fn edits_of(&self, protocol: &str, rules: &[Value], target: &RouteTarget) -> Vec<Option<&RuleEdit>> {
        // By their position in the record.
        let mut unpaired = BTreeMap::new();
        for (position, &(name, conditions, rest, edit)) in self.rules.get(protocol).into_iter().flatten().enumerate() {
            if let Some(edit) = self.edits.get(edit) {
                unpaired.insert(position, (RuleFingerprint { name, conditions, rest }, edit));
            }
        }
        let mut present = Vec::new();
        for (index, rule) in rules.iter().enumerate() {
            if is_released(rule, target) && !self.is_added_rule(rule, target) {
                present.push((index, RuleFingerprint::of(rule), RouteEntry::list(rule["route"].items(), target)));
            }
        }
        let mut found = vec![None; rules.len()];
        for (parts, checks_route) in COMPARISONS {
            let mut candidates = HashMap::<RuleFingerprint, RecordedRules>::new();
            for (position, (fingerprint, edit)) in &unpaired {
                if let Some(key) = fingerprint.reduced_to(parts) {
                    candidates.entry(key).or_default().edits.push_back((*position, edit));
                }
            }
            for (index, fingerprint, route) in &present {
                if found[*index].is_none()
                    && let Some(key) = fingerprint.reduced_to(parts)
                    && let Some(alike) = candidates.get_mut(&key)
                    && let Some((position, edit)) = alike.take_best(route, checks_route)
                {
                    unpaired.remove(&position);
                    found[*index] = Some(edit);
                }
            }
        }
        found
    }
}

/// Recorded rules that compare equal, in order.
#[derive(Default)]
struct RecordedRules<'record, 'route> {
    /// Each with its position in the record.
    edits: VecDeque<(usize, &'record RuleEdit)>,
    /// `edits` only shrinks, so a search that failed is not repeated. That keeps thousands of like rules quick.
    not_written: HashSet<&'route [RouteEntry]>,
    not_found: HashSet<&'route [RouteEntry]>,
}

impl<'record, 'route> RecordedRules<'record, 'route> {
    /// Takes the first that was written with exactly this route, or else the first that may have been.
    fn take_best(&mut self, route: &'route [RouteEntry], checks_route: bool) -> Option<(usize, &'record RuleEdit)> {
        if !self.not_written.contains(route) {
            if let Some(at) = self.edits.iter().position(|(_, edit)| edit.route.written == route) {
                return self.edits.remove(at);
            }
            self.not_written.insert(route);
        }
        if !self.not_found.contains(route) {
            if let Some(at) =
                self.edits.iter().position(|(_, edit)| !checks_route || edit.route.left_a_canary_in(route))
            {
                return self.edits.remove(at);
            }
            self.not_found.insert(route);
        }
        None
    }
}
