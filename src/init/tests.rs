use serde_json::{Value, json};

use super::manifests::{InitInput, MissingManifests, manifests};
use crate::api::{ControllerKind, Object, STABLE_SUBSET, schema};
use crate::findings::Files;

const CONTROLLERS: [ControllerKind; 3] = [ControllerKind::Rollscope, ControllerKind::Companion, ControllerKind::Stock];

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn workload(kind: &str, replicas: u32) -> Value {
    let pod = json!({"containers": [{"name": "app", "image": "web:1"}]});
    let template = json!({"metadata": {"labels": {"app": "web", "version": "v1"}}, "spec": pod});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    object("apps/v1", kind, "web", spec)
}

fn service(name: &str, ports: &[&str]) -> Value {
    let ports: Vec<_> = ports.iter().zip(8000..).map(|(name, port)| json!({"name": name, "port": port})).collect();
    object("v1", "Service", name, json!({"selector": {"app": "web"}, "ports": ports}))
}

fn istio(kind: &str, name: &str, spec: Value) -> Value {
    object("networking.istio.io/v1", kind, name, spec)
}

fn input<'a>(workload: &'a Value, objects: &'a [Value], controller: ControllerKind) -> InitInput<'a> {
    InitInput { workload, objects, controller, has_istio: true, service: None }
}

fn printed(missing: &MissingManifests) -> Vec<String> {
    missing.manifests.iter().map(|object| format!("{} {}", object["kind"].text(), object.name())).collect()
}

#[test]
fn what_is_printed_passes_check_for_every_size_kind_port_and_controller() {
    for controller in CONTROLLERS {
        for (kind, replicas) in [1, 2, 3, 9, 10, 40].into_iter().flat_map(|n| [("Deployment", n), ("StatefulSet", n)]) {
            for ports in [&["http"][..], &["tcp"], &["https"], &["grpc", "redis", "tls", "metrics"]] {
                let (workload, objects) = (workload(kind, replicas), [service("web", ports)]);
                let missing = manifests(&input(&workload, &objects, controller)).unwrap();
                let case = format!("{controller}, {kind} of {replicas}, {ports:?}");
                assert_eq!(missing.first_error(), None, "{case}");
                let has_room = kind == "Deployment" || replicas > 1;
                let is_beyond_stock = controller == ControllerKind::Stock && (ports == ["https"] || ports.len() > 1);
                assert_eq!(missing.manifests.len() > 1, has_room && !is_beyond_stock, "{case}");
                let says_why = missing.notes.iter().any(|note| note.contains("Stock Kruise cannot divide"));
                assert_eq!(says_why, has_room && is_beyond_stock, "{case}");
                assert!(missing.manifests.iter().all(|object| schema::errors(object).is_empty()), "{case}");
                // As `init | check -f -` sees it.
                let (alone, rollout) =
                    (Files::new(missing.manifests.clone(), "shop"), missing.manifests.last().unwrap());
                let findings = alone.check(rollout, ControllerKind::Rollscope).findings;
                assert!(!findings.iter().any(|it| it.is_error()), "{case}: {findings:?}");
            }
        }
    }
}

#[test]
fn each_controller_gets_its_own_objects_and_nothing_is_missing_afterwards() {
    let wanted: [&[&str]; 3] = [
        &["VirtualService web", "DestinationRule web", "Rollout web"],
        &["VirtualService web", "DestinationRule web", "IstioRouting web", "Rollout web"],
        &["VirtualService web", "Rollout web"],
    ];
    for (controller, wanted) in CONTROLLERS.into_iter().zip(wanted) {
        let (workload, mut objects) = (workload("Deployment", 4), vec![service("web", &["http"])]);
        let missing = manifests(&input(&workload, &objects, controller)).unwrap();
        assert_eq!(printed(&missing), wanted);
        assert_eq!(missing.findings, []);
        objects.extend(missing.manifests);
        assert_eq!(printed(&manifests(&input(&workload, &objects, controller)).unwrap()), [""; 0]);
        objects.remove(1);
        assert_eq!(printed(&manifests(&input(&workload, &objects, controller)).unwrap()), ["VirtualService web"]);
    }
}

#[test]
fn routes_that_exist_are_named_with_the_subset_that_they_use() {
    let to_v1 =
        json!([{"timeout": "2s", "route": [{"destination": {"host": "web.shop.svc.cluster.local", "subset": "v1"}}]}]);
    let mut objects = vec![
        service("web", &["http"]),
        istio("VirtualService", "web", json!({"hosts": ["shop.example"], "gateways": ["public"], "http": to_v1})),
        istio(
            "DestinationRule",
            "policy",
            json!({"host": "web", "subsets": [{"name": "v1", "labels": {"version": "v1"}}]}),
        ),
    ];
    let workload = workload("Deployment", 4);
    let missing = manifests(&input(&workload, &objects, ControllerKind::Rollscope)).unwrap();
    assert_eq!(printed(&missing), ["VirtualService web-mesh", "Rollout web"]);
    let routing = &missing.manifests[1]["spec"]["strategy"]["canary"]["trafficRoutings"][0];
    let named: Vec<_> = routing["customNetworkRefs"].items().iter().map(|it| it["name"].text()).collect();
    assert_eq!((named, routing["additionalParams"][STABLE_SUBSET].text()), (vec!["web", "policy", "web-mesh"], "v1"));

    objects.push(istio("VirtualService", "inside", json!({"hosts": ["web"], "http": to_v1})));
    for controller in CONTROLLERS {
        let missing = manifests(&input(&workload, &objects, controller)).unwrap();
        assert!(printed(&missing).iter().all(|name| name.starts_with("Rollout") || name.starts_with("IstioRouting")));
        assert!(!missing.findings.iter().any(|it| it.is_error()), "{controller}: {:?}", missing.findings);
    }
}

#[test]
fn several_services_are_named_and_a_headless_one_is_no_choice() {
    let mut headless = service("peers", &["http"]);
    headless.set(&["spec", "clusterIP"], "None");
    let (workload, objects) =
        (workload("StatefulSet", 3), [headless, service("web", &["http"]), service("admin", &["http"])]);
    let with = |objects, service| manifests(&InitInput { service, ..input(&workload, objects, ControllerKind::Stock) });
    assert_eq!(
        with(&objects, None).unwrap_err().to_string(),
        "several Services select its pods: web, admin; pick one with --service"
    );
    assert_eq!(printed(&with(&objects, Some("admin")).unwrap())[0], "VirtualService admin");
    assert_eq!(printed(&with(&objects[..2], None).unwrap())[0], "VirtualService web");
    assert_eq!(printed(&with(&objects[..1], None).unwrap()), ["Rollout web"]);
    assert!(with(&objects, Some("other")).is_err());
}
