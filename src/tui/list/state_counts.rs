//! The panel that counts the Rollouts in each state.

use std::cmp::Reverse;
use std::mem;

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::cluster::{ReleaseList, WatchHealth};
use crate::release::ReleaseState;
use crate::tui::glyph;
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, gap, gauge, labels, spaced};

const LABEL_AND_COUNT_WIDTH: usize = 28;

/// The states that need a person come first, and the quiet ones last. Within that, the commonest comes first.
pub(super) struct StateCounts(Vec<(ReleaseState, usize)>);

impl StateCounts {
    pub(super) fn of(list: &ReleaseList) -> StateCounts {
        let mut counts: Vec<(ReleaseState, usize)> = Vec::new();
        for row in &list.rows {
            match counts.iter_mut().find(|(state, _)| mem::discriminant(state) == mem::discriminant(&row.state)) {
                Some((_, count)) => *count += 1,
                None => counts.push((row.state, 1)),
            }
        }
        let is_quiet = |state| matches!(labels::state_role(state), Role::Good | Role::Muted);
        counts.sort_by_key(|(state, count)| (!state.needs_person(), is_quiet(*state), Reverse(*count), state.label()));
        StateCounts(counts)
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, area: Rect, list: &ReleaseList) {
        let theme = canvas.theme;
        let inside = canvas.panel(area, Role::Border, theme.span(Role::Strong, "By state"));
        if *list.health.overall() == WatchHealth::Loading {
            canvas.placeholder(inside, Role::Muted, "Counting", "");
            return;
        }
        let count_line = |mut line: Line<'static>, role, count: usize| {
            let width = LABEL_AND_COUNT_WIDTH.saturating_sub(line.width());
            line.extend([theme.span(Role::Strong, format!("{count:>width$}")), gap(2)]);
            let percent = 100.0 * count as f64 / list.rows.len() as f64;
            line.extend(gauge(
                theme,
                role,
                percent,
                usize::from(inside.width).saturating_sub(LABEL_AND_COUNT_WIDTH + 2),
            ));
            line
        };
        let room = usize::from(inside.height);
        let (shown, others) = self.0.split_at(if self.0.len() > room { room.saturating_sub(1) } else { self.0.len() });
        let mut lines = Vec::new();
        for &(state, count) in shown {
            lines.push(count_line(labels::state(theme, state), labels::state_role(state), count));
        }
        if !others.is_empty() {
            let label = theme.line(Role::Muted, format!("{} other states", glyph::ELLIPSIS));
            lines.push(count_line(label, Role::Muted, others.iter().map(|(_, count)| count).sum()));
        }
        if lines.len() * 2 <= room {
            lines = spaced(lines, 2).collect();
            lines.insert(0, Line::default());
        }
        canvas.lines(inside, lines);
    }
}
