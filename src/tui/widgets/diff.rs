//! A unified diff in colour.

use ratatui::text::Line;

use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};

/// If the diff has more than `room` lines, only one line of context stays on each side of a change.
pub(crate) fn diff_lines(theme: &Theme, diff: &[String], room: u16) -> Vec<Line<'static>> {
    let is_change = |index: usize| diff.get(index).is_some_and(|line| line.starts_with(['+', '-']));
    let mut lines = Vec::new();
    let mut skipped = false;
    let mut last_role = None;
    for (index, line) in diff.iter().enumerate() {
        let role = match line.chars().next() {
            Some('+') => Role::Added,
            Some('-') => Role::Removed,
            Some(' ') => Role::Muted,
            _ => Role::Strong,
        };
        let is_context = role == Role::Muted;
        if is_context && diff.len() > room.into() && !is_change(index + 1) && !is_change(index.saturating_sub(1)) {
            skipped = true;
            continue;
        }
        if skipped && is_context && last_role == Some(Role::Muted) {
            lines.push(theme.line(Role::Muted, format!("  {}", glyph::ELLIPSIS)));
        }
        lines.push(theme.line(role, line));
        skipped = false;
        last_role = Some(role);
    }
    lines
}
