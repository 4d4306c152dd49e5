//! Events: watching those of one release, and making rollscope's own.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;

use super::client::Cluster;
use super::error::ClusterError;
use super::feed::{Feed, WatchHealth};
use super::watch::{Watch, WatchCache};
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

/// The API selects Events by one object only, so the namespace's are watched and filtered.
pub(crate) fn watch_events(cluster: &Cluster, namespace: &str, filter: EventFilter) -> Feed<Timeline> {
    let watch = all_events(cluster, namespace);
    Feed::spawn(|latest| run(WatchCache::start(watch), filter, latest))
}

fn all_events(cluster: &Cluster, namespace: &str) -> Watch<Arc<TimelineEvent>> {
    Watch::new(cluster, Kind::Event, namespace, &Query::All, |_, _, json| {
        Arc::new(TimelineEvent::of(&serde_json::from_str(json).unwrap_or_default()))
    })
}

/// Those about the Rollout itself, the oldest first.
pub(crate) async fn read_rollout_events(
    cluster: &Cluster,
    namespace: &str,
    name: &str,
) -> Result<Vec<Arc<TimelineEvent>>, ClusterError> {
    let (filter, all) = (EventFilter::of_rollout(name), all_events(cluster, namespace).read_once(None).await?);
    Ok(all.into_iter().map(|(_, event)| event).filter(|event| filter.holds(event)).sorted().collect())
}

async fn run(mut cache: WatchCache<Arc<TimelineEvent>>, filter: EventFilter, latest: watch::Sender<Timeline>) {
    loop {
        cache.receive().await;
        let mut newest: Vec<_> = cache.objects.take().into_iter().flatten().collect();
        newest.retain(|(_, event)| filter.holds(event));
        newest.sort_by(|(_, a), (_, b)| b.cmp(a));
        newest.truncate(MOST_EVENTS);
        let events = newest.iter().rev().map(|(_, event)| event.clone()).collect();
        latest.send_replace(Timeline { events, health: cache.health.clone() });
        cache.objects = Some(newest.into_iter().collect());
        sleep(PUBLISH_INTERVAL).await;
    }
}

/// kube's `Recorder` writes to `events.k8s.io`, and the Roles that are installed allow only the core group.
pub(crate) fn new_event(
    involved: ObjectReference,
    warning: bool,
    reason: &str,
    message: &str,
    now: Timestamp,
) -> Value {
    // Timestamps hold whole seconds, so the name keeps the order, as in client-go. It has room for 253 characters.
    let prefix: String = involved.name.as_deref().unwrap_or_default().chars().take(230).collect();
    let name = format!("{}.{:x}", prefix.trim_end_matches(['-', '.']), now.as_nanosecond());
    json!(Event {
        metadata: ObjectMeta { name: Some(name), namespace: involved.namespace.clone(), ..ObjectMeta::default() },
        involved_object: involved,
        type_: Some(if warning { "Warning" } else { "Normal" }.into()),
        reason: Some(reason.into()),
        message: Some(message.into()),
        source: Some(EventSource { component: Some("rollscope".into()), host: None }),
        count: Some(1),
        first_timestamp: Some(Time(now)),
        last_timestamp: Some(Time(now)),
        ..Event::default()
    })
}
