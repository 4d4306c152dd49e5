//! Which columns the list has room for, and what a row shows in each.

use jiff::SignedDuration;
use ratatui::text::Line;

use crate::release::share::{Share, percent_text};
use crate::release::state::ReleaseState;
use crate::tui::console::Console;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::table::Column;
use crate::tui::widgets::{clip, meter, number};
use crate::tui::{glyph, view};
use crate::view::row::Row;

/// More steps than this are given as numbers alone.
const PIPS: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Field {
    Namespace,
    Name,
    State,
    Time,
    Step,
    Pips,
    Planned,
    Routed,
    Meter(usize),
    Workload,
    Note(usize),
}

/// The columns that there is room for. They claim it in the order of their worth, and a long name comes first.
pub(super) fn columns(console: &Console, width: u16) -> Vec<(Column<'static>, Field)> {
    const STATE: usize = 22;
    let (list, width) = (&console.list, usize::from(width));
    let air = width.saturating_sub(100) / 12;
    let namespace = console.setting.namespace.is_none().then(|| list.longest_namespace.clamp(9, 24) + air);
    let name = list.longest_name.clamp(8, 63) + air;
    let mut room =
        width.saturating_sub(namespace.map_or(0, |width| width + 2) + name + STATE + " 10/10  routed  ".len());
    let mut claim = |width: usize| room.checked_sub(width + 2).map(|left| room = left).is_some();
    let bar = (width / 7).min(30);
    let [time, meter, planned, pips, note, workload] = [8, bar, 7, PIPS, 30, name + 12].map(&mut claim);
    [
        (namespace.is_some(), Column::text("namespace").at_least(namespace.unwrap_or(0)), Field::Namespace),
        (true, Column::text("name").at_least(name), Field::Name),
        (true, Column::text("state").at_least(STATE), Field::State),
        (time, Column::number("for").at_least(8), Field::Time),
        (true, Column::number("step").at_least(5), Field::Step),
        (pips, Column::text("").at_least(PIPS), Field::Pips),
        (planned, Column::number("planned"), Field::Planned),
        (true, Column::number("routed"), Field::Routed),
        (meter, Column::text("").at_least(bar), Field::Meter(bar)),
        (workload, Column::text("workload"), Field::Workload),
        (note, Column::text(""), Field::Note(room + 30)),
    ]
    .into_iter()
    .filter_map(|(shown, column, field)| shown.then_some((column, field)))
    .collect()
}

/// Why a release is stuck, or what its routed share leaves out.
pub(super) fn note(theme: &Theme, row: &Row) -> Line<'static> {
    match &row.routed.note {
        _ if !row.message.is_empty() => theme.span(Role::Warning, &row.message).into(),
        Some(note) if row.step.is_some() => theme.span(Role::Muted, format!("routed: {note}")).into(),
        _ => Line::default(),
    }
}

fn share(theme: &Theme, share: &Share) -> Line<'static> {
    match share.percent {
        Some(percent) => theme.span(Role::Text, percent_text(percent)).into(),
        None => theme.span(Role::Muted, glyph::UNKNOWN).into(),
    }
}

impl Field {
    pub(super) fn cell(self, console: &Console, row: &Row, selected: bool) -> Line<'static> {
        let theme = &console.theme;
        let muted = |text: &str| Line::from(theme.span(Role::Muted, text));
        match self {
            Field::Namespace => muted(&row.namespace),
            Field::Name => theme.span(if selected { Role::Accent } else { Role::Text }, &row.name).into(),
            Field::State => view::state(theme, row.state).into(),
            Field::Time => match (row.state, row.since.map(|since| console.now.duration_since(since))) {
                (ReleaseState::TimedPause(Some(end)), _) => {
                    muted(&format!("{} left", number::age(end.duration_since(console.now))))
                }
                (_, Some(age)) if age < SignedDuration::from_mins(1) => muted("<1m"),
                (_, age) => muted(&age.map(number::age).unwrap_or_default()),
            },
            Field::Step => match row.step {
                Some(step) => theme.span(Role::Text, format!("{step}/{}", row.steps)).into(),
                None => muted(glyph::UNKNOWN),
            },
            Field::Pips => row.step.filter(|_| row.steps <= PIPS).map_or_else(Line::default, |step| {
                let ahead = glyph::AHEAD.repeat(row.steps.saturating_sub(step));
                vec![theme.span(Role::Busy, glyph::CURRENT.repeat(step)), theme.span(Role::Muted, ahead)].into()
            }),
            Field::Planned => share(theme, &row.planned),
            Field::Routed => share(theme, &row.routed),
            Field::Meter(width) => {
                let percent = row.routed.percent.filter(|percent| row.step.is_some() || *percent > 0.0);
                percent.into_iter().flat_map(|percent| meter(theme, Role::Canary, percent, width)).collect()
            }
            Field::Workload => muted(&row.workload),
            Field::Note(width) => clip(note(theme, row), width),
        }
    }
}
