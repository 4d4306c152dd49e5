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
/// On a narrow screen the state and the verdict get these widths, and shorter words.
const SHORT_STATE_WIDTH: usize = 10;
const VERDICT_WIDTH: usize = 14;
const SHORT_VERDICT_WIDTH: usize = 9;
const MIN_NAMESPACE_WIDTH: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum ListField {
    Context { width: usize },
    Namespace { width: usize },
    Name { width: usize },
    Verdict { width: usize },
    State { width: usize },
    Time,
    Step,
    StepDots,
    Planned,
    Routed,
    Measured,
    Errors,
    Gauge { width: usize },
    Workload,
    Note { width: usize },
}

/// The columns that every screen has.
struct Widths {
    context: usize,
    namespace: usize,
    name: usize,
    verdict: usize,
    state: usize,
    has_short_titles: bool,
    /// What is left for the optional columns.
    room: usize,
}

impl Widths {
    /// A width of 0 leaves the column out. The name is the last to be shortened.
    fn of(list: &ListScreen, has_namespace: bool, width: usize) -> Widths {
        let padding = width.saturating_sub(140) / 12;
        let mut context = if list.longest_context > 0 { list.longest_context.clamp(7, 32) + padding } else { 0 };
        let mut namespace = if has_namespace { list.longest_namespace.clamp(9, 24) + padding } else { 0 };
        let mut name = list.longest_name.clamp(8, 63) + padding;
        let (mut verdict, mut state) = (if list.has_releases { VERDICT_WIDTH } else { 0 }, STATE_WIDTH);
        let figures = if list.has_releases { "  step  routed  measured  errors" } else { "  step  routed" };
        let needed = [context, namespace, verdict, state]
            .iter()
            .filter(|width| **width > 0)
            .map(|width| width + 2)
            .sum::<usize>();
        let needed = needed + name + figures.len();
        let mut excess = needed.saturating_sub(width);
        let mut shorten = |width: &mut usize, least: usize| {
            let by = excess.min(width.saturating_sub(least));
            (*width, excess) = (*width - by, excess - by);
        };
        let mut titles = if list.has_releases { "measured errors".len() } else { 0 };
        shorten(&mut titles, "meas. error".len());
        shorten(&mut verdict, "inconclusive".len());
        shorten(&mut state, SHORT_STATE_WIDTH);
        shorten(&mut namespace, list.longest_namespace.min(12));
        shorten(&mut context, list.longest_context.min(12));
        shorten(&mut verdict, SHORT_VERDICT_WIDTH);
        shorten(&mut namespace, MIN_NAMESPACE_WIDTH);
        shorten(&mut context, MIN_NAMESPACE_WIDTH);
        shorten(&mut name, 8);
        let has_short_titles = titles < "measured errors".len();
        Widths { context, namespace, name, verdict, state, has_short_titles, room: width.saturating_sub(needed) }
    }
}

/// The optional columns claim room in the order of their worth, after the name has all that it needs.
pub(super) fn fitting(list: &ListScreen, has_namespace: bool, width: u16) -> Vec<(Column<'static>, ListField)> {
    let Widths { context, namespace, name, verdict, state, has_short_titles, mut room } =
        Widths::of(list, has_namespace, width.into());
    let gauge_width = (usize::from(width) / 9).min(20);
    let claim = |width: usize| {
        let fits = room >= width + 2;
        if fits {
            room -= width + 2;
        }
        fits
    };
    let [has_time, has_planned, has_gauge, has_dots, has_note, has_workload] =
        [8, 7, gauge_width, MAX_STEP_DOTS, MIN_NOTE_WIDTH, name + 12].map(claim);
    let namespace_title = if namespace < "namespace".len() { "ns" } else { "namespace" };
    let [measured, errors] = if has_short_titles { ["meas.", "err."] } else { ["measured", "errors"] };
    let context_title = if context < "context".len() { "ctx" } else { "context" };
    let all = [
        (context > 0, Column::text(context_title).at_least(context), ListField::Context { width: context }),
        (has_namespace, Column::text(namespace_title).at_least(namespace), ListField::Namespace { width: namespace }),
        (true, Column::text("name").at_least(name), ListField::Name { width: name }),
        (list.has_releases, Column::text("verdict").at_least(verdict), ListField::Verdict { width: verdict }),
        (true, Column::text("state").at_least(state), ListField::State { width: state }),
        (has_time, Column::number("for").at_least(8), ListField::Time),
        (true, Column::number("step"), ListField::Step),
        (has_dots, Column::text("").at_least(MAX_STEP_DOTS), ListField::StepDots),
        (has_planned, Column::number("planned"), ListField::Planned),
        (true, Column::number("routed"), ListField::Routed),
        (has_gauge, Column::text("").at_least(gauge_width), ListField::Gauge { width: gauge_width }),
        (list.has_releases, Column::number(measured), ListField::Measured),
        (list.has_releases, Column::number(errors).at_least(5), ListField::Errors),
        (has_workload, Column::text("workload"), ListField::Workload),
        (has_note, Column::text(""), ListField::Note { width: MIN_NOTE_WIDTH + room }),
    ];
    all.into_iter().filter(|(fits, ..)| *fits).map(|(_, column, field)| (column, field)).collect()
}

/// Why someone stopped a release, why it fails, is stuck or has no verdict, or else what its routed share leaves out.
pub(super) fn row_note(theme: &Theme, row: &Row) -> Line<'static> {
    if let Some(cause) = row.cause.as_ref().filter(|_| row.message.is_empty()) {
        return theme.line(Role::Text, format!("{}: {}", cause.by, cause.reason));
    }
    if let Some(verdict) = row.verdict_to_explain() {
        return theme.line(if row.is_failing() { Role::Bad } else { Role::Muted }, &verdict.reason);
    }
    if !row.message.is_empty() {
        return theme.line(if row.state.is_blocked() { Role::Warning } else { Role::Muted }, &row.message);
    }
    match &row.routed.note {
        Some(note) if row.step.is_some() => theme.line(Role::Muted, format!("routed: {note}")),
        _ => Line::default(),
    }
}

/// The names of contexts mostly differ at their end, as those of EKS and GKE do.
fn end_of(context: &str, width: usize) -> String {
    match context.chars().count().saturating_sub(width) {
        0 => context.to_owned(),
        extra => glyph::ELLIPSIS.chars().chain(context.chars().skip(extra + 1)).collect(),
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
        let Some(reading) = row.reading.as_deref() else { return self.cell_of_rollout(theme, row, is_selected, now) };
        match self {
            ListField::Verdict { width } => labels::grade(theme, &reading.verdict, width),
            ListField::Measured => labels::or_unknown(theme, Role::Text, reading.canary_percent.map(percent_text)),
            ListField::Errors => {
                let role = if row.is_failing() { Role::Bad } else { Role::Text };
                labels::or_unknown(theme, role, reading.error_percent.map(number::percent))
            }
            _ => self.cell_of_rollout(theme, row, is_selected, now),
        }
    }

    fn cell_of_rollout(self, theme: &Theme, row: &Row, is_selected: bool, now: Timestamp) -> Line<'static> {
        match self {
            ListField::Verdict { .. } | ListField::Measured | ListField::Errors => Line::default(),
            ListField::Context { width } => theme.line(Role::Text, end_of(&row.context, width)),
            ListField::Namespace { width } => clip(theme.line(Role::Muted, &row.namespace), width),
            ListField::Name { width } => {
                clip(theme.line(if is_selected { Role::Accent } else { Role::Text }, &row.name), width)
            }
            ListField::State { width } => labels::state_within(theme, row.state, width),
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
