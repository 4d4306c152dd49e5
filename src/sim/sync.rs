//! What Kubernetes' controllers have in common.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::cluster::SimCluster;
use super::json::{after, count, with};
use crate::api::{Kind, NAME_LETTERS, Object, Pod, Write, hash};

const NODES: u64 = 6;

/// What a controller does next about one object.
pub(super) enum SyncResult {
    Write(Vec<Write>),
    Wait(Option<Timestamp>),
}

impl From<Write> for SyncResult {
    fn from(write: Write) -> SyncResult {
        SyncResult::Write(vec![write])
    }
}

/// Writes the status if it differs, and otherwise waits. Zero counts are left out, as Go leaves them out.
pub(super) fn update_status(object: &Value, mut status: Value, timer: Option<Timestamp>) -> SyncResult {
    if let Some(fields) = status.as_object_mut() {
        fields.retain(|name, value| name == "replicas" || *value != 0);
    }
    if object["status"] == status {
        return SyncResult::Wait(timer);
    }
    Write::Status(with(object, &["status"], status)).into()
}

/// A revision's name, in the look of Kubernetes' own.
pub(super) fn template_hash(template: &Value) -> String {
    let mut template = template.clone();
    template.sort_all_objects();
    let digits = (hash(&template.to_string()) >> 32).to_string();
    digits.bytes().map(|digit| char::from(NAME_LETTERS[usize::from(digit) % NAME_LETTERS.len()])).collect()
}

/// The start of an object that `owner` controls.
pub(super) fn dependent(owner: &Value, kind: Kind, name: &str, labels: &Value) -> Value {
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner.uid(),
        "controller": true, "blockOwnerDeletion": true,
    });
    json!({
        "apiVersion": kind.api_version(), "kind": kind.names().kind,
        "metadata": {"name": name, "namespace": owner.namespace(), "labels": labels, "ownerReferences": [reference]},
    })
}

/// A pod as it is after scheduling and injection. Without a name it gets a generated one.
pub(super) fn new_pod(cluster: &SimCluster, owner: &Value, template: &Value, name: &str) -> Value {
    let mut pod = dependent(owner, Kind::Pod, name, &template["metadata"]["labels"]);
    pod.set(&["metadata", "generateName"], format!("{}-", owner.name()));
    pod.set(&["metadata", "annotations"], template["metadata"]["annotations"].clone());
    pod.set(&["spec"], template["spec"].clone());
    pod.set(&["spec", "nodeName"], format!("node-{}", cluster.version % NODES + 1));
    let sidecar = json!({"name": "istio-proxy", "image": "example.com/proxyv2:1", "restartPolicy": "Always"});
    let others = template["spec"]["initContainers"].items().iter().filter(|c| c["name"] != "istio-proxy").cloned();
    pod.set(&["spec", "initContainers"], std::iter::once(sidecar).chain(others).collect::<Value>());
    pod
}

/// When a Ready pod comes to count as available to its workload.
pub(super) fn available_at(pod: &Pod, workload: &Value) -> Option<Timestamp> {
    Some(after(pod.ready_since()?, count(&workload["spec"]["minReadySeconds"])))
}

pub(super) fn delete_pod(pod: &Pod) -> SyncResult {
    let metadata = json!({"namespace": pod.metadata.namespace, "name": pod.metadata.name});
    Write::Delete(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})).into()
}
