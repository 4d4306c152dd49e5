//! A stand-in kubelet. No container runs: a pod turns Ready soon after it is created, unless its image's name holds
//! `crash` (never) or `slow` (after five seconds).

use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use kube::runtime::watcher::Event;
use serde_json::{Value, json};

use super::api::{Api, collection};
use super::{image, items, name, text};

pub(super) async fn run(api: Api) {
    let mut events = pin!(api.watch("Pod", None));
    while let Some(event) = events.next().await {
        if let Event::Apply(pod) | Event::InitApply(pod) = event
            && pod.data["status"]["phase"] == "Pending"
        {
            tokio::spawn(start(api.clone(), json!(pod)));
        }
    }
}

async fn start(api: Api, pod: Value) {
    let path = format!("{}/{}/status", collection("Pod", text(&pod["metadata"]["namespace"])), name(&pod));
    let delay = Duration::from_millis(if image(&pod).contains("slow") { 5000 } else { 200 });
    // An answer is final: if the pod has changed, the watch brings it again. No answer is a restarting API server.
    for _ in 0..300 {
        tokio::time::sleep(delay).await;
        let mut patch = status(&pod, !image(&pod).contains("crash"));
        patch["metadata"] = json!({"resourceVersion": pod["metadata"]["resourceVersion"]});
        match api.send("PATCH", &path, &patch).await {
            Ok(_) => return,
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => return,
            Err(_) => {}
        }
    }
}

/// The patch that makes a pod Ready, or crash-looping.
pub(super) fn status(pod: &Value, ready: bool) -> Value {
    let now = Timestamp::now().strftime("%FT%TZ").to_string();
    let statuses = |containers: &Value, up: bool| -> Vec<Value> {
        let state = match up {
            true => json!({"running": {"startedAt": now}}),
            false => json!({"waiting": {"reason": "CrashLoopBackOff"}}),
        };
        let status = |container: &Value| {
            json!({
                "name": container["name"], "image": container["image"], "imageID": "",
                "ready": up, "started": up, "restartCount": 0, "state": state,
            })
        };
        items(containers).iter().map(status).collect()
    };
    json!({"status": {
        "phase": "Running",
        "podIP": "127.0.0.1",
        "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }, "lastTransitionTime": now}],
        "containerStatuses": statuses(&pod["spec"]["containers"], ready),
        "initContainerStatuses": statuses(&pod["spec"]["initContainers"], true),
    }})
}
