//! How many Rollouts are in each state.

use std::cmp::Reverse;
use std::mem::discriminant;

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::cluster::feed::WatchHealth;
use crate::release::state::ReleaseState;
use crate::tui::console::Console;
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, gap, meter};
use crate::tui::{glyph, view};

/// The states that need a person first and the quiet ones last; within that, the commonest first.
pub(in crate::tui) struct Census(Vec<(ReleaseState, usize)>);

impl Census {
    pub(in crate::tui) fn of(states: impl Iterator<Item = ReleaseState>) -> Census {
        let mut counts: Vec<(ReleaseState, usize)> = Vec::new();
        for state in states {
            match counts.iter_mut().find(|(counted, _)| discriminant(counted) == discriminant(&state)) {
                Some((_, count)) => *count += 1,
                None => counts.push((state, 1)),
            }
        }
        let is_quiet = |state| matches!(view::state_role(state), Role::Good | Role::Muted);
        counts.sort_by_key(|(state, count)| (!state.needs_person(), is_quiet(*state), Reverse(*count), state.label()));
        Census(counts)
    }
}

pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console) {
    const LEAD: usize = 28;
    if area.is_empty() {
        return;
    }
    let (theme, listing) = (canvas.theme, &console.list.listing);
    let inside = canvas.panel(area, Role::Border, theme.span(Role::Strong, "By state"));
    if *listing.health.overall() == WatchHealth::Loading {
        return canvas.empty(inside, Role::Muted, "Counting", "");
    }
    let (Census(counts), room) = (console.census(), usize::from(inside.height));
    let (shown, rest) = counts.split_at(if counts.len() > room { room.saturating_sub(1) } else { counts.len() });
    let line = |name, role, count: usize| {
        let mut line = Line::from(vec![name]);
        let width = LEAD.saturating_sub(line.width());
        line.extend([theme.span(Role::Strong, format!("{count:>width$}")), gap(2)]);
        let percent = 100.0 * count as f64 / listing.rows.len() as f64;
        line.extend(meter(theme, role, percent, usize::from(inside.width).saturating_sub(LEAD + 2)));
        line
    };
    let named =
        |(state, count): &(ReleaseState, usize)| line(view::state(theme, *state), view::state_role(*state), *count);
    let mut lines: Vec<_> = shown.iter().map(named).collect();
    if !rest.is_empty() {
        let others = theme.span(Role::Muted, format!("{} other states", glyph::ELLIPSIS));
        lines.push(line(others, Role::Muted, rest.iter().map(|(_, count)| count).sum()));
    }
    let pitch = if lines.len() * 2 <= room { 2 } else { 1 };
    canvas.lines(inside, vec![Line::default(); pitch - 1].into_iter().chain(view::spaced(lines, pitch)));
}
