//! What the kinds of workload, and their revisions, have in common.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::keys;
use super::kind::Kind;
use super::object::{Object, selector_text};
use super::rollout::IntOrPercent;

/// The kinds that our controller runs.
pub(crate) fn is_supported(kind: Kind) -> bool {
    matches!(kind, Kind::Deployment | Kind::StatefulSet)
}

/// `spec.replicas`, which defaults to 1. A DaemonSet has a pod for each node that it selects.
pub(crate) fn replicas(workload: &Value) -> u32 {
    let count = match workload["kind"].text() {
        "DaemonSet" => workload["status"]["desiredNumberScheduled"].as_u64().unwrap_or(0),
        _ => workload["spec"]["replicas"].as_u64().unwrap_or(1),
    };
    u32::try_from(count).unwrap_or(u32::MAX)
}

/// Whether the workload's own controller is kept from rolling its pods.
pub(crate) fn is_held(workload: &Value) -> bool {
    workload.annotation(keys::IN_PROGRESSING).is_some()
}

/// The field of the spec that says how the workload rolls its pods.
pub(crate) fn strategy_field(workload: &Value) -> &'static str {
    if workload.kind() == Some(Kind::StatefulSet) { "updateStrategy" } else { "strategy" }
}

/// The strategy that the user gave the workload. While we hold it, an annotation keeps that.
pub(crate) fn own_strategy(workload: &Value) -> Value {
    let Some(saved) = workload.annotation(keys::STRATEGY) else {
        return workload["spec"][strategy_field(workload)].clone();
    };
    match serde_json::from_str::<Value>(saved) {
        // A patch to this type leaves our `rollingUpdate` beside it, which the API server would refuse.
        Ok(strategy) if strategy["type"] == "OnDelete" => json!({"type": "OnDelete"}),
        Ok(strategy) if strategy.is_object() => strategy,
        _ => json!({"type": "RollingUpdate"}),
    }
}

/// A Deployment's `maxSurge` or `maxUnavailable`, or the default of both.
pub(crate) fn rolling_update_limit(deployment: &Value, field: &str) -> IntOrPercent {
    let limit = IntOrPercent::deserialize(&own_strategy(deployment)["rollingUpdate"][field]);
    limit.unwrap_or_else(|_| IntOrPercent::Text("25%".to_owned()))
}

/// How many pods the workload may run beyond its replicas.
pub(crate) fn max_surge(workload: &Value) -> u32 {
    if workload.kind() == Some(Kind::StatefulSet) || own_strategy(workload)["type"] == "Recreate" {
        return 0;
    }
    rolling_update_limit(workload, "maxSurge").of(replicas(workload))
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

/// The revision label that the pods of a ReplicaSet or a ControllerRevision carry.
pub(crate) fn revision(history: &Value) -> &str {
    // A StatefulSet's pods carry the whole name, and the others' only the hash that ends it.
    let by_hash = |owner: &Value| matches!(owner["kind"].text(), "CloneSet" | "DaemonSet");
    match history.get("data") {
        Some(_) if history["metadata"]["ownerReferences"].items().iter().any(by_hash) => {
            history.name().rsplit('-').next().unwrap_or_default()
        }
        Some(_) => history.name(),
        None => history.label(keys::POD_TEMPLATE_HASH).unwrap_or_default(),
    }
}

/// The workload's `spec.selector` as a `labelSelector` query.
pub(crate) fn pod_selector(workload: &Value) -> String {
    let selector = &workload["spec"]["selector"];
    let labels = selector["matchLabels"].to_labels();
    let expressions = selector["matchExpressions"].items().iter().map(|expression| {
        let key = expression["key"].text();
        let values = expression["values"].items().iter().map(Value::text).join(",");
        match expression["operator"].text() {
            "In" => format!("{key} in ({values})"),
            "NotIn" => format!("{key} notin ({values})"),
            "DoesNotExist" => format!("!{key}"),
            _ => key.to_owned(),
        }
    });
    let terms = std::iter::once(selector_text(&labels)).chain(expressions);
    terms.filter(|term| !term.is_empty()).join(",")
}
