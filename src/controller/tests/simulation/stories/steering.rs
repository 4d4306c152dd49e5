//! What an operator does to a release.

use super::*;

#[test]
fn a_paused_release_rolls_back_to_the_stable_revision_not_the_previous() {
    for app in every_kind() {
        let mut sim = Simulation::releasing(app, "v2");
        sim.release("v3");
        sim.wait(100);
        sim.expect("v2", 0, 0);
        sim.expect("v3", 2, 20);
        sim.set_paused(true);
        sim.roll_back();
        sim.end();
        sim.expect("v1", 10, 100);
        assert_eq!(sim.status().succeeded(), Some(false));
    }
}

#[test]
fn a_cut_takes_no_time_and_keeps_pods_and_step() {
    for app in every_kind() {
        let mut sim = Simulation::releasing(app, "v2");
        sim.set_cut(true);
        sim.wait(0);
        sim.expect("v2", 2, 0);
        sim.wait(100);
        assert!(sim.status().rollscope.unwrap().cut && sim.awaits_approval());
        sim.set_cut(false);
        sim.wait(20);
        sim.expect("v2", 2, 20);
    }
}

#[test]
fn a_cut_is_refused_when_no_stable_pod_is_ready() {
    let mut sim = Simulation::releasing(web(), "v2");
    sim.set_crashing("v1", true);
    sim.wait(5);
    sim.set_cut(true);
    sim.wait(5);
    sim.expect("v2", 2, 20);
    assert_eq!(sim.get(Kind::Rollout).unwrap().annotation(keys::CUT), None);
    assert!(sim.events.iter().any(|event| event.reason == "CutRefused"));
}

#[test]
fn a_weight_zeroed_by_hand_is_a_cut() {
    let mut sim = Simulation::releasing(web(), "v2");
    sim.zero_weight();
    sim.wait(600);
    sim.expect("v2", 2, 0);
    assert!(sim.status().rollscope.unwrap().cut);
}

#[test]
fn a_jump_moves_pods_and_traffic_either_way() {
    for app in every_kind() {
        let mut sim = Simulation::releasing(app, "v2");
        sim.jump(3);
        sim.wait(100);
        sim.expect("v2", 7, 70);
        sim.jump(1);
        sim.wait(100);
        sim.expect("v2", 2, 20);
    }
}

#[test]
fn a_revision_that_was_rolled_back_waits_for_approval() {
    let mut sim = Simulation::releasing(web(), "v2");
    sim.roll_back();
    sim.wait(1);
    sim.release("v2");
    sim.wait(300);
    sim.expect("v2", 0, 0);
    sim.approve();
    sim.wait(60);
    sim.expect("v2", 2, 20);
}

#[test]
fn deleting_or_disabling_promotes() {
    let mut sim = Simulation::releasing(web(), "v2");
    sim.disable();
    sim.end();
    assert_eq!(sim.status().phase, Phase::Disabled);
    let mut sim = Simulation::releasing(web(), "v2");
    sim.delete(Kind::Rollout);
    sim.end();
    assert_eq!((sim.get(Kind::Rollout), sim.get(Kind::Deployment).unwrap().label(keys::WORKLOAD_TYPE)), (None, None));
}
