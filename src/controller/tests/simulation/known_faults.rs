//! Faults that the controller still has. Each has an ignored test that fails, and is kept out of the random seeds.
//!
//! When you mend one, remove its `#[ignore]`, and its arms in [`would_show`] if it has any.

use serde_json::json;

use super::app::{App, percent_steps};
use super::fault::FaultKind;
use super::judge::model::Intervention;
use super::runner::Simulation;
use crate::api::{Kind, Write};

/// Whether this fault, just now, would run into one of them.
pub(super) fn would_show(sim: &Simulation, fault: FaultKind) -> bool {
    if sim.is_idle() {
        return false;
    }
    match fault {
        // a_stateful_set_comes_back_from_zero_with_its_stable_pods
        FaultKind::ScaleToZero if sim.app.kind == Kind::StatefulSet => true,
        // a_deployment_that_comes_back_from_zero_to_reset_routes_gets_its_stable_pods
        FaultKind::ScaleToZero if sim.are_routes_turned() => true,
        FaultKind::TurnRoutes if sim.app.replicas() == 0 => true,
        // a_cut_outlasts_repeated_applies_of_the_users_manifests
        FaultKind::Reset | FaultKind::TurnRoutes if sim.judge.has_cut() && sim.resets > 0 => true,
        _ => false,
    }
}

fn web(kind: Kind) -> App {
    App::new(kind, 4, true, percent_steps(&[25, 50]))
}

fn scale_to_zero_and_back(app: App) {
    let mut sim = Simulation::releasing(app, "v2");
    sim.scale(0);
    sim.wait(60);
    sim.scale(4);
    sim.wait(300);
    sim.expect("v1", 3, 75);
    sim.expect("v2", 1, 25);
}

#[test]
fn a_deployment_comes_back_from_zero_with_its_stable_pods() {
    scale_to_zero_and_back(web(Kind::Deployment));
}

#[test]
#[ignore = "known fault: a StatefulSet that is scaled to zero and back has only new pods, and routes to old ones"]
fn a_stateful_set_comes_back_from_zero_with_its_stable_pods() {
    scale_to_zero_and_back(web(Kind::StatefulSet));
}

#[test]
#[ignore = "known fault: with revisionHistoryLimit 0, scaling to zero and back leaves routes to a ReplicaSet that is gone"]
fn a_deployment_with_no_history_comes_back_from_zero_with_its_stable_pods() {
    let mut app = web(Kind::Deployment);
    app.workload["spec"]["revisionHistoryLimit"] = json!(0);
    scale_to_zero_and_back(app);
}

#[test]
#[ignore = "known fault: when only new pods are Ready and the routes are reset, no stable pod is ever made again"]
fn a_deployment_that_comes_back_from_zero_to_reset_routes_gets_its_stable_pods() {
    let mut sim = Simulation::releasing(web(Kind::Deployment), "v2");
    sim.scale(0);
    sim.wait(60);
    sim.turn_routes(true);
    // Kubernetes gives every pod to the newest ReplicaSet.
    sim.scale(4);
    sim.wait(60);
    sim.turn_routes(false);
    sim.wait(600);
    sim.expect("v1", 3, 75);
}

fn cut_release() -> Simulation {
    let mut sim = Simulation::releasing(web(Kind::Deployment).with_routes_to_all_pods(), "v2");
    sim.set_cut(true);
    sim.wait(30);
    sim
}

#[test]
#[ignore = "known fault: the repair of a cut backs off, and meanwhile the user's own routes reach the canary"]
fn a_cut_outlasts_repeated_applies_of_the_users_manifests() {
    let mut sim = cut_release();
    for _ in 0..5 {
        sim.reset(1, true);
        sim.wait(30);
        sim.expect("v2", 1, 0);
    }
}

#[test]
#[ignore = "known fault: `kubectl replace` of the Rollout drops the cut's annotation, and that lifts the cut"]
fn a_cut_outlasts_a_replace_of_the_rollout() {
    let mut sim = cut_release();
    sim.intervene(Intervention::Other, Write::Replace(sim.app.rollout.clone()));
    sim.wait(30);
    sim.expect("v2", 1, 0);
}
