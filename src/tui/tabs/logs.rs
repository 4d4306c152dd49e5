//! The logs of one side's pods, merged by time.

use ratatui::text::Line;

use super::page::Page;
use super::{side_name, side_role};
use crate::api::kind::Kind;
use crate::cluster::ClusterError;
use crate::release::snapshot::Snapshot;
use crate::text;
use crate::tui::console::Console;
use crate::tui::glyph;
use crate::tui::panes::Heard;
use crate::tui::theme::{Role, Theme};
use crate::view::logs::{self, LogLine};
use crate::view::release::{ReleaseView, Side};

fn entry(theme: &Theme, side: Side, line: &LogLine) -> Line<'static> {
    let pod = line.pod.rsplit('-').next().unwrap_or_default();
    let mut entry = Line::from(vec![
        theme.span(Role::Muted, line.at.strftime("%T ").to_string()),
        theme.span(side_role(side), format!("{pod:5} ")),
        theme.span(Role::Text, line.text.replace('\t', "    ")),
    ]);
    entry.extend(line.cut.then(|| theme.span(Role::Warning, glyph::ELLIPSIS)));
    entry
}

pub(super) fn page(console: &Console, snapshot: &Snapshot, view: &ReleaseView) -> Page {
    let (theme, side) = (&console.theme, console.pane.side(view));
    let (sources, all) = logs::sources(snapshot, side);
    let some = if sources.len() < all { format!("{} of ", sources.len()) } else { String::new() };
    let pods = text::count(all, "pod");
    let mut containers: Vec<_> = sources.iter().map(|source| source.container.as_str()).collect();
    containers.dedup();
    let of = if all == 0 { String::new() } else { format!(", container {}, times in UTC", containers.join(", ")) };
    let heading = vec![side_name(theme, side), theme.span(Role::Muted, format!("  {some}{pods}{of}"))].into();
    let other = view.canary.is_some().then_some(if side == Side::Canary { "stable" } else { "canary" });
    let mut page = Page { heading, indent: 15, stream: true, other, ..Page::default() };
    if let (Heard::Logs(shown), Heard::Logs(latest)) = (console.pane.shown(), &console.pane.latest) {
        if let Some(ClusterError::Forbidden(why)) =
            latest.problems.values().find(|it| matches!(it, ClusterError::Forbidden(_)))
        {
            return page.or_else(Role::Bad, "This needs get on pods/log", why);
        }
        let more =
            if latest.problems.len() > 1 { format!(" and {} more", latest.problems.len() - 1) } else { "".into() };
        page.problem = latest.problems.first_key_value().map(|(pod, why)| format!("{pod}{more}: {why}"));
        page.entries = shown.lines.iter().map(|line| entry(theme, side, line)).collect();
    }
    match snapshot.unread.get(&Kind::Pod) {
        Some(why) => page.or_else(Role::Bad, "The pods cannot be listed", why),
        None if all == 0 => page.or_else(Role::Text, "No pods on this side", "New ones are followed as they come."),
        None => page.or_else(Role::Muted, "No output yet", ""),
    }
}
