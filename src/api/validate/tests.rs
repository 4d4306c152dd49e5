use serde_json::{Value, json};

use super::submitted::{SubmittedRollout, Validation, ValidationContext};
use super::*;
use crate::api::convert::{self, V1ALPHA1, V1BETA1};
use crate::api::object::Object;
use crate::api::params::{CANARY_SUBSET, RETRIES, STABLE_SUBSET};
use crate::problem::Field;

fn istio(kind: &str) -> Value {
    json!({"apiVersion": "networking.istio.io/v1", "kind": kind, "name": "web"})
}

fn patched(mut rollout: Value, patch: &Value) -> Value {
    json_patch::merge(&mut rollout, patch);
    rollout
}

fn canary(fields: Value) -> Value {
    json!({"spec": {"strategy": {"canary": fields}}})
}

fn steps(steps: Value) -> Value {
    canary(json!({"steps": steps}))
}

fn routing(fields: Value) -> Value {
    let sound = json!({"service": "web", "customNetworkRefs": [istio("VirtualService"), istio("DestinationRule")]});
    canary(json!({"trafficRoutings": [patched(sound, &fields)]}))
}

fn beta(patch: &Value) -> Value {
    let workload = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let root = json!({"apiVersion": V1BETA1, "metadata": {"name": "web"}, "spec": {"workloadRef": workload}});
    let steps = json!([{"replicas": 1, "traffic": "20%"}, {"replicas": "100%"}]);
    let strategy = canary(json!({"disableGenerateCanaryService": true, "steps": steps}));
    [&strategy, &routing(json!({})), patch].into_iter().fold(root, patched)
}

/// As a user would write it: with no record of a conversion.
fn as_alpha(rollout: &Value) -> Value {
    let mut alpha = convert::to(rollout, V1ALPHA1).unwrap();
    alpha.annotate(crate::api::keys::CONVERSION, None);
    alpha
}

fn alpha(patch: &Value) -> Value {
    patched(as_alpha(&beta(&json!({}))), patch)
}

fn created(rollout: &Value) -> Validation {
    create(&SubmittedRollout::read(rollout).unwrap(), &ValidationContext::default())
}

#[track_caller]
fn assert_refused(validation: &Validation, field: &str, words: &str) {
    let is_it = |problem: &Problem| {
        problem.field.as_ref().unwrap().path().ends_with(field)
            && (problem.cause.contains(words) || problem.remedy.contains(words))
    };
    assert!(matches!(&validation.errors[..], [problem] if is_it(problem)), "{field}, {words}: {validation:#?}");
}

#[test]
fn both_versions_are_refused_alike() {
    let matching = |entry| steps(json!([{"replicas": 1, "matches": [entry]}]));
    let modifying = |modifier| steps(json!([{"replicas": 1, "requestHeaderModifier": modifier}]));
    let regex = json!({"name": "x-team", "type": "RegularExpression", "value": "(?=a)"});
    let by_team = json!([{"headers": [{"name": "x-team", "value": "qa"}]}]);
    let refs = |refs| routing(json!({"customNetworkRefs": refs}));
    for (patch, field, words) in [
        (canary(Value::Null), "strategy.canary", "missing"),
        (steps(json!([])), "canary.steps", "at least one"),
        (steps(json!([{}])), "steps[0].replicas", "missing"),
        (steps(json!([{"replicas": 0}])), "steps[0].replicas", "1 or more"),
        (steps(json!([{"replicas": "3"}])), "steps[0].replicas", "without quotes"),
        (steps(json!([{"replicas": "101%"}])), "steps[0].replicas", "to 100%"),
        (steps(json!([{"replicas": 3}, {"replicas": 2}])), "steps[1].replicas", "fewer"),
        (steps(json!([{"replicas": "30%"}, {"replicas": "20%"}])), "steps[1].replicas", "fewer"),
        (steps(json!([{"replicas": "100%", "traffic": "90%"}])), "steps[0].replicas", "10% of requests"),
        (steps(json!([{"replicas": "100%", "matches": by_team}])), "steps[0].replicas", "no stable pod"),
        (matching(json!({"headers": [regex]})), "matches[0].headers[0].value", "look-around"),
        (matching(json!({"headers": [{"name": "x team", "value": "qa"}]})), "headers[0].name", "no space"),
        (modifying(json!({"set": [{"name": "Host", "value": "%REQ(a)%"}]})), "set[0].value", "no %"),
        (modifying(json!({"remove": ["Host"]})), "remove[0]", "only set"),
        (routing(json!({"service": ""})), "[0].service", "empty"),
        (routing(json!({"gracePeriodSeconds": -1})), "gracePeriodSeconds", "negative"),
        (routing(json!({"ingress": {"name": "web"}})), "[0].ingress", "Ingress"),
        (routing(json!({"gateway": {"httpRouteName": "web"}})), "[0].gateway", "Gateway API"),
        (routing(json!({"additionalParams": {RETRIES: "off"}})), "[istio.virtualService.retries]", "\"off\""),
        (refs(json!([istio("VirtualService")])), "disableGenerateCanaryService", "no DestinationRule"),
        (refs(json!([istio("DestinationRule")])), "customNetworkRefs", "VirtualService"),
        (refs(json!(["VirtualService", "DestinationRule", "Sidecar"].map(istio))), "Refs[2]", "Sidecar"),
    ] {
        assert_refused(&created(&beta(&patch)), field, words);
        assert_refused(&created(&as_alpha(&beta(&patch))), field, words);
    }
}

#[test]
fn a_field_is_named_as_the_version_spells_it() {
    let clone_set = json!({"spec": {"workloadRef": {"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet"}}});
    for (patch, in_beta, in_alpha, words) in [
        (clone_set, "spec.workloadRef", "spec.objectRef.workloadRef", "CloneSet"),
        (steps(json!([{"replicas": 1, "traffic": "101%"}])), "[0].traffic", "[0].weight", "101"),
        (canary(json!({"trafficRoutingRef": "all"})), "trafficRoutingRef", "/trafficrouting]", "TrafficRouting"),
    ] {
        assert_refused(&created(&beta(&patch)), in_beta, words);
        assert_refused(&created(&as_alpha(&beta(&patch))), in_alpha, words);
    }
}

#[test]
fn each_version_has_rules_of_its_own() {
    let path = |value| steps(json!([{"replicas": 1, "matches": [{"path": {"value": value}}]}]));
    let twice = beta(&json!({}))["spec"]["strategy"]["canary"]["trafficRoutings"][0].take();
    let falling = json!([{"replicas": 1, "weight": 30}, {"replicas": 1, "weight": 20}]);
    for (rollout, field, words) in [
        (beta(&json!({"spec": {"strategy": {"canary": null, "blueGreen": {}}}})), "blueGreen", "blue-green"),
        (beta(&canary(json!({"trafficRoutings": [twice, twice]}))), "trafficRoutings", "2 entries"),
        (beta(&steps(json!([{"replicas": 1, "traffic": "0%"}]))), "traffic", "from 1%"),
        (beta(&path("api")), "path.value", "start it with /"),
        (beta(&path("/a?b=1")), "path.value", "queryParams"),
        (beta(&path("/a/../b")), "path.value", "normal form"),
        (beta(&path("/a b")), "path.value", "percent-encode"),
        (alpha(&json!({"metadata": {"annotations": {convert::STYLE: "bluegreen"}}})), "style]", "bluegreen"),
        (alpha(&steps(json!([{"weight": 0}]))), "steps[0].weight", "from 1 to 100"),
        (alpha(&steps(falling)), "steps[1].weight", "less than"),
    ] {
        assert_refused(&created(&rollout), field, words);
    }
}

#[test]
fn what_we_can_run_is_admitted() {
    let half = json!([{"replicas": "100%", "traffic": "50%"}]);
    for patch in [
        steps(json!([{"replicas": "80%", "traffic": "80%"}, {"replicas": "100%", "traffic": "100%"}])),
        steps(json!([{"replicas": "60%", "matches": [{"headers": [{"name": "x-team", "value": "qa"}]}]}])),
        steps(json!([{"replicas": 500}, {"replicas": "10%"}])),
        canary(json!({"enableExtraWorkloadForCanary": true, "steps": half})),
        canary(json!({"trafficRoutings": null, "steps": half})),
    ] {
        for rollout in [beta(&patch), as_alpha(&beta(&patch))] {
            let validation = created(&rollout);
            assert!(validation.errors.is_empty() && validation.warnings.is_empty(), "{rollout}: {validation:?}");
        }
    }
    let mut stateful = beta(&canary(json!({"enableExtraWorkloadForCanary": true, "steps": half})));
    stateful["spec"]["workloadRef"]["kind"] = "StatefulSet".into();
    assert_refused(&created(&stateful), "replicas", "no stable pod");
}

#[test]
fn a_workload_has_one_rollout() {
    let rollout = beta(&json!({}));
    let beside = |name: &str| {
        let rollouts = vec![SubmittedRollout::read(&beta(&json!({"metadata": {"name": name}}))).unwrap().rollout];
        create(
            &SubmittedRollout::read(&rollout).unwrap(),
            &ValidationContext { rollouts, ..ValidationContext::default() },
        )
    };
    assert_refused(&beside("first"), "workloadRef", "Rollout first");
    assert_eq!(beside("web").refusal(), None);
}

fn releasing(patch: &Value) -> Value {
    let began = json!({"trafficRouting": {"additionalParams": {CANARY_SUBSET: "first"}}});
    patched(beta(patch), &json!({"status": {"phase": "Progressing", "rollscope": {"began": began}}}))
}

fn changed(old: &Value, patch: &Value) -> Validation {
    let taken = [(CANARY_SUBSET, "legacy"), (CANARY_SUBSET, "first")].map(|(key, name)| (key, name.into())).into();
    let new = patched(old.clone(), patch);
    update(
        &SubmittedRollout::read(old).unwrap(),
        &SubmittedRollout::read(&new).unwrap(),
        &ValidationContext { taken, rollouts: Vec::new() },
    )
}

#[test]
fn a_release_freezes_its_objects_and_guards_its_subsets() {
    let params = |params| routing(json!({"additionalParams": params}));
    let (idle, busy) = (beta(&json!({})), releasing(&json!({})));
    for (patch, field, words) in [
        (json!({"spec": {"workloadRef": {"name": "api"}}}), "workloadRef", "during a release"),
        (routing(json!({"service": "api"})), "trafficRoutings", "during a release"),
        (canary(json!({"enableExtraWorkloadForCanary": true})), "ForCanary", "rolling style"),
        (steps(json!([{"replicas": 1}])), "steps", "number of steps"),
        (params(json!({CANARY_SUBSET: "legacy"})), "canarySubsetName]", "already in the DestinationRule"),
        (params(json!({STABLE_SUBSET: "first"})), "stableSubsetName]", "canary subset"),
        (params(json!({STABLE_SUBSET: "base", CANARY_SUBSET: "stable"})), "canarySubsetName]", "stable subset"),
    ] {
        assert_refused(&changed(&busy, &patch), field, words);
        assert_eq!(changed(&idle, &patch).refusal(), None);
    }
    for patch in [
        params(json!({CANARY_SUBSET: "gray", RETRIES: "disable"})),
        params(json!({CANARY_SUBSET: "first"})),
        steps(json!([{"replicas": 2, "traffic": "5%"}, {"replicas": "100%"}])),
    ] {
        assert_eq!(changed(&busy, &patch).refusal(), None);
    }
}

#[test]
fn a_change_answers_only_for_the_errors_that_it_makes() {
    let stock = releasing(&routing(json!({"ingress": {"name": "web"}, "additionalParams": {RETRIES: "off"}})));
    let validation = changed(&stock, &steps(json!([{"replicas": 2}, {"replicas": 3}])));
    assert_eq!((validation.refusal(), validation.warnings.len()), (None, 2));

    let rollout = SubmittedRollout::read(&stock).unwrap().rollout;
    let with = |name: &str| Labels::from([(RETRIES.into(), "off".into()), (CANARY_SUBSET.into(), name.into())]);
    assert_eq!(params(&rollout, &with("gray")), Ok(()));
    assert_eq!(params(&rollout, &with("Gray")).unwrap_err().field, Some(Box::new(Field::Param(CANARY_SUBSET.into()))));
}

#[test]
fn pausing_disabling_and_metadata_always_pass() {
    let passes = |old: &Value, patch| is_always_admitted(old, &patched(old.clone(), &patch));
    for old in [beta(&steps(json!([]))), alpha(&steps(json!([])))] {
        assert!(passes(&old, json!({"spec": {"disabled": true, "strategy": {"paused": true}}})));
        assert!(passes(&old, json!({"metadata": {"finalizers": ["a"], "annotations": {"a": "b"}}})));
        assert!(!passes(&old, steps(json!([{}]))));
    }
    assert!(!passes(&alpha(&json!({})), json!({"metadata": {"annotations": {convert::STYLE: "canary"}}})));
}
