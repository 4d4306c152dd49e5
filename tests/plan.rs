//! `rollscope plan`, run as its user runs it.
#![cfg(test)]

use std::io::{Seek, Write};
use std::process::Command;

use serde_json::{Value, json};

const MANIFESTS: &str = "
apiVersion: rollouts.kruise.io/v1alpha1
kind: Rollout
metadata: {name: cart}
spec:
  objectRef: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: cart}}
  strategy:
    canary:
      steps: [{weight: 25}, {replicas: 3}]
      trafficRoutings:
      - service: cart
        customNetworkRefs: [{apiVersion: networking.istio.io/v1, kind: VirtualService, name: cart}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart, namespace: store}
spec:
  http: [{route: [{destination: {host: cart}}]}]
";

/// The exit code, and what was printed.
fn plan(args: &str) -> (Option<i32>, String) {
    plan_of(MANIFESTS, args)
}

fn plan_of(manifests: &str, args: &str) -> (Option<i32>, String) {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(manifests.as_bytes()).unwrap();
    input.rewind().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollscope"));
    let output = command.args(["plan", "-f", "-"]).args(args.split(' ')).stdin(input).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn json_is_a_list_of_the_objects() {
    let list: Value = serde_json::from_str(&plan("-n store --step 1 -o json").1).unwrap();
    let to = |host, weight| json!({"destination": {"host": host}, "weight": weight});
    assert_eq!(list["items"][0]["spec"]["http"][0]["route"], json!([to("cart-canary", 25), to("cart", 75)]));
}

#[test]
fn the_diff_is_plain_in_a_pipe() {
    let (code, text) = plan("-n store --step 1");
    assert_eq!(code, Some(0));
    assert!(text.lines().any(|line| line.starts_with('+') && line.ends_with("host: cart-canary")), "{text}");
    assert!(!text.contains('\x1b') && !text.contains("rollscope.io"));
}

#[test]
fn a_refusal_says_what_is_missing() {
    for (args, words) in [
        ("--step 1", "no file has it in namespace default"),
        ("-n store --step 2", "add the workload"),
        ("-n store --step 3", "has no step 3"),
    ] {
        let (code, text) = plan(args);
        assert!(code == Some(1) && text.contains(words), "{args}: {text}");
    }
}

#[test]
fn what_admission_refuses_is_refused_whichever_step_is_asked_for() {
    let (code, text) = plan_of(&MANIFESTS.replace("{replicas: 3}", "{weight: 130}"), "-n store --step 1");
    assert!(code == Some(1) && text.contains("Rollout cart: spec.strategy.canary.steps[1].weight: 130"), "{text}");
}

/// The `http` rules that a step of a shipped example leaves.
fn example_rules(name: &str, step: usize) -> Value {
    let (file, step) = (format!("{}/examples/{name}.yaml", env!("CARGO_MANIFEST_DIR")), step.to_string());
    let args = ["plan", "-f", &file, "--step", &step, "-o", "json"];
    let output = Command::new(env!("CARGO_BIN_EXE_rollscope")).args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let list: Value = serde_json::from_slice(&output.stdout).unwrap();
    list["items"].as_array().unwrap().iter().find(|item| item["kind"] == "VirtualService").unwrap()["spec"]["http"]
        .clone()
}

fn canary_weight(rule: &Value) -> &Value {
    &rule["route"].as_array().unwrap().iter().find(|to| to["destination"]["subset"] == "canary").unwrap()["weight"]
}

#[test]
fn the_web_example_goes_from_a_header_to_weights() {
    assert_eq!(example_rules("web", 1)[0]["match"], json!([{"headers": {"x-canary": {"exact": "yes"}}}]));
    for (step, weight) in [(2, 20), (3, 60), (4, 100)] {
        assert_eq!(canary_weight(&example_rules("web", step)[0]), weight);
    }
}

#[test]
fn the_inference_example_has_no_retries_at_any_step() {
    for (step, weight) in [(1, 10), (2, 50), (3, 100)] {
        let rule = &example_rules("inference", step)[0];
        assert_eq!((canary_weight(rule), &rule["retries"]), (&json!(weight), &json!({"attempts": 0})));
    }
}

#[test]
fn more_rules_than_a_record_holds_are_planned_with_a_warning() {
    let rule =
        |n| format!("{{name: r{n}, match: [{{port: {n}}}], timeout: 1s, route: [{{destination: {{host: cart}}}}]}},");
    let many = MANIFESTS.replace("http: [", &format!("http: [{}", (0..7500).map(rule).collect::<String>()));
    let (code, text) = plan_of(&many, "-n store --step 1 -o json");
    assert_eq!((code, text.matches("cart-canary").count()), (Some(0), 7501));
    assert!(text.contains("warning: the controller would refuse VirtualService cart"));
}

#[test]
fn annotations_that_leave_no_room_for_the_record_are_refused() {
    let full = format!("namespace: store, annotations: {{note: {}}}", "x".repeat(256 * 1024 - 10));
    let (code, text) = plan_of(&MANIFESTS.replace("namespace: store", &full), "-n store --step 1");
    assert!(code == Some(1) && text.contains("--server-side"), "{text}");
}

#[test]
fn weights_that_follow_the_pods_count_the_stable_pod_that_the_controller_keeps() {
    let workload = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: cart}, spec: {replicas: 1}}";
    let (_, text) = plan_of(&(MANIFESTS.replace("{replicas: 3}", "{replicas: 40%}") + workload), "-n store --step 2");
    assert!(text.starts_with("Rollout cart, step 2 of 2: 50% to the canary"), "{text}");
}

#[test]
fn a_step_that_one_stateful_set_replica_cannot_take_is_refused_with_the_reason() {
    let workload = "---\n{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: cart}, spec: {replicas: 1}}";
    let manifests = MANIFESTS.replace("kind: Deployment", "kind: StatefulSet").replace("weight: 25", "weight: 20");
    let (code, text) = plan_of(&(manifests + workload), "-n store --step 1");
    assert_eq!(code, Some(1), "{text}");
    assert!(text.contains("the release would get stuck at step 1"), "{text}");
}

#[test]
fn the_diff_and_json_hold_no_character_that_a_terminal_acts_on() {
    let manifests = MANIFESTS.replace("[{route:", r#"[{name: "a\e\u009b\u202eb", route:"#);
    for output in ["diff", "json"] {
        let (code, text) = plan_of(&manifests, &format!("-n store --step 1 -o {output}"));
        assert!(code == Some(0) && !text.contains(['\x1b', '\u{9b}', '\u{202e}']), "{text:?}");
    }
    let list: Value = serde_json::from_str(&plan_of(&manifests, "-n store --step 1 -o json").1).unwrap();
    assert_eq!(list["items"][0]["spec"]["http"][0]["name"], "a\x1b\u{9b}\u{202e}b");
}

#[test]
fn a_match_step_allows_for_the_other_virtual_services_in_the_files() {
    let on_edge = "hosts: [store.example]\n  gateways: [edge]\n  http:";
    let manifests = MANIFESTS
        .replace("{weight: 25}", "{replicas: 1, matches: [{headers: [{name: x-tester, value: anna}]}]}")
        .replace("http:", on_edge);
    let search = "apiVersion: networking.istio.io/v1\nkind: VirtualService\nmetadata: {name: search}";
    let beside = |entry| {
        let search = format!("{search}\nspec:\n  {on_edge} [{{match: [{entry}]}}]");
        plan_of(&format!("{manifests}---\n{search}"), "-n store --step 1 -o json")
    };
    let list: Value = serde_json::from_str(&beside("{uri: {prefix: /search}}").1).unwrap();
    let entry = &list["items"][0]["spec"]["http"][0]["match"][0];
    assert_eq!(entry["withoutHeaders"], json!({":path": {"prefix": "/search"}}));

    let (code, printed) = beside("{queryParams: {q: {}}}");
    assert!(code == Some(1) && printed.contains("VirtualService store/search"), "{printed}");
}
