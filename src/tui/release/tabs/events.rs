//! The Events tab: the Events of the Rollout, its workload and its pods on one timeline.

use std::future;

use futures::future::BoxFuture;
use ratatui::text::Line;

use super::tab::{FeedData, Scrollback, TextTab};
use super::text_page::TextPage;
use crate::cluster::Cluster;
use crate::cluster::events::Timeline;
use crate::cluster::feed::{Feed, WatchHealth};
use crate::release::snapshot::Snapshot;
use crate::tui::glyph;
use crate::tui::release::context::ReleaseContext;
use crate::tui::theme::Role;
use crate::tui::widgets::number;
use crate::view::events::{EventFilter, TimelineEvent};

#[derive(Default)]
pub(super) struct EventsTab {
    feed: Option<(EventFilter, Feed<Timeline>)>,
    timeline: Scrollback<Timeline>,
}

impl TextTab for EventsTab {
    fn page(&self, context: &ReleaseContext) -> TextPage {
        let [object_width, reason_width] = column_widths(context);
        let heading = match object_width {
            0 => "age   object, reason and message".to_owned(),
            _ => format!("age   {:object_width$}  {:reason_width$}  message", "object", "reason"),
        };
        let page = TextPage {
            kind: self.timeline.page_kind(),
            heading: context.theme.line(Role::Muted, heading),
            entries: self.timeline.shown().events.iter().map(|event| entry(context, event)).collect(),
            indent: 10 + object_width + reason_width,
            ..TextPage::default()
        };
        match &self.timeline.latest.health {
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

    fn sync_feed(&mut self, cluster: &Cluster, snapshot: &Snapshot) {
        let filter = EventFilter::of(snapshot);
        if self.feed.as_ref().is_none_or(|(running, _)| *running != filter) {
            let feed = cluster.watch_events(&snapshot.rollout.metadata.namespace, filter.clone());
            *self = EventsTab { feed: Some((filter, feed)), timeline: Scrollback::default() };
        }
    }

    fn next_data(&mut self) -> BoxFuture<'_, FeedData> {
        match &mut self.feed {
            Some((_, feed)) => Box::pin(async { FeedData::Events(feed.next().await) }),
            None => Box::pin(future::pending()),
        }
    }

    fn receive(&mut self, data: FeedData) {
        if let FeedData::Events(timeline) = data {
            self.timeline.latest = timeline;
        }
    }

    fn set_following(&mut self, is_following: bool) {
        self.timeline.set_following(is_following);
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
