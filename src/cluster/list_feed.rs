//! The list of releases, watched or read once. It never waits for pods or workloads.

use std::collections::BTreeSet;

use futures::future::join;
use futures::{StreamExt, stream};
use tokio::sync::watch;
use tokio::time::{Duration, timeout};

use super::client::Cluster;
use super::error::ClusterError;
use super::feed::{BACKLOG, Feed, ReleaseList, WatchHealth};
use super::list_index::{ListEntry, ListIndex};
use super::watch::{Watch, WatchUpdate};
use crate::api::Kind;
use crate::release::Query;

/// About a screen.
const FIRST_PAGE: u32 = 50;
/// How long the first page is waited for. The whole lists, which would slow it down, start only then.
const FIRST_PAGE_TIMEOUT: Duration = Duration::from_millis(250);

fn entries(cluster: &Cluster, kind: Kind, namespace: &str) -> Watch<ListEntry> {
    Watch::new(cluster, kind, namespace, &Query::All, ListEntry::parse)
}

/// Watches the Rollouts of one namespace or, given `None`, of all.
pub(crate) fn watch_list(cluster: &Cluster, namespace: Option<&str>) -> Feed<ReleaseList> {
    Feed::spawn(|latest| run(cluster.clone(), namespace.unwrap_or_default().to_owned(), latest))
}

async fn run(cluster: Cluster, namespace: String, latest: watch::Sender<ReleaseList>) {
    let start_watch = |kind| entries(&cluster, kind, &namespace).start().map(move |update| (kind, update));
    let mut index = ListIndex::new(cluster.context());
    // A failure here comes again in the watch, which reports it.
    let rollouts = entries(&cluster, Kind::Rollout, &namespace);
    if let Ok(Ok(first_page)) = timeout(FIRST_PAGE_TIMEOUT, rollouts.read_once(Some(FIRST_PAGE))).await {
        latest.send_if_modified(|list| index.apply(Kind::Rollout, WatchUpdate::Listed(first_page), list));
    }
    let mut batches = stream::select_all([Kind::Rollout, Kind::VirtualService].map(start_watch)).ready_chunks(BACKLOG);
    let mut watched = BTreeSet::from([Kind::VirtualService]);
    while let Some(batch) = batches.next().await {
        latest.send_if_modified(|list| {
            let mut changed = false;
            for (kind, update) in batch {
                changed |= index.apply(kind, update, list);
            }
            changed
        });
        // Ingresses, HTTPRoutes and IstioRoutings are watched only once a Rollout may need one.
        for &kind in &index.route_kinds {
            if watched.insert(kind) {
                batches.get_mut().push(start_watch(kind));
            }
        }
    }
}

/// The same list, read once and not from the cache. Without the route objects, only routed shares are missing.
pub(crate) async fn read_list(cluster: &Cluster, namespace: Option<&str>) -> Result<ReleaseList, ClusterError> {
    let namespace = namespace.unwrap_or_default();
    let rollouts = entries(cluster, Kind::Rollout, namespace);
    let (rollouts, virtual_services) =
        join(rollouts.read_once(None), read_routes(cluster, Kind::VirtualService, namespace)).await;
    let mut index = ListIndex::new(cluster.context());
    let mut list = ReleaseList::default();
    index.apply(Kind::VirtualService, virtual_services?, &mut list);
    index.apply(Kind::Rollout, WatchUpdate::Listed(rollouts?), &mut list);
    for kind in index.route_kinds.clone() {
        if kind != Kind::VirtualService {
            index.apply(kind, read_routes(cluster, kind, namespace).await?, &mut list);
        }
    }
    Ok(list)
}

async fn read_routes(cluster: &Cluster, kind: Kind, namespace: &str) -> Result<WatchUpdate<ListEntry>, ClusterError> {
    match entries(cluster, kind, namespace).read_once(None).await {
        Ok(routes) => Ok(WatchUpdate::Listed(routes)),
        Err(error) => WatchHealth::denied(&error).map(WatchUpdate::Health).ok_or(error),
    }
}
