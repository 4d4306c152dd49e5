//! The StatefulSet controller, without the optional `maxUnavailable`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::cluster::SimCluster;
use super::json::{count, with};
use super::sync::{SyncResult, available_at, delete_pod, dependent, new_pod, template_hash, update_status};
use crate::api::{CONTROLLER_REVISION_HASH, Kind, Object, Pod, Write, workload};

struct StatefulSetSync<'a> {
    cluster: &'a SimCluster,
    set: &'a Value,
    replicas: i64,
    /// By ordinal.
    pods: BTreeMap<i64, &'a Pod>,
    current: &'a Value,
    update: &'a Value,
}

pub(super) fn sync(cluster: &SimCluster, set: &Value) -> SyncResult {
    let history: Vec<_> = cluster.owned_by(set, Kind::ControllerRevision).collect();
    let latest = history.iter().map(|revision| count(&revision["revision"])).max().unwrap_or(0);
    let template = workload::template(set);
    let Some(update) = history.iter().find(|revision| workload::template(revision) == template) else {
        let name = format!("{}-{}", set.name(), template_hash(&template));
        let mut revision = dependent(set, Kind::ControllerRevision, &name, &template["metadata"]["labels"]);
        revision.set(&["data", "spec", "template"], with(&template, &["$patch"], "replace"));
        revision.set(&["revision"], latest + 1);
        return Write::Create(revision).into();
    };
    if update["revision"] != latest {
        return Write::Replace(with(update, &["revision"], latest + 1)).into();
    }
    let current = history.iter().find(|revision| set["status"]["currentRevision"] == revision.name()).unwrap_or(update);
    let ordinal = |pod: &Pod| pod.metadata.name.rsplit_once('-')?.1.parse().ok();
    let pods = cluster.pods_owned_by(set).filter_map(|pod| Some((ordinal(pod)?, pod))).collect();
    let sync = StatefulSetSync { cluster, set, replicas: workload::replicas(set).into(), pods, current, update };
    if set.is_deleting() {
        return sync.status();
    }
    match sync.scale_up().or_else(|| sync.scale_down()).or_else(|| sync.roll()) {
        Some(write @ SyncResult::Write(_)) => write,
        _ => sync.status(),
    }
}

/// Each stage gives a write, or `BLOCKED` to keep the later stages from running, or nothing.
const BLOCKED: Option<SyncResult> = Some(SyncResult::Wait(None));

fn runs(pod: &Pod, revision: &Value) -> bool {
    !pod.is_leaving() && pod.label(CONTROLLER_REVISION_HASH) == Some(revision.name())
}

impl StatefulSetSync<'_> {
    fn is_ordered(&self) -> bool {
        self.set["spec"]["podManagementPolicy"] != "Parallel"
    }

    fn is_rolling(&self) -> bool {
        self.set["spec"]["updateStrategy"]["type"] == "RollingUpdate"
    }

    fn partition(&self) -> Option<i64> {
        self.set["spec"]["updateStrategy"]["rollingUpdate"]["partition"].as_i64()
    }

    fn is_available(&self, pod: &Pod) -> bool {
        available_at(pod, self.set).is_some_and(|at| at <= self.cluster.now)
    }

    /// In order, a broken pod stops everything, its own replacement too.
    fn scale_up(&self) -> Option<SyncResult> {
        (0..self.replicas).find_map(|ordinal| match self.pods.get(&ordinal) {
            None => Some(self.create(ordinal)),
            Some(pod) if pod.is_leaving() && pod.metadata.deletion_timestamp.is_none() => Some(delete_pod(pod)),
            Some(pod) if self.is_ordered() && !self.is_available(pod) => BLOCKED,
            Some(_) => None,
        })
    }

    fn create(&self, ordinal: i64) -> SyncResult {
        let kept = self.partition().unwrap_or(count(&self.set["status"]["currentReplicas"]));
        let revision = if self.is_rolling() && ordinal < kept { self.current } else { self.update };
        let name = format!("{}-{ordinal}", self.set.name());
        let mut pod = new_pod(self.cluster, self.set, &workload::template(revision), &name);
        pod.set(&["metadata", "labels", CONTROLLER_REVISION_HASH], revision.name());
        pod.set(&["metadata", "labels", "statefulset.kubernetes.io/pod-name"], name);
        Write::Create(pod).into()
    }

    fn scale_down(&self) -> Option<SyncResult> {
        let first_unhealthy = self.pods.iter().find(|(_, pod)| !self.is_available(pod)).map(|(ordinal, _)| ordinal);
        self.pods.range(self.replicas..).rev().find_map(|(ordinal, pod)| {
            let deleted = pod.metadata.deletion_timestamp.is_some();
            if self.is_ordered() && (deleted || !self.is_available(pod) && first_unhealthy != Some(ordinal)) {
                return BLOCKED;
            }
            (!deleted).then(|| delete_pod(pod))
        })
    }

    fn roll(&self) -> Option<SyncResult> {
        let from = self.is_rolling().then(|| self.partition().unwrap_or(0))?;
        self.pods.range(from.min(self.replicas)..self.replicas).rev().find_map(|(_, pod)| {
            if !pod.is_leaving() && !runs(pod, self.update) {
                return Some(delete_pod(pod));
            }
            BLOCKED.filter(|_| !self.is_available(pod))
        })
    }

    fn status(&self) -> SyncResult {
        let pods = |test: &dyn Fn(&Pod) -> bool| self.pods.values().filter(|pod| test(pod)).count() as i64;
        let (updated, ready) = (pods(&|pod| runs(pod, self.update)), pods(&Pod::is_ready));
        // Under OnDelete the current revision never moves.
        let done = self.is_rolling() && updated >= self.replicas && ready >= self.replicas;
        let current = if done { self.update } else { self.current };
        let status = json!({
            "observedGeneration": self.set["metadata"]["generation"],
            "replicas": self.pods.len(),
            "readyReplicas": ready,
            "availableReplicas": pods(&|pod| self.is_available(pod)),
            "currentReplicas": pods(&|pod| runs(pod, current)),
            "updatedReplicas": updated,
            "currentRevision": current.name(),
            "updateRevision": self.update.name(),
        });
        let times = self.pods.values().filter_map(|pod| available_at(pod, self.set));
        update_status(self.set, status, times.filter(|at| *at > self.cluster.now).min())
    }
}
