//! The two sides as Services: the user's, pinned to stable, and a generated one for the canary.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::record;
use super::target::RouteTarget;
use crate::api::{Labels, Object, keys, list_mut, put};

/// The record of our edit. Clusters store it, so its serialized names must not change.
#[derive(Serialize, Deserialize)]
struct SelectorEdit {
    label: String,
    revision: String,
    /// The user's own value for the label.
    #[serde(rename = "was", default, skip_serializing_if = "Option::is_none")]
    original: Option<String>,
}

/// What a Service needs to reach the same ports of other pods in the same way, from inside the cluster.
const COPIED_FIELDS: [&str; 8] = [
    "ports",
    "selector",
    "sessionAffinity",
    "sessionAffinityConfig",
    "publishNotReadyAddresses",
    "ipFamilyPolicy",
    "internalTrafficPolicy",
    "trafficDistribution",
];

/// The annotation that lists the namespaces that see a Service.
pub(crate) const EXPORT_TO: &str = "networking.istio.io/exportTo";

/// The labels and annotations by which Istio and Kubernetes treat a Service's traffic, by how their keys begin.
const COPIED_METADATA: [(&str, &str); 3] = [
    ("labels", "istio.io/"),
    ("annotations", "networking.istio.io/"),
    ("annotations", "service.kubernetes.io/topology-"),
];

/// Gives `to` those of [`COPIED_METADATA`] that `from` has, and no others.
pub(crate) fn copy_metadata(from: &Value, to: &mut Value) {
    for (field, prefix) in COPIED_METADATA {
        let present = from["metadata"][field].fields().chain(to["metadata"][field].fields());
        let keys: Vec<_> = present.map(|(key, _)| key.clone()).filter(|key| key.starts_with(prefix)).collect();
        for key in keys {
            put(to, &["metadata", field, &key], from["metadata"][field][&key].clone());
        }
    }
}

/// The recorded edit, if the selector still has it.
fn intact_edit(svc: &Value) -> Option<SelectorEdit> {
    let edit: SelectorEdit = record::load(svc, keys::SELECTOR)?;
    (svc["spec"]["selector"][&edit.label] == edit.revision).then_some(edit)
}

/// The Service selecting one revision only, or restored for `None`.
///
/// One without a selector is left as it is: giving it one would replace the endpoints that someone else keeps.
pub(crate) fn pin(svc: &Value, label: &str, revision: Option<&str>) -> Value {
    let mut svc = restore(svc);
    let selector = svc["spec"]["selector"].to_labels();
    if let Some(revision) = revision
        && !selector.is_empty()
    {
        svc.set(&["spec", "selector", label], revision);
        let edit =
            SelectorEdit { label: label.into(), revision: revision.into(), original: selector.get(label).cloned() };
        record::store(&mut svc, keys::SELECTOR, &edit);
    }
    svc
}

pub(crate) fn restore(svc: &Value) -> Value {
    let mut svc = svc.clone();
    if let Some(edit) = intact_edit(&svc) {
        put(&mut svc, &["spec", "selector", &edit.label], edit.original.into());
    }
    svc.annotate(keys::SELECTOR, None);
    svc
}

/// The revision that we pinned the Service to, if it still selects it.
pub(crate) fn pinned(svc: &Value) -> Option<String> {
    intact_edit(svc).map(|edit| edit.revision)
}

/// The `<service>-canary` to create. It is never exposed outside the cluster, whatever the user's Service is.
///
/// It does not select by the labels that are `patched` on the canary's pods.
pub(crate) fn canary(svc: &Value, target: &RouteTarget, revision: &str, patched: &Labels) -> Value {
    let spec = &restore(svc)["spec"];
    let metadata = json!({"name": target.canary_service(), "namespace": target.namespace});
    let mut canary =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"type": "ClusterIP"}});
    copy_metadata(svc, &mut canary);
    if spec["clusterIP"] == "None" {
        canary.set(&["spec", "clusterIP"], "None");
    }
    for field in COPIED_FIELDS {
        put(&mut canary, &["spec", field], spec[field].clone());
    }
    for port in list_mut(&mut canary, "ports").into_iter().flatten() {
        port.unset(&["nodePort"]);
    }
    for key in patched.keys() {
        canary.unset(&["spec", "selector", key]);
    }
    canary.set(&["spec", "selector", target.label], revision);
    canary
}
