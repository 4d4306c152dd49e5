//! Reading what stock Kruise leaves in a cluster, from v0.4 on. The tests write its statuses themselves.

use serde_json::{Value, json};

use crate::harness::{Cluster, Namespace, eventually, example, is_ready, text};

const KRUISE: &str = "rollouts.kruise.io";

/// Serves a kind in this one version, with any fields.
fn serve(cluster: &Cluster, kinds: &[(&str, &str, &str)]) {
    let crd = |(group, version, kind): &(&str, &str, &str)| {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let version =
            json!({"name": version, "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
            "spec": {"group": group, "names": {"kind": kind, "plural": plural}, "scope": "Namespaced", "versions": [version]},
        })
    };
    let list = json!({"apiVersion": "v1", "kind": "List", "items": kinds.iter().map(crd).collect::<Value>()});
    cluster.install_crds(&list.to_string());
}

/// Creates an object, named `web` unless it has a name, with its status. Gives its path and the object.
fn put(namespace: &Namespace, api_version: &str, kind: &str, mut object: Value) -> (String, Value) {
    let name = object["metadata"]["name"].as_str().unwrap_or("web").to_owned();
    json_patch::merge(&mut object, &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}));
    let plural = kind.to_lowercase() + if kind == "Ingress" { "es" } else { "s" };
    let collection = format!("/apis/{api_version}/namespaces/{}/{plural}", namespace.name);
    let stored = eventually(kind, || namespace.cluster.request("POST", &collection, &object));
    let path = format!("{collection}/{name}");
    if let Some(status) = object.get("status") {
        namespace.cluster.request("PATCH", &format!("{path}/status"), &json!({"status": status})).unwrap();
    }
    (path, stored)
}

fn waiting(sub_status: &str, stable: &str, canary: &str) -> Value {
    json!({
        "phase": "Progressing", "observedGeneration": 1,
        "conditions": [{"type": "Progressing", "status": "True", "reason": "InRolling"}],
        sub_status: {"stableRevision": stable, "podTemplateHash": canary, "currentStepIndex": 1, "currentStepState": "StepPaused"},
    })
}

fn pod_template(image: &str) -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app", "image": image}]}})
}

/// A workload of three `web:1` pods and one `web:2`, with their revisions. `prefix` is what a pod's label has before the hash.
fn workload(namespace: &Namespace, api_version: &str, kind: &str, label: &str, prefix: &str) -> Value {
    let mut object = json!({"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": pod_template("web:2")}});
    if kind == "DaemonSet" {
        object["status"] = json!({"desiredNumberScheduled": 4});
    } else {
        object["spec"]["replicas"] = json!(4);
    }
    let uid = &put(namespace, api_version, kind, object).1["metadata"]["uid"];
    let owners = json!([{"apiVersion": api_version, "kind": kind, "name": "web", "uid": uid}]);
    for (hash, image, pods) in [("old", "web:1", 3), ("new", "web:2", 1)] {
        let labels = json!({"app": "web", label: format!("{prefix}{hash}")});
        let metadata = |name: String| json!({"name": name, "labels": labels, "ownerReferences": owners});
        let data = json!({"spec": {"template": pod_template(image)}});
        let revision = json!({"metadata": metadata(format!("web-{hash}")), "revision": pods, "data": data});
        put(namespace, "apps/v1", "ControllerRevision", revision);
        for n in 0..pods {
            let (metadata, spec) = (metadata(format!("web-{hash}-{n}")), &pod_template(image)["spec"]);
            namespace.create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
        }
    }
    eventually("Ready pods", || namespace.list("Pod").iter().all(is_ready).then_some(()).ok_or(()));
    namespace.create(&example()["Service"]);
    json!({"apiVersion": api_version, "kind": kind, "name": "web"})
}

fn clone_set(namespace: &Namespace) -> Value {
    workload(namespace, "apps.kruise.io/v1alpha1", "CloneSet", "pod-template-hash", "")
}

fn get(namespace: &Namespace, args: &[&str]) -> Value {
    serde_json::from_str(&namespace.rollscope(&[&["get", "-o", "json"], args].concat()).ok()).unwrap()
}

fn ready_and_wanted(release: &Value) -> Value {
    ["stable", "canary"]
        .map(|side| json!([release[side]["readyPods"], release[side]["wantedPods"]]))
        .into_iter()
        .collect()
}

#[test]
#[ignore = "needs a control plane"]
fn kruise_v0_4_is_read_and_driven_through_v1alpha1() {
    let cluster = Cluster::bare();
    let namespace = cluster.namespace();
    for args in [&["get"][..], &["get", "web"], &["approve", "web", "--yes"]] {
        let refusal = namespace.rollscope(args).refused();
        assert!(refusal.contains("install Kruise Rollouts") && refusal.trim().lines().count() == 1, "{refusal}");
    }
    let alpha = format!("{KRUISE}/v1alpha1");
    serve(
        &cluster,
        &[
            (KRUISE, "v1alpha1", "Rollout"),
            (KRUISE, "v1alpha1", "BatchRelease"),
            ("apps.kruise.io", "v1alpha1", "CloneSet"),
        ],
    );

    let routing = json!({"service": "web", "ingress": {"name": "web"}});
    let canary = json!({"steps": [{"weight": 25}, {"weight": 50}], "trafficRoutings": [routing]});
    let spec = json!({"objectRef": {"workloadRef": clone_set(&namespace)}, "strategy": {"canary": canary}});
    let (path, _) =
        put(&namespace, &alpha, "Rollout", json!({"spec": spec, "status": waiting("canaryStatus", "old", "new")}));
    put(&namespace, &alpha, "Rollout", json!({"metadata": {"name": "odd"}, "spec": {"disabled": "maybe"}}));
    let plan = json!({"batches": [{"canaryReplicas": "25%"}, {"canaryReplicas": "50%"}]});
    let status = json!({"canaryStatus": {"currentBatch": 0, "batchState": "Ready", "updatedReadyReplicas": 1}});
    put(&namespace, &alpha, "BatchRelease", json!({"spec": {"releasePlan": plan}, "status": status}));
    let nginx =
        json!({"nginx.ingress.kubernetes.io/canary": "true", "nginx.ingress.kubernetes.io/canary-weight": "25"});
    for (name, annotations) in [("web", json!({})), ("web-canary", nginx)] {
        let spec = json!({"defaultBackend": {"service": {"name": name, "port": {"number": 80}}}});
        let ingress = json!({"metadata": {"name": name, "annotations": annotations}, "spec": spec});
        put(&namespace, "networking.k8s.io/v1", "Ingress", ingress);
    }

    let (release, rows) = (get(&namespace, &["web"]), get(&namespace, &[])["items"].take());
    assert_eq!(release["canaryPercent"], json!({"planned": 25, "routed": 25, "measured": null}));
    assert_eq!((ready_and_wanted(&release), &release["findings"]), (json!([[3, 3], [1, 1]]), &json!([])));
    let batches = json!([
        {"step": 1, "state": "Ready", "readyPods": 1, "wantedPods": 1},
        {"step": 2, "state": "Pending", "readyPods": null, "wantedPods": 2},
    ]);
    assert_eq!(release["batches"], batches);
    assert_eq!(rows[0]["canaryPercent"], release["canaryPercent"]);
    assert_eq!((&rows[1]["name"], &rows[1]["steps"]), (&json!("odd"), &Value::Null));
    let shown = namespace.rollscope(&["get", "web"]).ok();
    assert!(shown.contains("web:1 -> web:2") && shown.contains("1/1 pod, ready"), "{shown}");
    assert!(namespace.rollscope(&["get", "wbe"]).refused().contains("no Rollout \"wbe\""));

    let reason = |reason, generation| {
        let conditions = json!([{"type": "Progressing", "status": "True", "reason": reason}]);
        json!({"observedGeneration": generation, "conditions": conditions})
    };
    let next_step = json!({"canaryStatus": {"currentStepIndex": 2, "currentStepState": "StepUpgrade"}});
    for (command, field, written, answer) in [
        ("pause", "/spec/strategy/paused", json!(true), reason("Paused", 2)),
        ("resume", "/spec/strategy/paused", json!(false), reason("InRolling", 3)),
        ("approve", "/status/canaryStatus/currentStepState", json!("StepReady"), next_step),
    ] {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                eventually(command, || {
                    let rollout = cluster.request("GET", &path, &Value::Null).unwrap();
                    if rollout.pointer(field) == Some(&written) { Ok(()) } else { Err(rollout) }
                });
                cluster.request("PATCH", &format!("{path}/status"), &json!({"status": answer})).unwrap();
            });
            namespace.rollscope(&[command, "web", "--yes"]).ok();
        });
    }
    assert_eq!(cluster.request("GET", &path, &Value::Null).unwrap()["spec"]["strategy"]["canary"], canary);
}

#[test]
#[ignore = "needs a control plane"]
fn every_workload_and_route_of_kruise_v0_6_is_shown() {
    let cluster = Cluster::bare();
    let (beta, apps, gateways) = (format!("{KRUISE}/v1beta1"), "apps.kruise.io", "gateway.networking.k8s.io");
    let workloads = [(apps, "v1alpha1", "CloneSet"), (apps, "v1beta1", "StatefulSet"), (apps, "v1alpha1", "DaemonSet")];
    serve(&cluster, &[&workloads[..], &[(KRUISE, "v1beta1", "Rollout"), (gateways, "v1beta1", "HTTPRoute")]].concat());
    let steps = json!([{"replicas": "25%", "traffic": "10%"}, {"replicas": "100%"}]);

    let namespace = cluster.namespace();
    let strategy =
        json!({"steps": steps, "trafficRoutings": [{"service": "web", "gateway": {"httpRouteName": "web"}}]});
    let spec = json!({"workloadRef": clone_set(&namespace), "strategy": {"blueGreen": strategy}});
    put(&namespace, &beta, "Rollout", json!({"spec": spec, "status": waiting("blueGreenStatus", "old", "new")}));
    assert!(namespace.rollscope(&["get", "web"]).ok().contains("HTTPRoute web does not exist"));
    let backends = json!([{"name": "web", "weight": 90}, {"name": "web-canary", "weight": 10}]);
    put(
        &namespace,
        &format!("{gateways}/v1beta1"),
        "HTTPRoute",
        json!({"spec": {"rules": [{"backendRefs": backends}]}}),
    );
    let release = get(&namespace, &["web"]);
    assert_eq!((&release["strategy"], &release["canaryPercent"]["routed"]), (&json!("blueGreen"), &json!(10)));
    assert_eq!((ready_and_wanted(&release), &release["findings"]), (json!([[3, 4], [1, 1]]), &json!([])));
    assert_eq!(get(&namespace, &[])["items"][0]["canaryPercent"]["routed"], 10);

    let istio = |kind| json!({"apiVersion": "networking.istio.io/v1alpha3", "kind": kind, "name": "web"});
    let routing = json!({"service": "web", "customNetworkRefs": [istio("VirtualService"), istio("DestinationRule")]});
    let strategy = json!({"canary": {"steps": steps, "trafficRoutings": [routing]}});
    let namespaces = [
        ("apps.kruise.io/v1beta1", "StatefulSet", "web-", "web-old"),
        ("apps.kruise.io/v1alpha1", "DaemonSet", "", ""),
        ("apps/v1", "DaemonSet", "", "old"),
    ]
    .map(|(api_version, kind, prefix, stable)| {
        let namespace = cluster.namespace();
        let workload = workload(&namespace, api_version, kind, "controller-revision-hash", prefix);
        let status = waiting("canaryStatus", stable, &format!("{prefix}new"));
        put(
            &namespace,
            &beta,
            "Rollout",
            json!({"spec": {"workloadRef": workload, "strategy": strategy}, "status": status}),
        );
        assert_eq!(ready_and_wanted(&get(&namespace, &["web"])), json!([[3, 3], [1, 1]]), "{api_version} {kind}");
        assert!(namespace.rollscope(&["get", "web"]).ok().contains("web:1 -> web:2"), "{api_version} {kind}");
        namespace
    });

    let namespace = &namespaces[0];
    let findings = get(namespace, &["web"])["findings"].take();
    assert!(findings[1].is_null() && text(&findings[0]["fix"]).contains("install Istio"), "{findings}");
    serve(&cluster, &[("networking.istio.io", "v1alpha3", "VirtualService")]);
    let to = |host, weight| json!({"destination": {"host": host}, "weight": weight});
    let spec = json!({"hosts": ["web"], "http": [{"route": [to("web", 90), to("web-canary", 10)]}]});
    put(namespace, "networking.istio.io/v1alpha3", "VirtualService", json!({"spec": spec}));
    assert_eq!(get(namespace, &["web"])["canaryPercent"]["routed"], 10);
    assert_eq!(get(namespace, &[])["items"][0]["canaryPercent"]["routed"], 10);
}
