//! The list's layout, and its table. Only the rows in sight are built.

use itertools::Itertools;
use jiff::Timestamp;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::columns::{self, ListField};
use super::detail;
use super::state::ListScreen;
use super::state_counts::StateCounts;
use crate::cluster::WatchHealth;
use crate::tui::glyph;
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, ClickTarget, Column, Viewport, cells, gap, spaced, table};
use crate::view::Row;

/// The height of the table's borders and heading.
const TABLE_FRAME: usize = 3;
const INIT: &str = "`rollscope init deployment/NAME` prints the manifests for a first one.";

/// `namespace` is `None` unless the list is of one namespace.
pub(crate) fn draw(
    canvas: &mut Canvas,
    area: Rect,
    list: &ListScreen,
    namespace: Option<&str>,
    now: Timestamp,
) -> Viewport {
    let (panels_height, row_height) = heights(list, area.height);
    let [table_area, panels] = area.layout(&Layout::vertical([Fill(1), Length(panels_height)]));
    let inside = draw_table_frame(canvas, table_area, list);
    let Some(selected) = list.selected_row() else { return draw_placeholder(canvas, inside, list, namespace) };

    let columns = columns::fitting(list, namespace.is_none(), inside.width);
    let viewport = draw_rows(canvas, inside, list, &columns, row_height, now);
    canvas.scroll_position(table_area, viewport);
    if panels.is_empty() {
        let taken = viewport.position().map_or(0, |position| cells(position.len() + 2));
        let rest = Rect { width: table_area.width.saturating_sub(taken), ..table_area };
        canvas.bottom_left(rest, columns::row_note(canvas.theme, selected));
    } else if area.width >= 120 {
        let [left, right] = panels.layout(&Layout::horizontal([Fill(1), Length(area.width / 3)]));
        detail::draw(canvas, left, selected, list.longest_context > 0);
        list.state_counts.get_or_init(|| StateCounts::of(&list.all)).draw(canvas, right, &list.all);
    } else {
        detail::draw(canvas, panels, selected, list.longest_context > 0);
    }
    viewport
}

/// The height of the panels under the table, and of one row. The panels show on a tall screen, or where the rows
/// leave room.
fn heights(list: &ListScreen, height: u16) -> (u16, usize) {
    if list.shown.is_empty() {
        return (0, 1);
    }
    let spare = |row_height| height.saturating_sub(cells(list.all.rows.len() * row_height + TABLE_FRAME));
    if height >= 45 && spare(2) > detail::TALL_HEIGHT {
        return (detail::TALL_HEIGHT, 2);
    }
    if height >= 36 || spare(1) >= detail::HEIGHT { (detail::HEIGHT, 1) } else { (0, 1) }
}

/// Returns the inside of the frame.
fn draw_table_frame(canvas: &mut Canvas, area: Rect, list: &ListScreen) -> Rect {
    let theme = canvas.theme;
    let mut title = theme.line(Role::Strong, "Rollouts");
    let total = list.all.rows.len();
    match list.all.health.overall() {
        WatchHealth::Loading => title.push_span(theme.span(Role::Muted, format!(" {}", glyph::ELLIPSIS))),
        WatchHealth::Live | WatchHealth::Stale { .. } if !list.filter.text.is_empty() => {
            title.push_span(theme.span(Role::Text, format!(" {} of {total}", list.shown.len())));
        }
        // A list that cannot be read is not called empty.
        health if total == 0 && *health != WatchHealth::Live => {}
        _ => title.push_span(theme.span(Role::Text, format!(" {total}"))),
    }
    if list.is_loading() && *list.all.health.overall() != WatchHealth::Loading {
        title.push_span(theme.span(Role::Muted, format!(" {}", glyph::ELLIPSIS)));
    }
    if list.filter.is_active() {
        title.push_span(gap(2));
        title.extend(list.filter.line(theme));
    }
    let inside = canvas.panel(area, Role::Border, title);
    let count = |holds: fn(&Row) -> bool| list.all.rows.iter().filter(|row| holds(row)).count();
    let mut counts = Vec::new();
    if let failing @ 1.. = count(Row::is_failing) {
        counts.push(theme.span(Role::Bad, format!("{} {failing} failing", glyph::FAILED)));
    }
    if let waiting @ 1.. = count(|row| row.state.needs_person()) {
        let verb = if waiting == 1 { "needs" } else { "need" };
        counts.push(theme.span(Role::Warning, format!("{} {waiting} {verb} you", glyph::WAITING)));
    }
    if !counts.is_empty() {
        canvas.top_right(area, Line::from_iter(Itertools::intersperse(counts.into_iter(), gap(2))));
    }
    inside
}

fn draw_rows(
    canvas: &mut Canvas,
    area: Rect,
    list: &ListScreen,
    columns: &[(Column, ListField)],
    row_height: usize,
    now: Timestamp,
) -> Viewport {
    let theme = canvas.theme;
    let page = area.height.saturating_sub(1).max(1);
    let top = list.viewport.top.clamp((list.selected + 1).saturating_sub(page.into()), list.selected);
    let viewport = Viewport::new(top, page, list.shown.len());
    let mut rows = Vec::new();
    for (index, row) in list.shown.iter().enumerate().skip(viewport.top).take(viewport.page) {
        let is_stale =
            |(context, health): (&str, &WatchHealth)| *context == *row.context && *health != WatchHealth::Loading;
        let cell = |field: &ListField| match field {
            // With one context, the header says so for every row.
            ListField::State { .. } if list.longest_context > 0 && list.contexts_not_live().any(is_stale) => {
                theme.line(Role::Bad, format!("{} stale", glyph::FAILED))
            }
            _ => field.cell(theme, row, index == list.selected, now),
        };
        rows.push(columns.iter().map(|(_, field)| cell(field)).collect());
    }
    let headings: Vec<_> = columns.iter().map(|(column, _)| *column).collect();
    canvas.lines(area, spaced(table(theme, &headings, rows, area.width), row_height));
    for (index, line) in (viewport.top..list.shown.len()).zip(area.rows().step_by(row_height).skip(1)) {
        canvas.click_targets.push((line, ClickTarget::Row(index)));
        if index == list.selected {
            canvas.highlight(line);
            canvas.draw(Rect { x: line.x - 1, width: 1, ..line }, theme.span(Role::Accent, glyph::POINTER));
        }
    }
    viewport
}

fn draw_placeholder(canvas: &mut Canvas, area: Rect, list: &ListScreen, namespace: Option<&str>) -> Viewport {
    let health = list.all.health.overall();
    if *health != WatchHealth::Loading && !list.all.rows.is_empty() {
        return canvas.placeholder(area, Role::Strong, "No Rollout matches the filter", "Esc clears it.");
    }
    match (health, namespace) {
        (WatchHealth::Loading, _) => canvas.placeholder(area, Role::Muted, "Reading Rollouts", ""),
        (WatchHealth::Absent(why) | WatchHealth::Forbidden(why) | WatchHealth::Stale { reason: why, .. }, _) => {
            canvas.placeholder(area, Role::Bad, "Cannot list Rollouts", why)
        }
        (WatchHealth::Live, _) if list.contexts_not_live().next().is_some() => {
            canvas.placeholder(area, Role::Strong, "No Rollouts in the contexts that have answered", "")
        }
        (WatchHealth::Live, Some(namespace)) => {
            let advice = format!("{INIT} Or press N to switch to another namespace, or to all.");
            canvas.placeholder(area, Role::Strong, &format!("No Rollouts in namespace {namespace}"), &advice)
        }
        (WatchHealth::Live, None) => {
            let advice = format!("{INIT} To try the console without any, run `rollscope demo`.");
            canvas.placeholder(area, Role::Strong, "No Rollouts", &advice)
        }
    }
}
