//! Which tool applies an object from a repository, and so would undo a change that is made by hand.

use serde_json::{Value, json};

use super::object::Object;

/// Each tool, with the labels or annotations that it leaves, and its names as a field manager.
/// Helm is last, since the others may use it.
const TOOLS: [(&str, &[&str], &[&str]); 5] = [
    (
        "Argo CD",
        &["argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"],
        &["argocd-controller", "argocd-application-controller"],
    ),
    (
        "Flux",
        &["kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"],
        &["kustomize-controller", "helm-controller"],
    ),
    ("Config Sync", &["configsync.gke.io/manager"], &["configsync.gke.io"]),
    ("Fleet", &[], &["fleetagent"]),
    ("Helm", &["meta.helm.sh/release-name"], &[]),
];

pub(crate) fn owner(object: &Value) -> Option<&'static str> {
    let has_key = |key: &&str| object.label(key).or(object.annotation(key)).is_some();
    let entries = object["metadata"]["managedFields"].items();
    let is_manager = |name: &&str| entries.iter().any(|entry| entry["manager"] == *name);
    let found = TOOLS.iter().find(|(_, keys, managers)| keys.iter().any(has_key) || managers.iter().any(is_manager));
    found.map(|(tool, ..)| *tool)
}

/// Drops `managedFields`, which is large, but for the names that [`owner`] goes by.
pub(crate) fn trim_managed_fields(object: &mut Value) {
    let entries = object.unset(&["metadata", "managedFields"]).unwrap_or_default();
    let is_tool = |name: &&str| TOOLS.iter().any(|(.., managers)| managers.contains(name));
    let names = entries.items().iter().map(|entry| entry["manager"].text()).filter(is_tool);
    let kept: Vec<Value> = names.map(|name| json!({"manager": name})).collect();
    if !kept.is_empty() {
        object.set(&["metadata", "managedFields"], kept);
    }
}
