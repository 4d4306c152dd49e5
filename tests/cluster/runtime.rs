//! The controller as a process: how it starts and stops, and what it does when the API server says no.

use serde_json::{Value, json};

use crate::harness::{Cluster, eventually, example, free_port, text};

#[test]
#[ignore = "needs a control plane"]
fn the_controller_starts_stops_and_fails_closed() {
    let cluster = Cluster::bare();
    let url = format!("https://127.0.0.1:{}", free_port());
    let refusal = || cluster.rollscope(&["controller", "--webhook-url", &url]).refused();
    assert!(refusal().contains("no Rollout CRD; run `rollscope install --crds | kubectl apply"));
    let crd = cluster.rollscope(&["install", "--crds"]).ok();
    cluster.install_crds(&crd.replace("additionalParams", "otherParams"));
    assert!(refusal().contains("would drop additionalParams"));
    assert_eq!(cluster.webhooks(), json!([]));

    cluster.install_crds(&crd);
    let controller = cluster.start_controller();
    cluster.install_istio_crds();
    let namespace = cluster.namespace();
    let judge = namespace.deploy(&example());

    drop(controller);
    let touch = json!({"metadata": {"annotations": {"touched": "yes"}}});
    let blocked = namespace.request("PATCH", "Deployment", "web", &touch).unwrap_err().to_string();
    assert!(blocked.contains("hold.rollscope.io"), "{blocked}");
    let mut unrelated = example()["Deployment"].clone();
    unrelated["metadata"]["name"] = json!("unrelated");
    unrelated["spec"]["replicas"] = json!(0);
    let elsewhere = cluster.namespace();
    elsewhere.create(&unrelated);
    elsewhere.patch("Deployment", "unrelated", &touch);

    let mut controller = cluster.start_controller();
    drop(judge);
    cluster.stop_api_server();
    cluster.start_api_server();
    eventually("the new webhook", || namespace.request("PATCH", "Deployment", "web", &touch));
    namespace.set_image("web:2");
    namespace.wait_for_step(1, "StepPaused");

    assert!(controller.terminate().success());
    assert_eq!(cluster.webhooks(), json!([]));
    assert_eq!(cluster.kubectl(&["get", "validatingwebhookconfigurations", "-o=name"], "").ok(), "");
    let conversion = ["get", "crd", "rollouts.rollouts.kruise.io", "-o=jsonpath={.spec.conversion.strategy}"];
    assert_eq!(cluster.kubectl(&conversion, "").ok(), "None");
}

#[test]
#[ignore = "needs a control plane"]
fn a_refused_write_is_told_once_and_tried_again() {
    let namespace = Cluster::shared().namespace();
    let _judge = namespace.deploy(&example());
    let quota = json!({"hard": {"count/replicasets.apps": "1"}, "used": {"count/replicasets.apps": "1"}});
    let spec = json!({"hard": quota["hard"]});
    namespace.create(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "few"}, "spec": spec}));
    namespace.patch("ResourceQuota", "few/status", &json!({"status": quota}));
    let refusals =
        || namespace.events().into_iter().filter(|e| e.starts_with("Warning WriteRefused")).collect::<Vec<_>>();

    namespace.set_image("web:2");
    eventually("a warning", || refusals().pop().ok_or_else(|| namespace.events()));
    let is_explained = |rollout: &Value| text(&rollout["status"]["message"]).contains("exceeded quota");
    let explained = namespace.wait("Rollout", "web", "the refusal in the status", is_explained);
    let attempts = || {
        let log = namespace.cluster.controller_log();
        log.lines().filter(|line| line.contains(&namespace.name) && line.contains("create ReplicaSet")).count()
    };
    let before = attempts();
    eventually("more attempts", || if attempts() >= before + 2 { Ok(()) } else { Err(attempts()) });
    assert_eq!(namespace.get("Rollout", "web"), explained);
    namespace.request("DELETE", "ResourceQuota", "few", &Value::Null).unwrap();
    namespace.wait_for_step(1, "StepPaused");
    assert!(!is_explained(&namespace.get("Rollout", "web")));
    let refusals = refusals();
    assert_eq!(refusals.len(), 1, "{refusals:#?}");
    assert!(
        refusals[0].contains("cannot create ReplicaSet web-") && refusals[0].contains("exceeded quota"),
        "{refusals:?}"
    );
}

#[test]
#[ignore = "needs a control plane"]
fn a_refusal_with_a_semicolon_is_shown_whole_and_not_as_the_fix() {
    const WORDS: &str = "must specify limits.cpu for: app; limits.memory for: app";
    let namespace = Cluster::shared().namespace();
    let _judge = namespace.deploy(&example());
    let (cluster, name) = (namespace.cluster, &namespace.name);
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let creations = json!({
        "apiGroups": ["", "apps"], "apiVersions": ["v1"], "operations": ["CREATE"],
        "resources": ["replicasets", "configmaps"],
    });
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let policy = json!({
        "matchConstraints": {"resourceRules": [creations], "namespaceSelector": here},
        "validations": [{"expression": "false", "message": WORDS}],
    });
    cluster.apply(&[
        object("ValidatingAdmissionPolicy", policy),
        object("ValidatingAdmissionPolicyBinding", json!({"policyName": name, "validationActions": ["Deny"]})),
    ]);
    eventually("the policy", || {
        let probe = cluster.kubectl(&["-n", name, "create", "configmap", "probe", "--dry-run=server"], "");
        if probe.stderr.contains(WORDS) { Ok(()) } else { Err(probe) }
    });

    namespace.set_image("web:2");
    let is_refused = |rollout: &Value| text(&rollout["status"]["message"]).ends_with(WORDS);
    let status = namespace.wait("Rollout", "web", "the refusal in the status", is_refused)["status"].take();
    let problem = &status["rollscope"]["problem"];
    assert_eq!((&status["rollscope"]["stuck"], &problem["object"]["kind"]), (&json!(true), &json!("ReplicaSet")));
    assert!(text(&problem["cause"]).ends_with(WORDS), "{problem}");

    let shown: Value = serde_json::from_str(&namespace.rollscope(&["get", "web", "-o", "json"]).ok()).unwrap();
    let finding = shown["findings"].as_array().unwrap().iter().find(|finding| finding["id"] == "stuck-step").unwrap();
    assert!(text(&finding["message"]).ends_with(WORDS), "{finding}");
    assert_eq!(finding["fix"], "remove the reason for the API server's refusal, and the controller will try again");

    cluster.kubectl(&["delete", "validatingadmissionpolicybinding", name], "").ok();
    namespace.wait_for_step(1, "StepPaused");
    assert_eq!(namespace.get("Rollout", "web")["status"]["rollscope"]["problem"], Value::Null);
}
