//! One test's namespace. The shorthands take the release to be named `web`, as in [`example`].

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::api::collection;
use super::judge::Judge;
use super::{Cluster, Outcome, eventually, image, is_ready, items, kubelet, name, text};

/// Objects by their kind.
pub(crate) type Manifests = BTreeMap<String, Value>;

/// A release in subset mode, to edit and then [`Namespace::deploy`]: four pods of `web:1`, and steps of 20%, 50% and all.
pub(crate) fn example() -> Manifests {
    let objects: Vec<Value> = serde_saphyr::from_multiple(include_str!("example.yaml")).unwrap();
    objects.into_iter().map(|object| (text(&object["kind"]).to_owned(), object)).collect()
}

pub(crate) struct Namespace<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) name: String,
}

impl Cluster {
    pub(crate) fn namespace(&self) -> Namespace<'_> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        self.namespace_named(format!("test-{:03}", COUNT.fetch_add(1, Ordering::Relaxed)))
    }

    pub(crate) fn namespace_named(&self, name: String) -> Namespace<'_> {
        self.request("POST", "/api/v1/namespaces", &json!({"metadata": {"name": name}})).unwrap();
        Namespace { cluster: self, name }
    }
}

impl Namespace<'_> {
    /// `name` may end in a subresource, as `web/status` does.
    pub(crate) fn request(&self, method: &str, kind: &str, name: &str, body: &Value) -> kube::Result<Value> {
        let path = format!("{}/{name}", collection(kind, &self.name));
        self.cluster.request(method, path.trim_end_matches('/'), body)
    }

    #[track_caller]
    pub(crate) fn create(&self, object: &Value) -> Value {
        self.request("POST", text(&object["kind"]), "", object).unwrap()
    }

    /// `null` if there is none.
    #[track_caller]
    pub(crate) fn get(&self, kind: &str, name: &str) -> Value {
        // An API server that has just started refuses lists until its caches are full.
        eventually(&format!("{kind} {name}"), || match self.request("GET", kind, name, &Value::Null) {
            Err(kube::Error::Api(status)) if status.code == 404 && !name.is_empty() => Ok(Value::Null),
            reply => reply,
        })
    }

    pub(crate) fn list(&self, kind: &str) -> Vec<Value> {
        items(&self.get(kind, "")["items"]).to_vec()
    }

    /// A JSON patch if it is a list, and else a merge patch.
    #[track_caller]
    pub(crate) fn patch(&self, kind: &str, name: &str, patch: &Value) -> Value {
        self.request("PATCH", kind, name, patch).unwrap()
    }

    /// Runs the built binary in this namespace.
    pub(crate) fn rollscope(&self, args: &[&str]) -> Outcome {
        self.cluster.rollscope(&[&["-n", &self.name], args].concat())
    }

    /// Runs kubectl in this namespace, with objects on its standard input.
    pub(crate) fn kubectl<'v>(&self, args: &[&str], objects: impl IntoIterator<Item = &'v Value>) -> Outcome {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)});
        self.cluster.kubectl(&[&["-n", &self.name], args].concat(), &list.to_string())
    }

    /// Waits until an object, or `null` for none, meets a condition.
    #[track_caller]
    pub(crate) fn wait(&self, kind: &str, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || {
            let object = self.get(kind, name);
            if holds(&object) { Ok(object) } else { Err(format!("{} {}", object["status"], object["spec"])) }
        })
    }

    /// Creates a release, waits until it is idle with every pod Ready, and starts to judge it.
    pub(crate) fn deploy(&self, manifests: &Manifests) -> Judge<'_> {
        for object in manifests.values() {
            self.create(object);
        }
        self.wait_until_idle(text(&manifests["Rollout"]["spec"]["workloadRef"]["kind"]));
        Judge::start(self)
    }

    /// Waits until a new workload has every pod Ready, and a change to it would start a release.
    pub(crate) fn wait_until_idle(&self, kind: &str) {
        self.wait(kind, "web", "the first pods", |w| w["status"]["readyReplicas"] == w["spec"]["replicas"]);
        self.wait("Rollout", "web", "phase Healthy", |rollout| rollout["status"]["phase"] == "Healthy");
        // The API server learns of a new webhook a moment after storing it.
        eventually("the webhook to hold a change", || {
            let changed =
                self.request("PATCH", kind, "web?dryRun=All", &image_patch("probe")).map_err(|e| e.to_string())?;
            let held = changed["metadata"]["annotations"].get("rollouts.kruise.io/in-progressing");
            held.map(drop).ok_or_else(|| changed["metadata"].to_string())
        });
    }

    /// Changes the image of the workload that the Rollout names.
    pub(crate) fn set_image(&self, image: &str) -> Value {
        self.set_image_of(text(&self.get("Rollout", "web")["spec"]["workloadRef"]["kind"]), "web", image)
    }

    pub(crate) fn set_image_of(&self, kind: &str, name: &str, image: &str) -> Value {
        self.patch(kind, name, &image_patch(image))
    }

    /// Pauses or resumes, and waits until a running release has followed.
    pub(crate) fn set_paused(&self, paused: bool) {
        self.patch("Rollout", "web", &json!({"spec": {"strategy": {"paused": paused}}}));
        let is_paused = |r: &Value| items(&r["status"]["conditions"]).iter().any(|c| c["reason"] == "Paused");
        self.wait("Rollout", "web", &format!("paused: {paused}"), |rollout| is_paused(rollout) == paused);
    }

    /// Waits until the release is at a step, in a state such as `StepPaused`.
    #[track_caller]
    pub(crate) fn wait_for_step(&self, index: u32, state: &str) -> Value {
        self.wait("Rollout", "web", &format!("step {index} in {state}"), |rollout| {
            let (phase, step) = (&rollout["status"]["phase"], &rollout["status"]["canaryStatus"]);
            phase == "Progressing" && step["currentStepIndex"] == index && step["currentStepState"] == state
        })
    }

    /// Waits until the release has ended, in success or in a rollback.
    #[track_caller]
    pub(crate) fn wait_for_end(&self, succeeded: bool) -> Value {
        let status = if succeeded { "True" } else { "False" };
        self.wait("Rollout", "web", &format!("Succeeded={status}"), |rollout| {
            rollout["status"]["phase"] == "Healthy"
                && items(&rollout["status"]["conditions"])
                    .iter()
                    .any(|c| c["type"] == "Succeeded" && c["status"] == status)
        })
    }

    /// Waits until these are all the pods, each Ready: a count for each image.
    #[track_caller]
    pub(crate) fn wait_for_pods(&self, wanted: &[(&str, usize)]) {
        eventually(&format!("the pods {wanted:?}"), || {
            let pods: Vec<_> = self.list("Pod").iter().map(|pod| (image(pod).to_owned(), is_ready(pod))).collect();
            let ready = |image: &str| pods.iter().filter(|pod| pod.0 == image && pod.1).count();
            let total: usize = wanted.iter().map(|(_, count)| count).sum();
            if pods.len() == total && wanted.iter().all(|(image, n)| ready(image) == *n) { Ok(()) } else { Err(pods) }
        });
    }

    pub(crate) fn approve(&self) {
        self.approve_rollout("web");
    }

    /// Approves as `kubectl kruise rollout approve` does.
    pub(crate) fn approve_rollout(&self, name: &str) {
        let approval = json!({"status": {"canaryStatus": {"currentStepState": "StepReady"}}});
        self.patch("Rollout", &format!("{name}/status"), &approval);
    }

    /// Makes the running pods of an image crash, or recover.
    pub(crate) fn set_ready(&self, of_image: &str, ready: bool) {
        for pod in self.list("Pod").iter().filter(|pod| image(pod) == of_image) {
            self.patch("Pod", &format!("{}/status", name(pod)), &kubelet::status(pod, ready));
        }
    }

    /// Where the VirtualService's last `http` rule sends requests: weights by subset, or by host where there is none.
    pub(crate) fn weights(&self) -> Value {
        let service = self.get("VirtualService", "web");
        let routes = items(&items(&service["spec"]["http"]).last().unwrap()["route"]);
        let entry = |route: &Value| {
            let to = route["destination"].get("subset").unwrap_or(&route["destination"]["host"]);
            (text(to).to_owned(), if routes.len() == 1 { 100 } else { route["weight"].as_u64().unwrap_or(0) })
        };
        routes.iter().map(entry).filter(|(_, weight)| *weight > 0).collect()
    }

    #[track_caller]
    pub(crate) fn wait_for_weights(&self, wanted: &Value) {
        eventually(&format!("the weights {wanted}"), || {
            let weights = self.weights();
            if weights == *wanted { Ok(()) } else { Err(weights) }
        });
    }

    /// The Events of Rollouts, as `Type Reason: message`.
    pub(crate) fn events(&self) -> Vec<String> {
        let line = |e: &Value| format!("{} {}: {}", text(&e["type"]), text(&e["reason"]), text(&e["message"]));
        self.list("Event").iter().filter(|event| event["involvedObject"]["kind"] == "Rollout").map(line).collect()
    }
}

impl Drop for Namespace<'_> {
    fn drop(&mut self) {
        if let Some(controller) = self.cluster.controller.as_ref().filter(|_| std::thread::panicking()) {
            let log = controller.log();
            let lines: Vec<_> = log.lines().filter(|line| line.contains(&self.name)).collect();
            eprintln!(
                "The controller's log for {}:\n{}",
                self.name,
                lines[lines.len().saturating_sub(80)..].join("\n")
            );
        }
    }
}

fn image_patch(image: &str) -> Value {
    json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}])
}
