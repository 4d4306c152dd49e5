//! Which columns the list has room for, and what a row shows in each.

use jiff::{SignedDuration, Timestamp};
use ratatui::text::Line;

use super::state::ListScreen;
use crate::release::{ReleaseState, percent_text};
use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Column, clip, gauge, labels, number};
use crate::view::Row;

/// A release with more steps than this gets no dots.
const MAX_STEP_DOTS: usize = 8;
const STATE_WIDTH: usize = 22;
const MIN_NOTE_WIDTH: usize = 30;

#[derive(Clone, Copy)]
pub(super) enum ListField {
    Namespace,
    Name,
    State,
    Time,
    Step,
    StepDots,
    Planned,
    Routed,
    Gauge { width: usize },
    Workload,
    Note { width: usize },
}

/// The optional columns claim room in the order of their worth, after the name has all that it needs.
pub(super) fn fitting(list: &ListScreen, has_namespace: bool, width: u16) -> Vec<(Column<'static>, ListField)> {
    let width = usize::from(width);
    let padding = width.saturating_sub(100) / 12;
    let namespace_width = list.longest_namespace.clamp(9, 24) + padding;
    let name_width = list.longest_name.clamp(8, 63) + padding;
    let gauge_width = (width / 7).min(30);
    let mut room = width.saturating_sub(name_width + STATE_WIDTH + " 10/10  routed  ".len());
    if has_namespace {
        room = room.saturating_sub(namespace_width + 2);
    }
    let claim = |width: usize| {
        let fits = room >= width + 2;
        if fits {
            room -= width + 2;
        }
        fits
    };
    let [has_time, has_gauge, has_planned, has_dots, has_note, has_workload] =
        [8, gauge_width, 7, MAX_STEP_DOTS, MIN_NOTE_WIDTH, name_width + 12].map(claim);
    let all = [
        (has_namespace, Column::text("namespace").at_least(namespace_width), ListField::Namespace),
        (true, Column::text("name").at_least(name_width), ListField::Name),
        (true, Column::text("state").at_least(STATE_WIDTH), ListField::State),
        (has_time, Column::number("for").at_least(8), ListField::Time),
        (true, Column::number("step").at_least(5), ListField::Step),
        (has_dots, Column::text("").at_least(MAX_STEP_DOTS), ListField::StepDots),
        (has_planned, Column::number("planned"), ListField::Planned),
        (true, Column::number("routed"), ListField::Routed),
        (has_gauge, Column::text("").at_least(gauge_width), ListField::Gauge { width: gauge_width }),
        (has_workload, Column::text("workload"), ListField::Workload),
        (has_note, Column::text(""), ListField::Note { width: MIN_NOTE_WIDTH + room }),
    ];
    all.into_iter().filter(|(fits, ..)| *fits).map(|(_, column, field)| (column, field)).collect()
}

/// Why a release is stuck, or what its routed share leaves out.
pub(super) fn row_note(theme: &Theme, row: &Row) -> Line<'static> {
    if !row.message.is_empty() {
        return theme.line(if row.state.is_blocked() { Role::Warning } else { Role::Muted }, &row.message);
    }
    match &row.routed.note {
        Some(note) if row.step.is_some() => theme.line(Role::Muted, format!("routed: {note}")),
        _ => Line::default(),
    }
}

/// How long the release has been in its state, or how long its pause has left.
fn time_text(row: &Row, now: Timestamp) -> String {
    if let ReleaseState::TimedPause(Some(end)) = row.state {
        return format!("{} left", number::age(end.duration_since(now)));
    }
    let Some(since) = row.since else { return String::new() };
    let age = now.duration_since(since);
    // Counting seconds would redraw an idle list every second.
    if age < SignedDuration::from_mins(1) { "<1m".into() } else { number::age(age) }
}

impl ListField {
    pub(super) fn cell(self, theme: &Theme, row: &Row, is_selected: bool, now: Timestamp) -> Line<'static> {
        match self {
            ListField::Namespace => theme.line(Role::Muted, &row.namespace),
            ListField::Name => theme.line(if is_selected { Role::Accent } else { Role::Text }, &row.name),
            ListField::State => labels::state(theme, row.state),
            ListField::Time => theme.line(Role::Muted, time_text(row, now)),
            ListField::Step => {
                labels::or_unknown(theme, Role::Text, row.step.map(|step| format!("{step}/{}", row.steps)))
            }
            ListField::StepDots => match row.step {
                Some(step) if row.steps <= MAX_STEP_DOTS => {
                    let ahead = theme.span(Role::Muted, glyph::AHEAD.repeat(row.steps.saturating_sub(step)));
                    vec![theme.span(Role::Busy, glyph::CURRENT.repeat(step)), ahead].into()
                }
                _ => Line::default(),
            },
            ListField::Planned => labels::or_unknown(theme, Role::Text, row.planned.percent.map(percent_text)),
            ListField::Routed => labels::or_unknown(theme, Role::Text, row.routed.percent.map(percent_text)),
            ListField::Gauge { width } => match row.routed.percent {
                Some(percent) if row.step.is_some() || percent > 0.0 => {
                    gauge(theme, Role::Canary, percent, width).into()
                }
                _ => Line::default(),
            },
            ListField::Workload => theme.line(Role::Muted, &row.workload),
            ListField::Note { width } => clip(row_note(theme, row), width),
        }
    }
}
