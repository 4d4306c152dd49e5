//! The record on a VirtualService, and finding its rules again after others have edited the object.
//!
//! It holds no copy of the spec: only digests to know each rule by, and each distinct edit once.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::route::{self, Own, Undo};
use super::{is_copy, is_released};
use crate::api::object::Object;
use crate::api::params::Retries;
use crate::routing::record::digest;
use crate::routing::{RouteTarget, Split, SubsetNames};

#[derive(Serialize, Deserialize)]
pub(super) struct EditRecord {
    namespace: String,
    service: String,
    subsets: bool,
    names: SubsetNames,
    home: SubsetNames,
    retries: Retries,
    pub(super) split: Split,
    pub(super) own: Own,
    /// The digest of the spec as written.
    pub(super) spec: u32,
    edits: Vec<Edit>,
    /// For each protocol, the release's rules in order: the three digests of a [`RuleFingerprint`], and an index into `edits`.
    rules: BTreeMap<String, Vec<(u32, u32, u32, usize)>>,
    /// The digests of the conditions of the rules that a match step added.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) copies: Vec<u32>,
    /// While it is written, the index of each of `edits`.
    #[serde(skip)]
    noted: HashMap<Edit, usize>,
    /// Once it is read, `copies` for looking up.
    #[serde(skip)]
    copied: OnceCell<HashSet<u32>>,
}

/// What was done to one rule.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Edit {
    #[serde(flatten)]
    pub(super) route: Undo,
    /// Before and after, if they differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) retries: Option<[Value; 2]>,
}

/// Digests to know a rule by, since rules have no identity. An absent part is 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RuleFingerprint {
    name: u32,
    pub(super) conditions: u32,
    /// Everything else that we never edit.
    rest: u32,
}

impl RuleFingerprint {
    pub(super) fn of(rule: &Value) -> RuleFingerprint {
        let part = |value: &Value| if value.is_null() { 0 } else { digest(value) };
        let fields = rule.as_object().into_iter().flatten();
        let rest = fields.filter(|(key, _)| !["name", "match", "route", "retries"].contains(&key.as_str()));
        let rest = rest.fold(0, |sum: u32, (_, value)| sum.wrapping_add(part(value)));
        RuleFingerprint { name: part(&rule["name"]), conditions: part(&rule["match"]), rest }
    }
}

/// What must agree for a rule to be the recorded one, and whether its route must also look as we wrote it.
type Pass = (fn(RuleFingerprint) -> Option<RuleFingerprint>, bool);

/// The surest evidence comes first. Within a pass, equals pair up in order.
const PASSES: [Pass; 6] = [
    (Some, true),
    (Some, false),
    (|mark| (mark.name != 0).then_some(RuleFingerprint { conditions: 0, rest: 0, ..mark }), false),
    (|mark| Some(RuleFingerprint { name: 0, rest: 0, ..mark }), false),
    (|mark| Some(RuleFingerprint { name: 0, conditions: 0, ..mark }), true),
    (|_| Some(RuleFingerprint { name: 0, conditions: 0, rest: 0 }), true),
];

impl EditRecord {
    pub(super) fn new(target: &RouteTarget, split: &Split, own: Own) -> EditRecord {
        let RouteTarget { namespace, service, subsets, names, original_names: home, retries, .. } = target.clone();
        let (split, edits, rules, copies) = (split.clone(), Vec::new(), BTreeMap::new(), Vec::new());
        let (spec, noted, copied) = Default::default();
        EditRecord {
            namespace,
            service,
            subsets,
            names,
            home,
            retries,
            split,
            own,
            spec,
            edits,
            rules,
            copies,
            noted,
            copied,
        }
    }

    /// The target that was written for. Routes have no use for its label.
    pub(super) fn target(&self) -> RouteTarget {
        RouteTarget {
            namespace: self.namespace.clone(),
            service: self.service.clone(),
            label: "",
            subsets: self.subsets,
            names: self.names.clone(),
            original_names: self.home.clone(),
            retries: self.retries,
        }
    }

    pub(super) fn note(&mut self, protocol: &str, rule: &Value, edit: Edit) {
        let index = *self.noted.entry(edit).or_insert_with_key(|edit| {
            self.edits.push(edit.clone());
            self.edits.len() - 1
        });
        let RuleFingerprint { name, conditions, rest } = RuleFingerprint::of(rule);
        self.rules.entry(protocol.to_owned()).or_default().push((name, conditions, rest, index));
    }

    pub(super) fn rule_count(&self) -> usize {
        self.rules.values().map(Vec::len).sum()
    }

    /// Whether a match step added this rule, even if it has been given another name since.
    pub(super) fn added(&self, rule: &Value, target: &RouteTarget) -> bool {
        let canary_only = || matches!(route::shares(rule["route"].items(), target), [0, 1..=u64::MAX]);
        is_copy(rule) || (!self.copies.is_empty() && canary_only() && self.has_copy_like(rule))
    }

    pub(super) fn has_copy_like(&self, rule: &Value) -> bool {
        self.copied
            .get_or_init(|| self.copies.iter().copied().collect())
            .contains(&RuleFingerprint::of(rule).conditions)
    }

    /// For each of `rules`, the edit that was made to it. A rule that someone else added has none.
    pub(super) fn edits_of(&self, protocol: &str, rules: &[Value], target: &RouteTarget) -> Vec<Option<&Edit>> {
        let recorded = self.rules.get(protocol).into_iter().flatten();
        let known = |&(name, conditions, rest, edit): &_| {
            Some((RuleFingerprint { name, conditions, rest }, self.edits.get::<usize>(edit)?))
        };
        let mut unclaimed: Vec<Option<(RuleFingerprint, &Edit)>> = recorded.map(known).collect();
        let ours = rules.iter().enumerate().filter(|(_, rule)| is_released(rule, target) && !self.added(rule, target));
        let mut open: Vec<_> = ours
            .map(|(index, rule)| (index, RuleFingerprint::of(rule), route::slots(rule["route"].items(), target)))
            .collect();
        let mut found = vec![None; rules.len()];
        for (key, strict) in PASSES {
            let mut queues: HashMap<RuleFingerprint, VecDeque<usize>> = HashMap::new();
            for (at, mark) in unclaimed.iter().enumerate().filter_map(|(at, entry)| Some((at, key(entry.as_ref()?.0)?)))
            {
                queues.entry(mark).or_default().push_back(at);
            }
            // Queues only shrink, so a route that nothing in one stood for is not sought there again.
            let (mut unwritten, mut unknown) = (HashSet::new(), HashSet::new());
            open.retain(|(index, mark, slots)| {
                let Some((mark, queue)) = key(*mark).and_then(|it| Some((it, queues.get_mut(&it)?))) else {
                    return true;
                };
                let first = |missed: &mut HashSet<_>, test: &dyn Fn(&Undo) -> bool| {
                    let sought = (mark, slots.clone());
                    if missed.contains(&sought) {
                        return None;
                    }
                    let place = queue.iter().position(|at| unclaimed[*at].is_some_and(|(_, edit)| test(&edit.route)));
                    missed.extend(place.is_none().then_some(sought));
                    place
                };
                let place = first(&mut unwritten, &|undo| undo.stands(slots))
                    .or_else(|| first(&mut unknown, &|undo| !strict || undo.left_a_canary_in(slots)));
                found[*index] = place.and_then(|place| unclaimed[queue.remove(place)?].take()).map(|(_, edit)| edit);
                found[*index].is_none()
            });
        }
        found
    }
}
