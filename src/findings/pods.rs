//! Whether new pods are held, selected by the Service, and in the mesh.

use serde::Deserialize;
use serde_json::Value;

use super::context::CheckContext;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::pod::Pod;
use crate::problem::{Problem, ProblemId};
use crate::routing::service;
use crate::text;

const INJECT: &str = "sidecar.istio.io/inject";

pub(super) fn check(scene: &CheckContext, found: &mut Vec<Problem>) {
    if let Some(service) = &scene.snapshot.service {
        found.extend(selector(scene, service));
    }
    let Some(workload) = &scene.snapshot.workload else { return };
    // Our controller sets it for a rollback.
    if !crate::api::workload::is_held(workload) && workload["spec"]["updateStrategy"]["type"] == "OnDelete" {
        found.push(Problem::new(
            ProblemId::UnheldUpdate,
            scene.workload_name(),
            "its updateStrategy is OnDelete, so any pod that is deleted comes back new, whatever the steps say",
            "set updateStrategy.type to RollingUpdate",
        ));
    }
    // Without Istio no pod has a sidecar, and another finding says so.
    if scene.target.is_some() && !scene.snapshot.unserved.contains(&Kind::VirtualService) {
        found.extend(sidecars(scene, &workload["spec"]["template"]));
    }
}

fn selector(scene: &CheckContext, service: &Value) -> Option<Problem> {
    let selector = service::restore(service)["spec"]["selector"].to_labels();
    let label = scene.rollout.revision_label();
    // Stock Kruise pins the Service during a release, and keeps no record of it.
    let pinned =
        selector.get(label).filter(|_| !(scene.controller.kruise_writes_routes() && scene.rollout.is_releasing()));
    let canary = scene.canary_labels().filter(|_| scene.rollout.uses_subsets());
    let message = (pinned.map(|revision| format!("selects {label}={revision}, which no later revision has")))
        .or_else(|| scene.new_labels().iter().chain(&canary).find_map(|labels| scene.unmet(&selector, labels)))?;
    let fix = "select only by labels that every revision has";
    Some(Problem::new(ProblemId::ServiceExcludesPods, service, format!("it {message}"), fix))
}

fn sidecars(scene: &CheckContext, template: &Value) -> Option<Problem> {
    let pods = &scene.snapshot.pods;
    let is_outside = |pod: &&Pod| pod.is_ready() && !pod.has_sidecar() && !pod.is_ambient();
    let outside: Vec<_> = pods.iter().filter(is_outside).collect();
    let declines = template.label(INJECT).or(template.annotation(INJECT)) == Some("false");
    let joins_otherwise = pods.iter().any(Pod::is_ambient)
        || Pod::deserialize(template).is_ok_and(|pod| pod.has_sidecar() || pod.is_ambient());
    let (message, fix) = if let Some(pod) = outside.first() {
        let count = text::count(outside.len(), "pod");
        let message =
            format!("no istio-proxy in {count}, such as {}: their requests are not measured", pod.metadata.name);
        (message, "turn on sidecar injection for the namespace and the pod template, and restart the pods".to_owned())
    } else if declines && !joins_otherwise {
        ("its pod template turns injection off: new pods will not be measured".to_owned(), format!("remove {INJECT}"))
    } else {
        return None;
    };
    Some(Problem::new(ProblemId::NoSidecar, scene.workload_name(), message, fix))
}
