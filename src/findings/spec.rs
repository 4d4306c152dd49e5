//! The Rollout itself, and the objects that it names.

use super::context::CheckContext;
use super::{Finding, ProblemId};
use crate::api::kind::Kind;
use crate::api::rollout::IntOrPercent;
use crate::api::validate::{self, Fault, SubmittedRollout, ValidationContext};

pub(super) fn check(scene: &CheckContext, found: &mut Vec<Finding>) {
    let ingress = scene.rollout.traffic_routing().and_then(|routing| routing.ingress.as_ref());
    let is_istio_class =
        ingress.and_then(|ingress| ingress["classType"].as_str()).is_some_and(|it| it.eq_ignore_ascii_case("istio"));
    if is_istio_class {
        found.push(Finding::new(
            ProblemId::IstioAsIngress,
            scene.rollout_name(),
            "ingress.classType is istio, which is no ingress class here: no VirtualService is ever written",
            "remove ingress, and name the VirtualService in customNetworkRefs",
        ));
    }
    validation(scene, is_istio_class, found);
    let mut unserved = Vec::new();
    for (kind, name) in scene.snapshot.lacking().into_iter().filter(|(kind, _)| scene.knows(*kind)) {
        if let Some(why) = scene.snapshot.unserved.get(&kind) {
            if !unserved.contains(&why) {
                found.push(Finding::from_sentence(
                    ProblemId::MissingReference,
                    format!("{kind} {name}"),
                    why,
                    "install it",
                ));
            }
            unserved.push(why);
            continue;
        }
        let fix =
            format!("create it in namespace {}, or correct its name in the Rollout", scene.rollout.metadata.namespace);
        found.push(Finding::new(ProblemId::MissingReference, format!("{kind} {name}"), "it does not exist", fix));
    }
    steps(scene, found);
}

/// Whether only our controller has this rule.
fn is_our_own(fault: &Fault) -> bool {
    fault.message.starts_with("rollscope does not")
        || ["additionalParams", "customNetworkRefs", "disableGenerate"].iter().any(|it| fault.field.contains(it))
}

pub(super) fn refusal(object: String, fault: &Fault) -> Finding {
    let id = if fault.field.contains("additionalParams") { ProblemId::BadParameter } else { ProblemId::InvalidRollout };
    finding(id, object, fault)
}

fn finding(id: ProblemId, object: String, fault: &Fault) -> Finding {
    let key = fault.field.split_once("additionalParams[").map(|(_, key)| key.trim_end_matches(']'));
    let sentence = format!("{}: {}", key.unwrap_or(&fault.field), fault.message);
    Finding::from_sentence(id, object, &sentence, "correct that field, or remove it")
}

fn validation(scene: &CheckContext, is_istio_class: bool, found: &mut Vec<Finding>) {
    let Ok(written) = SubmittedRollout::read(&scene.snapshot.stored) else { return };
    let rollouts =
        scene.neighbours(Kind::Rollout).filter_map(|other| Some(SubmittedRollout::read(other).ok()?.rollout));
    let faults = validate::create(&written, &ValidationContext { rollouts: rollouts.collect(), taken: Vec::new() });
    let applies =
        |fault: &&Fault| !(scene.stock && is_our_own(fault) || is_istio_class && fault.field.ends_with(".ingress"));
    found.extend(faults.errors.iter().filter(applies).map(|fault| refusal(scene.rollout_name(), fault)));
    for fault in faults.warnings.iter().filter(applies) {
        let id =
            if fault.field.contains("additionalParams") { ProblemId::UnknownParameter } else { ProblemId::EmptyMatch };
        let mut finding = finding(id, scene.rollout_name(), fault);
        finding.fix = finding.fix.replace("the nearest is", "remove it, or write");
        found.push(finding);
    }
}

fn steps(scene: &CheckContext, found: &mut Vec<Finding>) {
    let rollout = scene.rollout;
    let routes = rollout.traffic_routing().is_some();
    let shares_routing = rollout.strategy().is_some_and(|strategy| !strategy.traffic_routing_ref.is_empty());
    // Without `replicas`, an autoscaler decides.
    let total = scene.snapshot.workload.as_ref().and_then(|workload| workload["spec"]["replicas"].as_i64());
    for (step, index) in rollout.steps().iter().zip(1..) {
        let matches = !step.matches.is_empty();
        // A v1alpha1 weight stands for the pods too, and then traffic does follow it.
        if !routes && !shares_routing && (matches || step.traffic.is_some() && step.traffic != step.replicas) {
            found.push(Finding::new(
                ProblemId::TrafficWithoutRouting,
                scene.rollout_name(),
                format!("step {index} routes requests, but with no trafficRoutings they follow the number of pods"),
                "add trafficRoutings, or remove traffic and matches from the steps",
            ));
        }
        if let (Some(IntOrPercent::Count(count)), Some(total @ 1..)) = (&step.replicas, total)
            && *count >= total
            && routes
            && !rollout.keeps_stable_pods()
            && (matches || step.weight().is_some_and(|weight| weight < 100))
        {
            found.push(Finding::new(
                ProblemId::NoStablePod,
                scene.rollout_name(),
                format!("step {index} makes {count} of {total} pods new, which leaves none for stable's traffic"),
                "lower the step's replicas, or scale the workload up",
            ));
        }
    }
}
