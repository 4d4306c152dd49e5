//! `rollscope install --crds`.

use std::io::Write;

use serde_json::{Value, json};

use crate::harness::{Cluster, example, items, real_crds, text};

const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/rollouts.rollouts.kruise.io";

#[test]
#[ignore = "needs a control plane"]
fn both_versions_keep_additional_params_and_get_defaults() {
    let namespace = Cluster::shared().namespace();
    let routes = json!([{"apiVersion": "networking.istio.io/v1", "kind": "VirtualService", "name": "web"}]);
    let routing = json!({"service": "web", "customNetworkRefs": routes, "additionalParams": {"any.key": "kept"}});
    let step = json!({"replicas": 1, "matches": [{"headers": [{"name": "x-team", "value": "qa"}]}]});
    let strategy = json!({"canary": {"steps": [step], "trafficRoutings": [routing]}});
    let workload = json!({"workloadRef": example()["Rollout"]["spec"]["workloadRef"]});
    for (version, mut spec) in [("v1alpha1", json!({"objectRef": workload})), ("v1beta1", workload)] {
        spec["strategy"] = strategy.clone();
        let api_version = format!("rollouts.kruise.io/{version}");
        let path =
            format!("/apis/{api_version}/namespaces/{}/rollouts?dryRun=All&fieldValidation=Strict", namespace.name);
        let rollout = json!({"apiVersion": api_version, "kind": "Rollout", "metadata": {"name": "web"}, "spec": spec});
        let stored = namespace.cluster.request("POST", &path, &rollout).unwrap();
        let canary = &stored["spec"]["strategy"]["canary"];
        assert_eq!(canary["trafficRoutings"][0]["additionalParams"], json!({"any.key": "kept"}), "{version}");
        assert_eq!(canary["trafficRoutings"][0]["gracePeriodSeconds"], 3, "{version}");
        assert_eq!(canary["steps"][0]["matches"][0]["headers"][0]["type"], "Exact", "{version}");
    }
}

/// Our schema says all that the stock one does, but for wording.
fn assert_covers(ours: &Value, stock: &Value, path: &str) {
    let sorted = |list: &Value| items(list).iter().map(Value::to_string).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(sorted(&ours["required"]), sorted(&stock["required"]), "{path}: required");
    for (keyword, value) in stock.as_object().unwrap() {
        match keyword.as_str() {
            "description" | "required" => {}
            "pattern" | "x-kubernetes-validations" => assert!(!ours[keyword].is_null(), "{path}: {keyword}"),
            "items" => assert_covers(&ours[keyword], value, &format!("{path}[]")),
            "properties" => {
                for (field, schema) in value.as_object().unwrap() {
                    assert_covers(&ours[keyword][field], schema, &format!("{path}.{field}"));
                }
            }
            _ => assert_eq!(&ours[keyword], value, "{path}: {keyword}"),
        }
    }
}

/// Kruise's own CRD, or else ours in other words, which tests the applying but not the fields.
fn stock_crd(ours: &str) -> String {
    let Some(folder) = real_crds() else {
        // Not `eprintln!`, which a passing test hides.
        writeln!(std::io::stderr(), "ROLLSCOPE_TEST_CRDS is not set: Kruise's own CRD is NOT compared with ours")
            .unwrap();
        return ours.replace("Releases a workload", "Rolls out a workload");
    };
    std::fs::read_to_string(folder.join("rollouts.kruise.io_rollouts.yaml")).unwrap()
}

#[test]
#[ignore = "needs a control plane"]
fn applies_over_the_stock_crd_and_drops_none_of_its_fields() {
    let cluster = Cluster::bare();
    let ours = cluster.rollscope(&["install", "--crds"]).ok();
    let stock_manifest = stock_crd(&ours);
    // A CRD's versions are one field with one owner. kubectl takes it over from itself, but not from `create` or Helm.
    let ways: [(&[&str], &[&str]); 3] =
        [(&["apply"], &[]), (&["apply", "--server-side"], &[]), (&["create"], &["--force-conflicts"])];
    for (installed_by, force) in ways {
        cluster.kubectl(&[installed_by, &["-f", "-"]].concat(), &stock_manifest).ok();
        let stock = cluster.request("GET", CRD, &Value::Null).unwrap();
        cluster.kubectl(&[&["apply", "--server-side", "-f", "-"], force].concat(), &ours).ok();
        let applied = cluster.request("GET", CRD, &Value::Null).unwrap();
        assert!(applied["spec"].to_string().contains("additionalParams"));
        assert_eq!(applied["spec"]["names"], stock["spec"]["names"]);
        let (ours, stock) = (items(&applied["spec"]["versions"]), items(&stock["spec"]["versions"]));
        assert_eq!((ours.len(), stock.len()), (2, 2));
        for (ours, stock) in ours.iter().zip(stock) {
            for field in ["name", "served", "storage", "subresources"] {
                assert_eq!(ours[field], stock[field]);
            }
            let columns = |version: &Value| -> Vec<Value> {
                items(&version["additionalPrinterColumns"])
                    .iter()
                    .map(|c| json!([c["name"], c["type"], c["jsonPath"]]))
                    .collect()
            };
            assert_eq!(columns(ours), columns(stock));
            assert_covers(
                &ours["schema"]["openAPIV3Schema"],
                &stock["schema"]["openAPIV3Schema"],
                text(&stock["name"]),
            );
        }
        cluster.kubectl(&["delete", "crd", "--all"], "").ok();
    }
}
