//! What a pipeline does, with no more rights than the shipped Roles give.

use std::thread;

use crate::harness::{Cluster, Namespace, Outcome, eventually, example};

fn as_user(namespace: &Namespace, line: &str) -> Outcome {
    namespace.rollscope(&["--context", "viewer"].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
}

/// Binds one of the shipped Roles, and waits until `right` is granted.
fn grant(namespace: &Namespace, role: &str, right: &str) {
    let kubectl = |line: String, input: &str| {
        namespace
            .cluster
            .kubectl(&["-n", &namespace.name].into_iter().chain(line.split(' ')).collect::<Vec<_>>(), input)
    };
    kubectl("apply --server-side -f -".into(), &namespace.rollscope(&["install", "--roles"]).ok()).ok();
    kubectl(format!("create rolebinding {role} --role={role} --user=viewer"), "").ok();
    eventually("the Role", || {
        kubectl(format!("auth can-i --as=viewer {right}"), "").code.filter(|c| *c == 0).ok_or("no")
    });
}

#[test]
#[ignore = "needs a control plane"]
fn a_pipeline_waits_approves_and_rolls_back() {
    let namespace = Cluster::shared().namespace();
    let _judge = namespace.deploy(&example());
    let run = |line: &str| as_user(&namespace, line);
    grant(&namespace, "rollscope-viewer", "list pods");
    assert_eq!(run("wait web --for done").ok().trim(), format!("{}/web: idle", namespace.name));
    assert_eq!(run("wait web --for paused --timeout 1s").code, Some(4));
    assert!(run("wait wob --for done").refused().contains("wob"));

    namespace.set_image("web:2");
    let early = run("wait web --for done --timeout 2s");
    assert_eq!(early.code, Some(4), "{}", early.stdout);
    assert!(run("wait web --for paused --timeout 3m").ok().contains("waiting for approval at step 1"));
    let shown = run("web").ok();
    assert!(shown.contains("web:1 -> ") && !shown.contains("not shown") && !shown.contains('\x1b'), "{shown}");
    run("pause web --yes").refused();

    grant(&namespace, "rollscope-operator", "patch deployments");
    thread::scope(|scope| {
        let waiting = scope.spawn(|| run("wait web --for done --timeout 3m"));
        run("rollback web --yes").ok();
        assert_eq!(waiting.join().unwrap().code, Some(3));
    });
    namespace.set_image("web:3");
    run("wait web --for paused --timeout 3m").ok();
    let last = example()["Rollout"]["spec"]["strategy"]["canary"]["steps"].as_array().unwrap().len();
    run(&format!("jump web {last} --yes")).ok();
    assert!(run("wait web --for done --timeout 3m").ok().contains("released"));
}

#[test]
#[ignore = "needs a control plane"]
fn the_config_file_makes_a_context_read_only() {
    let namespace = Cluster::shared().namespace();
    namespace.create(&example()["Rollout"]);
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "[contexts.admin]\nread-only = true\n").unwrap();
    let mut command = namespace.cluster.command();
    command.env("ROLLSCOPE_CONFIG", config.path()).args(["-n", &namespace.name, "pause", "web", "--yes"]);
    assert!(Outcome::of(&mut command, "").refused().contains("context admin is read-only"));
    assert_ne!(namespace.get("Rollout", "web")["spec"]["strategy"]["paused"], true);
}

#[test]
#[ignore = "needs a control plane"]
fn it_works_as_a_kubectl_plugin() {
    let (namespace, folder) = (Cluster::shared().namespace(), tempfile::tempdir().unwrap());
    namespace.create(&example()["Rollout"]);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rollscope"), folder.path().join("kubectl-rollscope")).unwrap();
    let mut command = crate::harness::program("kubectl");
    let path = std::env::var("PATH").unwrap();
    command.env("PATH", format!("{}:{path}", folder.path().display())).env("HOME", folder.path());
    command.env("KUBECONFIG", namespace.cluster.kubeconfig()).args(["rollscope", "get", "-n", &namespace.name]);
    assert!(Outcome::of(&mut command, "").ok().lines().any(|line| line.starts_with("web ")));
}

#[test]
#[ignore = "needs a control plane"]
fn a_release_whose_routes_name_another_subset_is_mended_by_the_parameter() {
    let namespace = Cluster::shared().namespace();
    let mut manifests = example();
    manifests.get_mut("DestinationRule").unwrap()["spec"]["subsets"][0]["name"] = "live".into();
    manifests.get_mut("VirtualService").unwrap()["spec"]["http"][0]["route"][0]["destination"]["subset"] =
        "live".into();
    manifests.values().for_each(|object| drop(namespace.create(object)));
    namespace.wait_until_idle("Deployment");
    namespace.set_image("web:2");
    namespace.wait("Rollout", "web", "the refusal", |r| {
        r["status"]["message"].to_string().contains("routes to subset live")
    });
    namespace.rollscope(&["set-param", "web", "istio.destinationRule.stableSubsetName=live", "--yes"]).ok();
    namespace.wait_for_step(1, "StepPaused");
}
