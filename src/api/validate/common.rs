//! The rules for the workload and the traffic routing that hold under any controller.

use super::steps;
use super::submitted::SubmittedRollout;
use super::validation::{Validation, ValidationContext};
use crate::api::convert::STYLE;
use crate::api::object::Object;
use crate::api::rollout::{Rollout, TrafficRouting};
use crate::problem::ProblemId;

pub(crate) fn check(submitted: &SubmittedRollout, context: &ValidationContext, validation: &mut Validation) {
    workload(submitted, &context.rollouts, validation);
    let style = submitted.alpha.and_then(|alpha| alpha.annotation(STYLE)).unwrap_or_default();
    if !["", "canary", "partition"].iter().any(|known| known.eq_ignore_ascii_case(style)) {
        validation.refuse(submitted.style_field(), format!("{style:?} is not valid"), "use canary or partition");
    }
    let Some(strategy) = submitted.rollout.strategy() else {
        return validation.refuse("spec.strategy.canary", "it is missing", "add it, with its steps");
    };
    steps::check(submitted, validation);
    if let count @ 2.. = strategy.traffic_routings.len() {
        let remedy = "keep one, whose customNetworkRefs may name many objects";
        validation.refuse(submitted.strategy_field("trafficRoutings"), format!("it has {count} entries"), remedy);
    }
    if let Some(routing) = strategy.traffic_routings.first() {
        traffic_routing(submitted, routing, validation);
    }
}

fn workload(submitted: &SubmittedRollout, others: &[Rollout], validation: &mut Validation) {
    let (field, rollout) = (submitted.workload_field(), &submitted.rollout);
    let workload = &rollout.spec.workload_ref;
    if workload.is_empty() {
        return validation.refuse(field, "it names no workload", "give its apiVersion, kind and name");
    }
    for other in others.iter().filter(|other| other.metadata.name != rollout.metadata.name) {
        let theirs = &other.spec.workload_ref;
        if theirs.known_kind() == workload.known_kind() && theirs.name == workload.name {
            let cause = format!("{} already has Rollout {}", workload.object_name(), other.metadata.name);
            return validation.refuse(field, cause, "edit that one, or delete it first");
        }
    }
}

fn traffic_routing(submitted: &SubmittedRollout, routing: &TrafficRouting, validation: &mut Validation) {
    if routing.service.is_empty() {
        validation.refuse(submitted.routing_field("service"), "it is empty", "name the Service in front of the pods");
    }
    if let Some(seconds @ ..0) = routing.grace_period_seconds {
        let field = submitted.routing_field("gracePeriodSeconds");
        validation.refuse(field, format!("{seconds} is negative"), "use 0 or more");
    }
    if routing.names_istio_as_ingress() {
        validation.add_error(validation.problem(
            ProblemId::IstioAsIngress,
            submitted.routing_field("ingress"),
            "its classType is istio, which Kruise does not know, so no VirtualService is ever written",
            "remove ingress, and name the VirtualService in customNetworkRefs",
        ));
    }
}
