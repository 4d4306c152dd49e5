//! The watches of the one open release. They come and go with what the Rollout and its workload name.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout_at};

use super::error::ClusterError;
use super::feed::{BACKLOG, Feed, FeedHealth, ReleaseLookup, Task, WatchHealth, WatchedRelease};
use super::request::{Cluster, decode, name_kind};
use super::watch::{Change, Key, Watch};
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::pod::Pod;
use crate::release::sources::Query;
use crate::release::sources::{self, Found, ObjectStore, Source};

/// Each snapshot copies every pod, so this is the least time between two.
const PACE: Duration = Duration::from_millis(25);
/// How long a new watch may hold a snapshot back. After that, its objects are shown as unknown until they come.
const GRACE: Duration = Duration::from_millis(400);

#[derive(Clone)]
enum Kept {
    Json(Arc<Value>),
    Pod(Box<Pod>),
}

type Parsed = Result<Kept, ClusterError>;

fn keep(kind: Kind, _: &Key, json: &str) -> Parsed {
    if kind == Kind::Pod {
        return decode(json.as_bytes()).map(Kept::Pod);
    }
    let mut object: Value = decode(json.as_bytes())?;
    object.unset(&["metadata", "managedFields"]);
    name_kind(&mut object, kind);
    Ok(Kept::Json(Arc::new(object)))
}

/// One source, as its watch last told it.
struct Mirror {
    objects: Option<BTreeMap<Key, Parsed>>,
    health: WatchHealth,
    started: Instant,
    _task: Task,
}

impl Mirror {
    fn apply(&mut self, change: Change<Parsed>) {
        match change {
            Change::All(objects) => self.objects = Some(objects.into_iter().collect()),
            Change::Put(key, object) => drop(self.objects.get_or_insert_default().insert(key, object)),
            Change::Gone(key) => drop(self.objects.get_or_insert_default().remove(&key)),
            Change::Health(health) => self.health = health,
        }
    }

    fn found(&self) -> Result<Vec<Kept>, ClusterError> {
        match (&self.health, &self.objects) {
            (WatchHealth::Forbidden(reason), _) => Err(ClusterError::Forbidden(reason.clone())),
            (WatchHealth::Absent(reason), _) => Err(ClusterError::NotFound(reason.clone())),
            (_, Some(objects)) => objects.values().cloned().collect(),
            (WatchHealth::Stale { reason, .. }, None) => Err(ClusterError::Unreachable(reason.clone())),
            (_, None) => Err(ClusterError::Unreachable("still loading".into())),
        }
    }
}

struct Mirrors {
    cluster: Cluster,
    namespace: String,
    name: String,
    all: BTreeMap<Source, Mirror>,
    /// The sources that the snapshot being built has asked for.
    wanted: Vec<Source>,
    changes: mpsc::Sender<(Arc<Source>, Change<Parsed>)>,
}

impl Mirrors {
    /// A source's objects. The first call starts its watch.
    fn read<T>(&mut self, source: &Source, pick: fn(Kept) -> Option<T>) -> Result<Vec<T>, ClusterError> {
        self.wanted.push(source.clone());
        let mirror = self.all.entry(source.clone()).or_insert_with(|| {
            let (kind, query) = source.clone();
            let watch = Watch { cluster: self.cluster.clone(), kind, namespace: self.namespace.clone(), query, keep };
            let task = Task::spawn(watch.run(Arc::new(source.clone()), self.changes.clone()));
            Mirror { objects: None, health: WatchHealth::Loading, started: Instant::now(), _task: task }
        });
        Ok(mirror.found()?.into_iter().filter_map(pick).collect())
    }

    fn json(&mut self, source: &Source) -> Result<Vec<Value>, ClusterError> {
        Ok(self.shared(source)?.into_iter().map(Arc::unwrap_or_clone).collect())
    }

    fn shared(&mut self, source: &Source) -> Result<Vec<Arc<Value>>, ClusterError> {
        self.read(source, |kept| if let Kept::Json(object) = kept { Some(object) } else { None })
    }

    fn release(&mut self) -> Result<ReleaseLookup, ClusterError> {
        let stored = match self.json(&(Kind::Rollout, Query::Name(self.name.clone()))) {
            Err(ClusterError::Unreachable(_)) => return Ok(ReleaseLookup::Loading),
            found => found?.pop().ok_or_else(|| ClusterError::no_rollout(&self.namespace, &self.name))?,
        };
        let snapshot = sources::begin(stored).map_err(|error| ClusterError::unreadable_rollout(&self.name, &error))?;
        let mut snapshot = sources::build(snapshot, self);
        if snapshot.rollout.traffic_routing().is_some() {
            let lists =
                sources::NEIGHBOURS.map(|source| self.shared(&source).or_else(|error| error.into_found(source.0)));
            snapshot.neighbours = sources::neighbours(lists).map(|all| all.of(&snapshot.rollout));
        }
        Ok(ReleaseLookup::Found(Arc::new(snapshot)))
    }

    /// Joins what is known, and leaves running just the watches that this needed.
    fn join(&mut self) -> WatchedRelease {
        self.wanted.clear();
        let release = self.release().unwrap_or_else(|error| ReleaseLookup::Unavailable(error.to_string()));
        self.all.retain(|source, _| self.wanted.contains(source));
        let mut health = FeedHealth::default();
        for ((kind, _), mirror) in &self.all {
            let worst = health.0.entry(*kind).or_insert(WatchHealth::Live);
            *worst = mirror.health.clone().max(worst.clone());
        }
        WatchedRelease { release, health }
    }

    /// Until when a watch that has just started is waited for.
    fn grace(&self) -> Option<Instant> {
        let loading = self.all.values().filter(|mirror| mirror.health == WatchHealth::Loading);
        loading.map(|mirror| mirror.started + GRACE).min().filter(|end| *end > Instant::now())
    }
}

impl ObjectStore for Mirrors {
    fn objects(&mut self, source: &Source) -> Found<Value> {
        self.json(source).or_else(|error| error.into_found(source.0))
    }

    fn pods(&mut self, source: &Source) -> Found<Pod> {
        let pods = self.read(source, |kept| if let Kept::Pod(pod) = kept { Some(*pod) } else { None });
        pods.or_else(|error| error.into_found(Kind::Pod))
    }
}

async fn run(cluster: Cluster, namespace: String, name: String, latest: watch::Sender<WatchedRelease>) {
    let (changes, mut changed) = mpsc::channel(BACKLOG);
    let mut mirrors = Mirrors { cluster, namespace, name, all: BTreeMap::new(), wanted: Vec::new(), changes };
    let mut burst = Vec::new();
    loop {
        let watched = mirrors.join();
        if let Some(end) = mirrors.grace() {
            timeout_at(end, changed.recv_many(&mut burst, BACKLOG)).await.ok();
        } else {
            latest.send_replace(watched);
            sleep(PACE).await;
            changed.recv_many(&mut burst, BACKLOG).await;
        }
        for (source, change) in burst.drain(..) {
            if let Some(mirror) = mirrors.all.get_mut(&source) {
                mirror.apply(change);
            }
        }
    }
}

impl Cluster {
    /// Watches one Rollout and the objects around it.
    pub(crate) fn watch_release(&self, namespace: &str, name: &str) -> Feed<WatchedRelease> {
        Feed::spawn(|latest| run(self.clone(), namespace.to_owned(), name.to_owned(), latest))
    }
}
