//! The watches of the one open release. They come and go with what the Rollout and its workload name.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::select_all;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::client::{Cluster, with_type_meta};
use super::error::ClusterError;
use super::feed::{Feed, FeedHealth, ReleaseLookup, WatchHealth, WatchedRelease};
use super::list_stream::NamespacedName;
use super::other_namespaces::OtherNamespaces;
use super::snapshot::{self, found};
use super::watch::{Watch, WatchCache};
use crate::api::{Kind, Pod, Rollout, gitops};
use crate::release::{Found, ObjectStore, Query, Source, sources};

/// Each snapshot copies every pod, so this is the least time between two.
const PUBLISH_INTERVAL: Duration = Duration::from_millis(25);
/// How long a snapshot waits for a new watch. After that, its objects are shown as unknown until they come.
const FIRST_LIST_WAIT: Duration = Duration::from_millis(400);

/// Watches one Rollout and the objects around it.
pub(crate) fn watch_release(cluster: &Cluster, namespace: &str, name: &str) -> Feed<WatchedRelease> {
    let (cluster, namespace, name) = (cluster.clone(), namespace.to_owned(), name.to_owned());
    Feed::spawn(|latest| {
        let (caches, elsewhere) = (BTreeMap::new(), BTreeMap::new());
        ReleaseWatches { cluster, namespace, name, caches, elsewhere, used: Vec::new() }.run(latest)
    })
}

#[derive(Clone)]
enum CachedObject {
    Json(Arc<Value>),
    /// There may be hundreds, and a typed pod is much smaller than its JSON.
    Pod(Box<Pod>),
}

type ParsedObject = Result<CachedObject, ClusterError>;

fn parse(kind: Kind, _: &NamespacedName, json: &str) -> ParsedObject {
    if kind == Kind::Pod {
        return Ok(CachedObject::Pod(serde_json::from_str(json)?));
    }
    let mut object: Value = serde_json::from_str(json)?;
    gitops::trim_managed_fields(&mut object);
    Ok(CachedObject::Json(Arc::new(with_type_meta(object, kind))))
}

struct ReleaseWatches {
    cluster: Cluster,
    namespace: String,
    name: String,
    caches: BTreeMap<Source, WatchCache<ParsedObject>>,
    /// No snapshot waits for these, and their health is not shown: many users may read one namespace only.
    elsewhere: BTreeMap<Kind, OtherNamespaces>,
    /// The sources that the snapshot being built has asked for.
    used: Vec<Source>,
}

impl ReleaseWatches {
    async fn run(mut self, latest: watch::Sender<WatchedRelease>) {
        loop {
            let release = self.refresh();
            if let Some(deadline) = self.first_list_deadline() {
                timeout_at(deadline, self.receive()).await.ok();
            } else {
                latest.send_replace(release);
                sleep(PUBLISH_INTERVAL).await;
                self.receive().await;
            }
        }
    }

    /// Waits for an update of any watch, then applies those of all. The Rollout's own watch is always among them.
    async fn receive(&mut self) {
        let elsewhere = self.elsewhere.values_mut().map(|watch| watch.receive().boxed());
        select_all(self.caches.values_mut().map(|cache| cache.receive().boxed()).chain(elsewhere)).await;
        for cache in self.caches.values_mut() {
            cache.receive().now_or_never();
        }
    }

    /// Builds the release from what is known, and leaves running just the watches that this needed.
    fn refresh(&mut self) -> WatchedRelease {
        self.used.clear();
        let release = self.build().unwrap_or_else(|error| ReleaseLookup::Unavailable(error.to_string()));
        self.caches.retain(|source, _| self.used.contains(source));
        let mut health = FeedHealth::default();
        for ((kind, _), cache) in &self.caches {
            let worst = health.0.entry(*kind).or_insert(WatchHealth::Live);
            *worst = cache.health.clone().max(worst.clone());
        }
        WatchedRelease { release, health }
    }

    fn build(&mut self) -> Result<ReleaseLookup, ClusterError> {
        let stored = match self.json(&(Kind::Rollout, Query::Name(self.name.clone()))) {
            Err(ClusterError::Unreachable(_)) => return Ok(ReleaseLookup::Loading),
            rollouts => rollouts?.pop().map(Arc::unwrap_or_clone),
        };
        let snapshot = sources::build(snapshot::begin(stored, &self.namespace, &self.name)?, self);
        Ok(ReleaseLookup::Found(Arc::new(snapshot)))
    }

    /// Until when a watch that has just started is waited for.
    fn first_list_deadline(&self) -> Option<Instant> {
        let loading = self.caches.values().filter(|cache| cache.health == WatchHealth::Loading);
        loading.map(|cache| cache.started + FIRST_LIST_WAIT).min().filter(|deadline| *deadline > Instant::now())
    }

    /// A source's objects. The first call starts its watch.
    fn cached(&mut self, source: &Source) -> Result<Vec<CachedObject>, ClusterError> {
        let (kind, query) = source;
        self.used.push(source.clone());
        let start = || WatchCache::start(Watch::new(&self.cluster, *kind, &self.namespace, query, parse));
        let cache = self.caches.entry(source.clone()).or_insert_with(start);
        match (&cache.health, &cache.objects) {
            (WatchHealth::Forbidden(reason), _) => Err(ClusterError::Forbidden(reason.clone())),
            (WatchHealth::Absent(_), _) => Err(ClusterError::NotServed(*kind)),
            (_, Some(objects)) => objects.values().cloned().collect(),
            (WatchHealth::Stale { reason, .. }, None) => Err(ClusterError::Unreachable(reason.clone())),
            (_, None) => Err(ClusterError::Unreachable("still loading".into())),
        }
    }

    fn json(&mut self, source: &Source) -> Result<Vec<Arc<Value>>, ClusterError> {
        let as_json = |object| if let CachedObject::Json(json) = object { Some(json) } else { None };
        Ok(self.cached(source)?.into_iter().filter_map(as_json).collect())
    }
}

impl ObjectStore for ReleaseWatches {
    fn objects(&mut self, source: &Source) -> Found<Value> {
        Ok(found(self.json(source))?.into_iter().map(Arc::unwrap_or_clone).collect())
    }

    fn pods(&mut self, source: &Source) -> Found<Pod> {
        let as_pod = |object| if let CachedObject::Pod(pod) = object { Some(*pod) } else { None };
        Ok(found(self.cached(source))?.into_iter().filter_map(as_pod).collect())
    }

    fn neighbours(&mut self, rollout: &Rollout) -> Option<Vec<Arc<Value>>> {
        rollout.traffic_routing()?;
        let lists = sources::NEIGHBOURS.map(|source| {
            let mut objects = found(self.json(&source))?;
            let start = || OtherNamespaces::watch(&self.cluster, source.0, &self.namespace);
            objects.extend(self.elsewhere.entry(source.0).or_insert_with(start).objects.values().cloned());
            Ok(objects)
        });
        Some(sources::neighbours(lists)?.of(rollout))
    }
}
