//! What stock Kruise's validating webhook refuses, beyond what any controller does.

use serde_json::Value;

use crate::api::validate::common;
use crate::api::{IntOrPercent, Kind, Object, SubmittedRollout, TrafficRouting, Validation, ValidationContext};
use crate::problem::Problem;

/// The default of Kruise's `--partition-percent-limit`.
const PARTITION_PERCENT_LIMIT: u32 = 50;

/// What stock Kruise says to a new Rollout.
pub(crate) fn validate(submitted: &SubmittedRollout, context: &ValidationContext) -> Validation {
    let rollout = &submitted.rollout;
    let mut validation = Validation::of(rollout);
    workload_kind(submitted, &mut validation);
    if rollout.spec.strategy.canary.is_some() && rollout.spec.strategy.blue_green.is_some() {
        validation.refuse("spec.strategy", "it has both canary and blueGreen", "remove one");
    }
    common::check(submitted, context, &mut validation);
    // A Rollout that is in a cluster has passed the limit that the cluster's Kruise was given.
    if rollout.metadata.uid.is_empty() {
        partition_limit(submitted, &mut validation);
    }
    if let Some(routing) = rollout.traffic_routing() {
        routers(submitted, routing, &mut validation);
    }
    validation
}

/// The steps that Kruise refuses unless it was given a higher limit.
pub(crate) fn over_default_limit(stored: &Value) -> Vec<Problem> {
    let Ok(submitted) = SubmittedRollout::read(stored) else { return Vec::new() };
    let mut validation = Validation::of(&submitted.rollout);
    partition_limit(&submitted, &mut validation);
    validation.errors
}

fn workload_kind(submitted: &SubmittedRollout, validation: &mut Validation) {
    let (field, workload) = (submitted.workload_field(), &submitted.rollout.spec.workload_ref);
    if workload.is_empty() {
        return;
    }
    let kind = workload.known_kind();
    if kind.and_then(Kind::history).is_none() && kind != Some(Kind::ReplicaSet) {
        let cause = format!("stock Kruise does not run {} of {:?}", workload.kind, workload.api_version);
        let remedy = "use a Deployment or StatefulSet of apps/v1, or a workload of apps.kruise.io";
        validation.refuse(field, cause, remedy);
    } else if submitted.rollout.is_blue_green() && !matches!(kind, Some(Kind::Deployment | Kind::CloneSet)) {
        let cause = format!("stock Kruise does not run blue-green releases of a {}", workload.kind_label());
        validation.refuse(field, cause, "use a Deployment or a CloneSet, or the canary strategy");
    }
}

/// A rollback sends all traffic to the stable pods that are left, so Kruise keeps half of them while it routes.
fn partition_limit(submitted: &SubmittedRollout, validation: &mut Validation) {
    if submitted.rollout.keeps_stable_pods() {
        return;
    }
    for (at, step) in submitted.rollout.steps().iter().enumerate() {
        if let Some(percent) = step.replicas.as_ref().and_then(IntOrPercent::percent)
            && (PARTITION_PERCENT_LIMIT + 1..=100).contains(&percent)
            && step.routes()
        {
            let cause = format!(
                "stock Kruise lets a step that routes traffic replace at most {PARTITION_PERCENT_LIMIT}% of the pods"
            );
            let remedy = "use fewer pods or a count of pods, or let the step route nothing";
            validation.refuse(submitted.replicas_field(at), cause, remedy);
        }
    }
}

fn routers(submitted: &SubmittedRollout, routing: &TrafficRouting, validation: &mut Validation) {
    if routing.ingress.is_none() && routing.gateway.is_none() && routing.custom_network_refs.is_empty() {
        let field = submitted.routing_field("customNetworkRefs");
        validation.refuse(field, "nothing here routes requests", "name a VirtualService, or add ingress or gateway");
    }
    if routing.ingress.as_ref().is_some_and(|ingress| ingress["name"].text().is_empty()) {
        validation.refuse(submitted.routing_field("ingress.name"), "it is empty", "name the Ingress");
    }
    if routing.gateway.as_ref().is_some_and(|gateway| gateway["httpRouteName"].text().is_empty()) {
        validation.refuse(submitted.routing_field("gateway.httpRouteName"), "it is empty", "name the HTTPRoute");
    }
}
