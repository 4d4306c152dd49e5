//! Whether new pods are held, selected by the Service, and in the mesh.

use serde::Deserialize;
use serde_json::Value;

use crate::api::{Kind, Object, Pod, is_held};
use crate::findings::context::CheckContext;
use crate::problem::{Problem, ProblemId};
use crate::routing::service;
use crate::text;

const INJECT: &str = "sidecar.istio.io/inject";

pub(super) fn check(context: &CheckContext, found: &mut Vec<Problem>) {
    if let Some(service) = &context.snapshot.service
        && let Some(cause) = excluding_selector(context, service)
    {
        let remedy = "select only by labels that every revision has";
        found.push(Problem::new(ProblemId::ServiceExcludesPods, service, format!("it {cause}"), remedy));
    }
    let Some(workload) = &context.snapshot.workload else { return };
    // On a held workload, our controller has set it for a rollback.
    if !is_held(workload) && workload["spec"]["updateStrategy"]["type"] == "OnDelete" {
        let cause = "its updateStrategy is OnDelete, so any pod that is deleted comes back new, whatever the steps say";
        let remedy = "set updateStrategy.type to RollingUpdate";
        found.push(Problem::new(ProblemId::UnheldUpdate, context.workload_name(), cause, remedy));
    }
    // Without Istio no pod has a sidecar, and another finding says so.
    if context.target.is_some() && !context.snapshot.unserved.contains(&Kind::VirtualService) {
        found.extend(no_sidecar(context, &workload["spec"]["template"]));
    }
}

fn excluding_selector(context: &CheckContext, service: &Value) -> Option<String> {
    let selector = service::restore(service)["spec"]["selector"].to_labels();
    let label = context.rollout.revision_label();
    // Stock Kruise pins the Service during a release, and keeps no record of it.
    let is_pinned_by_kruise = context.controller.kruise_writes_routes() && context.rollout.is_releasing();
    if !is_pinned_by_kruise && let Some(revision) = selector.get(label) {
        return Some(format!("selects {label}={revision}, which no later revision has"));
    }
    let unmet = context.unmet_selector(&selector, &context.new_labels()?);
    if unmet.is_some() || !context.rollout.uses_subsets() {
        return unmet;
    }
    context.unmet_selector(&selector, &context.canary_labels()?)
}

fn no_sidecar(context: &CheckContext, template: &Value) -> Option<Problem> {
    let problem =
        |cause: &str, remedy: &str| Problem::new(ProblemId::NoSidecar, context.workload_name(), cause, remedy);
    let is_in_mesh = |pod: &Pod| pod.has_sidecar() || pod.is_ambient();
    let pods = &context.snapshot.pods;
    let outside: Vec<_> = pods.iter().filter(|pod| pod.is_ready() && !is_in_mesh(pod)).collect();
    if let Some(pod) = outside.first() {
        let count = text::count(outside.len(), "pod");
        return Some(problem(
            &format!("no istio-proxy in {count}, such as {}: their requests are not measured", pod.metadata.name),
            "turn on sidecar injection for the namespace and the pod template, and restart the pods",
        ));
    }
    if template.label(INJECT).or(template.annotation(INJECT)) != Some("false") {
        return None;
    }
    if pods.iter().any(Pod::is_ambient) || Pod::deserialize(template).is_ok_and(|pod| is_in_mesh(&pod)) {
        return None;
    }
    Some(problem("its pod template turns injection off: new pods will not be measured", &format!("remove {INJECT}")))
}
