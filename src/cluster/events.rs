//! The Events of one release. The API selects by one object only, so the namespace's are watched and sifted.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

use super::feed::{BACKLOG, Feed, Task, WatchHealth};
use super::request::Cluster;
use super::watch::{Change, Key, Watch};
use crate::api::kind::Kind;
use crate::release::sources::Query;
use crate::view::events::{EventFilter, TimelineEvent};

const MOST_EVENTS: usize = 500;
const PACE: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default)]
pub(crate) struct Timeline {
    /// The newest last.
    pub(crate) events: Vec<Arc<TimelineEvent>>,
    pub(crate) health: WatchHealth,
}

fn keep(_: Kind, _: &Key, json: &str) -> Arc<TimelineEvent> {
    Arc::new(TimelineEvent::of(&serde_json::from_str(json).unwrap_or_default()))
}

async fn run(watch: Watch<Arc<TimelineEvent>>, circle: EventFilter, latest: watch::Sender<Timeline>) {
    let (changes, mut changed) = mpsc::channel(BACKLOG);
    let _task = Task::spawn(watch.run((), changes));
    let (mut kept, mut health, mut burst) = (HashMap::new(), WatchHealth::Loading, Vec::new());
    while changed.recv_many(&mut burst, BACKLOG).await > 0 {
        for ((), change) in burst.drain(..) {
            match change {
                Change::All(all) => kept = all.into_iter().filter(|(_, event)| circle.holds(event)).collect(),
                Change::Put(key, event) => kept.extend(circle.holds(&event).then_some((key, event))),
                Change::Gone(key) => drop(kept.remove(&key)),
                Change::Health(now) => health = now,
            }
        }
        let mut newest: Vec<_> = kept.drain().collect();
        newest.sort_by(|(_, a), (_, b)| b.cmp(a));
        newest.truncate(MOST_EVENTS);
        let events = newest.iter().rev().map(|(_, event)| event.clone()).collect();
        kept.extend(newest);
        latest.send_replace(Timeline { events, health: health.clone() });
        sleep(PACE).await;
    }
}

impl Cluster {
    pub(crate) fn watch_events(&self, namespace: &str, circle: EventFilter) -> Feed<Timeline> {
        let watch = Watch {
            cluster: self.clone(),
            kind: Kind::Event,
            namespace: namespace.to_owned(),
            query: Query::All,
            keep,
        };
        Feed::spawn(|latest| run(watch, circle, latest))
    }
}
