//! The ReplicaSet controller.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::kubelet::{available_at, new_pod};
use super::{Next, World};
use crate::api::{Kind, Object, Pod, Write, workload};

pub(super) fn delete_pod(world: &World, pod: &Pod) -> Next {
    let stored = world.get(Kind::Pod, &pod.metadata.namespace, &pod.metadata.name);
    Next::Write(stored.cloned().map(Write::Delete).into_iter().collect())
}

pub(super) fn next(world: &World, set: &Value) -> Next {
    let pods: Vec<_> = world.pods_owned_by(set).filter(|pod| !pod.is_leaving()).collect();
    let wanted = if set.is_deleting() { pods.len() } else { workload::replicas(set) as usize };
    if pods.len() < wanted {
        return Write::Create(new_pod(world, set, &set["spec"]["template"], "")).into();
    }
    // The pod that would be missed least: pending, then unready, then the youngest.
    let least = pods.iter().min_by_key(|pod| {
        let age = (Reverse(pod.ready_since()), Reverse(pod.metadata.creation_timestamp));
        (pod.status.phase == "Running", pod.is_ready(), age)
    });
    if let Some(pod) = least.filter(|_| pods.len() > wanted) {
        return delete_pod(world, pod);
    }
    let ready: Vec<_> = pods.iter().filter_map(|pod| available_at(pod, set)).collect();
    let status = json!({
        "replicas": pods.len(),
        "readyReplicas": ready.len(),
        "availableReplicas": ready.iter().filter(|at| **at <= world.now).count(),
        "observedGeneration": set["metadata"]["generation"],
    });
    Next::report(set, status, ready.into_iter().filter(|at| *at > world.now).min())
}
