//! The entries of `tests/released/interface.txt` that need a cluster.

#[path = "../released/list.rs"]
mod list;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Cluster, Namespace, Outcome, eventually, example};
use crate::upgrade::load;
use list::{assert_has_key, entries};

/// The JSON documents that each output has printed, by its name in the list.
type Outputs = BTreeMap<&'static str, Vec<Value>>;

fn collect_outputs(namespace: &Namespace, outputs: &mut Outputs) {
    for output in ["get", "list", "check", "trace", "history"] {
        let args: &[&str] = if output == "list" { &["get"] } else { &[output, "web"] };
        // The sidecars are out of reach, and a search for Prometheus would only take time.
        let outcome = namespace.rollscope(&[args, &["--sidecars", "-o", "json"]].concat());
        let document = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{args:?}: {outcome:#?}"));
        outputs.entry(output).or_default().push(document);
    }
}

/// Makes a stored release look as stock Kruise leaves it, since only that has batches.
fn give_to_stock(namespace: &Namespace) {
    namespace.patch("Rollout", "web/status", &json!({"status": {"rollscope": null}}));
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "batchreleases.rollouts.kruise.io"},
        "spec": {
            "group": "rollouts.kruise.io", "scope": "Namespaced",
            "names": {"kind": "BatchRelease", "plural": "batchreleases"},
            "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}],
        },
    });
    namespace.cluster.install_crds(&crd.to_string());
    let batch_release = json!({
        "apiVersion": "rollouts.kruise.io/v1beta1", "kind": "BatchRelease", "metadata": {"name": "web"},
        "spec": {"releasePlan": {"batches": [{"canaryReplicas": 1}, {"canaryReplicas": 2}]}},
        "status": {"canaryStatus": {"currentBatch": 1, "batchState": "Ready", "updatedReadyReplicas": 2}},
    });
    eventually("the BatchRelease", || namespace.request("POST", "BatchRelease", "", &batch_release));
}

fn check_exit_codes(namespace: &Namespace, state: &str) {
    for entry in entries("cluster-exit") {
        assert!(["paused", "rolled-back"].contains(&entry[0]), "no test checks {entry:?}");
        if entry[0] == state {
            let outcome = namespace.rollscope(&entry[2..]);
            assert_eq!(outcome.code, Some(entry[1].parse().unwrap()), "{entry:?}: {outcome:#?}");
        }
    }
}

#[test]
#[ignore = "needs a control plane"]
fn json_keys_exit_codes_and_variables_are_as_released() {
    let (cluster, mut outputs) = (Cluster::private(), Outputs::new());
    let files = ["deployment-subsets-match-step", "deployment-canary-service-weighted-step"];
    let fixtures = files.map(|file| load::read(Path::new(&format!("v1/releases/{file}.yaml"))));
    let namespaces = load::load(&cluster, &fixtures);
    let (ours, stock) = (&namespaces[0], &namespaces[1]);

    give_to_stock(stock);
    let mirror = json!([{"op": "add", "path": "/spec/http/1/mirror", "value": {"host": "audit.example"}}]);
    stock.patch("VirtualService", "web", &mirror);
    collect_outputs(stock, &mut outputs);

    let controller = cluster.start_controller();
    collect_outputs(ours, &mut outputs);
    check_exit_codes(ours, "paused");
    ours.set_image("web:1");
    ours.wait_for_end(false);
    check_exit_codes(ours, "rolled-back");
    collect_outputs(ours, &mut outputs);

    for entry in entries("cluster-env") {
        assert_eq!(entry, ["RUST_LOG"], "no test checks this entry");
        // The harness starts every controller with `RUST_LOG=rollscope=debug`.
        assert!(controller.log().contains(r#""level":"DEBUG""#), "{}", controller.log());
    }
    // The last line may be half written.
    outputs.insert("log", controller.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect());
    for entry in entries("cluster-json") {
        assert_has_key(entry[0], &outputs[entry[0]], entry[1], entry[2]);
    }
}

#[test]
#[ignore = "needs a control plane"]
fn the_first_releases_config_file_makes_its_context_read_only() {
    let namespace = Cluster::shared().namespace();
    namespace.create(&example()["Rollout"]);
    let mut command = namespace.cluster.command();
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/v1"));
    command.env("ROLLSCOPE_CONFIG", "config.toml").args(["-n", &namespace.name, "pause", "web", "--yes"]);
    assert!(Outcome::of(&mut command, "").refused().contains("read-only"));
    assert_ne!(namespace.get("Rollout", "web")["spec"]["strategy"]["paused"], true);
}
