//! A change to Istio's objects as the lines of a diff of their specs.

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

/// Empty if no spec changes. A step changes nothing else but our own annotations.
pub(crate) fn lines(changes: &[Change]) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut push = |kind, text: &str| lines.push(Line { kind, text: text::line(text).into_owned() });
    for Change { before, after } in changes.iter().filter(|change| change.before["spec"] != change.after["spec"]) {
        push(LineKind::Object, &format!("{} {}", after["kind"].text(), after.name()));
        let [old, new] = [before, after].map(|object| {
            // The API server sorts keys, and the order in which we added ours is no change.
            let mut spec = object["spec"].clone();
            spec.sort_all_objects();
            serde_saphyr::to_string(&spec).unwrap_or_else(|_| format!("{spec:#}"))
        });
        let diff = TextDiff::from_lines(&old, &new);
        for (index, hunk) in diff.grouped_ops(CONTEXT).iter().enumerate() {
            if index > 0 || hunk.first().is_some_and(|op| op.old_range().start > 0) {
                push(LineKind::Gap, "...");
            }
            for line in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
                let kind = match line.tag() {
                    ChangeTag::Equal => LineKind::Context,
                    ChangeTag::Delete => LineKind::Removed,
                    ChangeTag::Insert => LineKind::Added,
                };
                push(kind, line.value().trim_end_matches('\n'));
            }
        }
    }
    lines
}
