//! What a step does to a request, as the pods see it.

use serde_json::{Value, json};

use crate::app::{App, Mode, Style, set_steps};
use crate::harness::{Manifests, Namespace, eventually};
use crate::mesh::{self, Metrics, Routes, with_mesh};

const SUBSETS: (Style, Mode) = (Style::Partition, Mode::Subsets);

fn istio_object(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "networking.istio.io/v1beta1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn add_reference(manifests: &mut Manifests, kind: &str, name: &str) {
    let routing = &mut manifests.get_mut("Rollout").unwrap()["spec"]["strategy"]["canary"]["trafficRoutings"][0];
    let reference = json!({"apiVersion": "networking.istio.io/v1beta1", "kind": kind, "name": name});
    routing["customNetworkRefs"].as_array_mut().unwrap().push(reference);
}

fn start_release(namespace: &Namespace) {
    namespace.set_image("web:2");
    namespace.wait_for_step(1, "StepPaused");
}

#[test]
#[ignore = "needs a control plane, pilot-discovery and envoy"]
fn a_match_step_keeps_the_rewrite_and_sets_its_headers_as_written() {
    with_mesh(Routes::Prompt, Metrics::Forbidden, |namespace| {
        let _app = App::deploy_edited(namespace, SUBSETS, |manifests| {
            let rule = &mut manifests.get_mut("VirtualService").unwrap()["spec"]["http"][0];
            rule["match"] = json!([{"uri": {"prefix": "/api/"}}]);
            rule["rewrite"] = json!({"uri": "/"});
            let values = [("x-note", "new%20cart%20page"), ("x-off", "5%%"), ("x-user", "%REQ(x-id)%")];
            let step = json!({
                "replicas": 1,
                "matches": [{"path": {"type": "PathPrefix", "value": "/api/cart/"}}],
                "requestHeaderModifier": {"set": values.map(|(name, value)| json!({"name": name, "value": value}))},
            });
            set_steps(manifests, json!([step, {"replicas": "100%"}]));
        });
        start_release(namespace);
        let seen = mesh::reach("web:2", "/api/cart/7?a=b", &["x-id: 12"]);
        assert_eq!(seen["path"], "/cart/7?a=b");
        assert_eq!(["x-note", "x-off", "x-user"].map(|name| &seen["headers"][name]), ["new%20cart%20page", "5%", "12"]);
        let other = mesh::get("/api/items/7", &[]).body;
        assert_eq!([&other["image"], &other["path"]], ["web:1", "/items/7"]);
    });
}

#[test]
#[ignore = "needs a control plane, pilot-discovery and envoy"]
fn a_match_step_in_a_delegate_keeps_the_parents_headers_and_its_case() {
    with_mesh(Routes::Prompt, Metrics::Forbidden, |namespace| {
        let rule = json!({
            "match": [{"uri": {"prefix": "/api"}, "ignoreUriCase": true}],
            "headers": {"request": {"remove": ["x-user-id"], "set": {"x-tenant": "shop"}}},
            "delegate": {"name": "web"},
        });
        namespace.create(&istio_object("VirtualService", "parent", &json!({"hosts": ["web"], "http": [rule]})));
        let _app = App::deploy_edited(namespace, SUBSETS, |manifests| {
            manifests.get_mut("VirtualService").unwrap()["spec"].as_object_mut().unwrap().remove("hosts");
            let step = json!({
                "replicas": 1,
                "matches": [{
                    "path": {"type": "RegularExpression", "value": "/API/[0-9]+"},
                    "headers": [{"name": "x-tester", "value": "yes"}],
                }],
                "requestHeaderModifier": {"set": [{"name": "x-lane", "value": "canary"}]},
            });
            set_steps(manifests, json!([step, {"replicas": "100%"}]));
        });
        start_release(namespace);
        let headers = mesh::reach("web:2", "/API/7", &["x-tester: yes", "x-user-id: 1"])["headers"].take();
        assert_eq!([&headers["x-tenant"], &headers["x-lane"]], ["shop", "canary"]);
        assert_eq!(headers["x-user-id"], Value::Null);
        assert_eq!(mesh::get("/API/other", &["x-tester: yes"]).body["image"], "web:1");
    });
}

#[test]
#[ignore = "needs a control plane, pilot-discovery and envoy"]
fn a_caller_with_a_rule_of_its_own_gets_both_sides_of_both_subsets() {
    with_mesh(Routes::Prompt, Metrics::Forbidden, |namespace| {
        let subsets = json!([{"name": "stable"}, {"name": "admin"}]);
        let for_cart = json!({"host": "web", "workloadSelector": {"matchLabels": {"app": "cart"}}, "subsets": subsets});
        namespace.create(&istio_object("DestinationRule", "for-cart", &for_cart));
        let _app = App::deploy_edited(namespace, SUBSETS, |manifests| {
            add_reference(manifests, "DestinationRule", "for-cart");
            manifests.get_mut("DestinationRule").unwrap()["spec"]["subsets"] = subsets.clone();
            let route = json!([{"destination": {"host": "web", "subset": "admin"}}]);
            let rules = manifests.get_mut("VirtualService").unwrap()["spec"]["http"].as_array_mut().unwrap();
            rules.insert(0, json!({"match": [{"uri": {"prefix": "/admin"}}], "route": route}));
        });
        start_release(namespace);
        for path in ["/", "/admin"] {
            mesh::reach("web:2", path, &[]);
            assert!((0..200).all(|_| mesh::get(path, &[]).status == 200));
        }
        namespace.rollscope(&["cut", "web", "--yes"]).ok();
        eventually("no request to reach the canary", || {
            let mut replies = ["/", "/admin"].repeat(100).into_iter().map(|path| mesh::get(path, &[]));
            replies.find(|reply| reply.body["image"] != "web:1").map_or(Ok(()), Err)
        });
    });
}

#[test]
#[ignore = "needs a control plane, pilot-discovery and envoy"]
fn the_generated_service_has_the_policy_of_the_one_that_it_stands_for() {
    with_mesh(Routes::Prompt, Metrics::Forbidden, |namespace| {
        let policy = json!({"connectionPool": {"tcp": {"maxConnections": 77}}});
        namespace.create(&istio_object("DestinationRule", "web", &json!({"host": "web", "trafficPolicy": policy})));
        let _app = App::deploy(namespace, (Style::Partition, Mode::GeneratedService));
        start_release(namespace);
        mesh::reach("web:2", "/", &[]);
        let limit = format!("web-canary.{}.svc.cluster.local::default_priority::max_connections::77", namespace.name);
        assert!(mesh::clusters().contains(&limit), "{}", mesh::clusters());
    });
}
