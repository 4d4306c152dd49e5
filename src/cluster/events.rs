//! The Events of one release. The API selects by one object only, so the namespace's are watched and filtered.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::watch;
use tokio::time::sleep;

use super::client::Cluster;
use super::feed::{BACKLOG, Feed, WatchHealth};
use super::list_stream::NamespacedName;
use super::watch::{Watch, WatchUpdate};
use crate::api::Kind;
use crate::release::Query;
use crate::view::{EventFilter, TimelineEvent};

const MOST_EVENTS: usize = 500;
const PUBLISH_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default)]
pub(crate) struct Timeline {
    /// The newest last.
    pub(crate) events: Vec<Arc<TimelineEvent>>,
    pub(crate) health: WatchHealth,
}

pub(crate) fn watch_events(cluster: &Cluster, namespace: &str, filter: EventFilter) -> Feed<Timeline> {
    Feed::spawn(|latest| run(Watch::new(cluster, Kind::Event, namespace, &Query::All, parse), filter, latest))
}

fn parse(_: Kind, _: &NamespacedName, json: &str) -> Arc<TimelineEvent> {
    Arc::new(TimelineEvent::of(&serde_json::from_str(json).unwrap_or_default()))
}

async fn run(watch: Watch<Arc<TimelineEvent>>, filter: EventFilter, latest: watch::Sender<Timeline>) {
    let mut batches = watch.start().ready_chunks(BACKLOG);
    let mut events = HashMap::new();
    let mut health = WatchHealth::Loading;
    while let Some(batch) = batches.next().await {
        for update in batch {
            match update {
                WatchUpdate::Listed(all) => events = all.into_iter().collect(),
                WatchUpdate::Applied(name, event) => drop(events.insert(name, event)),
                WatchUpdate::Deleted(name, _) => drop(events.remove(&name)),
                WatchUpdate::Health(new) => health = new,
            }
        }
        let mut newest: Vec<_> = events.into_iter().filter(|(_, event)| filter.holds(event)).collect();
        newest.sort_by(|(_, a), (_, b)| b.cmp(a));
        newest.truncate(MOST_EVENTS);
        let oldest_first = newest.iter().rev().map(|(_, event)| event.clone()).collect();
        latest.send_replace(Timeline { events: oldest_first, health: health.clone() });
        events = newest.into_iter().collect();
        sleep(PUBLISH_INTERVAL).await;
    }
}
