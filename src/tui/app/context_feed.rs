//! The list of one context and its measured traffic, as events. Each context has its own, so none waits for another.

use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::watch;

use super::event::ConsoleEvent;
use super::options::{Connection, ConsoleOptions};
use crate::analysis::ListTraffic;
use crate::cluster::{Feed, ReleaseList, WatchHealth, watch_list};
use crate::telemetry::{Detail, ListTrafficFeed, MeasureOptions};

struct ContextFeed {
    context: String,
    list: Feed<ReleaseList>,
    traffic: ListTrafficFeed,
    readings: watch::Receiver<ListTraffic>,
}

/// Dropping the stream ends the watches and the measuring.
pub(super) fn start(connection: &Connection, options: &ConsoleOptions) -> BoxStream<'static, ConsoleEvent> {
    let Connection { cluster, metrics } = connection;
    let namespace = options.namespaces.in_cluster(cluster);
    let (sender, readings) = watch::channel(ListTraffic::default());
    let publish = move |traffic| drop(sender.send_replace(traffic));
    let measuring = MeasureOptions::new(options.window, Detail::Verdict);
    let feed = ContextFeed {
        context: cluster.context().to_owned(),
        list: watch_list(cluster, namespace),
        traffic: ListTrafficFeed::start(cluster, namespace, metrics.clone(), measuring, publish),
        readings,
    };
    stream::unfold(feed, |mut feed| async move { Some((feed.next().await, feed)) }).boxed()
}

impl ContextFeed {
    async fn next(&mut self) -> ConsoleEvent {
        tokio::select! {
            list = self.list.next() => {
                // Measuring waits for the whole list, so that it cannot delay the first rows.
                if *list.health.overall() != WatchHealth::Loading {
                    self.traffic.follow(&list.rows);
                }
                ConsoleEvent::Listed(self.context.clone(), list)
            }
            Ok(()) = self.readings.changed() => {
                ConsoleEvent::ListMeasured(self.context.clone(), self.readings.borrow_and_update().clone())
            }
        }
    }
}
