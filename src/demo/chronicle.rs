//! The Events that Kubernetes' own components would write, made from the world's changes.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::api::{Kind, Object, Write, workload};
use crate::cluster::new_event;
use crate::controller::RolloutEvent;
use crate::sim::{Change, World};

/// How long an API server keeps an Event.
const LIFE: SignedDuration = SignedDuration::from_hours(1);

pub(super) struct Chronicle {
    opening: Timestamp,
    /// The world's version when it was last looked at.
    seen: u64,
}

/// The Events that a change causes, each with a reference to what it is about.
fn events(Change { kind, old, new, .. }: &Change) -> Vec<(Value, RolloutEvent)> {
    let (Some(new), old) = (new.as_deref(), old.as_deref().unwrap_or(&Value::Null)) else { return Vec::new() };
    let (name, owner) = (new.name(), &new["metadata"]["ownerReferences"][0]);
    let itself = &json!({"kind": new["kind"], "name": name});
    let event = |about: &Value, reason, message| {
        (about.clone(), RolloutEvent { warning: reason == "BackOff", reason, message })
    };
    let [was, is] = [old, new].map(|pod| &pod["status"]["containerStatuses"][0]);
    let container = is["name"].text();
    let (from, to) = (if old.is_null() { 0 } else { workload::replicas(old) }, workload::replicas(new));
    match kind {
        Kind::ReplicaSet if from != to => {
            let way = if to > from { "up" } else { "down" };
            vec![event(owner, "ScalingReplicaSet", format!("Scaled {way} replica set {name} from {from} to {to}"))]
        }
        Kind::Pod if old.is_null() => vec![
            event(owner, "SuccessfulCreate", format!("Created pod: {name}")),
            event(itself, "Scheduled", format!("Assigned to {}", new["spec"]["nodeName"].text())),
        ],
        Kind::Pod if new.is_deleting() && !old.is_deleting() => {
            vec![event(itself, "Killing", format!("Stopping container {container}"))]
        }
        Kind::Pod if is["ready"] == true && was["ready"] != true => {
            vec![event(itself, "Started", format!("Started container {container}"))]
        }
        Kind::Pod if is["state"]["waiting"]["reason"] == "CrashLoopBackOff" && was != is => {
            vec![event(itself, "BackOff", format!("Back-off restarting failed container {container}"))]
        }
        _ => Vec::new(),
    }
}

impl Chronicle {
    pub(super) fn new(opening: Timestamp) -> Chronicle {
        Chronicle { opening, seen: 0 }
    }

    pub(super) fn catch_up(&mut self, world: &mut World) {
        let caused: Vec<_> = world.changes_since(self.seen).into_iter().flatten().flat_map(events).collect();
        for (about, event) in caused {
            self.record(world, &about, &event);
        }
        self.seen = world.version();
    }

    /// A warning that comes again is counted, as client-go counts it.
    pub(super) fn record(&self, world: &mut World, about: &Value, event: &RolloutEvent) {
        let now = world.now();
        if self.opening.duration_since(now) > LIFE {
            return;
        }
        let name = about["name"].text();
        let involved = json!({"kind": about["kind"], "namespace": super::NAMESPACE, "name": name});
        let mut new = new_event(
            serde_json::from_value(involved).unwrap_or_default(),
            event.warning,
            event.reason,
            &event.message,
            now,
        );
        let is_same = |old: &&Value| old["involvedObject"]["name"] == name && old["message"] == event.message;
        let write = match event.warning.then(|| world.list(Kind::Event, None).find(is_same).cloned()).flatten() {
            Some(mut old) => {
                old.set(&["count"], old["count"].as_u64().unwrap_or(1) + 1);
                old.set(&["lastTimestamp"], new["lastTimestamp"].take());
                Write::Replace(old)
            }
            None => {
                // Time stands still between two of them, so it alone would not make a name.
                new.set(
                    &["metadata", "name"],
                    format!("{name}.{:x}", now.as_nanosecond() + i128::from(world.version())),
                );
                Write::Create(new)
            }
        };
        // As in Kubernetes, nothing depends on an Event being stored.
        world.write(write).ok();
    }
}
