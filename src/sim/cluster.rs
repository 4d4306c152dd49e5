//! What the simulated cluster stores, and how it is read.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::selector::Selector;
use crate::api::{Kind, Object, Pod, Rollout};
use crate::release::{Found, ObjectStore, Query, ReadError, Snapshot, Source, sources};

/// The mutating webhook: from the old workload, the new one and the namespace's Rollouts, what to store instead.
type MutatingWebhook = fn(&Value, &Value, &[Rollout]) -> Option<Value>;

#[derive(Clone, Default)]
pub(crate) struct SimCluster {
    pub(super) now: Timestamp,
    /// The last `resourceVersion` given out.
    pub(super) version: u64,
    pub(super) webhook: Option<MutatingWebhook>,
    pub(super) objects: BTreeMap<ObjectKey, Arc<Value>>,
    /// The stored pods again, parsed once.
    pub(super) pods: BTreeMap<ObjectKey, Pod>,
    /// By the uid of their owner.
    pub(super) dependents: BTreeMap<String, BTreeSet<ObjectKey>>,
    pub(super) changes: VecDeque<StoredChange>,
    /// Objects whose controller has yet to look at them.
    pub(super) queue: BTreeSet<ObjectKey>,
    /// When objects join the queue again.
    pub(super) timers: BTreeMap<ObjectKey, Timestamp>,
    pub(super) images: BTreeMap<String, PodBehaviour>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ObjectKey {
    pub(crate) kind: Kind,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl ObjectKey {
    pub(crate) fn new(kind: Kind, namespace: &str, name: &str) -> ObjectKey {
        ObjectKey { kind, namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
pub(crate) enum StoreError {
    #[error("{} \"{}\" not found", .0.kind.names().plural, .0.name)]
    NotFound(ObjectKey),
    #[error("{} \"{}\" already exists", .0.kind.names().plural, .0.name)]
    AlreadyExists(ObjectKey),
    #[error("{} \"{}\" has changed since it was read", .0.kind.names().plural, .0.name)]
    Conflict(ObjectKey),
    #[error("{0}")]
    Invalid(String),
}

/// One stored write. A creation has no `old`, and a removal no `new`.
#[derive(Clone, Debug)]
pub(crate) struct StoredChange {
    pub(crate) version: u64,
    pub(crate) kind: Kind,
    pub(crate) old: Option<Arc<Value>>,
    pub(crate) new: Option<Arc<Value>>,
}

/// How the pods of an image behave.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodBehaviour {
    /// From a pod's creation until it is Ready.
    pub(crate) start_seconds: i64,
    /// It is never Ready.
    pub(crate) crashes: bool,
}

impl Default for PodBehaviour {
    fn default() -> PodBehaviour {
        PodBehaviour { start_seconds: 3, crashes: false }
    }
}

impl SimCluster {
    pub(crate) fn new(now: Timestamp, webhook: MutatingWebhook) -> SimCluster {
        SimCluster { now, webhook: Some(webhook), ..SimCluster::default() }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.now
    }

    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    pub(crate) fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Value> {
        self.objects.get(&ObjectKey::new(kind, namespace, name)).map(|object| &**object)
    }

    pub(crate) fn find(&self, key: &ObjectKey) -> Result<&Value, StoreError> {
        self.objects.get(key).map(Arc::as_ref).ok_or_else(|| StoreError::NotFound(key.clone()))
    }

    pub(crate) fn pod(&self, key: &ObjectKey) -> Result<&Pod, StoreError> {
        self.pods.get(key).ok_or_else(|| StoreError::NotFound(key.clone()))
    }

    /// In the order of namespace and name.
    pub(crate) fn list<'a>(&'a self, kind: Kind, namespace: Option<&'a str>) -> impl Iterator<Item = &'a Value> {
        let from = self.objects.range(ObjectKey::new(kind, namespace.unwrap_or_default(), "")..);
        from.take_while(move |(key, _)| key.kind == kind && namespace.is_none_or(|n| n == key.namespace))
            .map(|(_, object)| &**object)
    }

    pub(crate) fn pods<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Pod> {
        let from = self.pods.range(ObjectKey::new(Kind::Pod, namespace, "")..);
        from.take_while(move |(key, _)| key.namespace == namespace).map(|(_, pod)| pod)
    }

    /// What happened after `version`, unless some of it is forgotten.
    pub(crate) fn changes_since(&self, version: u64) -> Option<impl Iterator<Item = &StoredChange>> {
        let missed = usize::try_from(self.version.saturating_sub(version)).ok()?;
        Some(self.changes.range(self.changes.len().checked_sub(missed)?..))
    }

    pub(super) fn owned_by(&self, owner: &Value, kind: Kind) -> impl Iterator<Item = &Value> + use<'_> {
        let keys = self.dependents.get(owner.uid()).into_iter().flatten();
        keys.filter(move |key| key.kind == kind).filter_map(|key| self.find(key).ok())
    }

    pub(super) fn pods_owned_by(&self, owner: &Value) -> impl Iterator<Item = &Pod> + use<'_> {
        self.dependents.get(owner.uid()).into_iter().flatten().filter_map(|key| self.pods.get(key))
    }

    pub(crate) fn snapshot(&self, namespace: &str, name: &str) -> Option<Snapshot> {
        let snapshot = sources::begin(self.get(Kind::Rollout, namespace, name)?.clone()).ok()?;
        Some(sources::build(snapshot, &mut NamespaceStore { cluster: self, namespace }))
    }
}

struct NamespaceStore<'a> {
    cluster: &'a SimCluster,
    namespace: &'a str,
}

impl ObjectStore for NamespaceStore<'_> {
    fn objects(&mut self, (kind, query): &Source) -> Found<Value> {
        if let Query::Name(name) = query {
            return Ok(Vec::from_iter(self.cluster.get(*kind, self.namespace, name).cloned()));
        }
        let (labels, all) = (label_selector(query)?, self.cluster.list(*kind, Some(self.namespace)));
        Ok(all.filter(|object| labels.matches(|key| object.label(key))).cloned().collect())
    }

    fn pods(&mut self, (_, query): &Source) -> Found<Pod> {
        let labels = label_selector(query)?;
        Ok(self.cluster.pods(self.namespace).filter(|pod| labels.matches(|key| pod.label(key))).cloned().collect())
    }
}

fn label_selector(query: &Query) -> Result<Selector, ReadError> {
    Selector::parse(if let Query::Labels(text) = query { text } else { "" }).map_err(ReadError::Failed)
}
