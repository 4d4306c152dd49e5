//! The pods of both sides.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::Timestamp;

use crate::api::{Pod, Rollout, Side};
use crate::release::{Snapshot, side_of};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PodView {
    pub(crate) name: String,
    /// `None` for a pod of a third revision.
    pub(crate) side: Option<Side>,
    pub(crate) revision: String,
    pub(crate) ready: bool,
    /// `Ready`, `Starting`, `Terminating`, or the trouble: `CrashLoopBackOff`.
    pub(crate) status: String,
    pub(crate) troubled: bool,
    pub(crate) restarts: u32,
    pub(crate) created: Option<Timestamp>,
    pub(crate) node: String,
    pub(crate) sidecar: bool,
}

/// Canary first, then by name.
pub(super) fn all(snapshot: &Snapshot) -> Vec<PodView> {
    snapshot.pods.iter().map(|pod| pod_view(&snapshot.rollout, pod)).sorted_by_key(|pod| Reverse(pod.side)).collect()
}

/// The pod's status in a word, and whether that is trouble.
fn status(pod: &Pod) -> (String, bool) {
    if pod.metadata.deletion_timestamp.is_some() {
        return ("Terminating".into(), false);
    }
    if pod.is_ready() {
        return ("Ready".into(), false);
    }
    if let Some(trouble) = pod.trouble() {
        return (trouble, true);
    }
    match pod.status.phase.as_str() {
        "" | "Pending" => ("Starting".into(), false),
        "Running" => ("Not ready".into(), false),
        phase => (phase.into(), phase == "Failed"),
    }
}

fn pod_view(rollout: &Rollout, pod: &Pod) -> PodView {
    let (status, troubled) = status(pod);
    PodView {
        name: pod.metadata.name.clone(),
        side: side_of(rollout, pod),
        revision: pod.label(rollout.revision_label()).unwrap_or_default().to_owned(),
        ready: pod.is_ready(),
        status,
        troubled,
        restarts: pod.restarts(),
        created: pod.metadata.creation_timestamp,
        node: pod.spec.node_name.clone(),
        sidecar: pod.has_sidecar(),
    }
}
