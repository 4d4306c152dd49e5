//! Pods and traffic from step to step, in good health and bad.

use super::*;

#[test]
fn every_workload_and_mode_follows_its_steps() {
    for app in every_kind() {
        let mut sim = Simulation::releasing(app, "v2");
        sim.expect("v2", 2, 20);
        sim.approve();
        sim.wait(100);
        sim.expect("v2", 5, 50);
        sim.end();
        assert_eq!(sim.status().succeeded(), Some(true));
    }
}

#[test]
fn a_crashing_canary_gets_no_traffic_and_is_rolled_back() {
    for app in every_kind() {
        let mut sim = Simulation::releasing(app, CRASHING);
        assert_eq!(sim.share("v1").1, 100);
        sim.expect_stuck("is not Ready: CrashLoopBackOff");
        sim.roll_back();
        sim.end();
    }
}

#[test]
fn a_waiting_release_writes_nothing() {
    for paused in [false, true] {
        let mut sim = Simulation::releasing(web(), "v2");
        sim.set_paused(paused);
        sim.wait(10);
        let writes = sim.writes;
        sim.cluster.set_time(sim.cluster.now() + jiff::SignedDuration::from_hours(9));
        sim.asleep = None;
        sim.wait(10);
        assert_eq!(sim.writes, writes);
    }
}

#[test]
fn a_timed_pause_lasts_its_time() {
    let mut steps = percent_steps(&[20, 50]);
    steps[0]["pause"] = json!({"duration": 600});
    let mut sim = Simulation::releasing(App::new(Kind::Deployment, 10, true, steps), "v2");
    sim.wait(290);
    sim.expect("v2", 2, 20);
    sim.wait(60);
    sim.expect("v2", 5, 50);
}

#[test]
fn a_canary_that_dies_loses_its_traffic_at_once() {
    let mut sim = Simulation::releasing(web(), "v2");
    sim.set_crashing("v2", true);
    sim.wait(0);
    sim.expect("v1", 8, 100);
    assert!(sim.events.iter().any(|event| event.reason == "CanaryDown") && !sim.awaits_approval());
    sim.set_crashing("v2", false);
    sim.wait(20);
    sim.expect("v2", 2, 20);
}

#[test]
fn scaling_keeps_the_steps_proportions() {
    for app in every_kind() {
        let mut sim = Simulation::releasing(app, "v2");
        for (replicas, canary) in [(20, 4), (5, 1)] {
            sim.scale(replicas);
            sim.wait(200);
            sim.expect("v2", canary, 20);
        }
    }
}

#[test]
fn one_or_two_replicas_work_or_say_why_not() {
    let app = |kind, replicas| App::new(kind, replicas, true, percent_steps(&[20, 100]));
    let no_surge = |replicas| app(Kind::Deployment, replicas).with_limits(json!(0), json!(1));
    for app in [app(Kind::Deployment, 1), no_surge(2), app(Kind::StatefulSet, 2)] {
        let mut sim = Simulation::releasing(app, "slow");
        sim.expect("slow", 1, 20);
        sim.end();
    }
    for app in [no_surge(1), app(Kind::StatefulSet, 1)] {
        let mut sim = Simulation::releasing(app, "slow");
        sim.expect("v1", 1, 100);
        sim.expect_stuck("one replica and no room");
        sim.scale(2);
        sim.end();
    }
}

#[test]
fn an_invalid_rollout_that_got_past_admission_starts_no_release() {
    let mut sim = Simulation::releasing(App::new(Kind::Deployment, 4, true, percent_steps(&[50, 20])), "v2");
    sim.expect("v2", 0, 0);
    sim.expect_stuck("steps[1].replicas");
    sim.roll_back();
    sim.end();
}
