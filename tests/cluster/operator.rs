//! `get` and the commands that write. Most tests play the controller themselves, to stage races and silences.

use std::io::{Read, Write};
use std::sync::LazyLock;
use std::thread;

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use serde_json::{Value, json};

use crate::harness::{Cluster, Namespace, eventually, example};

const CANARY_SUBSET: &str = "istio.destinationRule.canarySubsetName";

pub(crate) static UNCONTROLLED: LazyLock<Cluster> = LazyLock::new(Cluster::private);

/// The example, waiting for approval at step 1 with 20% routed.
pub(crate) fn staged(cluster: &Cluster) -> Namespace<'_> {
    let namespace = cluster.namespace();
    let mut manifests = example();
    let to = |subset, weight| json!({"destination": {"host": "web", "subset": subset}, "weight": weight});
    manifests.get_mut("VirtualService").unwrap()["spec"]["http"][0]["route"] =
        json!([to("stable", 80), to("canary", 20)]);
    manifests.values().for_each(|object| drop(namespace.create(object)));
    namespace.wait("Deployment", "web", "its pods", |workload| workload["status"]["readyReplicas"] == 4);
    let status = json!({
        "phase": "Progressing", "observedGeneration": 1, "currentStepIndex": 1, "currentStepState": "StepPaused",
        "rollscope": {},
        "conditions": [{"type": "Progressing", "status": "True", "reason": "InRolling", "message": ""}],
        "canaryStatus": {
            "stableRevision": namespace.list("Pod")[0]["metadata"]["labels"]["pod-template-hash"],
            "canaryRevision": "v2", "podTemplateHash": "new", "canaryReplicas": 0, "canaryReadyReplicas": 0,
            "currentStepIndex": 1, "nextStepIndex": 2, "currentStepState": "StepPaused", "finalisingStep": "",
        },
    });
    namespace.patch("Rollout", "web/status", &json!({"status": status}));
    namespace
}

fn step_state(namespace: &Namespace) -> Value {
    namespace.get("Rollout", "web")["status"]["canaryStatus"]["currentStepState"].clone()
}

fn params(namespace: &Namespace) -> Value {
    namespace.get("Rollout", "web")["spec"]["strategy"]["canary"]["trafficRoutings"][0]["additionalParams"].clone()
}

fn move_to_step_2(namespace: &Namespace) {
    let step = json!({"currentStepIndex": 2, "nextStepIndex": 3, "currentStepState": "StepPaused"});
    namespace.patch("Rollout", "web/status", &json!({"status": {"canaryStatus": step}}));
}

fn get(namespace: &Namespace, args: &[&str]) -> Value {
    serde_json::from_str(&namespace.rollscope(&[&["get", "-o", "json"], args].concat()).ok()).unwrap()
}

/// Runs a command on a terminal, does `meanwhile` once it asks, and answers. Gives its success and its output.
fn answer(namespace: &Namespace, args: &[&str], meanwhile: impl FnOnce(), reply: &str) -> (bool, String) {
    let terminal = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_rollscope"));
    command.env("KUBECONFIG", namespace.cluster.kubeconfig());
    command.env("ROLLSCOPE_CONFIG", "/dev/null");
    command.args([&["-n", &namespace.name], args].concat());
    let mut child = terminal.slave.spawn_command(command).unwrap();
    drop(terminal.slave);
    let (mut reader, mut writer) =
        (terminal.master.try_clone_reader().unwrap(), terminal.master.take_writer().unwrap());
    let (mut output, mut byte) = (Vec::new(), [0]);
    while !output.ends_with(b"[y/N] ") {
        assert!(reader.read_exact(&mut byte).is_ok(), "it never asked: {}", String::from_utf8_lossy(&output));
        output.extend(byte);
    }
    meanwhile();
    writeln!(writer, "{reply}").unwrap();
    reader.read_to_end(&mut output).unwrap();
    (child.wait().unwrap().success(), String::from_utf8_lossy(&output).into_owned())
}

#[test]
#[ignore = "needs a control plane"]
fn get_shows_a_release_and_the_list() {
    let namespace = staged(&UNCONTROLLED);
    // Its pods match the release's selector, but are not the release's.
    let mut other = example()["Deployment"].clone();
    other["metadata"]["name"] = json!("other");
    namespace.create(&other);
    namespace.wait("Deployment", "other", "its pods", |workload| workload["status"]["readyReplicas"] == 4);

    let release = get(&namespace, &["web"]);
    assert_eq!(release["canaryPercent"], json!({"planned": 20, "routed": 20, "measured": null}));
    assert_eq!((&release["stable"]["readyPods"], &release["canary"]["readyPods"]), (&json!(4), &json!(0)));
    let row = &get(&namespace, &[])["items"][0];
    for key in ["namespace", "name", "phase", "step", "steps", "waitingForApproval", "canaryPercent"] {
        assert_eq!(row[key], release[key], "{key}");
    }
    assert!(namespace.rollscope(&["get"]).ok().contains("waiting for approval"));
    assert!(namespace.rollscope(&["get", "wbe"]).refused().contains("no Rollout \"wbe\""));

    namespace.patch("Rollout", "web/status", &json!({"status": {"phase": "Healthy"}}));
    let idle = get(&namespace, &["web"]);
    assert_eq!((&idle["step"], &idle["waitingForApproval"]), (&Value::Null, &json!(false)));
    assert!(namespace.rollscope(&["approve", "web", "--yes"]).refused().contains("no release is under way"));
}

#[test]
#[ignore = "needs a control plane"]
fn a_role_for_rollouts_alone_shows_what_it_can() {
    let namespace = staged(&UNCONTROLLED);
    for args in [
        ["role", "viewer", "--verb=get,list,watch", "--resource=rollouts.rollouts.kruise.io"],
        ["rolebinding", "viewer", "--role=viewer", "--user=viewer"],
    ] {
        namespace.cluster.kubectl(&[&["-n", &namespace.name, "create"], &args[..]].concat(), "").ok();
    }
    let as_viewer = |args: &[&str]| namespace.rollscope(&[&["--context", "viewer"], args].concat());
    eventually("the Role to count", || Some(as_viewer(&["get"])).filter(|run| run.code == Some(0)).ok_or("forbidden"));
    let release = get(&namespace, &["web", "--context", "viewer"]);
    assert_eq!(release["canaryPercent"], json!({"planned": 20, "routed": null, "measured": null}));
    assert_eq!(release["stable"]["readyPods"], Value::Null);
    assert!(as_viewer(&["get", "web"]).ok().contains("cannot get resource \"virtualservices\""));
    assert!(as_viewer(&["approve", "web", "--yes"]).refused().contains("cannot patch resource \"rollouts/status\""));
}

#[test]
#[ignore = "needs a control plane"]
fn nothing_is_written_without_a_yes() {
    let namespace = staged(&UNCONTROLLED);
    let before = namespace.get("Rollout", "web");
    assert!(namespace.rollscope(&["approve", "web"]).refused().contains("--yes"));
    assert!(namespace.rollscope(&["pause", "web", "--yes", "--read-only"]).refused().contains("--read-only"));
    assert!(
        namespace.rollscope(&["set-param", "web", "analysis.window=soon", "-y"]).refused().contains("analysis.window")
    );
    let dry_run = namespace.rollscope(&["set-param", "web", "istio.virtualService.retries=disable", "--dry-run"]).ok();
    assert!(dry_run.lines().any(|line| line.starts_with('+') && line.ends_with("attempts: 0")), "{dry_run}");
    let (succeeded, output) = answer(&namespace, &["approve", "web"], || {}, "n");
    assert!(!succeeded && output.contains("context admin") && output.contains("20% -> 50%"), "{output}");
    assert_eq!(namespace.get("Rollout", "web"), before);
}

#[test]
#[ignore = "needs a control plane"]
fn a_yes_counts_only_for_what_was_shown() {
    let namespace = staged(&UNCONTROLLED);
    let (succeeded, output) = answer(&namespace, &["approve", "web"], || move_to_step_2(&namespace), "y");
    assert!(!succeeded && output.contains("moved to step 2"), "{output}");
    assert_eq!(step_state(&namespace), "StepPaused");

    let theirs = json!({"analysis.minRequests": "5"});
    let edit =
        json!([{"op": "add", "path": "/spec/strategy/canary/trafficRoutings/0/additionalParams", "value": theirs}]);
    let meanwhile = || drop(namespace.patch("Rollout", "web", &edit));
    let (succeeded, output) = answer(&namespace, &["set-param", "web", "analysis.window=1m"], meanwhile, "y");
    assert!(!succeeded && output.contains("someone else changed"), "{output}");
    assert_eq!(params(&namespace), theirs);
}

#[test]
#[ignore = "needs a control plane"]
fn two_operators_who_approve_the_same_step_advance_it_once() {
    let namespace = staged(&UNCONTROLLED);
    let both_asked = std::sync::Barrier::new(2);
    let approve = || answer(&namespace, &["approve", "web"], || _ = both_asked.wait(), "y").0;
    let outcomes = thread::scope(|scope| {
        let operators = [scope.spawn(approve), scope.spawn(approve)];
        namespace.wait_for_step(1, "StepReady");
        move_to_step_2(&namespace);
        operators.map(|operator| operator.join().unwrap())
    });
    assert_ne!(outcomes[0], outcomes[1]);
    assert_eq!(step_state(&namespace), "StepPaused");
}

#[test]
#[ignore = "needs a control plane"]
fn a_write_that_no_controller_takes_up_is_not_called_done() {
    let namespace = staged(&UNCONTROLLED);
    assert!(
        namespace.rollscope(&["pause", "web", "--yes"]).refused().contains("no controller took it up in 15 seconds")
    );
    assert_eq!(namespace.get("Rollout", "web")["spec"]["strategy"]["paused"], true);
}

#[test]
#[ignore = "needs a control plane"]
fn params_that_the_crd_would_drop_are_not_called_saved() {
    let cluster = Cluster::private();
    let namespace = staged(&cluster);
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/rollouts.rollouts.kruise.io";
    let crd = cluster.request("GET", path, &Value::Null).unwrap();
    let version = crd["spec"]["versions"].as_array().unwrap().iter().position(|v| v["name"] == "v1beta1").unwrap();
    let field = ["spec", "strategy", "canary", "trafficRoutings/items", "additionalParams"].join("/properties/");
    let field = format!("/spec/versions/{version}/schema/openAPIV3Schema/properties/{field}");
    cluster.request("PATCH", path, &json!([{"op": "remove", "path": field}])).unwrap();

    let set = |flag| namespace.rollscope(&["set-param", "web", "analysis.window=1m", flag]);
    eventually("the new schema", || Some(set("--dry-run")).filter(|run| run.code == Some(1)).ok_or("the old one"));
    assert!(set("--yes").refused().contains("needs rollscope's CRD"));
    assert_eq!(params(&namespace), Value::Null);
}

#[test]
#[ignore = "needs a control plane"]
fn the_commands_drive_a_release_to_its_end() {
    let namespace = Cluster::shared().namespace();
    let _judge = namespace.deploy(&example());
    let run = |args: &[&str]| namespace.rollscope(&[args, &["--yes"]].concat()).ok();
    namespace.set_image("web:2");
    namespace.wait_for_step(1, "StepPaused");

    run(&["pause", "web"]);
    assert!(namespace.rollscope(&["approve", "web", "--yes"]).refused().contains("resume it first"));
    run(&["resume", "web"]);
    run(&["set-param", "web", &format!("{CANARY_SUBSET}=gray")]);
    namespace.wait_for_weights(&json!({"stable": 80, "gray": 20}));
    assert_eq!(get(&namespace, &["web"])["canaryPercent"]["routed"], 20);
    for step in 1..=2 {
        namespace.wait_for_step(step, "StepPaused");
        assert!(run(&["approve", "web"]).contains(&format!("approved step {step}")));
    }
    namespace.wait_for_end(true);
    run(&["set-param", "web", &format!("{CANARY_SUBSET}-")]);
    assert_eq!(params(&namespace), Value::Null);
}

#[test]
#[ignore = "needs a control plane"]
fn jump_goes_forwards_backwards_and_over_the_same_step() {
    let namespace = Cluster::shared().namespace();
    let _judge = namespace.deploy(&example());
    let jump = |step| namespace.rollscope(&["jump", "web", step, "--yes"]);
    namespace.set_image("web:2");
    namespace.wait_for_step(1, "StepPaused");
    assert!(jump("4").refused().contains("the steps are 1 to 3"));
    for (step, index, pods, weight) in [("2", 2, 2, 50), ("1", 1, 1, 20), ("1", 1, 1, 20)] {
        assert!(jump(step).ok().contains(&format!("jumped to step {step}")));
        namespace.wait_for_step(index, "StepPaused");
        namespace.wait_for_pods(&[("web:1", 4 - pods), ("web:2", pods)]);
        assert_eq!(namespace.weights(), json!({"stable": 100 - weight, "canary": weight}));
    }
    jump("3").ok();
    namespace.wait_for_end(true);
}

#[test]
#[ignore = "needs a control plane"]
fn cut_uncut_and_a_rollback_while_paused_and_cut() {
    let namespace = Cluster::shared().namespace();
    let _judge = namespace.deploy(&example());
    let run = |command| namespace.rollscope(&[command, "web", "--yes"]);
    let template = || namespace.get("Deployment", "web")["spec"]["template"].take();
    let before = template();
    assert!(run("rollback").refused().contains("no release is under way"));
    let containers = json!([{"name": "app", "image": "web:2", "env": [{"name": "NEW", "value": "1"}]}]);
    let new = json!({"metadata": {"annotations": {"added": "later"}}, "spec": {"containers": containers}});
    namespace.patch("Deployment", "web", &json!({"spec": {"template": new}}));
    namespace.wait_for_step(1, "StepPaused");

    run("cut").ok();
    assert_eq!(namespace.weights(), json!({"stable": 100}));
    namespace.wait_for_pods(&[("web:1", 3), ("web:2", 1)]);
    run("uncut").ok();
    namespace.wait_for_weights(&json!({"stable": 80, "canary": 20}));

    run("cut").ok();
    run("pause").ok();
    assert!(namespace.rollscope(&["jump", "web", "1", "--yes"]).refused().contains("resume it first"));
    assert!(run("rollback").ok().contains("the rollback has begun"));
    namespace.wait_for_end(false);
    namespace.wait_for_pods(&[("web:1", 4)]);
    assert_eq!(template(), before);
}

#[test]
#[ignore = "needs a control plane"]
fn a_rollback_does_not_overwrite_a_template_that_was_not_shown() {
    let namespace = staged(&UNCONTROLLED);
    namespace.patch("Deployment", "web", &json!({"spec": {"paused": true}}));
    namespace.set_image("web:2");
    let (succeeded, output) = answer(&namespace, &["rollback", "web"], || drop(namespace.set_image("web:3")), "y");
    assert!(!succeeded && output.contains("web:2 -> web:1") && output.contains("template was changed"), "{output}");
    assert_eq!(namespace.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"], "web:3");
}
