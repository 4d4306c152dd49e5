//! The pods of both sides, and the images that the release changes.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::Value;

use crate::api::{Object, Pod, Rollout, Side};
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Image {
    pub(crate) container: String,
    /// Stable's image, if it is known to differ.
    pub(crate) from: Option<String>,
    pub(crate) to: String,
}

fn containers(template: &Value) -> impl Iterator<Item = &Value> {
    template["spec"]["containers"].items().iter().chain(template["spec"]["initContainers"].items())
}

/// If the release changes none, the main container's.
pub(super) fn changed_images(snapshot: &Snapshot) -> Vec<Image> {
    let [old, new] = snapshot.templates().map(Option::unwrap_or_default);
    let image = |container: &Value| {
        let before = containers(&old).find(|before| before["name"] == container["name"]);
        let from = before.map(|before| &before["image"]).filter(|from| **from != container["image"]);
        Image {
            container: container["name"].text().to_owned(),
            from: from.map(|from| from.text().to_owned()),
            to: container["image"].text().to_owned(),
        }
    };
    let mut images: Vec<_> = containers(&new).map(image).collect();
    if images.iter().any(|image| image.from.is_some()) {
        images.retain(|image| image.from.is_some());
        return images;
    }
    // As kubectl picks a container, but never the mesh's.
    let named = new.annotation("kubectl.kubernetes.io/default-container");
    images.sort_by_key(|image| (Some(image.container.as_str()) != named, image.container == "istio-proxy"));
    images.truncate(1);
    images
}
