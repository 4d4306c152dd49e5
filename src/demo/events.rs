//! The Events that Kubernetes' own components would write, made from the cluster's changes.

use serde_json::{Value, json};

use super::scenario::NAMESPACE;
use crate::api::{Kind, Object, Write, workload};
use crate::cluster::new_event;
use crate::controller::RolloutEvent;
use crate::sim::{SimCluster, StoredChange};

/// The Events that a change causes, each with a reference to what it is about.
pub(super) fn caused_by(StoredChange { kind, old, new, .. }: &StoredChange) -> Vec<(Value, RolloutEvent)> {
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

/// A warning that comes again is counted, as client-go counts it.
pub(super) fn record(cluster: &mut SimCluster, about: &Value, event: &RolloutEvent) {
    let (now, name) = (cluster.now(), about["name"].text());
    let involved = json!({"kind": about["kind"], "namespace": NAMESPACE, "name": name});
    let involved = serde_json::from_value(involved).unwrap_or_default();
    let mut new = new_event(involved, event.warning, event.reason, &event.message, now);
    let is_same = |old: &&Value| old["involvedObject"]["name"] == name && old["message"] == event.message;
    let write = if event.warning
        && let Some(mut old) = cluster.list(Kind::Event, None).find(is_same).cloned()
    {
        old.set(&["count"], old["count"].as_u64().unwrap_or(1) + 1);
        old.set(&["lastTimestamp"], new["lastTimestamp"].take());
        Write::Replace(old)
    } else {
        // Time stands still between two of them, so it alone would not make a name.
        new.set(&["metadata", "name"], format!("{name}.{:x}", now.as_nanosecond() + i128::from(cluster.version())));
        Write::Create(new)
    };
    // As in Kubernetes, nothing depends on an Event being stored.
    cluster.write(write).ok();
}
