//! A release of a Deployment in subset mode, from the hold to the end.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::{Cluster, Namespace, eventually, example, items, text};

fn rename(namespace: &Namespace, side: &str, name: &str) {
    let path =
        format!("/spec/strategy/canary/trafficRoutings/0/additionalParams/istio.destinationRule.{side}SubsetName");
    namespace.patch("Rollout", "web", &json!([{"op": "add", "path": path, "value": name}]));
}

#[track_caller]
fn wait_for_routes(namespace: &Namespace, weights: &Value) {
    eventually(&format!("the weights {weights}, and no other subsets"), || {
        let subsets = namespace.get("DestinationRule", "web")["spec"]["subsets"].take();
        let routed = namespace.weights();
        // The user's own subset stays through a rename.
        let is_tidy = items(&subsets)
            .iter()
            .map(|subset| text(&subset["name"]))
            .all(|name| name == "stable" || weights.get(name).is_some());
        if routed == *weights && is_tidy { Ok(()) } else { Err(format!("{routed} {subsets}")) }
    });
}

/// What a user wrote of the objects that route.
fn network(namespace: &Namespace) -> [Value; 3] {
    ["VirtualService", "DestinationRule", "Service"].map(|kind| {
        let object = namespace.get(kind, "web");
        json!([object["metadata"]["labels"], object["metadata"]["annotations"], object["spec"]])
    })
}

fn state_began(rollout: &Value) -> Timestamp {
    text(&rollout["status"]["canaryStatus"]["lastUpdateTime"]).parse().unwrap()
}

#[test]
#[ignore = "needs a control plane"]
fn a_release_runs_to_its_end_and_leaves_the_objects_as_they_began() {
    let namespace = Cluster::shared().namespace();
    let mut manifests = example();
    manifests.get_mut("Deployment").unwrap()["spec"]["replicas"] = json!(6);
    manifests.get_mut("VirtualService").unwrap()["spec"]["http"][0]["retries"] = json!({});
    let canary = &mut manifests.get_mut("Rollout").unwrap()["spec"]["strategy"]["canary"];
    canary["trafficRoutings"][0]["additionalParams"] = json!({"istio.destinationRule.canarySubsetName": "gray"});
    canary["steps"] = json!([
        {"replicas": 1, "matches": [{"headers": [{"name": "x-team", "value": "qa"}]}]},
        {"replicas": 2, "traffic": "20%", "pause": {"duration": 4}},
        {"replicas": "50%", "traffic": "50%"},
        {"replicas": "100%"},
    ]);
    let _judge = namespace.deploy(&manifests);
    let (network_before, deployment_before) = (network(&namespace), namespace.get("Deployment", "web"));

    assert_eq!(namespace.set_image("web:2")["spec"]["paused"], true);
    namespace.wait_for_step(1, "StepPaused");
    namespace.wait_for_pods(&[("web:1", 5), ("web:2", 1)]);
    assert_eq!(namespace.weights(), json!({"stable": 100}));
    let testers = namespace.get("VirtualService", "web")["spec"]["http"][0].take();
    assert_eq!(testers["match"], json!([{"headers": {"x-team": {"exact": "qa"}}}]));
    assert_eq!(testers["route"][0]["destination"]["subset"], "gray");

    namespace.approve();
    let timed = namespace.wait_for_step(2, "StepPaused");
    assert_eq!(namespace.weights(), json!({"stable": 80, "gray": 20}));
    assert_eq!(timed["status"]["canaryStatus"]["canaryReadyReplicas"], 2);
    let next = namespace.wait("Rollout", "web", "the timed pause to end", |r| r["status"]["currentStepIndex"] == 3);
    assert!(state_began(&next).duration_since(state_began(&timed)).as_secs() >= 4);

    namespace.wait_for_step(3, "StepPaused");
    namespace.wait_for_pods(&[("web:1", 3), ("web:2", 3)]);
    assert_eq!(namespace.weights(), json!({"stable": 50, "gray": 50}));
    let table = namespace.cluster.kubectl(&["-n", &namespace.name, "get", "rollouts", "--no-headers"], "").ok();
    assert_eq!(table.split_whitespace().take(4).collect::<Vec<_>>(), ["web", "Progressing", "3", "StepPaused"]);

    rename(&namespace, "canary", "next");
    wait_for_routes(&namespace, &json!({"stable": 50, "next": 50}));
    rename(&namespace, "stable", "current");
    wait_for_routes(&namespace, &json!({"current": 50, "next": 50}));

    namespace.set_paused(true);
    namespace.approve();
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(namespace.get("Rollout", "web")["status"]["currentStepIndex"], 3);
    namespace.set_paused(false);

    namespace.wait_for_end(true);
    namespace.wait_for_pods(&[("web:2", 6)]);
    assert_eq!(network(&namespace), network_before);
    let mut expected = deployment_before["spec"].clone();
    expected["template"]["spec"]["containers"][0]["image"] = json!("web:2");
    let deployment = namespace.get("Deployment", "web");
    assert_eq!(deployment["spec"], expected);
    assert!(!deployment["metadata"]["annotations"].to_string().contains("roll"), "{}", deployment["metadata"]);
    let events = namespace.events();
    assert!(!events.is_empty() && events.iter().all(|event| event.starts_with("Normal")), "{events:#?}");
}

#[test]
#[ignore = "needs a control plane"]
fn traffic_waits_for_slow_pods_and_leaves_a_canary_that_dies() {
    let namespace = Cluster::shared().namespace();
    let _judge = namespace.deploy(&example());
    namespace.set_image("web:2-slow");
    namespace.wait_for_step(1, "StepPaused");
    assert_eq!(namespace.weights(), json!({"stable": 80, "canary": 20}));

    namespace.set_ready("web:2-slow", false);
    namespace.wait_for_weights(&json!({"stable": 100}));
    namespace.set_ready("web:2-slow", true);
    wait_for_routes(&namespace, &json!({"stable": 80, "canary": 20}));
}

#[test]
#[ignore = "needs a control plane"]
fn the_judge_sees_a_black_hole_and_early_traffic_however_brief() {
    let namespace = Cluster::shared().namespace();
    let mut judge = namespace.deploy(&example());
    for subset in ["missing", "stable"] {
        let edit = json!([{"op": "replace", "path": "/spec/http/0/route/0/destination/subset", "value": subset}]);
        namespace.patch("VirtualService", "web", &edit);
    }
    let (metadata, container) =
        (json!({"name": "stray", "labels": {"app": "web"}}), json!({"name": "app", "image": "web:2"}));
    namespace
        .create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}));
    namespace.wait_for_pods(&[("web:1", 4), ("web:2", 1)]);
    let breaches = judge.take_breaches();
    assert_eq!(breaches.len(), 2, "{breaches:#?}");
    assert!(breaches[0].starts_with("black hole") && breaches[1].starts_with("early traffic: new pods get 20.0%"));
}
