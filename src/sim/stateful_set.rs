//! The StatefulSet controller, without the optional `maxUnavailable`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::kubelet::{available_at, new_pod};
use super::replica_set::delete_pod;
use super::{Next, World, count, dependent, template_hash, with};
use crate::api::{CONTROLLER_REVISION_HASH, Kind, Object, Pod, Write, workload};

struct Members<'a> {
    world: &'a World,
    set: &'a Value,
    replicas: i64,
    /// By ordinal.
    pods: BTreeMap<i64, &'a Pod>,
    current: &'a Value,
    update: &'a Value,
}

pub(super) fn next(world: &World, set: &Value) -> Next {
    let history: Vec<_> = world.owned_by(set, Kind::ControllerRevision).collect();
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
    let pods = world.pods_owned_by(set).filter_map(|pod| Some((ordinal(pod)?, pod))).collect();
    let members = Members { world, set, replicas: workload::replicas(set).into(), pods, current, update };
    let next =
        if set.is_deleting() { None } else { members.fill().or_else(|| members.trim()).or_else(|| members.roll()) };
    match next {
        Some(Next::Write(writes)) => Next::Write(writes),
        Some(Next::Sleep(_)) | None => members.report(),
    }
}

/// Each stage gives a write, or `BLOCKED` to keep the later stages from running, or nothing.
const BLOCKED: Option<Next> = Some(Next::Sleep(None));

fn runs(pod: &Pod, revision: &Value) -> bool {
    !pod.is_leaving() && pod.label(CONTROLLER_REVISION_HASH) == Some(revision.name())
}

impl Members<'_> {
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
        available_at(pod, self.set).is_some_and(|at| at <= self.world.now)
    }

    /// In order, a broken pod stops everything, its own replacement too.
    fn fill(&self) -> Option<Next> {
        (0..self.replicas).find_map(|ordinal| match self.pods.get(&ordinal) {
            None => Some(self.create(ordinal)),
            Some(pod) if pod.is_leaving() && pod.metadata.deletion_timestamp.is_none() => {
                Some(delete_pod(self.world, pod))
            }
            Some(pod) if self.is_ordered() && !self.is_available(pod) => BLOCKED,
            Some(_) => None,
        })
    }

    fn create(&self, ordinal: i64) -> Next {
        let kept = self.partition().unwrap_or(count(&self.set["status"]["currentReplicas"]));
        let revision = if self.is_rolling() && ordinal < kept { self.current } else { self.update };
        let name = format!("{}-{ordinal}", self.set.name());
        let mut pod = new_pod(self.world, self.set, &workload::template(revision), &name);
        pod.set(&["metadata", "labels", CONTROLLER_REVISION_HASH], revision.name());
        pod.set(&["metadata", "labels", "statefulset.kubernetes.io/pod-name"], name);
        Write::Create(pod).into()
    }

    fn trim(&self) -> Option<Next> {
        let first_ailing = self.pods.iter().find(|(_, pod)| !self.is_available(pod)).map(|(ordinal, _)| ordinal);
        self.pods.range(self.replicas..).rev().find_map(|(ordinal, pod)| {
            let deleted = pod.metadata.deletion_timestamp.is_some();
            if self.is_ordered() && (deleted || !self.is_available(pod) && first_ailing != Some(ordinal)) {
                return BLOCKED;
            }
            (!deleted).then(|| delete_pod(self.world, pod))
        })
    }

    fn roll(&self) -> Option<Next> {
        let from = self.partition().filter(|_| self.is_rolling()).or(self.is_rolling().then_some(0))?;
        self.pods.range(from.min(self.replicas)..self.replicas).rev().find_map(|(_, pod)| {
            if !pod.is_leaving() && !runs(pod, self.update) {
                return Some(delete_pod(self.world, pod));
            }
            BLOCKED.filter(|_| !self.is_available(pod))
        })
    }

    fn report(&self) -> Next {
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
        Next::report(self.set, status, times.filter(|at| *at > self.world.now).min())
    }
}
