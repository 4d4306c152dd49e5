//! The Deployment controller, including the scaling that it still does while paused.

use serde_json::{Value, json};

use super::cluster::SimCluster;
use super::json::{count, with};
use super::sync::{SyncResult, dependent, template_hash, update_status};
use crate::api::{Kind, Object, POD_TEMPLATE_HASH, Write, workload};

const REVISION: &str = "deployment.kubernetes.io/revision";
const DESIRED: &str = "deployment.kubernetes.io/desired-replicas";
const MAX: &str = "deployment.kubernetes.io/max-replicas";

fn size(object: &Value) -> i64 {
    workload::replicas(object).into()
}

fn available(set: &Value) -> i64 {
    count(&set["status"]["availableReplicas"])
}

fn annotated(set: &Value, key: &str) -> Option<i64> {
    set.annotation(key)?.parse().ok()
}

struct DeploymentSync<'a> {
    cluster: &'a SimCluster,
    deployment: &'a Value,
    replicas: i64,
    /// The oldest ReplicaSet with the Deployment's template.
    new: Option<&'a Value>,
    /// The others, oldest first.
    old: Vec<&'a Value>,
}

pub(super) fn sync(cluster: &SimCluster, deployment: &Value) -> SyncResult {
    let mut old: Vec<_> = cluster.owned_by(deployment, Kind::ReplicaSet).collect();
    old.sort_by_key(|set| set["metadata"]["creationTimestamp"].text());
    let template = workload::template(deployment);
    let new = old.iter().position(|set| workload::template(set) == template).map(|at| old.remove(at));
    let sync = DeploymentSync { cluster, deployment, replicas: size(deployment), new, old };
    let writes = if deployment.is_deleting() { Vec::new() } else { sync.writes() };
    if writes.is_empty() { update_status(deployment, sync.status(), None) } else { SyncResult::Write(writes) }
}

impl<'a> DeploymentSync<'a> {
    fn all(&self) -> impl Iterator<Item = &'a Value> {
        self.old.iter().copied().chain(self.new)
    }

    fn active(&self) -> impl Iterator<Item = &'a Value> {
        self.all().filter(|set| size(set) > 0)
    }

    fn total(&self) -> i64 {
        self.all().map(size).sum()
    }

    fn is_rolling(&self) -> bool {
        self.deployment["spec"]["strategy"]["type"] == "RollingUpdate"
    }

    /// `maxSurge` or `maxUnavailable` in pods; `rounding` is added before a percentage is cut off.
    fn limit(&self, field: &str, rounding: i64) -> i64 {
        let limit = &self.deployment["spec"]["strategy"]["rollingUpdate"][field];
        let percent = limit.text().strip_suffix('%').and_then(|percent| percent.parse::<u16>().ok());
        percent.map_or(count(limit).min(i32::MAX.into()), |p| (i64::from(p) * self.replicas + rounding) / 100)
    }

    fn max_pods(&self) -> i64 {
        self.replicas + self.limit("maxSurge", 99)
    }

    fn min_available(&self) -> i64 {
        let unavailable = self.limit("maxUnavailable", 0).max(i64::from(self.max_pods() == self.replicas));
        (self.replicas - unavailable).max(0)
    }

    fn with_size(&self, set: &Value, replicas: i64) -> Value {
        let mut set = with(set, &["spec", "replicas"], replicas);
        set.annotate(DESIRED, Some(&self.replicas.to_string()));
        set.annotate(MAX, Some(&self.max_pods().to_string()));
        set
    }

    fn resize(&self, set: &Value, replicas: i64) -> Option<Write> {
        (size(set) != replicas).then(|| Write::Replace(self.with_size(set, replicas)))
    }

    fn writes(&self) -> Vec<Write> {
        if let Some(write) = self.new.and_then(|new| self.sync_revision(new)) {
            return vec![write];
        }
        let paused = self.deployment["spec"]["paused"] == true;
        let rescaled = self.active().any(|set| annotated(set, DESIRED).is_some_and(|desired| desired != self.replicas));
        let mut writes = if paused || rescaled {
            self.scale()
        } else {
            Vec::from_iter(if self.is_rolling() { self.roll() } else { self.recreate() })
        };
        if writes.is_empty() && (paused || self.old.iter().all(|set| size(set) == 0)) {
            writes.extend(self.delete_old_history());
        }
        writes
    }

    /// The new ReplicaSet with the highest revision number and what it inherits.
    fn with_revision(&self, new: &Value) -> Value {
        let mut new = new.clone();
        for (key, value) in self.deployment["metadata"]["annotations"].to_labels() {
            if !key.starts_with("deployment.kubernetes.io/") {
                new.annotate(&key, Some(&value));
            }
        }
        let next = self.old.iter().filter_map(|set| annotated(set, REVISION)).max().unwrap_or(0).saturating_add(1);
        new.annotate(REVISION, Some(&annotated(&new, REVISION).unwrap_or(0).max(next).to_string()));
        let wait = &self.deployment["spec"]["minReadySeconds"];
        if count(wait) != count(&new["spec"]["minReadySeconds"]) {
            new.set(&["spec", "minReadySeconds"], wait.clone());
        }
        new
    }

    fn sync_revision(&self, new: &Value) -> Option<Write> {
        let numbered = self.with_revision(new);
        if numbered != *new {
            return Some(Write::Replace(numbered));
        }
        let revision = new.annotation(REVISION);
        (self.deployment.annotation(REVISION) != revision)
            .then(|| Write::Status(with(self.deployment, &["metadata", "annotations", REVISION], revision)))
    }

    fn create(&self, replicas: i64) -> Write {
        let spec = &self.deployment["spec"];
        let name = |hash: &str| format!("{}-{hash}", self.deployment.name());
        let mut hash = template_hash(&spec["template"]);
        while self.cluster.get(Kind::ReplicaSet, self.deployment.namespace(), &name(&hash)).is_some() {
            hash = template_hash(&hash.into());
        }
        let template = with(&spec["template"], &["metadata", "labels", POD_TEMPLATE_HASH], &*hash);
        let selector = with(&spec["selector"], &["matchLabels", POD_TEMPLATE_HASH], &*hash);
        let mut set = dependent(self.deployment, Kind::ReplicaSet, &name(&hash), &template["metadata"]["labels"]);
        set.set(&["spec"], json!({"selector": selector, "template": template}));
        Write::Create(self.with_revision(&self.with_size(&set, replicas)))
    }

    /// All that happens while paused, or after `replicas` has changed.
    fn scale(&self) -> Vec<Write> {
        let active: Vec<_> = self.active().collect();
        if active.len() < 2 {
            let only = active.first().copied().or(self.all().last());
            return Vec::from_iter(only.and_then(|set| self.resize(set, self.replicas)));
        }
        let full = Some(self.replicas);
        if self.new.is_some_and(|new| [Some(size(new)), annotated(new, DESIRED), Some(available(new))] == [full; 3]) {
            return self.old.iter().filter_map(|set| self.resize(set, 0)).collect();
        }
        if self.is_rolling() { self.scale_in_proportion(active) } else { Vec::new() }
    }

    /// Fills the surge too, even if nobody scaled anything.
    fn scale_in_proportion(&self, mut sets: Vec<&Value>) -> Vec<Write> {
        let allowed = if self.replicas > 0 { self.max_pods() } else { 0 };
        let mut left = allowed - self.total();
        let growing = left > 0;
        if growing {
            sets.reverse();
        }
        sets.sort_by_key(|set| -size(set));
        let mut sizes = Vec::new();
        for set in &sets {
            let before = annotated(set, MAX).unwrap_or(count(&self.deployment["status"]["replicas"])).max(1);
            let fair = (size(set) as f64 * allowed as f64 / before as f64).round() as i64 - size(set);
            let change = match left {
                0 => 0,
                _ if growing => fair.min(left),
                _ => fair.max(left),
            };
            left -= change;
            sizes.push(size(set) + change);
        }
        if let Some(largest) = sizes.first_mut() {
            *largest = (*largest + left).max(0);
        }
        let resized = sets.into_iter().zip(sizes).map(|(set, size)| (set, self.with_size(set, size)));
        resized.filter(|(old, new)| *old != new).map(|(_, new)| Write::Replace(new)).collect()
    }

    fn roll(&self) -> Option<Write> {
        let room = (self.max_pods() - self.total()).max(0);
        let Some(new) = self.new else { return Some(self.create(room.min(self.replicas))) };
        self.resize(new, (size(new) + room).min(self.replicas)).or_else(|| {
            let budget = self.total() - self.min_available() - (size(new) - available(new));
            if budget <= 0 {
                return None;
            }
            if let Some(unhealthy) = self.old.iter().find(|set| size(set) > available(set)) {
                return self.resize(unhealthy, available(unhealthy).max(size(unhealthy) - budget));
            }
            // A status that trails its spec still counts pods that an earlier step gave up.
            let spare = self.all().map(|set| available(set).min(size(set))).sum::<i64>() - self.min_available();
            let oldest = self.old.iter().find(|set| size(set) > 0)?;
            self.resize(oldest, (size(oldest) - spare.max(0)).max(0))
        })
    }

    fn recreate(&self) -> Option<Write> {
        if let Some(write) = self.old.iter().find_map(|set| self.resize(set, 0)) {
            return Some(write);
        }
        let mut old_pods = self.old.iter().flat_map(|set| self.cluster.pods_owned_by(set));
        if old_pods.any(|pod| pod.status.phase != "Failed") {
            return None;
        }
        self.new.map_or_else(|| Some(self.create(self.replicas)), |new| self.resize(new, self.replicas))
    }

    /// Deletes an empty ReplicaSet beyond `revisionHistoryLimit`.
    fn delete_old_history(&self) -> Option<Write> {
        let limit = usize::try_from(count(&self.deployment["spec"]["revisionHistoryLimit"])).ok()?;
        let mut old = self.old.clone();
        old.sort_by_key(|set| annotated(set, REVISION));
        old.truncate(old.len().saturating_sub(limit));
        let empty = old.into_iter().find(|set| size(set) == 0 && set["status"]["replicas"] == 0)?;
        Some(Write::Delete(empty.clone()))
    }

    fn status(&self) -> Value {
        let sum = |field| self.all().map(|set| count(&set["status"][field])).sum::<i64>();
        json!({
            "observedGeneration": self.deployment["metadata"]["generation"],
            "replicas": sum("replicas"),
            "updatedReplicas": self.new.map_or(0, |new| count(&new["status"]["replicas"])),
            "readyReplicas": sum("readyReplicas"),
            "availableReplicas": sum("availableReplicas"),
            "unavailableReplicas": (self.total() - sum("availableReplicas")).max(0),
        })
    }
}
