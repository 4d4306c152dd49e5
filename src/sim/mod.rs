//! A cluster as plain data: an API server's store, Kubernetes' own controllers, a kubelet and a mesh.
//!
//! Pure and deterministic. Time stands still until [`World::set_time`], and the controllers move only in
//! [`World::step`], so a caller can put anything between two of their writes.

mod defaults;
mod deployment;
mod kubelet;
pub(crate) mod mesh;
mod replica_set;
mod stateful_set;
mod store;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use self::kubelet::Image;
pub(crate) use self::mesh::Request;
pub(crate) use self::store::{Change, Key, Refusal};
use crate::api::{Kind, NAME_LETTERS, Object, Pod, Rollout, Write, hash, keys};
use crate::release::Snapshot;

/// The mutating webhook: from the old workload, the new one and the namespace's Rollouts, what to store instead.
pub(crate) type Webhook = fn(&Value, &Value, &[Rollout]) -> Option<Value>;

#[derive(Clone)]
pub(crate) struct World {
    now: Timestamp,
    webhook: Webhook,
    /// The last `resourceVersion` given out.
    version: u64,
    objects: BTreeMap<Key, Arc<Value>>,
    /// The stored pods again, parsed once.
    pods: BTreeMap<Key, Pod>,
    /// By the uid of their owner.
    dependents: BTreeMap<String, BTreeSet<Key>>,
    changes: VecDeque<Change>,
    /// Objects whose controller has yet to look at them.
    queue: BTreeSet<Key>,
    alarms: BTreeMap<Key, Timestamp>,
    images: BTreeMap<String, Image>,
}

/// What one of Kubernetes' controllers does next about one object.
enum Next {
    Write(Vec<Write>),
    Sleep(Option<Timestamp>),
}

impl From<Write> for Next {
    fn from(write: Write) -> Next {
        Next::Write(vec![write])
    }
}

impl Next {
    /// Writes the status if it differs, and otherwise sleeps. Zero counts are left out, as Go leaves them out.
    fn report(object: &Value, mut status: Value, alarm: Option<Timestamp>) -> Next {
        if let Some(fields) = status.as_object_mut() {
            fields.retain(|name, value| name == "replicas" || *value != 0);
        }
        if object["status"] == status {
            return Next::Sleep(alarm);
        }
        Write::Status(with(object, &["status"], status)).into()
    }
}

impl World {
    pub(crate) fn new(now: Timestamp, webhook: Webhook) -> World {
        World {
            now,
            webhook,
            version: 0,
            objects: BTreeMap::new(),
            pods: BTreeMap::new(),
            dependents: BTreeMap::new(),
            changes: VecDeque::new(),
            queue: BTreeSet::new(),
            alarms: BTreeMap::new(),
            images: BTreeMap::new(),
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.now
    }

    /// Moves the clock, never backwards.
    pub(crate) fn set_time(&mut self, now: Timestamp) {
        self.now = self.now.max(now);
        let due = self.alarms.extract_if(.., |_, at| *at <= now);
        self.queue.extend(due.map(|(key, _)| key));
    }

    /// When something next happens by itself, once [`World::step`] has nothing left to do.
    pub(crate) fn next_alarm(&self) -> Option<Timestamp> {
        self.alarms.values().min().copied()
    }

    /// Says how pods of an image behave, those that already run too.
    pub(crate) fn set_image(&mut self, name: &str, image: Image) {
        self.images.insert(name.to_owned(), image);
        self.queue.extend(self.pods.keys().cloned());
    }

    /// Lets one of Kubernetes' controllers make one move; `pick` chooses among those that have work.
    /// False when none has.
    pub(crate) fn step(&mut self, pick: usize) -> bool {
        while let Some(key) = pick.checked_rem(self.queue.len()).and_then(|n| self.queue.iter().nth(n)).cloned() {
            self.queue.remove(&key);
            self.alarms.remove(&key);
            let version = self.version;
            match self.next(&key) {
                Next::Sleep(alarm) => self.alarms.extend(alarm.map(|at| (key.clone(), at))),
                Next::Write(writes) => {
                    for write in writes {
                        // A name is taken by an object that is on its way out: look again later.
                        if self.write(write).is_err() {
                            self.alarms.insert(key.clone(), after(self.now, 1));
                        }
                    }
                }
            }
            if self.version != version {
                self.queue.insert(key);
                return true;
            }
        }
        false
    }

    /// Steps until only time could change anything.
    pub(crate) fn settle(&mut self) {
        // From the end of the queue, where the pods are, so that their owners report once for all of them.
        while self.step(self.queue.len().saturating_sub(1)) {}
    }

    fn next(&self, key: &Key) -> Next {
        let Some(object) = self.objects.get(key) else { return Next::Sleep(None) };
        if !object.is_deleting() && self.is_orphan(object) {
            return Write::Delete(Value::clone(object)).into();
        }
        match (key.kind, self.pods.get(key)) {
            (_, Some(pod)) => kubelet::next(self, object, pod),
            (Kind::Deployment, _) => deployment::next(self, object),
            (Kind::ReplicaSet, _) => replica_set::next(self, object),
            (Kind::StatefulSet, _) => stateful_set::next(self, object),
            _ => Next::Sleep(None),
        }
    }

    fn is_orphan(&self, object: &Value) -> bool {
        let mut owners = store::owners(object).peekable();
        owners.peek().is_some() && owners.all(|(key, uid)| self.objects.get(&key).is_none_or(|o| o.uid() != uid))
    }

    fn keys_owned_by(&self, owner: &Value) -> impl Iterator<Item = &Key> + use<'_> {
        self.dependents.get(owner.uid()).into_iter().flatten()
    }

    fn owned_by(&self, owner: &Value, kind: Kind) -> impl Iterator<Item = &Value> + use<'_> {
        self.keys_owned_by(owner).filter(move |key| key.kind == kind).filter_map(|key| Some(&**self.objects.get(key)?))
    }

    fn pods_owned_by(&self, owner: &Value) -> impl Iterator<Item = &Pod> + use<'_> {
        self.keys_owned_by(owner).filter_map(|key| self.pods.get(key))
    }

    pub(crate) fn pods<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Pod> {
        let from = self.pods.range(Key::new(Kind::Pod, namespace, "")..);
        from.take_while(move |(key, _)| key.namespace == namespace).map(|(_, pod)| pod)
    }

    /// A Rollout and its objects, as the controller would read them.
    pub(crate) fn snapshot(&self, namespace: &str, name: &str) -> Option<Snapshot> {
        let get = |kind, name: &str| self.get(kind, namespace, name).cloned();
        let stored = get(Kind::Rollout, name)?;
        let rollout = Rollout::deserialize(&stored).ok()?.in_effect();
        let (target, routing) = (&rollout.spec.workload_ref, rollout.traffic_routing());
        let named = |kind| routing.iter().flat_map(|r| r.names(kind)).filter_map(|name| get(kind, name)).collect();

        let workload = target.known_kind().and_then(|kind| get(kind, &target.name));
        let deployments = self.list(Kind::Deployment, Some(namespace));
        let extra = deployments.filter(|deployment| deployment.label(keys::CANARY_DEPLOYMENT) == Some(&target.name));
        let canary_workloads: Vec<Value> = extra.cloned().collect();
        let history: Vec<Value> = (workload.iter().chain(&canary_workloads))
            .flat_map(|w| self.owned_by(w, Kind::ReplicaSet).chain(self.owned_by(w, Kind::ControllerRevision)))
            .cloned()
            .collect();
        Some(Snapshot {
            pods: workload.iter().chain(&history).flat_map(|owner| self.pods_owned_by(owner)).cloned().collect(),
            service: routing.and_then(|routing| get(Kind::Service, &routing.service)),
            canary_service: routing.and_then(|routing| get(Kind::Service, &routing.canary_service())),
            virtual_services: named(Kind::VirtualService),
            destination_rules: named(Kind::DestinationRule),
            rollout,
            stored,
            workload,
            canary_workloads,
            history,
            ..Snapshot::default()
        })
    }
}

fn after(time: Timestamp, seconds: i64) -> Timestamp {
    time.checked_add(jiff::SignedDuration::from_secs(seconds)).unwrap_or(Timestamp::MAX)
}

/// A time as the API server stores it, in whole seconds.
fn stamp(time: Timestamp) -> String {
    Timestamp::from_second(time.as_second()).unwrap_or(time).to_string()
}

/// A number that is absent when it is zero.
fn count(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

fn with(object: &Value, path: &[&str], value: impl Into<Value>) -> Value {
    let mut object = object.clone();
    object.set(path, value);
    object
}

/// A revision's name, in the look of Kubernetes' own.
fn template_hash(template: &Value) -> String {
    let mut template = template.clone();
    template.sort_all_objects();
    let digits = (hash(&template.to_string()) >> 32).to_string();
    digits.bytes().map(|digit| char::from(NAME_LETTERS[usize::from(digit) % NAME_LETTERS.len()])).collect()
}

/// The start of an object that `owner` controls.
fn dependent(owner: &Value, kind: Kind, name: &str, labels: &Value) -> Value {
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner.uid(),
        "controller": true, "blockOwnerDeletion": true,
    });
    json!({
        "apiVersion": kind.api_version(), "kind": kind.names().kind,
        "metadata": {"name": name, "namespace": owner.namespace(), "labels": labels, "ownerReferences": [reference]},
    })
}
