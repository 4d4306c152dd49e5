//! A change to Istio's objects as the lines of a diff of their specs.

use std::collections::BTreeMap;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::preview::ObjectChange;
use super::virtual_service::is_copy;
use crate::api::Object;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DiffLineKind {
    /// The kind and name of the object whose lines follow.
    Object,
    Context,
    Removed,
    Added,
    /// Unchanged lines are left out here.
    Gap,
}

/// One line of YAML, without a sign, and safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DiffLine {
    pub(crate) kind: DiffLineKind,
    pub(crate) text: String,
}

impl DiffLineKind {
    /// What goes before the text, so that the diff reads without colour.
    pub(crate) fn sign(self) -> &'static str {
        match self {
            DiffLineKind::Object => "",
            DiffLineKind::Context | DiffLineKind::Gap => "  ",
            DiffLineKind::Removed => "- ",
            DiffLineKind::Added => "+ ",
        }
    }
}

/// Enough to see which rule or subset a change is in.
const CONTEXT: usize = 5;

/// Rules that are compared at a time. A step changes every rule, and such a diff costs the square of its length.
const BATCH: usize = 16;

fn line(kind: DiffLineKind, text: &str) -> DiffLine {
    DiffLine { kind, text: text::line(text).into_owned() }
}

/// Empty if no spec changes. A step changes nothing else but our own annotations.
pub(crate) fn lines(changes: &[ObjectChange]) -> Vec<DiffLine> {
    let mut lines = Vec::new();
    for ObjectChange { before, after } in changes {
        if before["spec"] == after["spec"] {
            continue;
        }
        lines.push(line(DiffLineKind::Object, &format!("{} {}", after["kind"].text(), after.name())));
        if before.is_null() {
            lines.extend(yaml(&after["spec"]).lines().map(|text| line(DiffLineKind::Added, text)));
        } else {
            lines.extend(between(&before["spec"], &after["spec"]));
        }
    }
    lines
}

/// With its keys sorted, as the API server and kubectl give them.
pub(crate) fn yaml(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    serde_saphyr::to_string(&value).unwrap_or_else(|_| format!("{value:#}"))
}

/// The lines at which the YAML of a spec may be cut, after every [`BATCH`] items of its lists.
///
/// A step neither adds nor moves rules other than its copies, so the parts of two versions hold the same rules.
fn batch_ends(spec: &Value, lines: &[&str]) -> Vec<usize> {
    let lists: BTreeMap<_, _> = spec.fields().collect();
    let items = lists.into_values().flat_map(Value::items);
    let item_starts = (0..lines.len()).filter(|index| lines[*index].starts_with("- "));
    // An item ends where the next starts.
    let item_ends = items.zip(item_starts.skip(1)).filter(|(item, _)| !is_copy(item)).map(|(_, end)| end);
    item_ends.skip(BATCH - 1).step_by(BATCH).collect()
}

/// The difference between any two values. The order of keys does not count.
pub(crate) fn between(before: &Value, after: &Value) -> Vec<DiffLine> {
    let texts = [before, after].map(yaml);
    let [old, new] = texts.each_ref().map(|text| text.split_terminator('\n').collect::<Vec<_>>());
    let batch_ends = batch_ends(before, &old).into_iter().zip(batch_ends(after, &new));
    let mut all = Vec::new();
    let (mut old_start, mut new_start) = (0, 0);
    for (old_end, new_end) in batch_ends.chain([(old.len(), new.len())]) {
        let diff = TextDiff::from_slices(&old[old_start..old_end], &new[new_start..new_end]);
        for change in diff.iter_all_changes() {
            let kind = match change.tag() {
                ChangeTag::Equal => DiffLineKind::Context,
                ChangeTag::Delete => DiffLineKind::Removed,
                ChangeTag::Insert => DiffLineKind::Added,
            };
            all.push(line(kind, change.value()));
        }
        old_start = old_end;
        new_start = new_end;
    }
    near_changes(&all)
}

/// The lines within [`CONTEXT`] of a change.
fn near_changes(all: &[DiffLine]) -> Vec<DiffLine> {
    let mut lines = Vec::new();
    let mut skipped = false;
    for (index, current) in all.iter().enumerate() {
        let around = &all[index.saturating_sub(CONTEXT)..all.len().min(index + CONTEXT + 1)];
        if around.iter().all(|line| line.kind == DiffLineKind::Context) {
            skipped = true;
            continue;
        }
        if skipped {
            lines.push(line(DiffLineKind::Gap, "..."));
            skipped = false;
        }
        lines.push(current.clone());
    }
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_spec_is_compared_rule_by_rule() {
        let rule = |n: usize, name: &str| json!({"name": format!("r{n}{name}"), "route": [{"weight": n}]});
        let before = json!({"hosts": ["web"], "http": (0..100).map(|n| rule(n, "")).collect::<Value>()});
        let with_copies = |copied: &dyn Fn(usize) -> bool| {
            let pair = |n| copied(n).then(|| rule(n, ".rollscope-canary")).into_iter().chain([rule(n, "")]);
            json!({"hosts": ["web"], "http": (0..100).flat_map(pair).collect::<Value>()})
        };
        let count = |lines: &[DiffLine], kind| lines.iter().filter(|line| line.kind == kind).count();
        let kinds = [DiffLineKind::Added, DiffLineKind::Removed, DiffLineKind::Context, DiffLineKind::Gap];

        let after = with_copies(&|_| true);
        assert_eq!(batch_ends(&after, &yaml(&after).lines().collect::<Vec<_>>())[..2], [3 + 15 * 6, 3 + 31 * 6]);
        assert_eq!(kinds.map(|kind| count(&between(&before, &after), kind)), [300, 0, 303, 0]);
        // Context reaches across a cut.
        let lines = between(&before, &with_copies(&|n| n == 15 || n == 50));
        assert_eq!(kinds.map(|kind| count(&lines, kind)), [6, 0, 4 * CONTEXT, 2]);
    }
}
