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
use crate::tui::widgets::{Canvas, Viewport, gap, meter, number};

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
    canvas.lines(inside, table(theme, &headings, rows.map(cells).collect(), inside.width));
    if let Some(row) = inside.rows().nth(1 + list.selected - viewport.top) {
        canvas.buffer.set_style(row, theme.style(Role::Selected));
        canvas.draw(Rect { x: row.x - 1, width: 1, ..row }, theme.span(Role::Accent, glyph::POINTER));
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
            let advice = "Start with -n NAMESPACE for another, or with -A for all.";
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
    Note,
}

/// The columns that there is room for.
fn columns(console: &Console, width: u16) -> Vec<(Column<'static>, Field)> {
    let (namespaces, spare) = (console.setting.namespace.is_none(), usize::from(width).saturating_sub(76));
    let width = width.saturating_sub(if namespaces { 12 } else { 0 });
    let bar = (spare / 4).clamp(8, 30);
    [
        (namespaces, Column::text("namespace").at_least(spare / 10), Field::Namespace),
        (true, Column::text("name").at_least(12 + spare / 10), Field::Name),
        (true, Column::text("state").at_least(22), Field::State),
        (width >= 60, Column::number("for").at_least(4), Field::Time),
        (true, Column::number("step"), Field::Step),
        (width >= 96, Column::text("").at_least(5), Field::Pips),
        (width >= 86, Column::number("planned"), Field::Planned),
        (true, Column::number("routed"), Field::Routed),
        (width >= 64, Column::number("").at_least(bar), Field::Meter(bar)),
        (width >= 150, Column::text("workload"), Field::Workload),
        (width >= 120, Column::text(""), Field::Note),
    ]
    .into_iter()
    .filter_map(|(shown, column, field)| shown.then_some((column, field)))
    .collect()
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
            Field::Note if !row.message.is_empty() => theme.span(Role::Warning, &row.message).into(),
            Field::Note => muted(row.routed.note.as_deref().filter(|_| row.step.is_some()).unwrap_or_default()),
        }
    }
}
