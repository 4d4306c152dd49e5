//! A Rollout from v1alpha1 to v1beta1 and back, losing nothing.
//!
//! Where converting back would not give the original, the difference travels in an annotation. It is put back only
//! where the object has not been edited since. The annotation holds the fields that differ twice: as they were
//! (`exact`), and as converting back gives them (`lossy`).

use serde_json::{Map, Value, json};

use super::keys;
use super::object::Object;

pub(crate) const V1ALPHA1: &str = "rollouts.kruise.io/v1alpha1";
pub(crate) const V1BETA1: &str = "rollouts.kruise.io/v1beta1";

pub(super) const STYLE: &str = "rollouts.kruise.io/rolling-style";
pub(crate) const TRAFFIC_ROUTING: &str = "rollouts.kruise.io/trafficrouting";
const CANARY: &str = "/spec/strategy/canary";
const STEPS: &str = "/spec/strategy/canary/steps";
pub(super) const EXTRA_WORKLOAD: &str = "enableExtraWorkloadForCanary";
const STATUS_COPIES: [&str; 2] = ["currentStepIndex", "currentStepState"];

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not a version of Rollout; use {V1BETA1} or {V1ALPHA1}")]
pub(crate) struct UnknownVersion(String);

/// The Rollout in the version that `api_version` names.
pub(crate) fn to(rollout: &Value, api_version: &str) -> Result<Value, UnknownVersion> {
    type Conversion = fn(Value) -> Value;
    let (convert, convert_back): (Conversion, Conversion) = match (rollout["apiVersion"].text(), api_version) {
        (V1ALPHA1, V1BETA1) => (to_v1beta1, to_v1alpha1),
        (V1BETA1, V1ALPHA1) => (to_v1alpha1, to_v1beta1),
        (V1ALPHA1, V1ALPHA1) | (V1BETA1, V1BETA1) => return Ok(rollout.clone()),
        (V1ALPHA1 | V1BETA1, unknown) | (unknown, _) => return Err(UnknownVersion(unknown.into())),
    };
    let saved = rollout.annotation(keys::CONVERSION).and_then(|text| serde_json::from_str::<Value>(text).ok());
    let mut source = rollout.clone();
    source.annotate(keys::CONVERSION, None);
    let mut converted = convert(source.clone());
    if let Some(saved) = saved
        && saved["v"] == 1
    {
        converted = merge(Some(&converted), saved.get("lossy"), saved.get("exact")).unwrap_or(converted);
        if api_version == V1ALPHA1 {
            add_differing_replicas(&mut converted, &source);
        }
    }
    let mut lossy = convert_back(converted.clone());
    // An empty map of annotations has gone with our annotation.
    if source["metadata"]["annotations"].is_null() && lossy["metadata"]["annotations"] == json!({}) {
        lossy.unset(&["metadata", "annotations"]);
    }
    if lossy != source {
        let saved =
            json!({"v": 1, "lossy": differing_fields(&lossy, &source), "exact": differing_fields(&source, &lossy)});
        converted.annotate(keys::CONVERSION, Some(&saved.to_string()));
    }
    Ok(converted)
}

/// A lone `weight` gives the pods too, so it may stay alone only while v1beta1 has one figure for both.
fn add_differing_replicas(alpha: &mut Value, beta: &Value) {
    let beta_steps = beta.pointer(STEPS).map(Value::items).unwrap_or_default();
    for (step, beta_step) in items_mut(alpha.pointer_mut(STEPS)).zip(beta_steps) {
        if let Some(replicas) = beta_step.get("replicas")
            && *replicas != beta_step["traffic"]
        {
            step.set(&["replicas"], replicas.clone());
        }
    }
}

/// The fields of `this` that `other` lacks or has otherwise.
fn differing_fields(this: &Value, other: &Value) -> Value {
    if !this.is_object() || !other.is_object() {
        return this.clone();
    }
    let fields = this.fields().filter(|(key, value)| other.get(key) != Some(value));
    fields.map(|(key, value)| (key.clone(), differing_fields(value, &other[key]))).collect()
}

/// `now`, with `exact` wherever it still has `lossy`.
fn merge(now: Option<&Value>, lossy: Option<&Value>, exact: Option<&Value>) -> Option<Value> {
    match (now, lossy, exact) {
        (Some(Value::Object(now)), Some(Value::Object(lossy)), Some(Value::Object(exact))) => {
            let keys = now.keys().chain(exact.keys().filter(|key| !now.contains_key(*key)));
            let field = |key: &String| Some((key.clone(), merge(now.get(key), lossy.get(key), exact.get(key))?));
            Some(keys.filter_map(field).collect::<Map<_, _>>().into())
        }
        _ if now == lossy => exact.cloned(),
        (Some(Value::Array(now)), Some(Value::Array(lossy)), Some(Value::Array(exact))) => {
            let mut merged = Vec::new();
            for (index, item) in now.iter().enumerate() {
                let earlier = earlier_index(index, now, lossy);
                let restored = earlier.and_then(|earlier| merge(Some(item), lossy.get(earlier), exact.get(earlier)));
                merged.push(restored.unwrap_or_else(|| item.clone()));
            }
            Some(merged.into())
        }
        _ => now.cloned(),
    }
}

/// Where an item of `now` was in `before`. One that moved is known by its value, and one that was edited by its index.
fn earlier_index(index: usize, now: &[Value], before: &[Value]) -> Option<usize> {
    let item = &now[index];
    if before.get(index) == Some(item) {
        return Some(index);
    }
    if let Some(moved_from) = before.iter().position(|old| old == item) {
        return Some(moved_from);
    }
    let was_edited = !now.contains(before.get(index)?);
    was_edited.then_some(index)
}

fn items_mut(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}

fn to_v1beta1(mut rollout: Value) -> Value {
    rollout.set(&["apiVersion"], V1BETA1);
    rollout.unset(&["spec", "rolloutID"]);
    if let Some(workload) = rollout.unset(&["spec", "objectRef"]).and_then(|mut it| it.unset(&["workloadRef"])) {
        rollout.set(&["spec", "workloadRef"], workload);
    }
    let partition = rollout.annotation(STYLE).is_some_and(|style| style.eq_ignore_ascii_case("partition"));
    let routing_ref = rollout.annotation(TRAFFIC_ROUTING).map(str::to_owned);
    if let Some(canary) = rollout.pointer_mut(CANARY) {
        canary.set(&[EXTRA_WORKLOAD], !partition);
        if let Some(name) = routing_ref {
            canary.set(&["trafficRoutingRef"], name);
        }
        for step in items_mut(canary.get_mut("steps")) {
            let Some(weight) = step.unset(&["weight"]).filter(|weight| !weight.is_null()) else { continue };
            step.set(&["traffic"], format!("{weight}%"));
            if step["replicas"].is_null() {
                step.set(&["replicas"], format!("{weight}%"));
            }
        }
        rollout.annotate(STYLE, None);
        rollout.annotate(TRAFFIC_ROUTING, None);
    }
    for field in STATUS_COPIES {
        if let Some(value) = rollout["status"]["canaryStatus"].get(field).cloned() {
            rollout.set(&["status", field], value);
        }
    }
    rollout
}

fn to_v1alpha1(mut rollout: Value) -> Value {
    rollout.set(&["apiVersion"], V1ALPHA1);
    rollout.unset(&["spec", "strategy", "blueGreen"]);
    if let Some(workload) = rollout.unset(&["spec", "workloadRef"]) {
        rollout.set(&["spec", "objectRef", "workloadRef"], workload);
    }
    if let Some(canary) = rollout.pointer_mut(CANARY) {
        let extra = canary.unset(&[EXTRA_WORKLOAD]).is_some_and(|flag| flag == true);
        let routing_ref = canary.unset(&["trafficRoutingRef"]);
        for step in items_mut(canary.get_mut("steps")) {
            let traffic = step.unset(&["traffic"]).unwrap_or_default();
            if let Some(weight) = traffic.text().strip_suffix('%').and_then(|number| number.parse::<i32>().ok()) {
                step.set(&["weight"], weight);
            }
            for entry in items_mut(step.get_mut("matches")) {
                entry.unset(&["path"]);
                entry.unset(&["queryParams"]);
            }
        }
        rollout.annotate(STYLE, Some(if extra { "canary" } else { "partition" }));
        rollout.annotate(TRAFFIC_ROUTING, routing_ref.as_ref().and_then(Value::as_str).filter(|name| !name.is_empty()));
    }
    for field in STATUS_COPIES.into_iter().chain(["blueGreenStatus"]) {
        rollout.unset(&["status", field]);
    }
    rollout
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::subsequence;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Any selection of an object's fields.
    fn some_of(object: Value) -> impl Strategy<Value = Value> {
        let fields: Vec<_> = object.as_object().unwrap().clone().into_iter().collect();
        subsequence(fields.clone(), 0..=fields.len()).prop_map(|fields| fields.into_iter().collect())
    }

    fn rollouts(version: &'static str, spec: Value, canary: Value, step: Value) -> impl Strategy<Value = Value> {
        let annotations = some_of(json!({STYLE: "Partition", TRAFFIC_ROUTING: "shared", "team": "shop"}));
        let parts = (annotations, some_of(spec), some_of(canary), prop::collection::vec(some_of(step), 0..4));
        parts.prop_map(move |(annotations, mut spec, mut canary, steps)| {
            canary["steps"] = steps.into();
            spec["strategy"]["canary"] = canary;
            let status = json!({"canaryStatus": {"currentStepIndex": 2}, "rollscope": {"cut": true}});
            json!({"apiVersion": version, "metadata": {"annotations": annotations}, "spec": spec, "status": status})
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_round_trip_loses_nothing(
            alpha in rollouts(
                V1ALPHA1,
                json!({"objectRef": {"workloadRef": {"name": "web"}}, "rolloutID": "7", "disabled": true}),
                json!({"disableGenerateCanaryService": true, "trafficRoutings": [{"additionalParams": {"a": "b"}}]}),
                json!({"weight": 20, "replicas": "20%", "matches": [{"headers": []}], "pause": {}}),
            ),
            beta in rollouts(
                V1BETA1,
                json!({"workloadRef": {"name": "web"}, "strategy": {"blueGreen": {"steps": []}}}),
                json!({EXTRA_WORKLOAD: false, "trafficRoutingRef": "other", "disableGenerateCanaryService": true}),
                json!({"traffic": "20%", "replicas": 1, "matches": [{"path": {"value": "/a"}, "queryParams": []}]}),
            ),
        ) {
            prop_assert_eq!(to(&to(&alpha, V1BETA1)?, V1ALPHA1)?, alpha);
            prop_assert_eq!(to(&to(&beta, V1ALPHA1)?, V1BETA1)?, beta);
        }
    }

    #[test]
    fn a_lone_weight_gains_its_replicas_once_they_differ() {
        let mut alpha = json!({"apiVersion": V1ALPHA1, "metadata": {}});
        alpha["spec"]["strategy"]["canary"]["steps"] = json!([{"weight": 20}, {"weight": 50}]);
        let mut beta = to(&alpha, V1BETA1).unwrap();
        beta["spec"]["strategy"]["canary"]["steps"][0]["traffic"] = "5%".into();
        let steps = json!([{"weight": 5, "replicas": "20%"}, {"weight": 50}]);
        assert_eq!(to(&beta, V1ALPHA1).unwrap().pointer(STEPS), Some(&steps));
    }

    #[test]
    fn an_edit_through_v1alpha1_keeps_what_it_cannot_see() {
        let by_path = |replicas| json!({"replicas": replicas, "matches": [{"path": {"value": "/a"}}]});
        let mut beta = json!({"apiVersion": V1BETA1, "metadata": {}});
        beta["spec"]["strategy"]["canary"]["steps"] = json!([by_path(1), {"replicas": 5, "traffic": "50%"}]);
        let mut alpha = to(&beta, V1ALPHA1).unwrap();
        let steps = &mut alpha["spec"]["strategy"]["canary"]["steps"];
        assert_eq!(*steps, json!([{"replicas": 1, "matches": [{}]}, {"replicas": 5, "weight": 50}]));
        (steps[0]["replicas"], steps[1]["weight"]) = (2.into(), 60.into());
        let steps = &to(&alpha, V1BETA1).unwrap()["spec"]["strategy"]["canary"]["steps"];
        assert_eq!(*steps, json!([by_path(2), {"replicas": 5, "traffic": "60%"}]));
    }
}
