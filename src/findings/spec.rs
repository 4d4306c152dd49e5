//! The Rollout itself, and the objects that it names.

use std::collections::HashSet;

use super::context::CheckContext;
use crate::api::kind::Kind;
use crate::api::rollout::IntOrPercent;
use crate::api::validate::{self, SubmittedRollout, ValidationContext};
use crate::kruise;
use crate::problem::{ObjectName, Problem, ProblemId};

pub(super) fn check(scene: &CheckContext, found: &mut Vec<Problem>) {
    validation(scene, found);
    missing_references(scene, found);
    steps(scene, found);
}

/// What the controller in charge says at admission.
fn validation(scene: &CheckContext, found: &mut Vec<Problem>) {
    let Ok(submitted) = SubmittedRollout::read(&scene.snapshot.stored) else { return };
    let others = scene.neighbours(Kind::Rollout).filter_map(|other| Some(SubmittedRollout::read(other).ok()?.rollout));
    let context = ValidationContext { rollouts: others.collect(), taken: Vec::new() };
    let validation = if scene.controller.kruise_moves_pods() {
        kruise::admission::validate(&submitted, &context)
    } else {
        validate::create(&submitted, &context)
    };
    found.extend(validation.errors);
    found.extend(validation.warnings);
}

fn missing_references(scene: &CheckContext, found: &mut Vec<Problem>) {
    let mut unserved_groups = HashSet::new();
    for (kind, name) in scene.snapshot.lacking().into_iter().filter(|(kind, _)| scene.knows(*kind)) {
        let object = ObjectName::new(kind, name);
        if !scene.snapshot.unserved.contains(&kind) {
            let namespace = &scene.rollout.metadata.namespace;
            let remedy = format!("create it in namespace {namespace}, or correct its name in the Rollout");
            found.push(Problem::new(ProblemId::MissingReference, object, "it does not exist", remedy));
        } else if unserved_groups.insert(kind.names().group) {
            found.push(Problem { object, ..kind.not_served() });
        }
    }
}

fn steps(scene: &CheckContext, found: &mut Vec<Problem>) {
    let rollout = scene.rollout;
    let routes = rollout.traffic_routing().is_some();
    let shares_routing = rollout.strategy().is_some_and(|strategy| !strategy.traffic_routing_ref.is_empty());
    // Without `replicas`, an autoscaler decides.
    let total = scene.snapshot.workload.as_ref().and_then(|workload| workload["spec"]["replicas"].as_i64());
    for (step, index) in rollout.steps().iter().zip(1..) {
        let matches = !step.matches.is_empty();
        // A v1alpha1 weight stands for the pods too, and then traffic does follow it.
        if !routes && !shares_routing && (matches || step.traffic.is_some() && step.traffic != step.replicas) {
            found.push(Problem::new(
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
            found.push(Problem::new(
                ProblemId::NoStablePod,
                scene.rollout_name(),
                format!("step {index} makes {count} of {total} pods new, which leaves none for stable's traffic"),
                "lower the step's replicas, or scale the workload up",
            ));
        }
    }
}
