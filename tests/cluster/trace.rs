//! `trace` and the previews, against what the controller then writes.

use serde_json::{Value, json};

use crate::app::Mode::Subsets;
use crate::app::Style::Partition;
use crate::app::{App, for_each, set_steps};
use crate::harness::{Cluster, example, items, text};

/// Each subset's share and number of pods.
fn shares(moment: &Value) -> Value {
    let destinations = items(&moment["virtualServices"][0]["rules"][0]["destinations"]);
    destinations.iter().map(|to| (text(&to["subset"]), json!([to["percent"], items(&to["pods"]).len()]))).collect()
}

#[test]
#[ignore = "needs a control plane"]
fn the_next_step_goes_as_traced_and_previewed() {
    for_each(&[(Partition, Subsets)], |namespace, shape| {
        let app = App::deploy(namespace, shape);
        let trace = || -> Value {
            let args = ["trace", "web", "--path", "/a?b=c", "-H", "x-user: anna", "-o", "json"];
            serde_json::from_str(&namespace.rollscope(&args).ok()).unwrap()
        };
        assert_eq!(trace()["next"], Value::Null);
        namespace.set_image("web:2");
        app.expect(1, "web:2", 1, 20);
        let before = trace();
        assert_eq!(shares(&before["now"]), json!({"stable": [80.0, 3], "canary": [20.0, 1]}));
        assert_eq!(shares(&before["next"]), json!({"stable": [50.0, 2], "canary": [50.0, 2]}));
        assert!(namespace.rollscope(&["trace", "web"]).ok().contains("80% web subset stable: 3 stable pods"));

        namespace.create(&json!({
            "apiVersion": "networking.istio.io/v1beta1", "kind": "VirtualService", "metadata": {"name": "edge"},
            "spec": {"hosts": ["shop.example"], "gateways": ["edge"],
                "http": [{"route": [{"destination": {"host": "web", "subset": "stable"}}]}]},
        }));
        assert!(namespace.rollscope(&["trace", "web"]).ok().contains("100% web subset stable: 3 stable pods"));

        namespace.rollscope(&["approve", "web", "--yes"]).ok();
        app.expect(2, "web:2", 2, 50);
        assert_eq!(shares(&trace()["now"]), shares(&before["next"]));
    });
}

#[test]
#[ignore = "needs a control plane"]
fn a_subset_that_another_workload_serves_is_traced_to_its_pods() {
    let namespace = Cluster::shared().namespace();
    let mut manifests = example();
    let mut legacy = manifests["Deployment"].clone();
    // The Service selects both workloads, and each of those only its own pods.
    for (workload, version) in [(manifests.get_mut("Deployment").unwrap(), "v1"), (&mut legacy, "v0")] {
        workload["spec"]["selector"]["matchLabels"]["version"] = json!(version);
        workload["spec"]["template"]["metadata"]["labels"]["version"] = json!(version);
    }
    let subset = json!({"name": "legacy", "labels": {"version": "v0"}});
    manifests.get_mut("DestinationRule").unwrap()["spec"]["subsets"].as_array_mut().unwrap().push(subset);
    let rule = json!({"match": [{"uri": {"prefix": "/old"}}], "route": [{"destination": {"host": "web", "subset": "legacy"}}]});
    manifests.get_mut("VirtualService").unwrap()["spec"]["http"].as_array_mut().unwrap().insert(0, rule);
    for object in manifests.values() {
        namespace.create(object);
    }
    namespace.wait_until_idle("Deployment");
    let destination = || {
        let trace: Value =
            serde_json::from_str(&namespace.rollscope(&["trace", "web", "--path", "/old", "-o", "json"]).ok()).unwrap();
        trace["now"]["virtualServices"][0]["rules"][0]["destinations"][0].clone()
    };
    assert_eq!(destination()["status"], 503);

    legacy["metadata"]["name"] = json!("legacy");
    legacy["spec"]["replicas"] = json!(2);
    namespace.create(&legacy);
    namespace.wait("Deployment", "legacy", "two Ready pods", |it| it["status"]["readyReplicas"] == 2);
    let served = destination();
    assert_eq!((&served["status"], items(&served["pods"]).len()), (&Value::Null, 2), "{served}");
    assert!(
        items(&served["pods"]).iter().all(|pod| text(&pod["name"]).starts_with("legacy-") && pod["side"].is_null())
    );
}

#[test]
#[ignore = "needs a control plane"]
fn a_match_step_leaves_a_gateways_other_routes_alone_or_holds() {
    for_each(&[(Partition, Subsets)], |namespace, shape| {
        let host = format!("{}.example", namespace.name);
        let app = App::deploy_edited(namespace, shape, |manifests| {
            let tester = json!({"replicas": 1, "matches": [{"headers": [{"name": "x-user", "value": "anna"}]}]});
            set_steps(manifests, json!([tester, {"replicas": "100%"}]));
            let spec = &mut manifests.get_mut("VirtualService").unwrap()["spec"];
            (spec["hosts"], spec["gateways"]) = (json!([host]), json!(["infra/edge"]));
        });
        let rules = |entry| json!([{"match": [entry], "route": [{"destination": {"host": "search"}}]}]);
        let elsewhere = Cluster::shared().namespace();
        elsewhere.create(&json!({
            "apiVersion": "networking.istio.io/v1beta1", "kind": "VirtualService", "metadata": {"name": "www"},
            "spec": {"hosts": [host], "gateways": ["infra/edge"], "http": rules(json!({"uri": {"prefix": "/search"}}))},
        }));
        namespace.set_image("web:2");
        namespace.wait_for_step(1, "StepPaused");
        let entry = || namespace.get("VirtualService", "web")["spec"]["http"][0]["match"][0].take();
        assert_eq!(entry()["withoutHeaders"], json!({":path": {"prefix": "/search"}}));
        let trace = |path| namespace.rollscope(&["trace", "web", "--path", path, "-H", "x-user: anna"]).ok();
        assert!(trace("/").contains("subset canary: 1 canary pod"));
        assert!(trace("/search").contains("/www takes it first"));

        let by_query = rules(json!({"queryParams": {"q": {"exact": "1"}}}));
        elsewhere.patch("VirtualService", "www", &json!({"spec": {"http": by_query}}));
        namespace.patch("Rollout", "web", &json!({"metadata": {"labels": {"reconcile": "now"}}}));
        app.expect_stuck("a gateway merges it");
        assert_eq!(entry()["withoutHeaders"], json!({":path": {"prefix": "/search"}}));
        app.roll_back();
    });
}
