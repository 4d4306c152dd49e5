//! Releases outlive the controller and the API server, and cost nothing while they wait.

use std::time::Duration;

use serde_json::{Value, json};

use crate::app::{App, EACH_STYLE, set_steps};
use crate::harness::{Cluster, Namespace, eventually, text};

/// Most states last milliseconds. This keeps a Rollout in the one that its `stop-at` annotation names.
const GATE: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gate}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [rollouts.kruise.io], apiVersions: [v1beta1], operations: [UPDATE], resources: [rollouts/status]}
  variables:
  - {name: stop, expression: "oldObject.metadata.?annotations[?'stop-at'].orValue('nowhere')"}
  - name: was
    expression: >-
      [oldObject.?status.?canaryStatus.?currentStepState.orValue(''),
       oldObject.?status.?canaryStatus.?finalisingStep.orValue('')]
  - name: now
    expression: >-
      [object.?status.?canaryStatus.?currentStepState.orValue(''),
       object.?status.?canaryStatus.?finalisingStep.orValue('')]
  validations:
  - expression: "!request.dryRun"
    message: the gate is in force
  - expression: "!(variables.stop in variables.was) || variables.stop in variables.now"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gate}
spec: {policyName: gate, validationActions: [Deny]}
"#;

const STATES: [&str; 11] = [
    "BeforeStepUpgrade",
    "StepUpgrade",
    "StepTrafficRouting",
    "StepMetricsAnalysis",
    "StepPaused",
    "StepReady",
    "FinalisingStepRouteTrafficToNew",
    "RestoreStableService",
    "FinalisingStepRouteTrafficToStable",
    "RemoveCanaryService",
    "ResumeWorkload",
];

#[test]
#[ignore = "needs a control plane"]
fn releases_survive_a_restart_of_the_api_server_and_write_nothing_while_they_wait() {
    let cluster = &Cluster::private();
    let controller = cluster.start_controller();
    let namespaces = EACH_STYLE.map(|_| cluster.namespace());
    let mut apps: Vec<_> = namespaces.iter().zip(EACH_STYLE).map(|(at, shape)| App::deploy(at, shape)).collect();
    let ([moving, paused, _idle], [first, second, third]) = (&namespaces, &mut apps[..]) else { unreachable!() };
    moving.set_image("web:2");
    paused.set_image("web:2");
    first.expect(1, "web:2", 1, 20);
    second.expect(1, "web:2", 1, 20);
    paused.set_paused(true);

    let restart = || {
        moving.approve();
        cluster.stop_api_server();
        cluster.start_api_server();
    };
    third.judge.look_away(|| second.judge.look_away(|| first.judge.look_away(restart)));
    first.expect(2, "web:2", 2, 50);
    second.expect(1, "web:2", 1, 20);

    // A new controller looks at every Rollout afresh. A late write of the last move only costs another try.
    let mut controller = Some(controller);
    eventually("a new controller that writes nothing", || {
        controller = None;
        let before = writes(cluster);
        assert!(before.iter().any(|line| line.contains("rollouts")), "{before:#?}");
        controller = Some(cluster.start_controller());
        std::thread::sleep(Duration::from_secs(3));
        let after = writes(cluster);
        if after == before { Ok(()) } else { Err((before, after)) }
    });
    first.complete(2, "web:2");
}

/// The API server's counts of writes to Rollouts and what they route with, even of writes that changed nothing.
fn writes(cluster: &Cluster) -> Vec<String> {
    let metrics = cluster.request("GET", "/metrics", &Value::Null).unwrap();
    let resources =
        ["rollouts", "virtualservices", "destinationrules", "services", "deployments", "statefulsets", "replicasets"];
    let is_counted = |line: &&str| {
        let has = |label, values: &[&str]| values.iter().any(|value| line.contains(&format!(",{label}=\"{value}\"")));
        let is_native = has("group", &["apps"]) && has("subresource", &["status"]);
        has("resource", &resources) && !has("verb", &["GET", "LIST", "WATCH"]) && !is_native
    };
    let requests = text(&metrics).lines().filter(|line| line.starts_with("apiserver_request_total{"));
    requests.filter(is_counted).map(str::to_owned).collect()
}

fn stop_at(namespace: &Namespace, state: Option<&str>) {
    namespace.patch("Rollout", "web", &json!({"metadata": {"annotations": {"stop-at": state}}}));
}

#[test]
#[ignore = "needs a control plane"]
fn releases_survive_a_kill_of_the_controller_in_every_state() {
    let cluster = Cluster::private();
    cluster.kubectl(&["create", "-f", "-"], GATE).ok();
    let mut controller = cluster.start_controller();
    let namespaces = EACH_STYLE.map(|_| cluster.namespace());
    let steps = json!([{"replicas": 2, "traffic": "50%", "pause": {"duration": 1}}]);
    let deploy = |(at, shape)| App::deploy_edited(at, shape, |manifests| set_steps(manifests, steps.clone()));
    let apps: Vec<_> = namespaces.iter().zip(EACH_STYLE).map(deploy).collect();
    eventually("the gate", || match namespaces[0].request("PATCH", "Rollout", "web/status?dryRun=All", &json!({})) {
        Err(refusal) if refusal.to_string().contains("the gate is in force") => Ok(()),
        other => Err(other),
    });
    for namespace in &namespaces {
        stop_at(namespace, Some(STATES[0]));
        namespace.set_image("web:2");
    }
    for (index, state) in STATES.into_iter().enumerate() {
        for namespace in &namespaces {
            namespace.wait("Rollout", "web", state, |rollout| {
                let step = &rollout["status"]["canaryStatus"];
                step["currentStepState"] == state || step["finalisingStep"] == state
            });
        }
        drop(controller);
        for namespace in &namespaces {
            stop_at(namespace, STATES.get(index + 1).copied());
        }
        controller = cluster.start_controller();
    }
    for (namespace, app) in namespaces.iter().zip(apps) {
        namespace.wait_for_end(true);
        app.expect_given_back("web:2");
    }
}
