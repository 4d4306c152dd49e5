//! Events and logs are fetched only while their tab is open.

use tokio::sync::watch;

use super::Heard;
use crate::cluster::Cluster;
use crate::cluster::events::Timeline;
use crate::cluster::feed::Feed;
use crate::cluster::logs::Logs;
use crate::tui::console::Console;
use crate::tui::subject::Key;
use crate::tui::tabs;
use crate::view::events::EventFilter;
use crate::view::logs::{self, LogSource};
use crate::view::release::Side;

#[derive(Default)]
pub(in crate::tui) enum Feeds {
    #[default]
    None,
    Events((Key, EventFilter), Feed<Timeline>),
    Logs((Key, Side), watch::Sender<Vec<LogSource>>, Feed<Logs>),
}

impl Feeds {
    /// Starts, steers or stops the feed, to suit what is on the screen.
    pub(in crate::tui) fn suit(&mut self, cluster: &Cluster, console: &mut Console) {
        let open = console.subject().and_then(|it| Some((console.open.clone()?, it.snapshot()?, &it.view)));
        *self = match (open, tabs::title(console)) {
            (Some((key, snapshot, _)), tabs::EVENTS) => {
                let wanted = (key, EventFilter::of(snapshot));
                if matches!(self, Feeds::Events(running, _) if *running == wanted) {
                    return;
                }
                let feed = cluster.watch_events(&wanted.0.namespace, wanted.1.clone());
                Feeds::Events(wanted, feed)
            }
            (Some((key, snapshot, view)), tabs::LOGS) => {
                let wanted = (key, console.pane.side(view));
                let (sources, _) = logs::sources(snapshot, wanted.1);
                if let Feeds::Logs(running, pods, _) = self
                    && *running == wanted
                {
                    pods.send_if_modified(|old| std::mem::replace(old, sources) != *old);
                    return;
                }
                let (pods, followed) = watch::channel(sources);
                let feed = cluster.follow_logs(&wanted.0.namespace, followed);
                Feeds::Logs(wanted, pods, feed)
            }
            _ => Feeds::None,
        };
        console.pane.latest = Heard::Nothing;
        console.pane.follow();
    }

    /// Safe to cancel.
    pub(in crate::tui) async fn next(&mut self) -> Heard {
        match self {
            Feeds::None => std::future::pending().await,
            Feeds::Events(_, feed) => Heard::Events(feed.next().await),
            Feeds::Logs(_, _, feed) => Heard::Logs(feed.next().await),
        }
    }
}
