//! What an API server does with a write.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::{World, after, count, defaults, kubelet, stamp};
use crate::api::{Kind, NAME_LETTERS, Object, Pod, Rollout, Write, hash, keys};

/// How many changes a watch can fall behind.
const KEPT_CHANGES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) kind: Kind,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl Key {
    pub(crate) fn new(kind: Kind, namespace: &str, name: &str) -> Key {
        Key { kind, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    fn of(object: &Value) -> Result<Key, Refusal> {
        match object.kind() {
            Some(kind) if !object.name().is_empty() && !object.namespace().is_empty() => {
                Ok(Key::new(kind, object.namespace(), object.name()))
            }
            _ => Err(Refusal::Invalid("an object needs a known kind, a name and a namespace".into())),
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("{} \"{}\" not found", .0.kind.names().plural, .0.name)]
    NotFound(Key),
    #[error("{} \"{}\" already exists", .0.kind.names().plural, .0.name)]
    AlreadyExists(Key),
    #[error("{} \"{}\" has changed since it was read", .0.kind.names().plural, .0.name)]
    Conflict(Key),
    #[error("{0}")]
    Invalid(String),
}

/// One stored write. A creation has no `old`, and a removal no `new`.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) version: u64,
    pub(crate) kind: Kind,
    pub(crate) old: Option<Arc<Value>>,
    pub(crate) new: Option<Arc<Value>>,
}

/// Where each owner would be stored, and its uid.
pub(super) fn owners(object: &Value) -> impl Iterator<Item = (Key, &str)> {
    object["metadata"]["ownerReferences"].items().iter().filter_map(|owner| {
        let kind = Kind::find(owner["apiVersion"].text(), owner["kind"].text())?;
        Some((Key::new(kind, object.namespace(), owner["name"].text()), owner["uid"].text()))
    })
}

/// Makes a field of `to` what it is in `from`, present or absent.
fn carry(from: &Value, to: &mut Value, path: &[&str]) {
    match path.iter().try_fold(from, |at, key| at.get(key)) {
        Some(value) => to.set(path, value.clone()),
        None => drop(to.unset(path)),
    }
}

impl World {
    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    pub(crate) fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Value> {
        self.objects.get(&Key::new(kind, namespace, name)).map(|object| &**object)
    }

    /// In the order of namespace and name.
    pub(crate) fn list<'a>(&'a self, kind: Kind, namespace: Option<&'a str>) -> impl Iterator<Item = &'a Value> {
        let from = self.objects.range(Key::new(kind, namespace.unwrap_or_default(), "")..);
        from.take_while(move |(key, _)| key.kind == kind && namespace.is_none_or(|n| n == key.namespace))
            .map(|(_, object)| &**object)
    }

    /// What happened after `version`, unless some of it is forgotten.
    pub(crate) fn changes_since(&self, version: u64) -> Option<impl Iterator<Item = &Change>> {
        let missed = usize::try_from(self.version.saturating_sub(version)).ok()?;
        Some(self.changes.range(self.changes.len().checked_sub(missed)?..))
    }

    /// What a write would store.
    pub(crate) fn dry_run(&self, write: Write) -> Result<Value, Refusal> {
        self.admit(write).map(|(_, object)| object)
    }

    pub(crate) fn write(&mut self, write: Write) -> Result<Arc<Value>, Refusal> {
        let (key, mut object) = self.admit(write)?;
        if let Some(old) = self.objects.get(&key).filter(|old| ***old == object) {
            return Ok(Arc::clone(old));
        }
        object.set(&["metadata", "resourceVersion"], (self.version + 1).to_string());
        let pod = (key.kind == Kind::Pod).then(|| Pod::deserialize(&object)).transpose();
        let pod = pod.map_err(|error| Refusal::Invalid(error.to_string()))?;
        self.version += 1;
        let object = Arc::new(object);
        let metadata = &object["metadata"];
        let gone = object.is_deleting()
            && metadata["finalizers"].items().is_empty()
            && count(&metadata["deletionGracePeriodSeconds"]) == 0;

        let old = self.objects.remove(&key);
        self.pods.remove(&key);
        for (owner, uid) in old.iter().flat_map(|old| owners(old)) {
            self.dependents.entry(uid.to_owned()).or_default().remove(&key);
            self.wake(owner);
        }
        if gone {
            self.queue.extend(self.dependents.remove(object.uid()).into_iter().flatten());
        } else {
            for (owner, uid) in owners(&object) {
                self.dependents.entry(uid.to_owned()).or_default().insert(key.clone());
                self.wake(owner);
            }
            self.pods.extend(pod.map(|pod| (key.clone(), pod)));
            self.objects.insert(key.clone(), Arc::clone(&object));
        }
        if self.changes.len() == KEPT_CHANGES {
            self.changes.pop_front();
        }
        let new = (!gone).then(|| Arc::clone(&object));
        self.changes.push_back(Change { version: self.version, kind: key.kind, old, new });
        self.queue.insert(key);
        Ok(object)
    }

    /// A Deployment waits on its ReplicaSets' pods too.
    fn wake(&mut self, owner: Key) {
        self.queue.extend(self.objects.get(&owner).into_iter().flat_map(|owner| owners(owner)).map(|(key, _)| key));
        self.queue.insert(owner);
    }

    fn admit(&self, write: Write) -> Result<(Key, Value), Refusal> {
        let object = match write {
            Write::Create(object) => self.created(object)?,
            Write::Replace(object) => self.replaced(object)?,
            Write::Status(mut object) => {
                let (kind, old) = self.current(&object)?;
                defaults::prune(&mut object);
                let mut new = old.clone();
                carry(&object, &mut new, &["status"]);
                // This is how a Deployment gets its revision number with no new generation.
                if kind == Kind::Deployment {
                    carry(&object, &mut new, &["metadata", "annotations"]);
                }
                new
            }
            Write::Delete(object) => {
                let (kind, old) = self.current(&object)?;
                let mut new = old.clone();
                if !old.is_deleting() {
                    let grace = if kind == Kind::Pod { kubelet::TERMINATION_SECONDS } else { 0 };
                    new.set(&["metadata", "deletionTimestamp"], stamp(after(self.now, grace)));
                    new.set(&["metadata", "deletionGracePeriodSeconds"], grace);
                    new.set(&["metadata", "generation"], count(&old["metadata"]["generation"]) + 1);
                } else if kind == Kind::Pod && object["metadata"]["deletionGracePeriodSeconds"] == 0 {
                    new.set(&["metadata", "deletionGracePeriodSeconds"], 0);
                }
                new
            }
        };
        Ok((Key::of(&object)?, object))
    }

    /// The stored object that a write is meant for, if the write's preconditions hold.
    fn current(&self, object: &Value) -> Result<(Kind, &Value), Refusal> {
        let key = Key::of(object)?;
        let Some(old) = self.objects.get(&key) else { return Err(Refusal::NotFound(key)) };
        let differs = |field| {
            let expected = object["metadata"][field].text();
            !expected.is_empty() && old["metadata"][field] != expected
        };
        if differs("uid") || differs("resourceVersion") { Err(Refusal::Conflict(key)) } else { Ok((key.kind, old)) }
    }

    fn created(&self, mut object: Value) -> Result<Value, Refusal> {
        let serial = self.version + 1;
        let mut random = fastrand::Rng::with_seed(hash(&serial.to_string()));
        if let Some(prefix) = object["metadata"]["generateName"].as_str().filter(|_| object.name().is_empty()) {
            let suffix: String = (0..5).filter_map(|_| random.choice(NAME_LETTERS)).map(|c| char::from(*c)).collect();
            object.set(&["metadata", "name"], format!("{prefix}{suffix}"));
        }
        let key = Key::of(&object)?;
        if !object["metadata"]["resourceVersion"].text().is_empty() {
            return Err(Refusal::Invalid("resourceVersion must not be set on an object to be created".into()));
        }
        if self.objects.contains_key(&key) {
            return Err(Refusal::AlreadyExists(key));
        }
        object.unset(&["status"]);
        object.unset(&["metadata", "deletionTimestamp"]);
        defaults::fill(key.kind, &mut object)?;
        let uid = format!("{:08x}-{:04x}-4000-8000-{serial:012x}", random.u32(..), random.u16(..));
        object.set(&["metadata", "uid"], uid);
        object.set(&["metadata", "generation"], 1);
        object.set(&["metadata", "creationTimestamp"], stamp(self.now));
        Ok(object)
    }

    fn replaced(&self, mut new: Value) -> Result<Value, Refusal> {
        let (kind, old) = self.current(&new)?;
        defaults::fill(kind, &mut new)?;
        let is_workload = matches!(kind, Kind::Deployment | Kind::StatefulSet);
        if is_workload && old.label(keys::WORKLOAD_TYPE).or(new.label(keys::WORKLOAD_TYPE)).is_some() {
            let rollouts = self.list(Kind::Rollout, Some(old.namespace()));
            let rollouts: Vec<_> = rollouts.filter_map(|rollout| Rollout::deserialize(rollout).ok()).collect();
            if let Some(changed) = (self.webhook)(old, &new, &rollouts) {
                new = changed;
                defaults::fill(kind, &mut new)?;
            }
        }
        if (is_workload || kind == Kind::ReplicaSet) && new["spec"]["selector"] != old["spec"]["selector"] {
            return Err(Refusal::Invalid("spec.selector: field is immutable".into()));
        }
        let finalizers = old["metadata"]["finalizers"].items();
        if old.is_deleting() && new["metadata"]["finalizers"].items().iter().any(|f| !finalizers.contains(f)) {
            return Err(Refusal::Invalid("metadata.finalizers: none can be added during a deletion".into()));
        }
        carry(old, &mut new, &["status"]);
        for field in ["uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"]
        {
            carry(old, &mut new, &["metadata", field]);
        }
        let annotated = kind == Kind::Deployment && new["metadata"]["annotations"] != old["metadata"]["annotations"];
        let changed = annotated || new["spec"] != old["spec"];
        new.set(&["metadata", "generation"], count(&old["metadata"]["generation"]) + i64::from(changed));
        Ok(new)
    }
}
