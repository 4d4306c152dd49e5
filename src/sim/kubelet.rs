//! A pod's life: scheduled, injected with a sidecar, started, stopped.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Next, World, after, dependent, stamp, with};
use crate::api::{Kind, Object, Pod, Write};

pub(super) const TERMINATION_SECONDS: i64 = 2;
/// Seconds after its first crash at which a container is restarted. The count then rests, so that a world can too.
const RESTARTS: [i64; 6] = [10, 30, 70, 150, 310, 610];
const NODES: u64 = 6;

/// How the pods of an image behave.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Image {
    /// From a pod's creation until it is Ready.
    pub(crate) start_seconds: i64,
    /// It is never Ready.
    pub(crate) crashes: bool,
}

impl Default for Image {
    fn default() -> Image {
        Image { start_seconds: 3, crashes: false }
    }
}

/// A pod as it is after scheduling and injection. Without a name it gets a generated one.
pub(super) fn new_pod(world: &World, owner: &Value, template: &Value, name: &str) -> Value {
    let mut pod = dependent(owner, Kind::Pod, name, &template["metadata"]["labels"]);
    pod.set(&["metadata", "generateName"], format!("{}-", owner.name()));
    pod.set(&["metadata", "annotations"], template["metadata"]["annotations"].clone());
    pod.set(&["spec"], template["spec"].clone());
    pod.set(&["spec", "nodeName"], format!("node-{}", world.version % NODES + 1));
    let sidecar = json!({"name": "istio-proxy", "image": "example.com/proxyv2:1", "restartPolicy": "Always"});
    let others = template["spec"]["initContainers"].items().iter().filter(|c| c["name"] != "istio-proxy").cloned();
    pod.set(&["spec", "initContainers"], std::iter::once(sidecar).chain(others).collect::<Value>());
    pod
}

/// When a Ready pod comes to count as available to its workload.
pub(super) fn available_at(pod: &Pod, workload: &Value) -> Option<Timestamp> {
    Some(after(pod.ready_since()?, super::count(&workload["spec"]["minReadySeconds"])))
}

pub(super) fn next(world: &World, object: &Value, pod: &Pod) -> Next {
    let now = world.now;
    match pod.metadata.deletion_timestamp {
        Some(end) if end > now => return Next::Sleep(Some(end)),
        Some(_) => return Write::Delete(with(object, &["metadata", "deletionGracePeriodSeconds"], 0)).into(),
        None if pod.is_leaving() => return Next::Sleep(None),
        None => {}
    }
    let container = pod.spec.containers.first().cloned().unwrap_or_default();
    let image = world.images.get(&container.image).copied().unwrap_or_default();
    let started = after(pod.metadata.creation_timestamp.unwrap_or(now), image.start_seconds);
    let (phase, state, restarts, alarm) = if now < started {
        ("Pending", json!({"waiting": {"reason": "PodInitializing"}}), 0, Some(started))
    } else if image.crashes {
        let times = RESTARTS.map(|seconds| after(started, seconds));
        let past = times.partition_point(|at| *at <= now);
        ("Running", json!({"waiting": {"reason": "CrashLoopBackOff"}}), past, times.get(past).copied())
    } else {
        ("Running", json!({"running": {"startedAt": stamp(started)}}), 0, None)
    };
    let ready = state.get("running").is_some();
    let since = pod.status.conditions.first().filter(|_| ready == pod.is_ready()).and_then(|c| c.last_transition_time);
    let status = json!({
        "phase": phase,
        "conditions": [{
            "type": "Ready",
            "status": if ready { "True" } else { "False" },
            "lastTransitionTime": stamp(since.unwrap_or(now)),
        }],
        "containerStatuses": [{"name": container.name, "ready": ready, "restartCount": restarts, "state": state}],
    });
    Next::report(object, status, alarm)
}
