//! The two sides of a release: what selects them, their pods and their images.

use std::cmp::Reverse;

use serde_json::Value;

use super::release::{Image, PodView, Side, SideView};
use crate::api::kind::Kind;
use crate::api::object::{Labels, Object, selector_text, selects};
use crate::api::pod::{Pod, count};
use crate::api::rollout::Rollout;
use crate::api::workload;
use crate::release::pod_counts::PodCounts;
use crate::release::routes::Routes;
use crate::release::snapshot::Snapshot;
use crate::release::state::{self, ReleaseState};
use crate::routing::subsets;

/// The revision label of a side's pods, during a release.
fn revision(rollout: &Rollout, side: Side) -> Option<&str> {
    Some(side.revision(state::current(rollout)?)).filter(|revision| !revision.is_empty())
}

pub(crate) fn side_of(rollout: &Rollout, pod: &Pod) -> Option<Side> {
    if state::current(rollout).is_none() {
        return Some(Side::Stable);
    }
    let label = pod.label(rollout.revision_label())?;
    let named = [Side::Stable, Side::Canary].into_iter().find(|side| revision(rollout, *side) == Some(label));
    // Kruise records no stable revision for an Advanced DaemonSet.
    let rest = rollout.spec.workload_ref.known_kind() == Some(Kind::AdvancedDaemonSet);
    named.or(rest.then_some(Side::Stable))
}

fn ready_pods(snapshot: &Snapshot, side: Side) -> impl Iterator<Item = &Pod> {
    snapshot.pods.iter().filter(move |pod| pod.is_ready() && side_of(&snapshot.rollout, pod) == Some(side))
}

/// The name of a side's subset or Service, and what that selects if it exists.
fn selection(snapshot: &Snapshot, routes: &Routes, side: Side) -> Option<(String, Option<Labels>)> {
    let routing = snapshot.rollout.traffic_routing()?;
    if snapshot.rollout.uses_subsets() {
        let target = routes.target(&snapshot.virtual_services).ok()?;
        let name = target.names.of(side);
        return Some((name.to_owned(), subsets::labels(&snapshot.destination_rules, &target, name)));
    }
    let (name, service) = match side {
        Side::Stable => (routing.service.clone(), &snapshot.service),
        Side::Canary => (routing.canary_service(), &snapshot.canary_service),
    };
    Some((name, service.as_ref().map(|service| service["spec"]["selector"].to_labels())))
}

fn wanted(snapshot: &Snapshot, side: Side) -> Option<u32> {
    let rollout = &snapshot.rollout;
    let total = workload::replicas(snapshot.workload.as_ref()?);
    let step = state::current(rollout).and_then(|sub| rollout.step(sub.current_step_index));
    let pods = match (ReleaseState::of(rollout), step) {
        (ReleaseState::Finishing | ReleaseState::Promoting, _) => PodCounts { stable: 0, canary: total },
        (ReleaseState::RollingBack, _) | (_, None) => PodCounts { stable: total, canary: 0 },
        _ if state::awaits_start(rollout) => PodCounts { stable: total, canary: 0 },
        (_, Some(step)) => PodCounts::at_step(rollout, step, total),
    };
    Some(pods.of(side))
}

pub(crate) fn side(snapshot: &Snapshot, routes: &Routes, side: Side) -> SideView {
    let rollout = &snapshot.rollout;
    let (subset, selector) = selection(snapshot, routes, side).unzip();
    let selector = selector.flatten();
    let short = |labels: &Labels| match labels.get(rollout.revision_label()) {
        Some(revision) => revision.clone(),
        None if labels.is_empty() => "every pod".to_owned(),
        None => selector_text(labels),
    };
    SideView {
        subset,
        selects: selector.as_ref().map(short),
        selector,
        revision: revision(rollout, side).map(str::to_owned),
        ready: snapshot.knows_pods().then(|| count(ready_pods(snapshot, side))),
        wanted: wanted(snapshot, side),
    }
}

/// Ready canary pods that stable's selector takes in too, so that they get more than the routes say.
pub(crate) fn canary_pods_in(snapshot: &Snapshot, stable: &SideView) -> u32 {
    let selected = |pod: &&Pod| stable.selector.as_ref().is_some_and(|labels| selects(labels, &pod.metadata.labels));
    count(ready_pods(snapshot, Side::Canary).filter(selected))
}

pub(crate) fn pods(snapshot: &Snapshot) -> Vec<PodView> {
    let view = |pod: &Pod| {
        let trouble = pod.trouble().filter(|_| !pod.is_ready() && pod.metadata.deletion_timestamp.is_none());
        let status = match pod.status.phase.as_str() {
            _ if pod.metadata.deletion_timestamp.is_some() => "Terminating",
            _ if pod.is_ready() => "Ready",
            "" | "Pending" => "Starting",
            "Running" => "Not ready",
            phase => phase,
        };
        PodView {
            name: pod.metadata.name.clone(),
            side: side_of(&snapshot.rollout, pod),
            revision: pod.label(snapshot.rollout.revision_label()).unwrap_or_default().to_owned(),
            ready: pod.is_ready(),
            troubled: trouble.is_some() || status == "Failed",
            status: trouble.unwrap_or_else(|| status.to_owned()),
            restarts: pod.restarts(),
            created: pod.metadata.creation_timestamp,
            node: pod.spec.node_name.clone(),
            sidecar: pod.has_sidecar(),
        }
    };
    let mut pods: Vec<_> = snapshot.pods.iter().map(view).collect();
    pods.sort_by_key(|pod| Reverse(pod.side));
    pods
}

fn containers(template: &Value) -> impl Iterator<Item = &Value> {
    template["spec"]["containers"].items().iter().chain(template["spec"]["initContainers"].items())
}

impl Snapshot {
    /// Stable's pod template and the canary's, where they are known.
    pub(crate) fn templates(&self) -> [Option<Value>; 2] {
        let template = |side| {
            let of_pods = || ready_pods(self, side).next()?.label(self.rollout.revision_label());
            let revision = state::current(&self.rollout).and(revision(&self.rollout, side).or_else(of_pods))?;
            self.history.iter().find(|entry| workload::revision(entry) == revision).map(workload::template)
        };
        // In a rollback the workload holds the stable template again.
        let abandoned = template(Side::Canary).filter(|_| ReleaseState::of(&self.rollout) == ReleaseState::RollingBack);
        [template(Side::Stable), abandoned.or_else(|| self.workload.as_ref().map(workload::template))]
    }
}

pub(crate) fn images(snapshot: &Snapshot) -> Vec<Image> {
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
    } else {
        // As kubectl picks a container, but never the mesh's.
        let named = new.annotation("kubectl.kubernetes.io/default-container");
        images.sort_by_key(|image| (Some(image.container.as_str()) != named, image.container == "istio-proxy"));
        images.truncate(1);
    }
    images
}
