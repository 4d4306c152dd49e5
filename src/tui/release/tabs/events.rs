//! The Events tab: the Events of the Rollout, its workload and its pods on one timeline.

use ratatui::text::Line;

use super::feed::{FeedData, TabFeed};
use super::tab::TextTab;
use super::text_page::TextPage;
use crate::cluster::{Cluster, WatchHealth, watch_events};
use crate::release::Snapshot;
use crate::tui::glyph;
use crate::tui::release::context::ReleaseContext;
use crate::tui::theme::Role;
use crate::tui::widgets::number;
use crate::view::{EventFilter, TimelineEvent};

#[derive(Default)]
pub(super) struct EventsTab {
    /// What the running feed asks for.
    filter: Option<EventFilter>,
}

impl TextTab for EventsTab {
    fn page(&self, context: &ReleaseContext, feed: &TabFeed) -> TextPage {
        let [object_width, reason_width] = column_widths(context);
        let heading = match object_width {
            0 => "age   object, reason and message".to_owned(),
            _ => format!("age   {:object_width$}  {:reason_width$}  message", "object", "reason"),
        };
        let heading = context.theme.line(Role::Muted, heading);
        let mut page =
            TextPage { heading, indent: 10 + object_width + reason_width, is_stream: true, ..TextPage::default() };
        let (Some(FeedData::Events(shown)), Some(FeedData::Events(latest))) = (feed.shown(), &feed.latest) else {
            return page.if_empty(Role::Muted, "Reading the Events", "");
        };
        page.entries = shown.events.iter().map(|event| entry(context, event)).collect();
        match &latest.health {
            WatchHealth::Loading => page.if_empty(Role::Muted, "Reading the Events", ""),
            WatchHealth::Live => {
                page.if_empty(Role::Text, "No Events", "Kubernetes keeps them for an hour by default.")
            }
            WatchHealth::Forbidden(why) => {
                TextPage { entries: Vec::new(), ..page }.if_empty(Role::Bad, "This needs list and watch on events", why)
            }
            WatchHealth::Stale { reason, .. } | WatchHealth::Absent(reason) => {
                TextPage { warning: Some(format!("Newer Events may be missing: {reason}")), ..page }
            }
        }
    }

    fn sync_feed(&mut self, feed: &mut TabFeed, cluster: &Cluster, snapshot: &Snapshot) {
        let filter = EventFilter::of(snapshot);
        if self.filter.as_ref() != Some(&filter) {
            self.filter = Some(filter.clone());
            *feed = TabFeed::new(watch_events(cluster, &snapshot.rollout.metadata.namespace, filter), FeedData::Events);
        }
    }
}

/// The widths of the object and the reason. A narrow terminal has no room for columns.
fn column_widths(context: &ReleaseContext) -> [usize; 2] {
    if context.terminal_width >= 120 { [22, 20] } else { [0, 0] }
}

fn entry(context: &ReleaseContext, event: &TimelineEvent) -> Line<'static> {
    let (theme, workload) = (context.theme, &context.view.workload.name);
    let age = number::age(context.now.duration_since(event.at));
    let (icon, role) = if event.warning { (glyph::WARNING, Role::Warning) } else { (" ", Role::Strong) };
    let is_rollout = event.kind == "Rollout";
    // The names all begin with the workload's, so that part is left out.
    let object = if is_rollout || event.name == *workload {
        event.kind.clone()
    } else {
        format!("{} {}", event.kind, event.name.strip_prefix(&format!("{workload}-")).unwrap_or(&event.name))
    };
    let reason =
        if event.count > 1 { format!("{} ({} times)", event.reason, event.count) } else { event.reason.clone() };
    let [object_width, reason_width] = column_widths(context);
    Line::from(vec![
        theme.span(Role::Muted, format!("{age:<4}")),
        theme.span(role, format!("{icon} ")),
        theme.span(if is_rollout { Role::Accent } else { Role::Muted }, format!("{object:object_width$}  ")),
        theme.span(role, format!("{reason:reason_width$}  ")),
        theme.span(Role::Text, &event.message),
    ])
}
