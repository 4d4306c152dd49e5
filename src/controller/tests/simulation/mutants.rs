//! Controllers with one fault each, to show that the simulation can fail.

use jiff::Timestamp;

use super::app::{App, percent_steps};
use super::chaos::play;
use super::fault::FAULTS;
use super::runner::{Decide, Simulation};
use super::violation::Rule;
use crate::api::{DRAIN_TIMEOUT, Kind, Object, Progress, StepState, Write, keys, replicas, revision};
use crate::controller::decision::Decision;
use crate::controller::reconcile::decide;
use crate::controller::workload::hold;
use crate::release::Snapshot;

fn web(percents: &[u32]) -> App {
    App::new(Kind::Deployment, 8, true, percent_steps(percents))
}

/// The rules that a controller breaks in random releases of an application, seed after seed.
fn broken_rules(controller: Decide, app: App) -> impl Iterator<Item = Rule> {
    (0..400).filter_map(move |seed| {
        let mut sim = Simulation::new(app.clone(), seed);
        sim.controller = controller;
        Some(play(&mut sim, &FAULTS).err()?.rule)
    })
}

fn is_caught(controller: Decide, rule: Rule) -> bool {
    broken_rules(controller, web(&[25])).any(|broken| broken == rule)
}

/// The first rule that a controller breaks when it takes over a release at its first step, and `then` is done.
fn first_broken_rule(controller: Decide, percents: &[u32], then: impl Fn(&mut Simulation)) -> Option<Rule> {
    let mut sim = Simulation::new(web(percents), 1);
    sim.release("v2");
    sim.wait(100);
    sim.controller = controller;
    sim.asleep = None;
    then(&mut sim);
    Some(sim.run_for(300).err()?.rule)
}

fn writes(decision: &Decision, kind: Kind) -> bool {
    matches!(decision, Decision::Write(Write::Replace(object), _) if object.kind() == Some(kind))
}

/// A write that gives the ReplicaSet of one revision at most `most` pods.
fn shrink(snapshot: &Snapshot, hash: &str, most: u32) -> Option<Decision> {
    let is_it = |set: &&serde_json::Value| set.kind() == Some(Kind::ReplicaSet) && revision(set) == hash;
    let mut set = snapshot.own_history().find(is_it).filter(|set| replicas(set) > most)?.clone();
    set["spec"]["replicas"] = most.into();
    Some(Decision::Write(Write::Replace(set), None))
}

#[test]
fn removing_the_canarys_pods_before_its_traffic_is_caught() {
    fn swapped(snapshot: &Snapshot, now: Timestamp) -> Decision {
        let (decision, status) = (decide(snapshot, now), &snapshot.rollout.status);
        let is_due = writes(&decision, Kind::VirtualService) && status.progress() == Some(Progress::Cancelling);
        let early = status.sub_status().filter(|_| is_due).and_then(|sub| shrink(snapshot, &sub.pod_template_hash, 0));
        early.unwrap_or(decision)
    }
    assert!(is_caught(swapped, Rule::BlackHole));
}

#[test]
fn trusting_a_short_timer_with_late_proxies_is_caught() {
    fn impatient(snapshot: &Snapshot, now: Timestamp) -> Decision {
        let mut params = snapshot.rollout.traffic_routing().unwrap().additional_params.clone();
        params.insert(DRAIN_TIMEOUT.into(), "5s".into());
        decide(&Snapshot { rollout: snapshot.rollout.clone().with_params(&params), ..snapshot.clone() }, now)
    }
    assert_eq!(first_broken_rule(impatient, &[25], Simulation::roll_back), Some(Rule::BlackHole));
    assert_eq!(first_broken_rule(decide, &[25], Simulation::roll_back), None);
}

#[test]
fn never_pinning_stable_is_caught() {
    fn unpinned(snapshot: &Snapshot, now: Timestamp) -> Decision {
        let mut decision = decide(snapshot, now);
        if let Decision::Write(Write::Replace(routes), _) = &mut decision {
            let route = routes.pointer_mut("/spec/http/0/route").and_then(|route| route.as_array_mut());
            if let Some(entry) = route.and_then(|route| route.last_mut()).filter(|entry| entry["weight"].is_u64()) {
                entry["destination"].unset(&["subset"]);
            }
        }
        decision
    }
    assert!(is_caught(unpinned, Rule::EarlyTraffic));
}

#[test]
fn shrinking_stable_ahead_of_its_traffic_is_caught() {
    fn hasty(snapshot: &Snapshot, now: Timestamp) -> Decision {
        let (decision, status) = (decide(snapshot, now), &snapshot.rollout.status);
        let is_due = writes(&decision, Kind::ReplicaSet) && status.progress() == Some(Progress::Finalising);
        let has_canary = |sub: &&crate::api::status::SubStatus| is_due && sub.canary_ready_replicas > 0;
        let early = status.sub_status().filter(has_canary).and_then(|sub| shrink(snapshot, &sub.stable_revision, 2));
        early.unwrap_or(decision)
    }
    assert!(is_caught(hasty, Rule::OverBudget));
    // With so wide a budget, only the load on the pods that are left shows it.
    let app = web(&[25]).with_limits("25%".into(), "75%".into());
    assert!(broken_rules(hasty, app).any(|rule| rule == Rule::Overloaded));
}

#[test]
fn skipping_an_approval_is_caught() {
    fn self_approving(snapshot: &Snapshot, now: Timestamp) -> Decision {
        let mut snapshot = snapshot.clone();
        if let Some(sub) = &mut snapshot.rollout.status.canary_status
            && sub.current_step_state == StepState::StepPaused
        {
            sub.current_step_state = StepState::StepReady;
        }
        decide(&snapshot, now)
    }
    assert_eq!(first_broken_rule(self_approving, &[25, 50], |_| {}), Some(Rule::EarlyPods));
    assert_eq!(broken_rules(self_approving, web(&[25, 50])).next(), Some(Rule::EarlyPods));
}

#[test]
fn cutting_a_timed_pause_short_is_caught() {
    fn impatient(snapshot: &Snapshot, now: Timestamp) -> Decision {
        let mut snapshot = snapshot.clone();
        snapshot.rollout.spec.strategy.canary.as_mut().unwrap().steps[0].pause.duration = Some(200);
        decide(&snapshot, now)
    }
    let set_pause = |sim: &mut Simulation| {
        sim.edit(Kind::Rollout, |it| it["spec"]["strategy"]["canary"]["steps"][0].set(&["pause", "duration"], 250));
    };
    assert_eq!(first_broken_rule(decide, &[25, 50], set_pause), None);
    assert_eq!(first_broken_rule(impatient, &[25, 50], set_pause), Some(Rule::EarlyPods));
}

#[test]
fn lifting_the_hold_before_the_last_step_is_caught() {
    fn careless(snapshot: &Snapshot, _: Timestamp) -> Decision {
        Decision::Write(Write::Replace(hold::lift(snapshot.workload.as_ref().unwrap())), None)
    }
    assert_eq!(first_broken_rule(careless, &[25, 50], |_| {}), Some(Rule::EarlyPromotion));
}

#[test]
fn ignoring_a_pause_is_caught() {
    fn unpausing(snapshot: &Snapshot, now: Timestamp) -> Decision {
        let mut snapshot = snapshot.clone();
        snapshot.rollout.spec.strategy.paused = false;
        decide(&snapshot, now)
    }
    let approve_while_paused = |sim: &mut Simulation| {
        sim.set_paused(true);
        sim.wait(10);
        sim.approve();
    };
    // The new pods are asked for before the pause, so only their traffic is still to come.
    let pause_in_mid_step = |sim: &mut Simulation| {
        sim.approve();
        sim.wait(1);
        sim.set_paused(true);
    };
    for then in [approve_while_paused, pause_in_mid_step] {
        assert_eq!(first_broken_rule(decide, &[25, 50], then), None);
        assert_eq!(first_broken_rule(unpausing, &[25, 50], then), Some(Rule::AdvancedWhilePaused));
    }
    assert_eq!(broken_rules(unpausing, web(&[25, 50])).next(), Some(Rule::AdvancedWhilePaused));
}

#[test]
fn lifting_a_cut_is_caught() {
    fn uncutting(snapshot: &Snapshot, now: Timestamp) -> Decision {
        match decide(snapshot, now) {
            Decision::Wait(_) if snapshot.rollout.is_cut() => {
                let mut rollout = snapshot.stored.clone();
                rollout.annotate(keys::CUT, None);
                Decision::Write(Write::Replace(rollout), None)
            }
            decision => decision,
        }
    }
    assert_eq!(first_broken_rule(uncutting, &[25, 50], |sim| sim.set_cut(true)), Some(Rule::CutIgnored));
    assert_eq!(first_broken_rule(uncutting, &[25, 50], Simulation::zero_weight), Some(Rule::CutIgnored));
    assert_eq!(broken_rules(uncutting, web(&[25, 50])).next(), Some(Rule::CutIgnored));
}

#[test]
fn never_making_a_cut_is_caught() {
    fn deaf(snapshot: &Snapshot, now: Timestamp) -> Decision {
        let mut snapshot = snapshot.clone();
        snapshot.rollout.metadata.annotations.remove(keys::CUT);
        decide(&snapshot, now)
    }
    assert_eq!(first_broken_rule(deaf, &[25, 50], |sim| sim.set_cut(true)), Some(Rule::CutIgnored));
}
