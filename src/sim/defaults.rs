//! The defaults and the validation that a release can trip over.

use serde_json::{Map, Value, json};

use super::count;
use super::store::Refusal;
use crate::api::{Kind, Object, selects};

/// Drops fields that are `null`. Empty objects stay: `retries: {}` has a meaning.
pub(super) fn prune(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            prune(field);
            !field.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(prune),
        _ => {}
    }
}

fn default(object: &mut Value, path: &[&str], value: impl Into<Value>) {
    if path.iter().try_fold(&*object, |at, key| at.get(key)).is_none() {
        object.set(path, value);
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::Invalid(otherwise.to_owned())) }
}

pub(super) fn fill(kind: Kind, object: &mut Value) -> Result<(), Refusal> {
    prune(object);
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|_, v| !v.as_object().is_some_and(Map::is_empty) && !v.as_array().is_some_and(Vec::is_empty));
    }
    if !matches!(kind, Kind::Deployment | Kind::ReplicaSet | Kind::StatefulSet) {
        return Ok(());
    }
    default(object, &["spec", "replicas"], 1);
    let spec = &mut object["spec"];
    require(count(&spec["replicas"]) >= 0, "spec.replicas: must not be negative")?;
    let labels = spec["template"]["metadata"]["labels"].to_labels();
    require(selects(&spec["selector"]["matchLabels"].to_labels(), &labels), "spec.selector: must match the template")?;
    match kind {
        Kind::Deployment => deployment(spec),
        Kind::StatefulSet => stateful_set(spec),
        _ => Ok(()),
    }
}

fn deployment(spec: &mut Value) -> Result<(), Refusal> {
    if spec["paused"] == false {
        spec.unset(&["paused"]);
    }
    default(spec, &["revisionHistoryLimit"], 10);
    default(spec, &["strategy", "type"], "RollingUpdate");
    let strategy = &mut spec["strategy"];
    if strategy["type"] != "RollingUpdate" {
        return require(strategy["rollingUpdate"].is_null(), "spec.strategy.rollingUpdate: forbidden under Recreate");
    }
    default(strategy, &["rollingUpdate", "maxSurge"], "25%");
    default(strategy, &["rollingUpdate", "maxUnavailable"], "25%");
    Ok(())
}

fn stateful_set(spec: &mut Value) -> Result<(), Refusal> {
    default(spec, &["podManagementPolicy"], "OrderedReady");
    if spec["updateStrategy"]["type"].is_null() {
        spec.set(&["updateStrategy", "type"], "RollingUpdate");
        default(spec, &["updateStrategy", "rollingUpdate"], json!({}));
    }
    let strategy = &mut spec["updateStrategy"];
    if strategy["rollingUpdate"].is_null() {
        return Ok(());
    }
    default(strategy, &["rollingUpdate", "partition"], 0);
    require(strategy["type"] == "RollingUpdate", "spec.updateStrategy.rollingUpdate: forbidden under OnDelete")
}
