//! Many applications, twenty to a namespace. Every tenth is the one that releases.

use std::ops::Range;
use std::sync::LazyLock;
use std::thread;

use serde_json::{Value, json};

use crate::harness::{Cluster, Manifests, Namespace, example, text};

const PER_NAMESPACE: usize = 20;
/// One point under the plan, so that the screen tells the routed share from the planned one.
pub(crate) const ROUTED: u64 = 19;

pub(crate) struct App<'a> {
    pub(crate) namespace: Namespace<'a>,
    pub(crate) name: String,
    pub(crate) is_releasing: bool,
}

/// The tests' example under another name.
pub(crate) fn named(name: &str) -> Manifests {
    static EXAMPLE: LazyLock<String> = LazyLock::new(|| json!(example()).to_string());
    serde_json::from_str(&EXAMPLE.replace("\"web\"", &format!("\"{name}\""))).unwrap()
}

/// Does something for each application, a few namespaces at once.
pub(crate) fn for_each(cluster: &Cluster, numbers: Range<usize>, work: impl Fn(App) + Sync) {
    const THREADS: usize = 4;
    thread::scope(|scope| {
        for thread in 0..THREADS {
            let (mine, work) = (numbers.clone().filter(move |n| n / PER_NAMESPACE % THREADS == thread), &work);
            scope.spawn(move || mine.for_each(|number| work(App::numbered(cluster, number))));
        }
    });
}

/// Rollouts and their VirtualServices, as a controller would have left them. The list reads nothing else.
pub(crate) fn add_listed(cluster: &Cluster, numbers: Range<usize>) {
    for_each(cluster, numbers, |app| {
        let mut manifests = app.manifests();
        manifests.retain(|kind, _| matches!(kind.as_str(), "Rollout" | "VirtualService"));
        if app.is_releasing {
            manifests.get_mut("VirtualService").unwrap()["spec"] = app.routes(ROUTED);
        }
        app.create(&manifests);
        app.set_state(if app.is_releasing { "StepPaused" } else { "Completed" });
    });
}

impl<'a> App<'a> {
    pub(crate) fn numbered(cluster: &'a Cluster, number: usize) -> App<'a> {
        let namespace = Namespace { cluster, name: format!("team-{:03}", number / PER_NAMESPACE) };
        App { namespace, name: format!("app-{number:05}"), is_releasing: number.is_multiple_of(10) }
    }

    /// With a sidecar, and pods of a usual size.
    pub(crate) fn manifests(&self) -> Manifests {
        let mut manifests = named(&self.name);
        let env: Vec<_> = (0..20).map(|n| json!({"name": format!("OPTION_{n}"), "value": "x".repeat(20)})).collect();
        manifests.get_mut("Deployment").unwrap()["spec"]["template"]["spec"]["containers"] = json!([
            {"name": "app", "image": "web:1", "env": env},
            {"name": "istio-proxy", "image": "proxy:1", "env": env},
        ]);
        manifests
    }

    pub(crate) fn create(&self, manifests: &Manifests) {
        // It is there already for all but the first of its applications.
        let namespace = json!({"metadata": {"name": self.namespace.name}});
        self.namespace.cluster.request("POST", "/api/v1/namespaces", &namespace).ok();
        for object in manifests.values() {
            self.namespace.create(object);
        }
    }

    /// A VirtualService's spec.
    pub(crate) fn routes(&self, canary: u64) -> Value {
        let to = |subset, weight| json!({"destination": {"host": self.name, "subset": subset}, "weight": weight});
        json!({"hosts": [self.name], "http": [{"route": [to("stable", 100 - canary), to("canary", canary)]}]})
    }

    /// Writes the status of step 1 in this state, or of a release that is `Completed`.
    pub(crate) fn set_state(&self, state: &str) {
        let (phase, is_progressing, reason, step) = match state {
            "Completed" => ("Healthy", "False", "Completed", 3),
            _ => ("Progressing", "True", "InRolling", 1),
        };
        let then = "2026-01-01T00:00:00Z";
        let status = json!({
            "phase": phase, "observedGeneration": 1, "currentStepIndex": step, "currentStepState": state,
            "conditions": [{
                "type": "Progressing", "status": is_progressing, "reason": reason, "message": "",
                "lastTransitionTime": then,
            }],
            "canaryStatus": {
                "currentStepIndex": step, "nextStepIndex": step + 1, "currentStepState": state, "finalisingStep": "",
                "stableRevision": "aaaaaaaaa", "podTemplateHash": "bbbbbbbbb", "canaryRevision": "ccccccccc",
                "canaryReplicas": 1, "canaryReadyReplicas": 1, "lastUpdateTime": then,
            },
        });
        self.namespace.patch("Rollout", &format!("{}/status", self.name), &json!({"status": status}));
    }

    /// Waits until the pods are Ready and our controller knows the Rollout.
    pub(crate) fn wait_until_idle(&self) {
        let is_ready = |workload: &Value| workload["status"]["readyReplicas"] == workload["spec"]["replicas"];
        self.namespace.wait("Deployment", &self.name, "its pods", is_ready);
        self.namespace.wait("Rollout", &self.name, "phase Healthy", |r| text(&r["status"]["phase"]) == "Healthy");
    }

    pub(crate) fn release(&self) {
        self.namespace.set_image_of("Deployment", &self.name, "web:2");
    }

    pub(crate) fn wait_for_approval(&self) {
        let waits = |rollout: &Value| rollout["status"]["canaryStatus"]["currentStepState"] == "StepPaused";
        self.namespace.wait("Rollout", &self.name, "step 1", waits);
    }
}
