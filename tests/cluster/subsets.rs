//! Set-ups in which some callers or pods could lose requests: the release routes rightly, or does not start.

use serde_json::{Value, json};

use crate::app::{App, Mode, Style, for_each};
use crate::harness::{Cluster, Namespace, example, items, name, text};

fn rule(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "networking.istio.io/v1beta1", "kind": "DestinationRule", "metadata": {"name": name}, "spec": spec})
}

fn for_cart() -> Value {
    let subsets = json!([{"name": "stable", "labels": {"app": "web"}}]);
    rule("for-cart", json!({"host": "web", "workloadSelector": {"matchLabels": {"app": "cart"}}, "subsets": subsets}))
}

fn subset_names(rule: &Value) -> Vec<&str> {
    items(&rule["spec"]["subsets"]).iter().map(|subset| text(&subset["name"])).collect()
}

/// Starts a release, and sees it stop for this reason with the routes, the Service and the pods as they were.
#[track_caller]
fn expect_stop(namespace: &Namespace, id: &str, words: &str) {
    let versions = || {
        let objects =
            ["VirtualService", "DestinationRule", "Service"].into_iter().flat_map(|kind| namespace.list(kind));
        objects.map(|object| object["metadata"]["resourceVersion"].clone()).collect::<Vec<_>>()
    };
    let before = versions();
    namespace.set_image("web:2");
    let rollout = namespace.wait("Rollout", "web", id, |rollout| rollout["status"]["rollscope"]["problem"]["id"] == id);
    assert!(text(&rollout["status"]["message"]).contains(words), "{}", rollout["status"]);
    assert_eq!(versions(), before);
    assert!(namespace.list("Pod").iter().all(|pod| pod["spec"]["containers"][0]["image"] == "web:1"));
}

#[test]
#[ignore = "needs a control plane"]
fn a_rule_for_some_callers_stops_the_release_until_it_is_named() {
    let namespace = Cluster::shared().namespace();
    let app = App::deploy(&namespace, (Style::Partition, Mode::Subsets));
    namespace.create(&for_cart());
    expect_stop(&namespace, "hidden-subsets", "DestinationRule for-cart: callers with app=cart");

    let reference = json!({"apiVersion": "networking.istio.io/v1beta1", "kind": "DestinationRule", "name": "for-cart"});
    let path = "/spec/strategy/canary/trafficRoutings/0/customNetworkRefs/-";
    namespace.patch("Rollout", "web", &json!([{"op": "add", "path": path, "value": reference}]));
    app.expect(1, "web:2", 1, 20);
    let [main, other] = ["web", "for-cart"].map(|name| namespace.get("DestinationRule", name));
    assert_eq!(subset_names(&other), ["stable", "canary"]);
    for (side, label) in [0, 1].map(|side| (side, "pod-template-hash")) {
        assert_eq!(other["spec"]["subsets"][side]["labels"][label], main["spec"]["subsets"][side]["labels"][label]);
    }
    namespace.set_image("web:1");
    namespace.wait_for_end(false);
    let other = namespace.get("DestinationRule", "for-cart");
    assert_eq!((&other["spec"], &other["metadata"]["annotations"]), (&for_cart()["spec"], &Value::Null));
}

#[test]
#[ignore = "needs a control plane"]
fn a_rule_in_a_callers_namespace_stops_the_release_but_no_ending() {
    for_each(&["rollback", "disable"], |namespace, ending| {
        let app = App::deploy(namespace, (Style::Partition, Mode::Subsets));
        let front = namespace.cluster.namespace();
        front.create(&rule("default", json!({"host": format!("*.{}.svc.cluster.local", namespace.name)})));
        expect_stop(namespace, "hidden-subsets", &format!("callers in namespace {}", front.name));
        if ending == "rollback" {
            return app.roll_back();
        }
        // With no steps, the new pods get traffic at once.
        drop(app);
        namespace.patch("Rollout", "web", &json!({"spec": {"disabled": true}}));
        namespace.wait_for_pods(&[("web:2", 4)]);
        assert_eq!(subset_names(&namespace.get("DestinationRule", "web")), ["stable"]);
    });
}

#[test]
#[ignore = "needs a control plane"]
fn a_rule_that_comes_in_mid_release_blocks_no_cut_and_no_rollback() {
    let namespace = Cluster::shared().namespace();
    let app = App::deploy(&namespace, (Style::Partition, Mode::Subsets));
    namespace.set_image("web:2");
    app.expect(1, "web:2", 1, 20);
    let front = namespace.cluster.namespace();
    front.create(&rule("web", json!({"host": format!("web.{}.svc.cluster.local", namespace.name)})));
    assert!(namespace.rollscope(&["check", "web"]).stdout.contains("error hidden-subsets: DestinationRule web"));
    namespace.patch("Rollout", "web", &json!({"metadata": {"annotations": {"rollscope.io/cut": "test"}}}));
    app.expect_share(0);
    app.roll_back();
}

#[test]
#[ignore = "needs a control plane"]
fn another_workload_behind_the_service_stops_the_release_while_it_has_pods() {
    for_each(&[Mode::Subsets, Mode::GeneratedService], |namespace, mode| {
        // Its selector finds none of the other's pods, so only the Service's does.
        let app = App::deploy_edited(namespace, (Style::Partition, mode), |manifests| {
            let spec = &mut manifests.get_mut("Deployment").unwrap()["spec"];
            spec["selector"]["matchLabels"]["pool"] = json!("main");
            spec["template"]["metadata"]["labels"]["pool"] = json!("main");
        });
        let mut spot = example().remove("Deployment").unwrap();
        spot["metadata"]["name"] = json!("web-spot");
        spot["spec"]["selector"]["matchLabels"]["pool"] = json!("spot");
        spot["spec"]["template"]["metadata"]["labels"]["pool"] = json!("spot");
        namespace.create(&spot);
        namespace.wait_for_pods(&[("web:1", 8)]);
        expect_stop(namespace, "shared-service", "Service web: it also selects Deployment web-spot");
        namespace.patch("Deployment", "web-spot", &json!({"spec": {"replicas": 0}}));
        app.expect(1, "web:2", 1, 20);
    });
}

#[test]
#[ignore = "needs a control plane"]
fn the_generated_service_has_the_policy_until_any_ending() {
    for_each(&["promote", "rollback", "delete"], |namespace, ending| {
        let app = App::deploy_edited(namespace, (Style::Partition, Mode::GeneratedService), |manifests| {
            manifests.get_mut("Service").unwrap()["metadata"]["annotations"] =
                json!({"networking.istio.io/exportTo": "."});
        });
        let policy = |errors| json!({"tls": {"mode": "SIMPLE"}, "outlierDetection": {"consecutive5xxErrors": errors}});
        namespace.create(&rule("web", json!({"host": "web", "trafficPolicy": policy(3)})));
        namespace.set_image("web:2");
        app.expect(1, "web:2", 1, 20);
        let (copy, service) =
            (namespace.get("DestinationRule", "web-rollscope-canary"), namespace.get("Service", "web-canary"));
        assert_eq!(copy["spec"], json!({"host": "web-canary", "trafficPolicy": policy(3)}));
        assert_eq!(service["metadata"]["annotations"]["networking.istio.io/exportTo"], ".");
        let version = |object: &Value| text(&object["metadata"]["resourceVersion"]).parse::<u64>().unwrap();
        assert!(version(&copy) < version(&service), "the policy must be there first");

        namespace.patch("DestinationRule", "web", &json!({"spec": {"trafficPolicy": policy(5)}}));
        namespace.approve();
        app.expect(2, "web:2", 2, 50);
        assert_eq!(namespace.get("DestinationRule", "web-rollscope-canary")["spec"]["trafficPolicy"], policy(5));
        match ending {
            "promote" => app.complete(2, "web:2"),
            "rollback" => app.roll_back(),
            _ => {
                namespace.request("DELETE", "Rollout", "web", &json!({})).unwrap();
                namespace.wait("Rollout", "web", "the Rollout to go", Value::is_null);
            }
        }
        assert_eq!(namespace.list("DestinationRule").iter().map(name).collect::<Vec<_>>(), ["web"]);
    });
}

#[test]
#[ignore = "needs a control plane"]
fn routes_on_two_subsets_of_the_same_pods_are_both_split() {
    let namespace = Cluster::shared().namespace();
    let app = App::deploy_edited(&namespace, (Style::Partition, Mode::Subsets), |manifests| {
        let admin = json!({"name": "admin", "trafficPolicy": {"connectionPool": {"http": {"http2MaxRequests": 10}}}});
        manifests.get_mut("DestinationRule").unwrap()["spec"]["subsets"].as_array_mut().unwrap().push(admin);
        let route = json!([{"destination": {"host": "web", "subset": "admin"}}]);
        let rules = manifests.get_mut("VirtualService").unwrap()["spec"]["http"].as_array_mut().unwrap();
        rules.insert(0, json!({"match": [{"uri": {"prefix": "/admin"}}], "route": route}));
    });
    namespace.set_image("web:2");
    app.expect(1, "web:2", 1, 20);
    let to = |subset, weight| json!({"destination": {"host": "web", "subset": subset}, "weight": weight});
    let routes = namespace.get("VirtualService", "web");
    assert_eq!(routes["spec"]["http"][0]["route"], json!([to("admin-canary", 20), to("admin", 80)]));
    let report = namespace.rollscope(&["check", "web"]).ok();
    assert!(!report.contains("leaking-subset"), "{report}");
    app.complete(1, "web:2");
}
