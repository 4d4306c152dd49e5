//! A StatefulSet, where a pod changes sides by being replaced.
//!
//! Lowering the partition turns the highest stable pod into a canary. The way back is to delete a pod once it is sure
//! to return as stable: below the partition, or under `OnDelete` when the template is the stable one again.

use serde_json::{Value, json};

use super::hold::{self, HOLD_PARTITION};
use super::interface::{TemplateMatch, Workload};
use crate::api::{Meta, Object, Pod, Side, SubStatus, Write, count, keys, replicas, with_field};
use crate::controller::planner::PodBudget;
use crate::problem::{Problem, ProblemId};
use crate::release::Snapshot;

pub(super) struct StatefulSet<'a> {
    object: &'a Value,
    sub: SubStatus,
    ordinals: Vec<Ordinal<'a>>,
}

/// One ordinal, counted from `spec.ordinals.start` as the partition is.
struct Ordinal<'a> {
    index: u32,
    pod: Option<&'a Pod>,
    /// The revision that it will run if nothing more is written.
    target_revision: &'a str,
}

impl<'a> Ordinal<'a> {
    /// Its pod, unless that is about to be replaced.
    fn staying(&self) -> Option<&'a Pod> {
        self.pod.filter(|pod| pod.label(keys::CONTROLLER_REVISION_HASH) == Some(self.target_revision))
    }

    fn is_ready(&self) -> bool {
        self.staying().is_some_and(Pod::is_ready)
    }
}

/// None under `OnDelete`.
fn partition(object: &Value) -> Option<u64> {
    let strategy = &object["spec"]["updateStrategy"];
    (strategy["type"] != "OnDelete").then(|| strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0))
}

/// The pod's ordinal, counted from `start`.
fn index_of(pod: &Pod, start: u64) -> Option<usize> {
    let ordinal: u64 = pod.metadata.name.rsplit('-').next()?.parse().ok()?;
    usize::try_from(ordinal.checked_sub(start)?).ok()
}

fn delete(pod: &Pod) -> Write {
    let Meta { name, namespace, uid, resource_version, .. } = &pod.metadata;
    let metadata = json!({"name": name, "namespace": namespace, "uid": uid, "resourceVersion": resource_version});
    Write::Delete(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata}))
}

impl<'a> StatefulSet<'a> {
    pub(super) fn read(snapshot: &'a Snapshot, object: &'a Value, sub: SubStatus) -> StatefulSet<'a> {
        let (current, update) = (object["status"]["currentRevision"].text(), object["status"]["updateRevision"].text());
        let mut ordinals: Vec<Ordinal<'a>> = (0..replicas(object).min(HOLD_PARTITION))
            .map(|index| Ordinal { index, pod: None, target_revision: "" })
            .collect();
        let start = object["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
        for pod in snapshot.pods.iter().filter(|pod| !pod.is_leaving()) {
            if let Some(index) = index_of(pod, start)
                && let Some(ordinal) = ordinals.get_mut(index)
            {
                ordinal.pod = Some(pod);
            }
        }
        for ordinal in &mut ordinals {
            let running = ordinal.pod.and_then(|pod| pod.label(keys::CONTROLLER_REVISION_HASH));
            ordinal.target_revision = match partition(object) {
                None => running.unwrap_or(update),
                Some(partition) if u64::from(ordinal.index) >= partition => update,
                Some(_) => running.unwrap_or(current),
            };
        }
        StatefulSet { object, sub, ordinals }
    }

    fn revision(&self, field: &str) -> &'a str {
        self.object["status"][field].text()
    }

    fn side(&self, side: Side) -> impl DoubleEndedIterator<Item = &Ordinal<'a>> {
        self.ordinals.iter().filter(move |ordinal| ordinal.target_revision == self.sub.revision(side))
    }

    /// The pod that the side gives up next. An unready canary goes first: it can block every pod above it.
    fn next_to_go(&self, side: Side) -> Option<&Ordinal<'a>> {
        match side {
            Side::Stable => self.side(side).next_back(),
            Side::Canary => self.side(side).min_by_key(|ordinal| ordinal.is_ready()),
        }
    }

    fn lost_revision(&self) -> Problem {
        let (stable, current) = (&self.sub.stable_revision, self.revision("currentRevision"));
        let cause = format!("it can no longer make pods of revision {stable}, since its currentRevision is {current}");
        Problem::new(ProblemId::StuckStep, self.object, cause, "roll back, or go on to the last step")
    }

    fn with_strategy(&self, strategy: Value) -> Write {
        Write::Replace(with_field(&hold::own_write(self.object), &["spec", "updateStrategy"], strategy))
    }

    fn to_canary(&self, ordinal: &Ordinal<'a>) -> Option<Write> {
        (self.template_match() == TemplateMatch::Canary).then(|| self.with_strategy(hold::partition(ordinal.index)))
    }

    fn to_stable(&self, ordinal: &Ordinal<'a>) -> Option<Write> {
        let partition = partition(self.object);
        if self.template_match() == TemplateMatch::Stable {
            if partition.is_some() {
                return Some(self.with_strategy(json!({"type": "OnDelete"})));
            }
        } else if self.revision("currentRevision") != self.sub.stable_revision {
            return None;
        } else if partition.is_none_or(|partition| partition <= u64::from(ordinal.index)) {
            let is_last = self.ordinals.last().is_some_and(|last| last.index == ordinal.index);
            return Some(self.with_strategy(hold::partition(if is_last { HOLD_PARTITION } else { ordinal.index + 1 })));
        }
        ordinal.pod.map(delete)
    }
}

impl Workload for StatefulSet<'_> {
    fn template_match(&self) -> TemplateMatch {
        let update = self.revision("updateRevision");
        if self.object["status"]["observedGeneration"] != self.object["metadata"]["generation"] {
            TemplateMatch::Unobserved
        } else if update == self.sub.stable_revision {
            TemplateMatch::Stable
        } else if update == self.sub.canary_revision {
            TemplateMatch::Canary
        } else {
            TemplateMatch::Neither
        }
    }

    fn template_revision(&self) -> String {
        self.revision("updateRevision").to_owned()
    }

    fn template_hash(&self) -> String {
        self.template_revision()
    }

    fn wanted(&self, side: Side) -> u32 {
        count(self.side(side))
    }

    fn pods(&self, side: Side) -> Vec<&Pod> {
        self.side(side).filter_map(Ordinal::staying).collect()
    }

    fn spare(&self, side: Side) -> u32 {
        u32::from(self.next_to_go(side).is_some_and(|ordinal| !ordinal.is_ready()))
    }

    fn budget(&self) -> PodBudget {
        let total = replicas(self.object);
        PodBudget { max_pods: total, min_ready: total.saturating_sub(1), grows_first: false }
    }

    fn extra_replicas(&self) -> u32 {
        0
    }

    fn scale(&self, side: Side, count: u32) -> Result<Write, Problem> {
        let write = match self.next_to_go(side) {
            Some(_) if count >= self.wanted(side) => None,
            Some(ordinal) if side == Side::Stable => self.to_canary(ordinal),
            Some(ordinal) => self.to_stable(ordinal),
            None => None,
        };
        write.ok_or_else(|| self.lost_revision())
    }

    /// Pods below the partition get the `currentRevision`. That moves on once no old pod is left, even at zero replicas.
    fn why_no_stable_pods(&self) -> Option<Problem> {
        let is_lost =
            ["currentRevision", "updateRevision"].iter().all(|it| self.revision(it) != self.sub.stable_revision);
        is_lost.then(|| self.lost_revision())
    }

    fn repair(&self) -> Option<Write> {
        // An `OrderedReady` set waits for a broken pod for ever, even one that it is about to replace.
        let outdated = self.ordinals.iter().filter(|ordinal| ordinal.staying().is_none());
        outdated.filter_map(|ordinal| ordinal.pod).find(|pod| !pod.is_ready()).map(delete)
    }

    fn remove_other_revisions(&self) -> Option<Write> {
        let sides = [self.sub.stable_revision.as_str(), &self.sub.pod_template_hash];
        let others = self.ordinals.iter().filter(|ordinal| !sides.contains(&ordinal.target_revision));
        self.to_stable(others.min_by_key(|ordinal| ordinal.is_ready())?)
    }
}
