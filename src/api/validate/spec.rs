//! The workload, the strategy and the traffic routing.

use super::{CANARY, ROUTING, SubmittedRollout, Validation, param_field, steps};
use crate::api::convert::{STYLE, TRAFFIC_ROUTING};
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::params::{self, Params};
use crate::api::rollout::{Canary, Rollout, TrafficRouting};

const USE_ISTIO: &str = "name a VirtualService in customNetworkRefs";

pub(super) fn check(written: &SubmittedRollout, neighbours: &[Rollout], faults: &mut Validation) {
    workload(written, neighbours, faults);
    let style = written.alpha.and_then(|alpha| alpha.annotation(STYLE)).unwrap_or_default();
    if !["", "canary", "partition"].iter().any(|known| known.eq_ignore_ascii_case(style)) {
        faults.refuse(written.style_field(), format!("rollscope does not run {style:?}; use canary or partition"));
    }
    let strategy = &written.rollout.spec.strategy;
    if strategy.blue_green.is_some() {
        faults.refuse("spec.strategy.blueGreen", "rollscope does not run blue-green releases; use canary alone");
    } else if strategy.canary.is_none() {
        faults.refuse(CANARY, "it is missing; add it, with its steps");
    }
    let Some(canary) = &strategy.canary else { return };
    steps::check(written, faults);
    if !canary.traffic_routing_ref.is_empty() {
        let field = written.field_or_annotation("trafficRoutingRef", TRAFFIC_ROUTING);
        faults.refuse(field, "rollscope does not run shared TrafficRouting objects; use trafficRoutings");
    }
    if let count @ 2.. = canary.traffic_routings.len() {
        let message = format!("it has {count} entries; keep one, whose customNetworkRefs may name many objects");
        faults.refuse(format!("{CANARY}.trafficRoutings"), message);
    }
    if let Some(routing) = canary.traffic_routings.first() {
        traffic_routing(routing, faults);
        network_refs(canary, routing, faults);
    }
}

fn workload(written: &SubmittedRollout, neighbours: &[Rollout], faults: &mut Validation) {
    let (field, rollout) = (written.workload_field(), &written.rollout);
    let target = &rollout.spec.workload_ref;
    let is_rival = |other: &&Rollout| {
        let theirs = &other.spec.workload_ref;
        other.metadata.name != rollout.metadata.name
            && (theirs.known_kind(), &theirs.name) == (target.known_kind(), &target.name)
    };
    if target.name.is_empty() || target.kind.is_empty() {
        faults.refuse(field, "it names no workload; give its apiVersion, kind and name");
    } else if !matches!(target.known_kind(), Some(Kind::Deployment | Kind::StatefulSet)) {
        let what = format!("{} of {:?}", target.kind, target.api_version);
        faults.refuse(field, format!("rollscope does not run {what}; use a Deployment or StatefulSet of apps/v1"));
    } else if let Some(rival) = neighbours.iter().find(is_rival) {
        let (kind, name, rival) = (&target.kind, &target.name, &rival.metadata.name);
        faults.refuse(field, format!("{kind} {name} already has Rollout {rival}; edit that one, or delete it first"));
    }
}

fn traffic_routing(routing: &TrafficRouting, faults: &mut Validation) {
    if routing.service.is_empty() {
        faults.refuse(format!("{ROUTING}.service"), "it is empty; name the Service in front of the pods");
    }
    if let Some(seconds @ ..0) = routing.grace_period_seconds {
        faults.refuse(format!("{ROUTING}.gracePeriodSeconds"), format!("{seconds} is negative; use 0 or more"));
    }
    for (field, name, value) in [("ingress", "Ingress", &routing.ingress), ("gateway", "Gateway API", &routing.gateway)]
    {
        if value.is_some() {
            faults.refuse(format!("{ROUTING}.{field}"), format!("rollscope does not run {name} routing; {USE_ISTIO}"));
        }
    }
    for problem in Params::read(&routing.additional_params).1 {
        faults.refuse(param_field(&problem.key), problem.message);
    }
    for problem in params::unknown_keys(&routing.additional_params) {
        faults.warn(param_field(&problem.key), problem.message);
    }
}

fn network_refs(canary: &Canary, routing: &TrafficRouting, faults: &mut Validation) {
    for (at, object) in routing.custom_network_refs.iter().enumerate() {
        let field = format!("{ROUTING}.customNetworkRefs[{at}]");
        if !matches!(object.known_kind(), Some(Kind::VirtualService | Kind::DestinationRule)) {
            let (what, remedy) = (&object.kind, "use a VirtualService or DestinationRule of networking.istio.io");
            faults.refuse(field, format!("rollscope does not edit {what} of {:?}; {remedy}", object.api_version));
        } else if object.name.is_empty() {
            faults.refuse(format!("{field}.name"), format!("it is empty; name the {}", object.kind));
        }
    }
    let lacks = |kind| routing.names(kind).next().is_none();
    if lacks(Kind::VirtualService) && routing.ingress.is_none() && routing.gateway.is_none() {
        faults.refuse(format!("{ROUTING}.customNetworkRefs"), "nothing here routes requests; name a VirtualService");
    }
    if lacks(Kind::DestinationRule) && canary.disable_generate_canary_service {
        faults.refuse(
            format!("{CANARY}.disableGenerateCanaryService"),
            "customNetworkRefs names no DestinationRule for the subsets; add one, or remove the flag",
        );
    }
}
