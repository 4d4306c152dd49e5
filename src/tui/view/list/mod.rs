//! The list of releases. Only the rows in sight are built.

mod census;
mod columns;
mod detail;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

pub(in crate::tui) use self::census::Census;
use self::columns::{columns, note};
use crate::cluster::feed::WatchHealth;
use crate::tui::console::Console;
use crate::tui::glyph;
use crate::tui::theme::Role;
use crate::tui::widgets::table::table;
use crate::tui::widgets::{self, Canvas, Spot, Viewport, gap};
use crate::view::row::Row;

/// Of the borders and the heading.
const FRAMING: usize = 3;

/// Under the rows go the selected release and a count by state, on a tall screen or where the rows leave room.
pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console) -> Viewport {
    let list = &console.list;
    let leaves =
        |pitch: usize, below: u16| list.listing.rows.len() * pitch + FRAMING + usize::from(below) <= area.height.into();
    let (below, pitch) = match area.height {
        _ if list.shown.is_empty() => (0, 1),
        45.. if leaves(2, detail::AIRY + 1) => (detail::AIRY, 2),
        height if height >= 36 || leaves(1, detail::COMPACT) => (detail::COMPACT, 1),
        _ => (0, 1),
    };
    let [rows, below] = area.layout(&Layout::vertical([Fill(1), Length(below)]));
    let viewport = draw_rows(canvas, rows, console, pitch);
    match list.shown.get(list.selected) {
        Some(row) if below.is_empty() => {
            let taken = widgets::cells(viewport.position().map_or(0, |position| position.len() + 2));
            let border = rows.rows().next_back().unwrap_or_default();
            canvas.label(Rect { width: border.width.saturating_sub(taken), ..border }, note(canvas.theme, row));
        }
        Some(row) => {
            let beside = if area.width >= 120 { area.width / 3 } else { 0 };
            let [selected, counts] = below.layout(&Layout::horizontal([Fill(1), Length(beside)]));
            detail::draw(canvas, selected, row);
            census::draw(canvas, counts, console);
        }
        None => {}
    }
    viewport
}

/// A row takes `pitch` lines.
fn draw_rows(canvas: &mut Canvas, area: Rect, console: &Console, pitch: usize) -> Viewport {
    let (theme, list) = (canvas.theme, &console.list);
    let inside = canvas.panel(area, Role::Border, title(console));
    let waiting = list.listing.rows.partition_point(|row| row.state.needs_person());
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
    canvas.lines(inside, super::spaced(table(theme, &headings, rows.map(cells).collect(), inside.width), pitch));
    for (index, line) in (viewport.top..list.shown.len()).zip(inside.rows().step_by(pitch).skip(1)) {
        canvas.spots.push((line, Spot::Row(index)));
        if index == list.selected {
            canvas.highlight(line);
            canvas.draw(Rect { x: line.x - 1, width: 1, ..line }, theme.span(Role::Accent, glyph::POINTER));
        }
    }
    canvas.position(area, viewport);
    viewport
}

fn title(console: &Console) -> Line<'static> {
    let (theme, list) = (&console.theme, &console.list);
    let mut title = Line::from(theme.span(Role::Strong, "Rollouts"));
    let total = list.listing.rows.len();
    match list.listing.health.overall() {
        WatchHealth::Loading => title.push_span(theme.span(Role::Muted, format!(" {}", glyph::ELLIPSIS))),
        WatchHealth::Live | WatchHealth::Stale { .. } if !list.filter.is_empty() => {
            title.push_span(theme.span(Role::Text, format!(" {} of {total}", list.shown.len())));
        }
        WatchHealth::Live => title.push_span(theme.span(Role::Text, format!(" {total}"))),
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
        (WatchHealth::Loading, _) => canvas.empty(area, Role::Muted, "Reading Rollouts", ""),
        _ if !console.list.listing.rows.is_empty() => {
            canvas.empty(area, Role::Strong, "No Rollout matches the filter", "Esc clears it.");
        }
        (WatchHealth::Absent(why) | WatchHealth::Forbidden(why) | WatchHealth::Stale { reason: why, .. }, _) => {
            canvas.empty(area, Role::Bad, "Cannot list Rollouts", why);
        }
        (WatchHealth::Live, Some(namespace)) => {
            let advice = "N switches to another namespace, or to all.";
            canvas.empty(area, Role::Strong, &format!("No Rollouts in namespace {namespace}"), advice);
        }
        (WatchHealth::Live, None) => {
            canvas.empty(area, Role::Strong, "No Rollouts in this cluster", "`rollscope demo` shows some at work.");
        }
    }
}
