//! A change to Istio's objects as the lines of a diff of their specs.

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::preview::Change;
use crate::api::object::Object;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LineKind {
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
pub(crate) struct Line {
    pub(crate) kind: LineKind,
    pub(crate) text: String,
}

impl LineKind {
    /// What goes before the text, so that the diff reads without colour.
    pub(crate) fn sign(self) -> &'static str {
        match self {
            LineKind::Object => "",
            LineKind::Context | LineKind::Gap => "  ",
            LineKind::Removed => "- ",
            LineKind::Added => "+ ",
        }
    }
}

/// Enough to see which rule or subset a change is in.
const CONTEXT: usize = 5;

fn line(kind: LineKind, text: &str) -> Line {
    Line { kind, text: text::line(text).into_owned() }
}

/// Empty if no spec changes. A step changes nothing else but our own annotations.
pub(crate) fn lines(changes: &[Change]) -> Vec<Line> {
    let mut lines = Vec::new();
    for Change { before, after } in changes.iter().filter(|change| change.before["spec"] != change.after["spec"]) {
        lines.push(line(LineKind::Object, &format!("{} {}", after["kind"].text(), after.name())));
        lines.extend(between(&before["spec"], &after["spec"]));
    }
    lines
}

/// With its keys sorted, as the API server and kubectl give them.
pub(crate) fn yaml(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    serde_saphyr::to_string(&value).unwrap_or_else(|_| format!("{value:#}"))
}

/// The difference between any two values. The order of keys is none.
pub(crate) fn between(old: &Value, new: &Value) -> Vec<Line> {
    let (old, new, mut lines) = (yaml(old), yaml(new), Vec::new());
    let diff = TextDiff::from_lines(&old, &new);
    for (index, hunk) in diff.grouped_ops(CONTEXT).iter().enumerate() {
        if index > 0 || hunk.first().is_some_and(|op| op.old_range().start > 0) {
            lines.push(line(LineKind::Gap, "..."));
        }
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let kind = match change.tag() {
                ChangeTag::Equal => LineKind::Context,
                ChangeTag::Delete => LineKind::Removed,
                ChangeTag::Insert => LineKind::Added,
            };
            lines.push(line(kind, change.value().trim_end_matches('\n')));
        }
    }
    lines
}
