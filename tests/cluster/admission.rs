//! The validating and the conversion webhook, as the API server calls them.

use serde_json::{Value, json};

use crate::harness::{Cluster, Namespace, Outcome, eventually, example};

const ALPHA: &str = "rollouts.v1alpha1.rollouts.kruise.io";
const BETA: &str = "rollouts.v1beta1.rollouts.kruise.io";
const CANARY: &str = "/spec/strategy/canary";

fn kubectl(namespace: &Namespace, args: &[&str], input: &str) -> Outcome {
    namespace.cluster.kubectl(&[&["-n", &namespace.name], args].concat(), input)
}

fn apply(namespace: &Namespace, rollout: &Value) -> Outcome {
    kubectl(namespace, &["apply", "-f", "-"], &rollout.to_string())
}

fn read(namespace: &Namespace, version: &str) -> Value {
    serde_json::from_str(&kubectl(namespace, &["get", version, "web", "-o", "json"], "").ok()).unwrap()
}

/// Sets one field under `canary`.
fn set(namespace: &Namespace, version: &str, field: &str, value: Value) -> Outcome {
    let patch = json!([{"op": "add", "path": format!("{CANARY}/{field}"), "value": value}]).to_string();
    kubectl(namespace, &["patch", version, "web", "--type=json", "-p", &patch], "")
}

fn beta(steps: Value) -> Value {
    let mut rollout = example()["Rollout"].clone();
    rollout["spec"]["strategy"]["canary"]["steps"] = steps;
    rollout
}

fn alpha(steps: Value) -> Value {
    let spec = &beta(steps)["spec"];
    json!({
        "apiVersion": "rollouts.kruise.io/v1alpha1",
        "kind": "Rollout",
        "metadata": {"name": "web", "annotations": {"rollouts.kruise.io/rolling-style": "partition"}},
        "spec": {"objectRef": {"workloadRef": spec["workloadRef"]}, "strategy": spec["strategy"]},
    })
}

/// A namespace, once the API server has learnt of both webhooks.
fn namespace() -> Namespace<'static> {
    let namespace = Cluster::shared().namespace();
    eventually("the webhooks to be called", || {
        let probe = |steps| kubectl(&namespace, &["create", "--dry-run=server", "-f", "-"], &alpha(steps).to_string());
        let (bad, good) = (probe(json!([])), probe(json!([{"weight": 5}])));
        if bad.stderr.contains("at least one step") && good.code == Some(0) { Ok(()) } else { Err((bad, good)) }
    });
    namespace
}

#[track_caller]
fn assert_says(said: &str, words: &str) {
    assert!(said.contains(words), "wanted {words:?} in: {said}");
}

#[test]
#[ignore = "needs a control plane"]
fn a_refusal_names_the_field_in_the_version_that_was_sent() {
    let namespace = namespace();
    let mut second = beta(json!([{"replicas": 1}]));
    for (rollout, words) in [
        (beta(json!([{"replicas": 1, "traffic": "120%"}])), "steps[0].traffic: \"120%\""),
        (alpha(json!([{"weight": 120}])), "steps[0].weight: 120"),
        (beta(json!([{"replicas": "100%", "traffic": "50%"}])), "no stable pod"),
        (alpha(json!([{"replicas": "100%", "weight": 50}])), "no stable pod"),
    ] {
        assert_says(&apply(&namespace, &rollout).refused(), words);
    }
    apply(&namespace, &second).ok();
    second["metadata"]["name"] = "second".into();
    assert_says(&apply(&namespace, &second).refused(), "already has Rollout web");

    for (version, key) in [(ALPHA, "retry"), (BETA, "retrys")] {
        let params = |params| set(&namespace, version, "trafficRoutings/0/additionalParams", params);
        assert_says(&params(json!({"analysis.window": "5"})).refused(), "additionalParams[analysis.window]");
        let unknown = params(json!({key: "drop"}));
        assert_says(&unknown.stderr, "or write istio.virtualService.retries");
        unknown.ok();
    }
}

#[test]
#[ignore = "needs a control plane"]
fn an_edit_through_v1alpha1_keeps_what_only_v1beta1_holds() {
    let namespace = namespace();
    apply(&namespace, &beta(json!([{"replicas": 1, "matches": [{"path": {"value": "/api"}}]}]))).ok();
    let mut wanted = read(&namespace, BETA);
    set(&namespace, ALPHA, "steps/0/replicas", json!(2)).ok();
    wanted["spec"]["strategy"]["canary"]["steps"][0]["replicas"] = json!(2);
    assert_eq!(read(&namespace, BETA)["spec"], wanted["spec"]);
}

#[test]
#[ignore = "needs a control plane"]
fn a_release_runs_from_v1alpha1_and_is_guarded_on_the_way() {
    let namespace = namespace();
    let steps = json!([{"weight": 25}, {"replicas": 2, "weight": 50}]);
    apply(&namespace, &alpha(steps.clone())).ok();
    assert_says(&apply(&namespace, &alpha(steps.clone())).ok(), "unchanged");
    let mut manifests = example();
    manifests.get_mut("DestinationRule").unwrap()["spec"]["subsets"] =
        json!([{"name": "stable", "labels": {"app": "web"}}, {"name": "legacy", "labels": {"app": "old"}}]);
    for object in manifests.values().filter(|object| object["kind"] != "Rollout") {
        namespace.create(object);
    }
    namespace.wait_for_pods(&[("web:1", 4)]);
    namespace.wait("Rollout", "web", "phase Healthy", |rollout| rollout["status"]["phase"] == "Healthy");
    namespace.set_image("web:2");
    namespace.wait_for_step(1, "StepPaused");
    assert_eq!(namespace.weights(), json!({"stable": 75, "canary": 25}));

    let (old, new) = (read(&namespace, ALPHA), read(&namespace, BETA));
    assert_eq!(old["spec"]["strategy"]["canary"]["steps"], steps);
    assert_eq!(new["spec"]["strategy"]["canary"]["steps"][0], json!({"replicas": "25%", "traffic": "25%"}));
    assert!(new["status"]["rollscope"]["began"].is_object());
    assert_eq!(old["status"]["rollscope"], new["status"]["rollscope"]);

    for version in [ALPHA, BETA] {
        let rename = json!({"istio.destinationRule.canarySubsetName": "legacy"});
        let renamed = set(&namespace, version, "trafficRoutings/0/additionalParams", rename);
        assert_says(&renamed.refused(), "already in the DestinationRule");
        let moved = set(&namespace, version, "trafficRoutings/0/service", json!("api"));
        assert_says(&moved.refused(), "cannot change during a release");
    }
    let rename = json!({"istio.destinationRule.canarySubsetName": "gray"});
    set(&namespace, ALPHA, "trafficRoutings/0/additionalParams", rename).ok();
    // A step does not wait for a rename, and can be the quicker of the two.
    namespace.wait_for_weights(&json!({"stable": 75, "gray": 25}));

    let approval = json!({"status": {"canaryStatus": {"currentStepState": "StepReady"}}}).to_string();
    let approve = ["patch", ALPHA, "web", "--subresource=status", "--type=merge", "-p", &approval];
    kubectl(&namespace, &approve, "").ok();
    let second = namespace.wait_for_step(2, "StepPaused");
    assert_eq!(second["status"]["rollscope"]["began"], new["status"]["rollscope"]["began"]);
    assert_eq!(namespace.weights(), json!({"stable": 50, "gray": 50}));
    kubectl(&namespace, &approve, "").ok();
    namespace.wait_for_end(true);
    namespace.wait_for_pods(&[("web:2", 4)]);
    kubectl(&namespace, &["delete", ALPHA, "web", "--timeout=60s"], "").ok();
}

#[test]
#[ignore = "needs a control plane"]
fn a_rollout_that_got_in_unchecked_can_still_be_disabled_and_deleted() {
    let cluster = Cluster::private();
    let namespace = cluster.namespace();
    namespace.create(&beta(json!([])));
    let _controller = cluster.start_controller();
    eventually("validation", || {
        let outcome = set(&namespace, BETA, "steps", json!([{"replicas": 0}]));
        if outcome.code == Some(1) { Ok(()) } else { Err(set(&namespace, BETA, "steps", json!([]))) }
    });
    namespace.wait("Rollout", "web", "the finalizer", |rollout| rollout["metadata"]["finalizers"].is_array());
    namespace.patch("Rollout", "web", &json!({"spec": {"disabled": true, "strategy": {"paused": true}}}));
    namespace.wait("Rollout", "web", "phase Disabled", |rollout| rollout["status"]["phase"] == "Disabled");
    kubectl(&namespace, &["delete", BETA, "web", "--timeout=60s"], "").ok();
}
