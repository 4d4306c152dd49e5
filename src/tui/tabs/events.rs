//! The Events of the Rollout, its workload and its pods on one timeline.

use ratatui::text::Line;

use super::page::Page;
use crate::cluster::feed::WatchHealth;
use crate::release::snapshot::Snapshot;
use crate::tui::console::Console;
use crate::tui::panes::Heard;
use crate::tui::theme::Role;
use crate::tui::widgets::{gap, mark, number};
use crate::view::events::TimelineEvent;
use crate::view::release::ReleaseView;

/// The widths of the object and the reason, on a terminal that has room for columns.
fn columns(console: &Console) -> [usize; 2] {
    if console.size.width >= 120 { [22, 20] } else { [0, 0] }
}

fn entry(console: &Console, view: &ReleaseView, event: &TimelineEvent) -> Line<'static> {
    let theme = &console.theme;
    let age = number::age(console.now.duration_since(event.at));
    let (sign, role) = if event.warning { (mark(Role::Warning), Role::Warning) } else { (" ", Role::Strong) };
    // The names all begin with the workload's.
    let own = event.name.strip_prefix(&view.workload.name).and_then(|rest| rest.strip_prefix('-'));
    let object = match own {
        _ if event.kind == "Rollout" || event.name == view.workload.name => event.kind.clone(),
        own => format!("{} {}", event.kind, own.unwrap_or(&event.name)),
    };
    let [objects, reasons] = columns(console);
    let repeats = if event.count > 1 { format!(" ({} times)", event.count) } else { String::new() };
    Line::from(vec![
        theme.span(Role::Muted, format!("{age:<4}")),
        theme.span(role, format!("{sign} ")),
        theme.span(if event.kind == "Rollout" { Role::Accent } else { Role::Muted }, format!("{object:objects$}")),
        gap(2),
        theme.span(role, format!("{:reasons$}", event.reason.clone() + &repeats)),
        gap(2),
        theme.span(Role::Text, &event.message),
    ])
}

pub(super) fn page(console: &Console, _: &Snapshot, view: &ReleaseView) -> Page {
    let [objects, reasons] = columns(console);
    let heading = match objects {
        0 => "age   object, reason and message".to_owned(),
        _ => format!("age   {:objects$}  {:reasons$}  message", "object", "reason"),
    };
    let heading = console.theme.span(Role::Muted, heading).into();
    let mut page = Page { heading, indent: 10 + objects + reasons, stream: true, ..Page::default() };
    let (Heard::Events(shown), Heard::Events(latest)) = (console.pane.shown(), &console.pane.latest) else {
        return page.or_else(Role::Muted, "Reading the Events", "");
    };
    if let WatchHealth::Forbidden(why) = &latest.health {
        return page.or_else(Role::Bad, "This needs list and watch on events", why);
    }
    page.entries = shown.events.iter().map(|event| entry(console, view, event)).collect();
    match &latest.health {
        WatchHealth::Live => page.or_else(Role::Text, "No Events", "Kubernetes keeps them for an hour by default."),
        WatchHealth::Stale { reason, .. } | WatchHealth::Absent(reason) => {
            Page { problem: Some(format!("Newer Events may be missing: {reason}")), ..page }
        }
        _ => page.or_else(Role::Muted, "Reading the Events", ""),
    }
}
