//! What Deployments, ReplicaSets and StatefulSets have in common.

use serde_json::Value;

use super::keys;
use super::object::{Object, selector_text};

/// `spec.replicas`, which defaults to 1.
pub(crate) fn replicas(workload: &Value) -> u32 {
    workload["spec"]["replicas"].as_u64().map_or(1, |n| u32::try_from(n).unwrap_or(u32::MAX))
}

/// Whether the workload's own controller is kept from rolling its pods.
pub(crate) fn is_held(workload: &Value) -> bool {
    workload.annotation(keys::IN_PROGRESSING).is_some()
}

/// The pod template as a user wrote it, of a workload, a ReplicaSet or a ControllerRevision.
pub(crate) fn template(object: &Value) -> Value {
    let mut template = object.get("data").unwrap_or(object)["spec"]["template"].clone();
    template.unset(&["$patch"]);
    template.unset(&["metadata", "labels", keys::POD_TEMPLATE_HASH]);
    // Servers before 1.34 add it, as null.
    template.unset(&["metadata", "creationTimestamp"]);
    template
}

/// The revision label that the pods of a ReplicaSet or a StatefulSet's ControllerRevision carry.
pub(crate) fn revision(history: &Value) -> &str {
    match history.get("data") {
        Some(_) => history.name(),
        None => history.label(keys::POD_TEMPLATE_HASH).unwrap_or_default(),
    }
}

/// The workload's `spec.selector` as a `labelSelector` query, less the labels in `except`.
pub(crate) fn pod_selector(workload: &Value, except: &[&str]) -> String {
    let selector = &workload["spec"]["selector"];
    let mut labels = selector["matchLabels"].to_labels();
    labels.retain(|key, _| !except.contains(&key.as_str()));
    let expressions = selector["matchExpressions"].items().iter().filter(|e| !except.contains(&e["key"].text()));
    let expressions = expressions.map(|expression| {
        let key = expression["key"].text();
        let values = expression["values"].items().iter().map(Value::text).collect::<Vec<_>>().join(",");
        match expression["operator"].text() {
            "In" => format!("{key} in ({values})"),
            "NotIn" => format!("{key} notin ({values})"),
            "DoesNotExist" => format!("!{key}"),
            _ => key.to_owned(),
        }
    });
    let terms = std::iter::once(selector_text(&labels)).chain(expressions);
    terms.filter(|term| !term.is_empty()).collect::<Vec<_>>().join(",")
}
