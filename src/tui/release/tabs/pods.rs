//! The Pods tab: the pods of both sides.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::tui::release::context::ReleaseContext;
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, Column, Viewport, icon, labels, number, table};
use crate::view::PodView;

pub(super) fn draw(canvas: &mut Canvas, area: Rect, context: &ReleaseContext, top: usize) -> Viewport {
    let pods = &context.view.pods;
    if pods.is_empty() {
        return canvas.placeholder(
            area,
            Role::Text,
            "No pods to show",
            "The workload has none, or they could not be read.",
        );
    }
    let mut columns = vec![
        Column::text("side"),
        Column::text("pod"),
        Column::text("status").at_least(13),
        Column::number("restarts"),
        Column::number("age").at_least(4),
    ];
    if area.width >= 100 {
        columns.extend([Column::text("revision"), Column::text("node")]);
    }
    let viewport = Viewport::new(top, area.height.saturating_sub(1), pods.len());
    let rows = pods.iter().skip(viewport.top).take(viewport.page).map(|pod| row(context, pod)).collect();
    canvas.lines(area, table(context.theme, &columns, rows, area.width));
    viewport
}

fn row(context: &ReleaseContext, pod: &PodView) -> Vec<Line<'static>> {
    let theme = context.theme;
    let role = match (pod.troubled, pod.ready) {
        (true, _) => Role::Bad,
        (_, true) => Role::Good,
        _ => Role::Muted,
    };
    let sidecar = if pod.sidecar { "" } else { ", no sidecar" };
    let age = pod.created.map(|created| number::age(context.now.duration_since(created)));
    vec![
        labels::side(theme, pod.side).into(),
        theme.line(Role::Text, &pod.name),
        theme.line(role, format!("{} {}{sidecar}", icon(role), pod.status)),
        theme.line(if pod.restarts > 0 { Role::Warning } else { Role::Muted }, pod.restarts.to_string()),
        labels::or_unknown(theme, Role::Text, age),
        theme.line(Role::Muted, &pod.revision),
        theme.line(Role::Muted, &pod.node),
    ]
}
