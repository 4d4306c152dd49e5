//! The list of releases, watched or read once. It never waits for pods or workloads.

use std::collections::BTreeMap;

use futures::future::join;
use tokio::sync::{mpsc, watch};
use tokio::time::{Duration, timeout};

use super::error::ClusterError;
use super::feed::{BACKLOG, Feed, ReleaseList, Task, WatchHealth};
use super::index::{self, Index, Slim};
use super::request::Cluster;
use super::watch::{Change, Watch};
use crate::api::kind::Kind;
use crate::release::sources::Query;

/// About a screen.
const FIRST_PAGE: usize = 50;
/// How long the first page is waited for. The list of routes, which would slow it down, stands back until then.
const HEAD_START: Duration = Duration::from_millis(250);

async fn run(cluster: Cluster, namespace: String, latest: watch::Sender<ReleaseList>) {
    let (changes, mut changed) = mpsc::channel(BACKLOG);
    let watch = |kind| Task::spawn(cluster.slim(kind, &namespace).run(kind, changes.clone()));
    let mut tasks = BTreeMap::from([(Kind::Rollout, watch(Kind::Rollout))]);
    let mut index = Index::default();
    // A failure here comes again in the watch, which reports it.
    if let Ok(Ok(first)) = timeout(HEAD_START, cluster.slim(Kind::Rollout, &namespace).first(FIRST_PAGE)).await {
        latest.send_if_modified(|listing| index.apply(Kind::Rollout, Change::All(first), listing));
    }
    tasks.insert(Kind::VirtualService, watch(Kind::VirtualService));
    let mut burst = Vec::new();
    while changed.recv_many(&mut burst, BACKLOG).await > 0 {
        latest.send_if_modified(|listing| {
            burst.drain(..).fold(false, |any, (kind, change)| index.apply(kind, change, listing) | any)
        });
        // Ingresses and HTTPRoutes are watched only once a Rollout names one.
        for kind in index.route_kinds() {
            tasks.entry(kind).or_insert_with(|| watch(kind));
        }
    }
}

impl Cluster {
    fn slim(&self, kind: Kind, namespace: &str) -> Watch<Slim> {
        Watch { cluster: self.clone(), kind, namespace: namespace.to_owned(), query: Query::All, keep: index::keep }
    }

    /// Watches the Rollouts of one namespace or, given `None`, of all.
    pub(crate) fn watch_list(&self, namespace: Option<&str>) -> Feed<ReleaseList> {
        Feed::spawn(|latest| run(self.clone(), namespace.unwrap_or_default().to_owned(), latest))
    }

    /// The same list, read once and not from the cache. Without the route objects, only routed shares are missing.
    pub(crate) async fn listing(&self, namespace: Option<&str>) -> Result<ReleaseList, ClusterError> {
        let read = |kind| async move { self.slim(kind, namespace.unwrap_or_default()).once().await };
        let (rollouts, specs) = join(read(Kind::Rollout), read(Kind::VirtualService)).await;
        let change = |specs| match specs {
            Ok(specs) => Ok(Change::All(specs)),
            Err(ClusterError::Forbidden(reason)) => Ok(Change::Health(WatchHealth::Forbidden(reason))),
            Err(ClusterError::NotFound(reason)) => Ok(Change::Health(WatchHealth::Absent(reason))),
            Err(error) => Err(error),
        };
        let (mut index, mut listing) = (Index::default(), ReleaseList::default());
        index.apply(Kind::VirtualService, change(specs)?, &mut listing);
        index.apply(Kind::Rollout, Change::All(rollouts?), &mut listing);
        for kind in index.route_kinds().filter(|kind| *kind != Kind::VirtualService).collect::<Vec<_>>() {
            index.apply(kind, change(read(kind).await)?, &mut listing);
        }
        Ok(listing)
    }
}
