//! The top row: the context and namespace, the controller, and the state of the connection.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::state::Console;
use crate::api::ControllerKind;
use crate::cluster::WatchHealth;
use crate::release::ReleaseState;
use crate::text;
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, gap, icon, number};

pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console) {
    let (theme, cluster) = (canvas.theme, console.cluster());
    let is_of_several = console.clusters.len() > 1 && console.open.is_none();
    let context = if is_of_several { text::count(console.clusters.len(), "context") } else { cluster.context.clone() };
    let namespace = match (&console.open, console.listed_namespace()) {
        (Some(key), _) => &key.namespace,
        (None, Some(namespace)) => namespace,
        (None, None) if console.clusters.iter().any(|it| it.namespace.is_some()) => "the namespace of each",
        (None, None) => "all namespaces",
    };
    let left = Line::from(vec![
        theme.span(Role::Brand, " rollscope "),
        gap(2),
        theme.span(Role::Strong, context),
        theme.span(Role::Muted, " / "),
        theme.span(Role::Text, namespace),
    ]);
    let mut right = Line::default();
    if cluster.read_only {
        let badge = if is_of_several { " this row is read-only " } else { " read-only " };
        right.extend([theme.span(Role::Badge, badge), gap(1)]);
    }
    if cluster.simulated {
        right.extend([theme.span(Role::Badge, " simulated "), gap(1)]);
    }
    if let Some((role, text)) = connection(console) {
        right.push_span(theme.span(role, format!("{} {text} ", icon(role))));
    }
    if let Some((role, text)) = controller(console) {
        let name = theme.span(role, text + "  ");
        // Which cluster this is matters more than the name of a controller that works.
        if role == Role::Bad || left.width() + name.width() + right.width() + 2 < area.width.into() {
            right.spans.insert(0, name);
        }
    }
    canvas.left_and_right(area, left, right);
}

fn connection(console: &Console) -> Option<(Role, String)> {
    let (total, not_live) = (console.clusters.len(), console.list.contexts_not_live().count());
    if total > 1 && not_live > 0 && console.open.is_none() {
        let is_loading = console.list.contexts_not_live().all(|(_, health)| *health == WatchHealth::Loading);
        return Some((
            if is_loading { Role::Muted } else { Role::Bad },
            format!("{} of {total} live", total - not_live),
        ));
    }
    Some(match console.health() {
        // Simulated data is never called live.
        WatchHealth::Live if console.cluster().simulated => return None,
        WatchHealth::Live => (Role::Good, "live".into()),
        WatchHealth::Loading => (Role::Muted, "loading".into()),
        WatchHealth::Absent(_) => (Role::Bad, "not installed".into()),
        WatchHealth::Forbidden(_) => (Role::Bad, "forbidden".into()),
        WatchHealth::Stale { since, .. } => {
            (Role::Bad, format!("stale for {}", number::age(console.now.duration_since(*since))))
        }
    })
}

/// The controller of the open release, or of the one selected in the list.
fn controller(console: &Console) -> Option<(Role, String)> {
    let (controller, is_unresponsive) = match console.release() {
        Some(release) => (release.view.controller, release.response_timer.is_long(console.now)),
        None => console.list.selected_row().map(|row| (row.controller, row.state == ReleaseState::Unseen))?,
    };
    if is_unresponsive {
        let responder = console.release().map(|release| release.view.responder).unwrap_or_default();
        return Some((Role::Bad, responder.not_responding().into()));
    }
    // In the demo, only the one release that differs says who runs it.
    if console.cluster().simulated && controller != Some(ControllerKind::Companion) {
        return None;
    }
    Some((Role::Muted, format!("run by {}", controller?)))
}
