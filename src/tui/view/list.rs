//! The list of releases. Only the rows in sight are built.

use jiff::SignedDuration;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::cluster::feed::Health;
use crate::release::row::Row;
use crate::release::share::{Share, percent_text};
use crate::release::state::State;
use crate::tui::console::Console;
use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::table::{Column, table};
use crate::tui::widgets::{self, Canvas, Viewport, clip, gap, meter, number};

/// More steps than this are given as numbers alone.
const PIPS: usize = 8;

pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console) -> Viewport {
    let (theme, list) = (canvas.theme, &console.list);
    let inside = canvas.panel(area, Role::Border, title(console));
    let waiting = list.listing.rows.iter().take_while(|row| row.state.needs_person()).count();
    if waiting > 0 {
        let verb = if waiting == 1 { "needs" } else { "need" };
        canvas.corner(area, theme.span(Role::Warning, format!("{} {waiting} {verb} you", glyph::WAITING)));
    }
    if list.shown.is_empty() {
        empty(canvas, inside, console);
        return Viewport::default();
    }
    let page = inside.height.saturating_sub(1).max(1);
    let top = list.viewport.top.clamp((list.selected + 1).saturating_sub(page.into()), list.selected);
    let viewport = Viewport::new(top, page, list.shown.len());
    let rows = list.shown.iter().enumerate().skip(viewport.top).take(viewport.page);

    let columns = columns(console, inside.width);
    let cells = |(index, row): (usize, &std::sync::Arc<Row>)| {
        columns.iter().map(|(_, field)| field.cell(console, row, index == list.selected)).collect()
    };
    let headings: Vec<_> = columns.iter().map(|(column, _)| *column).collect();
    // A few rows on a tall screen are set apart.
    let pitch = if page >= 30 && list.listing.rows.len() * 2 < page.into() { 2 } else { 1 };
    let lines = table(theme, &headings, rows.map(cells).collect(), inside.width);
    canvas.lines(inside, lines.into_iter().flat_map(|line| [line, Line::default()].into_iter().take(pitch)));
    if let Some(row) = inside.rows().nth((1 + list.selected - viewport.top) * pitch) {
        canvas.buffer.set_style(row, theme.style(Role::Selected));
        canvas.draw(Rect { x: row.x - 1, width: 1, ..row }, theme.span(Role::Accent, glyph::POINTER));
    }
    if let Some((row, border)) = list.shown.get(list.selected).zip(area.rows().next_back()) {
        let taken = viewport.position().map_or(0, |position| position.len() + 2);
        canvas.label(Rect { width: border.width.saturating_sub(widgets::cells(taken)), ..border }, note(theme, row));
    }
    canvas.position(area, viewport);
    viewport
}

fn title(console: &Console) -> Line<'static> {
    let (theme, list) = (&console.theme, &console.list);
    let mut title = Line::from(theme.span(Role::Strong, "Rollouts"));
    let total = list.listing.rows.len();
    match list.listing.health.overall() {
        Health::Loading => title.push_span(theme.span(Role::Muted, format!(" {}", glyph::ELLIPSIS))),
        Health::Live | Health::Stale { .. } if !list.filter.is_empty() => {
            title.push_span(theme.span(Role::Text, format!(" {} of {total}", list.shown.len())));
        }
        Health::Live => title.push_span(theme.span(Role::Text, format!(" {total}"))),
        _ => title.extend((total > 0).then(|| theme.span(Role::Text, format!(" {total}")))),
    }
    if list.typing || !list.filter.is_empty() {
        title.extend([gap(2), theme.span(Role::Accent, format!("/{}", list.filter))]);
        title.extend(list.typing.then(|| theme.span(Role::Cursor, " ")));
    }
    title
}

fn empty(canvas: &mut Canvas, area: Rect, console: &Console) {
    match (console.list.listing.health.overall(), &console.setting.namespace) {
        (Health::Loading, _) => canvas.empty(area, Role::Muted, "Reading Rollouts", ""),
        _ if !console.list.listing.rows.is_empty() => {
            canvas.empty(area, Role::Strong, "No Rollout matches the filter", "Esc clears it.");
        }
        (Health::Absent(why) | Health::Forbidden(why) | Health::Stale { reason: why, .. }, _) => {
            canvas.empty(area, Role::Bad, "Cannot list Rollouts", why);
        }
        (Health::Live, Some(namespace)) => {
            let advice = "N switches to another namespace, or to all.";
            canvas.empty(area, Role::Strong, &format!("No Rollouts in namespace {namespace}"), advice);
        }
        (Health::Live, None) => {
            canvas.empty(area, Role::Strong, "No Rollouts in this cluster", "`rollscope demo` shows some at work.");
        }
    }
}

#[derive(Clone, Copy)]
enum Field {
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
fn columns(console: &Console, width: u16) -> Vec<(Column<'static>, Field)> {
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
fn note(theme: &Theme, row: &Row) -> Line<'static> {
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
    fn cell(self, console: &Console, row: &Row, selected: bool) -> Line<'static> {
        let theme = &console.theme;
        let muted = |text: &str| Line::from(theme.span(Role::Muted, text));
        match self {
            Field::Namespace => muted(&row.namespace),
            Field::Name => theme.span(if selected { Role::Accent } else { Role::Text }, &row.name).into(),
            Field::State => super::state(theme, row.state).into(),
            Field::Time => match (row.state, row.since.map(|since| console.now.duration_since(since))) {
                (State::TimedPause(Some(end)), _) => {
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
