//! Reads what a controller has stored, and saves it as a fixture.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use serde_saphyr::{FlowMap, FlowSeq, SingleQuoted};

use crate::fixture::{Fixture, remove_cluster_ips};
use crate::harness::{Namespace, eventually, is_ready, items, name, text};

/// An owner comes before the kinds that it owns.
const KINDS: [&str; 9] = [
    "Rollout",
    "VirtualService",
    "DestinationRule",
    "Service",
    "Deployment",
    "StatefulSet",
    "ReplicaSet",
    "ControllerRevision",
    "Pod",
];

/// The namespace's objects, once Kubernetes' own controllers have carried out the last write.
pub(crate) fn stored_objects(namespace: &Namespace) -> Vec<Value> {
    let mut objects = eventually("every pod to be Ready", || {
        let mut objects = Vec::new();
        for kind in KINDS {
            let list = namespace.get(kind, "");
            for object in items(&list["items"]) {
                // The items of a list of a built-in kind do not say what they are.
                let mut typed = json!({"apiVersion": list["apiVersion"], "kind": kind});
                typed.as_object_mut().unwrap().extend(object.as_object().unwrap().clone());
                objects.push(typed);
            }
        }
        match objects.iter().find(|object| !is_settled(object)) {
            Some(object) => Err(format!("{} {}: {}", object["kind"], name(object), object["status"])),
            None => Ok(objects),
        }
    });
    objects.iter_mut().for_each(prune);
    objects
}

fn is_settled(object: &Value) -> bool {
    let status = &object["status"];
    let is_observed = status["observedGeneration"] == object["metadata"]["generation"];
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    match text(&object["kind"]) {
        "Pod" => is_ready(object),
        "Deployment" => is_observed && count(&status["readyReplicas"]) == count(&status["replicas"]),
        "ReplicaSet" | "StatefulSet" => {
            is_observed && count(&status["readyReplicas"]) == count(&object["spec"]["replicas"])
        }
        _ => true,
    }
}

/// Removes what the API server or the kubelet will write again. rollscope wrote none of it.
fn prune(object: &mut Value) {
    let metadata = object["metadata"].as_object_mut().unwrap();
    for field in ["managedFields", "uid", "resourceVersion", "creationTimestamp", "namespace", "generateName"] {
        metadata.shift_remove(field);
    }
    if let Some(Value::Array(owners)) = metadata.get_mut("ownerReferences") {
        for owner in owners {
            json_patch::merge(owner, &json!({"uid": null}));
        }
    }
    remove_cluster_ips(object);
    match text(&object["kind"]) {
        "Rollout" => {}
        "Deployment" | "ReplicaSet" | "StatefulSet" => {
            json_patch::merge(object, &json!({"status": {"conditions": null}}))
        }
        kind => {
            if kind == "Pod" {
                let (spec, container) = (&object["spec"], &object["spec"]["containers"][0]);
                let containers = [json!({"name": container["name"], "image": container["image"]})];
                object["spec"] = json!({"nodeName": spec["nodeName"], "containers": containers});
            }
            json_patch::merge(object, &json!({"metadata": {"generation": null}, "status": null}));
        }
    }
}

pub(crate) fn save(fixture: &Fixture, format_version: &str, name: &str) {
    let fixture = json!(fixture);
    let yaml = serde_saphyr::to_string(&Compact(&fixture)).unwrap();
    assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), fixture);

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(format_version).join("releases");
    fs::create_dir_all(&folder).unwrap();
    let file = File::create_new(folder.join(format!("{name}.yaml")));
    let mut file = file.expect("a fixture is never replaced; give ROLLSCOPE_RECORD the next version");
    write!(file, "# Recorded by tests/previous. Clusters hold such objects, so never edit this file.\n{yaml}").unwrap();
}

/// Writes each short map or list on one line, which halves the length of a fixture.
struct Compact<'a>(&'a Value);

impl Serialize for Compact<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_short = self.0.to_string().len() <= 100;
        match self.0 {
            Value::Object(map) if is_short && !map.is_empty() => FlowMap(map).serialize(serializer),
            Value::Array(list) if is_short && !list.is_empty() => FlowSeq(list).serialize(serializer),
            Value::Object(map) => serializer.collect_map(map.iter().map(|(key, value)| (key, Compact(value)))),
            Value::Array(list) => serializer.collect_seq(list.iter().map(Compact)),
            Value::String(json) if json.starts_with('{') => SingleQuoted(json).serialize(serializer),
            scalar => scalar.serialize(serializer),
        }
    }
}
