//! The Logs tab: the logs of one side's pods, merged by time.

use std::{future, mem};

use futures::future::BoxFuture;
use ratatui::text::Line;
use tokio::sync::watch;

use super::tab::{FeedData, Scrollback, TextTab};
use super::text_page::TextPage;
use crate::api::kind::Kind;
use crate::cluster::feed::Feed;
use crate::cluster::logs::Logs;
use crate::cluster::{Cluster, ClusterError};
use crate::release::snapshot::Snapshot;
use crate::text;
use crate::tui::glyph;
use crate::tui::release::context::ReleaseContext;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{gap, labels};
use crate::view::logs::{self, LogLine, LogSource};
use crate::view::release::Side;

#[derive(Default)]
pub(super) struct LogsTab {
    /// The user has switched from the canary to stable.
    wants_stable: bool,
    feed: Option<LogFeed>,
    logs: Scrollback<Logs>,
}

struct LogFeed {
    side: Side,
    /// Tells the feed which pods to follow.
    sources: watch::Sender<Vec<LogSource>>,
    logs: Feed<Logs>,
}

impl LogsTab {
    /// Outside a release every pod is stable.
    fn side(&self, snapshot: &Snapshot) -> Side {
        if self.wants_stable || !snapshot.rollout.is_releasing() { Side::Stable } else { Side::Canary }
    }
}

impl TextTab for LogsTab {
    fn page(&self, context: &ReleaseContext) -> TextPage {
        let ReleaseContext { theme, snapshot, .. } = *context;
        let side = self.side(snapshot);
        let (sources, pod_count) = logs::sources(snapshot, side);
        let mut page = TextPage {
            kind: self.logs.page_kind(),
            heading: vec![labels::side(theme, side), gap(2), theme.span(Role::Muted, describe(&sources, pod_count))]
                .into(),
            indent: 15,
            ..TextPage::default()
        };
        if snapshot.rollout.is_releasing() {
            page.switch_hint = Some(if side == Side::Canary { "stable" } else { "canary" });
        }
        let problems = &self.logs.latest.problems;
        if let Some(why) = problems.values().find(|problem| matches!(problem, ClusterError::Forbidden(_))) {
            return page.if_empty(Role::Bad, "This needs get on pods/log", why);
        }
        page.warning = problems.first_key_value().map(|(pod, why)| match problems.len() {
            1 => format!("{pod}: {why}"),
            count => format!("{pod} and {} more: {why}", count - 1),
        });
        page.entries = self.logs.shown().lines.iter().map(|line| entry(theme, side, line)).collect();
        match snapshot.unread.get(&Kind::Pod) {
            Some(why) => page.if_empty(Role::Bad, "Cannot list the pods", why),
            None if pod_count == 0 => {
                page.if_empty(Role::Text, "No pods on this side", "Logs appear when a pod starts.")
            }
            None => page.if_empty(Role::Muted, "No output yet", ""),
        }
    }

    fn switch(&mut self) {
        self.wants_stable = !self.wants_stable;
    }

    fn sync_feed(&mut self, cluster: &Cluster, snapshot: &Snapshot) {
        let side = self.side(snapshot);
        let (wanted, _) = logs::sources(snapshot, side);
        if let Some(feed) = &self.feed
            && feed.side == side
        {
            feed.sources.send_if_modified(|sources| mem::replace(sources, wanted) != *sources);
            return;
        }
        let (sources, receiver) = watch::channel(wanted);
        let logs = cluster.follow_logs(&snapshot.rollout.metadata.namespace, receiver);
        self.feed = Some(LogFeed { side, sources, logs });
        self.logs = Scrollback::default();
    }

    fn next_data(&mut self) -> BoxFuture<'_, FeedData> {
        match &mut self.feed {
            Some(feed) => Box::pin(async { FeedData::Logs(feed.logs.next().await) }),
            None => Box::pin(future::pending()),
        }
    }

    fn receive(&mut self, data: FeedData) {
        if let FeedData::Logs(logs) = data {
            self.logs.latest = logs;
        }
    }

    fn set_following(&mut self, is_following: bool) {
        self.logs.set_following(is_following);
    }
}

/// `10 of 12 pods, container web, times in UTC`.
fn describe(sources: &[LogSource], pod_count: usize) -> String {
    let pods = text::count(pod_count, "pod");
    if pod_count == 0 {
        return pods;
    }
    let followed = if sources.len() < pod_count { format!("{} of ", sources.len()) } else { String::new() };
    let mut containers: Vec<_> = sources.iter().map(|source| source.container.as_str()).collect();
    containers.dedup();
    format!("{followed}{pods}, container {}, times in UTC", containers.join(", "))
}

fn entry(theme: &Theme, side: Side, line: &LogLine) -> Line<'static> {
    let pod_suffix = line.pod.rsplit('-').next().unwrap_or_default();
    Line::from(vec![
        theme.span(Role::Muted, line.at.strftime("%T ").to_string()),
        theme.span(labels::side_role(side), format!("{pod_suffix:5} ")),
        theme.span(Role::Text, line.text.replace('\t', "    ")),
        theme.span(Role::Warning, if line.cut { glyph::ELLIPSIS } else { "" }),
    ])
}
