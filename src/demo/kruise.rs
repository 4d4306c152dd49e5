//! Stock Kruise, as far as the demo's companion release needs it: a StatefulSet, with steps that wait for approval.
//!
//! The simulated API server has no admission policies, so this waits for each permit by itself.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{
    Companion, Kind, Object, PROGRESSING, Progress, SUCCEEDED, StepState, SubStatus, Write, count, is_held, keys,
    replicas, short_name, template, with_field,
};
use crate::kruise::gate::{self, BatchMove};
use crate::kruise::pods::canary_pods;
use crate::release::Snapshot;

struct SimKruise<'a> {
    snapshot: &'a Snapshot,
    companion: &'a Companion,
    workload: &'a Value,
    sub: SubStatus,
    now: Timestamp,
}

/// Kruise's webhook marks a workload that has a new template. The first write of Kruise's then sets the partition.
pub(super) fn admit(old: &Value, new: &Value) -> Option<Value> {
    let holder = json!({"rolloutName": new.name()}).to_string();
    (template(old) != template(new))
        .then(|| with_field(new, &["metadata", "annotations", keys::IN_PROGRESSING], holder))
}

pub(super) fn next_write(snapshot: &Snapshot, now: Timestamp) -> Option<Write> {
    let (companion, workload) = (snapshot.rollout.companion.as_deref()?, snapshot.workload.as_ref()?);
    let sub = companion.kruise.sub_status().cloned().unwrap_or_default();
    let kruise = SimKruise { snapshot, companion, workload, sub, now };
    let (revision, progress) = (short_name(template(workload)), companion.kruise.progress());
    match progress {
        _ if kruise.sub.canary_revision.is_empty() => {
            kruise.store(None, SubStatus { canary_revision: revision, ..kruise.sub.clone() })
        }
        Some(Progress::Finalising | Progress::Cancelling) => kruise.finish(),
        _ if revision != kruise.sub.canary_revision => kruise.follow_template(revision),
        None => kruise.store(None, kruise.sub.clone()),
        _ if snapshot.rollout.spec.strategy.paused => kruise.store(Some(Progress::Paused), kruise.sub.clone()),
        _ => kruise.store(Some(Progress::InRolling), kruise.sub.clone()).or_else(|| kruise.run_step()),
    }
}

impl SimKruise<'_> {
    fn condition(&self, r#type: &str, is_true: bool, reason: &str) -> Value {
        let status = if is_true { "True" } else { "False" };
        json!({"type": r#type, "status": status, "reason": reason, "message": "", "lastTransitionTime": self.now})
    }

    /// Writes the status, unless it is so already. Without `progress` the Rollout is idle.
    fn store(&self, progress: Option<Progress>, sub: SubStatus) -> Option<Write> {
        let (stored, before) = (&self.snapshot.stored, self.companion.kruise.progress());
        let mut status = stored["status"].clone();
        if let Some(progress) = progress.filter(|progress| before != Some(*progress)) {
            status.set(&["conditions"], [self.condition(PROGRESSING, true, progress.into())]);
        } else if progress.is_none() && before.is_some() {
            status.set(&["conditions"], [self.condition(SUCCEEDED, before == Some(Progress::Finalising), "")]);
        }
        status.set(&["phase"], if progress.is_some() { "Progressing" } else { "Healthy" });
        status.set(&["observedGeneration"], stored["metadata"]["generation"].clone());
        status.set(&["canaryStatus"], json!(sub));
        (status != stored["status"]).then(|| Write::Status(with_field(stored, &["status"], status)))
    }

    fn at(&self, index: i64, state: StepState) -> SubStatus {
        let (next_step_index, last_update_time) = (index + 1, Some(self.now));
        SubStatus {
            current_step_index: index,
            next_step_index,
            current_step_state: state,
            last_update_time,
            ..self.sub.clone()
        }
    }

    fn partition(&self) -> u64 {
        self.workload["spec"]["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(0)
    }

    /// The StatefulSet keeps this many pods as they are.
    fn set_partition(&self, pods: u32) -> Option<Write> {
        let path = ["spec", "updateStrategy", "rollingUpdate", "partition"];
        (self.partition() != u64::from(pods)).then(|| Write::Replace(with_field(self.workload, &path, pods)))
    }

    fn ready_new_pods(&self) -> u32 {
        count(self.snapshot.pods_of(self.snapshot.template_revision().unwrap_or_default()).filter(|pod| pod.is_ready()))
    }

    fn is_permitted(&self, batch_move: BatchMove) -> bool {
        gate::is_permitted(self.snapshot, batch_move)
    }

    fn follow_template(&self, canary_revision: String) -> Option<Write> {
        if let Some(hold) = self.set_partition(replicas(self.workload)) {
            return Some(hold);
        }
        let (stable, new) = (self.workload["status"]["currentRevision"].text(), self.snapshot.template_revision()?);
        if new == stable {
            return self.store(Some(Progress::Cancelling), SubStatus { canary_revision, ..self.sub.clone() });
        }
        if let Some(release) = &self.snapshot.batch_release {
            return self.is_permitted(BatchMove::Delete).then(|| Write::Delete(release.clone()));
        }
        let sub = SubStatus {
            stable_revision: stable.to_owned(),
            pod_template_hash: new.to_owned(),
            observed_rollout_id: canary_revision.clone(),
            canary_revision,
            ..self.at(1, StepState::BeforeStepUpgrade)
        };
        self.store(Some(Progress::InRolling), sub)
    }

    fn run_step(&self) -> Option<Write> {
        let (rollout, index) = (&self.snapshot.rollout, self.sub.current_step_index);
        let go_to = |index, state| self.store(Some(Progress::InRolling), self.at(index, state));
        if self.sub.next_step_index != index + 1 {
            return go_to(self.sub.next_step_index, StepState::BeforeStepUpgrade);
        }
        match self.sub.current_step_state {
            StepState::StepReady if rollout.step(index + 1).is_some() => go_to(index + 1, StepState::BeforeStepUpgrade),
            StepState::StepReady => self.store(Some(Progress::Finalising), self.at(index, StepState::Completed)),
            StepState::StepPaused if rollout.ends_by_itself(usize::try_from(index).ok()?) => {
                go_to(index, StepState::StepReady)
            }
            StepState::StepPaused => None,
            _ => self.run_batch(index),
        }
    }

    fn run_batch(&self, index: i64) -> Option<Write> {
        let (rollout, total) = (&self.snapshot.rollout, replicas(self.workload));
        if let Some(batch_move) = gate::wanted_move(self.snapshot) {
            return self.is_permitted(batch_move).then(|| self.write_plan(Some(index - 1)));
        }
        let (wanted, ready) = (canary_pods(rollout, rollout.step(index)?, total), self.ready_new_pods());
        if self.partition() > u64::from(total - wanted) {
            return self.set_partition(total - wanted);
        }
        let state = if ready >= wanted { "Ready" } else { "Verifying" };
        let batch = json!({"currentBatch": index - 1, "batchState": state, "updatedReadyReplicas": ready});
        if let Some(report) = self.report(json!({"canaryStatus": batch})) {
            return Some(report);
        }
        self.store(Some(Progress::InRolling), self.at(index, StepState::StepPaused)).filter(|_| ready >= wanted)
    }

    fn write_plan(&self, partition: Option<i64>) -> Write {
        let batches: Value =
            self.snapshot.rollout.steps().iter().map(|step| json!({"canaryReplicas": step.replicas})).collect();
        let plan = json!({"batches": batches, "batchPartition": partition});
        let Some(release) = &self.snapshot.batch_release else {
            let metadata = json!({"name": self.workload.name(), "namespace": self.workload.namespace()});
            let (api_version, kind) = (Kind::BatchRelease.api_version(), Kind::BatchRelease.names().kind);
            return Write::Create(
                json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": {"releasePlan": plan}}),
            );
        };
        Write::Replace(with_field(release, &["spec", "releasePlan"], plan))
    }

    /// Writes the BatchRelease's status, unless it is so already.
    fn report(&self, status: Value) -> Option<Write> {
        let release = self.snapshot.batch_release.as_ref().filter(|release| release["status"] != status)?;
        Some(Write::Status(with_field(release, &["status"], status)))
    }

    fn finish(&self) -> Option<Write> {
        if is_held(self.workload) {
            let mut workload = self.workload.clone();
            workload.annotate(keys::IN_PROGRESSING, None);
            return Some(Write::Replace(workload));
        }
        let Some(release) = &self.snapshot.batch_release else {
            return self.set_partition(0).or_else(|| self.store(None, self.sub.clone()));
        };
        if !gate::is_resumed(release) {
            return self.is_permitted(BatchMove::Resume).then(|| self.write_plan(None));
        }
        if self.ready_new_pods() < replicas(self.workload) {
            return self.set_partition(0);
        }
        let delete = || self.is_permitted(BatchMove::Delete).then(|| Write::Delete(release.clone()));
        self.report(json!({"phase": "Completed"})).or_else(delete)
    }
}
