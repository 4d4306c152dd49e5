//! What the controller makes of a verdict.

use super::*;
use crate::history::{ReleaseHistory, ReleaseOutcome};

/// A release in the timed pause of its first step, where measuring has just given `grade`.
fn analysed(on_failure: &str, grade: Option<Grade>) -> Simulation {
    let mut steps = percent_steps(&[25, 50]);
    steps[0]["pause"] = json!({"duration": 400});
    let mut sim = Simulation::releasing(App::new(Kind::Deployment, 4, true, steps), "v2");
    sim.set_param("analysis.onFailure", on_failure);
    sim.grade = grade;
    sim.wait(200);
    sim
}

#[test]
fn a_failing_canary_is_held_cut_or_rolled_back_as_asked() {
    for (on_failure, pods, percent) in [("ignore", 2, 50), ("hold", 1, 25), ("cut", 1, 0), ("rollback", 0, 0)] {
        let sim = analysed(on_failure, Some(Grade::Failing));
        sim.expect("v2", pods, percent);
        let told = sim.events.iter().filter(|event| event.warning && event.message.ends_with("counted"));
        assert_eq!(told.count(), usize::from(on_failure != "ignore"), "{:?}", sim.events);
    }
}

#[test]
fn a_doubtful_verdict_holds_a_timed_step_until_it_is_healthy_or_approved() {
    for grade in [None, Some(Grade::NoData), Some(Grade::Inconclusive)] {
        let mut sim = analysed("rollback", grade);
        sim.expect("v2", 1, 25);
        match grade {
            None => (sim.grade, sim.asleep) = (Some(Grade::Healthy), None),
            Some(_) => sim.approve(),
        }
        sim.wait(60);
        sim.expect("v2", 2, 50);
    }
}

#[test]
fn an_approval_wins_over_a_failing_verdict() {
    let mut sim = analysed("rollback", Some(Grade::Inconclusive));
    sim.grade = Some(Grade::Failing);
    sim.approve();
    assert!(sim.run_until(60, |sim| sim.share("v2") == (2, 50)).unwrap());
}

#[test]
fn the_history_tells_what_the_controller_did_by_itself_from_what_a_person_did() {
    let told = |on_failure| {
        let sim = analysed(on_failure, Some(Grade::Failing));
        let release = ReleaseHistory::of(&sim.cluster.snapshot(NAMESPACE, NAME).unwrap()).releases.remove(0);
        let entries = release.timeline.iter().map(|entry| format!("{:?} {}", entry.action, entry.by).trim().to_owned());
        (release.outcome, release.verdict.map(|last| last.verdict), entries.collect::<Vec<_>>().join(", "))
    };
    let failing = Some(Grade::Failing);
    assert_eq!(
        told("rollback"),
        (ReleaseOutcome::RolledBack, failing, "Start, StepRouted, Failing, Rollback analysis.onFailure".into())
    );
    assert_eq!(
        told("ignore"),
        (ReleaseOutcome::InProgress, failing, "Start, StepRouted, Failing, PauseEnded, StepRouted, Failing".into())
    );
}
