//! A StatefulSet, where a pod changes sides by being replaced.
//!
//! Lowering the partition turns the highest stable pod into a canary. The way back is to delete a pod once it is sure
//! to return as stable: below the partition, or under `OnDelete` when the template is the stable one again.

use serde_json::{Value, json};

use super::hold::{self, HOLD_PARTITION};
use super::{Template, Workload};
use crate::api::keys;
use crate::api::object::Object;
use crate::api::pod::{Pod, count};
use crate::api::status::SubStatus;
use crate::api::workload::replicas;
use crate::api::write::Write;
use crate::controller::planner::Budget;
use crate::release::snapshot::Snapshot;
use crate::routing::Side;

pub(super) struct StatefulSet<'a> {
    object: &'a Value,
    sub: SubStatus,
    slots: Vec<Slot<'a>>,
}

/// One ordinal, counted from `spec.ordinals.start` as the partition is.
struct Slot<'a> {
    index: u32,
    pod: Option<&'a Pod>,
    /// The revision that it will run if nothing more is written.
    fate: &'a str,
}

impl<'a> Slot<'a> {
    fn staying(&self) -> Option<&'a Pod> {
        self.pod.filter(|pod| pod.label(keys::CONTROLLER_REVISION_HASH) == Some(self.fate))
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

fn delete(pod: &Pod) -> Write {
    let meta = &pod.metadata;
    Write::Delete(json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "name": meta.name, "namespace": meta.namespace, "uid": meta.uid, "resourceVersion": meta.resource_version,
        },
    }))
}

impl<'a> StatefulSet<'a> {
    pub(super) fn read(snapshot: &'a Snapshot, object: &'a Value, sub: SubStatus) -> StatefulSet<'a> {
        let (current, update) = (object["status"]["currentRevision"].text(), object["status"]["updateRevision"].text());
        let mut slots: Vec<Slot<'a>> =
            (0..replicas(object).min(HOLD_PARTITION)).map(|index| Slot { index, pod: None, fate: "" }).collect();
        let start = object["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
        for pod in snapshot.pods.iter().filter(|pod| !pod.is_leaving()) {
            let ordinal = pod.metadata.name.rsplit('-').next().and_then(|digits| digits.parse::<u64>().ok());
            let index = ordinal.and_then(|ordinal| usize::try_from(ordinal.checked_sub(start)?).ok());
            if let Some(slot) = index.and_then(|index| slots.get_mut(index)) {
                slot.pod = Some(pod);
            }
        }
        for slot in &mut slots {
            let running = slot.pod.and_then(|pod| pod.label(keys::CONTROLLER_REVISION_HASH));
            slot.fate = match partition(object) {
                None => running.unwrap_or(update),
                Some(partition) if u64::from(slot.index) >= partition => update,
                Some(_) => running.unwrap_or(current),
            };
        }
        StatefulSet { object, sub, slots }
    }

    fn revision(&self, field: &str) -> &'a str {
        self.object["status"][field].text()
    }

    fn side(&self, side: Side) -> impl DoubleEndedIterator<Item = &Slot<'a>> {
        self.slots.iter().filter(move |slot| slot.fate == side.revision(&self.sub))
    }

    /// The pod that the side gives up next. An unready canary goes first: it can block every pod above it.
    fn next_to_go(&self, side: Side) -> Option<&Slot<'a>> {
        match side {
            Side::Stable => self.side(side).next_back(),
            Side::Canary => self.side(side).min_by_key(|slot| slot.is_ready()),
        }
    }

    fn with_strategy(&self, strategy: Value) -> Write {
        let mut object = hold::own_write(self.object);
        object.set(&["spec", "updateStrategy"], strategy);
        Write::Replace(object)
    }

    fn to_canary(&self, slot: &Slot<'a>) -> Option<Write> {
        (self.template() == Template::Canary).then(|| self.with_strategy(hold::partition(slot.index)))
    }

    fn to_stable(&self, slot: &Slot<'a>) -> Option<Write> {
        let partition = partition(self.object);
        if self.template() == Template::Stable {
            if partition.is_some() {
                return Some(self.with_strategy(json!({"type": "OnDelete"})));
            }
        } else if self.revision("currentRevision") != self.sub.stable_revision {
            return None;
        } else if partition.is_none_or(|partition| partition <= u64::from(slot.index)) {
            let is_last = self.slots.last().is_some_and(|last| last.index == slot.index);
            return Some(self.with_strategy(hold::partition(if is_last { HOLD_PARTITION } else { slot.index + 1 })));
        }
        slot.pod.map(delete)
    }
}

impl Workload for StatefulSet<'_> {
    fn template(&self) -> Template {
        match self.revision("updateRevision") {
            _ if self.object["status"]["observedGeneration"] != self.object["metadata"]["generation"] => {
                Template::Unknown
            }
            update if update == self.sub.stable_revision => Template::Stable,
            update if update == self.sub.canary_revision => Template::Canary,
            _ => Template::Another,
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
        self.side(side).filter_map(Slot::staying).collect()
    }

    fn spare(&self, side: Side) -> u32 {
        u32::from(self.next_to_go(side).is_some_and(|slot| !slot.is_ready()))
    }

    fn budget(&self) -> Budget {
        let total = replicas(self.object);
        Budget { most: total, least_ready: total.saturating_sub(1), grows_first: false }
    }

    fn extra(&self) -> u32 {
        0
    }

    fn scale(&self, side: Side, count: u32) -> Result<Write, String> {
        let slot = self.next_to_go(side).filter(|_| count < self.wanted(side));
        let write =
            slot.and_then(|slot| if side == Side::Stable { self.to_canary(slot) } else { self.to_stable(slot) });
        write.ok_or_else(|| {
            format!(
                "StatefulSet {} can no longer make pods of revision {}, since its currentRevision is {}; \
                 roll back, or go on to the last step",
                self.object.name(),
                self.sub.stable_revision,
                self.revision("currentRevision"),
            )
        })
    }

    fn tend(&self) -> Option<Write> {
        // An `OrderedReady` set waits for a broken pod for ever, even one that it is about to replace.
        let doomed = self.slots.iter().filter(|slot| slot.staying().is_none());
        doomed.filter_map(|slot| slot.pod).find(|pod| !pod.is_ready()).map(delete)
    }

    fn remove_stray(&self) -> Option<Write> {
        let sides = [self.sub.stable_revision.as_str(), &self.sub.pod_template_hash];
        let strays = self.slots.iter().filter(|slot| !sides.contains(&slot.fate));
        let stray = strays.min_by_key(|slot| slot.is_ready())?;
        self.to_stable(stray)
    }
}
