//! The pods of both sides.

use ratatui::layout::Rect;

use super::{cell, side_name};
use crate::tui::console::Console;
use crate::tui::theme::Role;
use crate::tui::widgets::table::{Column, table};
use crate::tui::widgets::{Canvas, Viewport, mark, number};
use crate::view::release::{PodView, ReleaseView};

pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console, view: &ReleaseView) -> Viewport {
    let theme = canvas.theme;
    if view.pods.is_empty() {
        canvas.empty(area, Role::Text, "No pods to show", "The workload has none, or they could not be read.");
        return Viewport::default();
    }
    let viewport = Viewport::new(console.tab_viewport.top, area.height.saturating_sub(1), view.pods.len());
    let columns = [
        Column::text("side"),
        Column::text("pod"),
        Column::text("status").at_least(13),
        Column::number("restarts"),
        Column::number("age").at_least(4),
        Column::text("revision"),
        Column::text("node"),
    ];
    let row = |pod: &PodView| {
        let role = match (pod.troubled, pod.ready) {
            (true, _) => Role::Bad,
            (_, true) => Role::Good,
            _ => Role::Muted,
        };
        let sidecar = if pod.sidecar { "" } else { ", no sidecar" };
        vec![
            pod.side.map_or_else(|| theme.span(Role::Muted, "other"), |side| side_name(theme, side)).into(),
            theme.span(Role::Text, &pod.name).into(),
            theme.span(role, format!("{} {}{sidecar}", mark(role), pod.status)).into(),
            theme.span(if pod.restarts > 0 { Role::Warning } else { Role::Muted }, pod.restarts.to_string()).into(),
            cell(theme, Role::Text, pod.created.map(|created| number::age(console.now.duration_since(created)))),
            theme.span(Role::Muted, &pod.revision).into(),
            theme.span(Role::Muted, &pod.node).into(),
        ]
    };
    let rows = view.pods.iter().skip(viewport.top).take(viewport.page).map(row).collect();
    canvas.lines(area, table(theme, &columns[..if area.width >= 100 { 7 } else { 5 }], rows, area.width));
    viewport
}
