//! A stand-in kubelet. No container runs: a pod turns Ready soon after it is created, unless its image's name holds
//! `crash` (never) or `slow` (after five seconds). A pod with the annotation `room-for: N` waits while N of its
//! namespace run, as for a GPU. A pod on a node takes a moment to terminate.

use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use kube::runtime::watcher::Event;
use serde_json::{Value, json};

use super::api::{Api, collection};
use super::{image, items, name, text};

const MOMENT: Duration = Duration::from_millis(200);
const ATTEMPTS: u32 = 600;

pub(super) async fn run(api: Api) {
    let mut events = pin!(api.watch("Pod", None));
    while let Some(event) = events.next().await {
        let (Event::Apply(pod) | Event::InitApply(pod)) = event else { continue };
        if pod.metadata.deletion_timestamp.is_some() {
            tokio::spawn(stop(api.clone(), json!(pod)));
        } else if pod.data["status"]["phase"] == "Pending" {
            tokio::spawn(start(api.clone(), json!(pod)));
        }
    }
}

fn neighbours(pod: &Value) -> String {
    collection("Pod", text(&pod["metadata"]["namespace"]))
}

/// An answer is final: if the pod has changed, the watch brings it again. No answer is a restarting API server.
async fn is_answered(api: &Api, method: &str, path: &str, body: &Value) -> bool {
    match api.send(method, path, body).await {
        Err(kube::Error::Api(status)) => matches!(status.code, 404 | 409),
        reply => reply.is_ok(),
    }
}

async fn stop(api: Api, pod: Value) {
    let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}});
    for _ in 0..ATTEMPTS {
        tokio::time::sleep(MOMENT).await;
        if is_answered(&api, "DELETE", &format!("{}/{}", neighbours(&pod), name(&pod)), &options).await {
            return;
        }
    }
}

async fn has_room(api: &Api, pod: &Value) -> bool {
    let Ok(room) = text(&pod["metadata"]["annotations"]["room-for"]).parse::<usize>() else { return true };
    let running = |list: Value| items(&list["items"]).iter().filter(|pod| pod["status"]["phase"] == "Running").count();
    api.send("GET", &neighbours(pod), &Value::Null).await.is_ok_and(|list| running(list) < room)
}

async fn start(api: Api, pod: Value) {
    let path = format!("{}/{}/status", neighbours(&pod), name(&pod));
    let delay = if image(&pod).contains("slow") { Duration::from_secs(5) } else { MOMENT };
    for _ in 0..ATTEMPTS {
        tokio::time::sleep(delay).await;
        let mut patch = status(&pod, !image(&pod).contains("crash"));
        patch["metadata"] = json!({"resourceVersion": pod["metadata"]["resourceVersion"]});
        if has_room(&api, &pod).await && is_answered(&api, "PATCH", &path, &patch).await {
            return;
        }
    }
}

/// The patch that makes a pod Ready, or crash-looping.
pub(crate) fn status(pod: &Value, ready: bool) -> Value {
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
