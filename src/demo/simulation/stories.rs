//! Particular releases, and what must be seen in each.

use serde_json::{Value, json};

use super::Sim;
use super::app::{App, CRASHING, NAME, NAMESPACE, percent_steps};
use crate::api::keys;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::params::{CANARY_SUBSET, RETRIES, STABLE_SUBSET};
use crate::api::status::{Phase, Progress};
use crate::demo::world::mesh::Request;
use crate::release::verdict::Grade;

fn web() -> App {
    App::new(Kind::Deployment, 10, true, percent_steps(&[20, 50, 100]))
}

fn every_kind() -> impl Iterator<Item = App> {
    [true, false].into_iter().flat_map(|subsets| {
        let app = |kind| App::new(kind, 10, subsets, percent_steps(&[20, 50, 70, 100]));
        let no_surge = app(Kind::Deployment).with_limits(json!(0), json!(1));
        [app(Kind::Deployment), no_surge, app(Kind::Deployment).with_extra_workload(), app(Kind::StatefulSet)]
    })
}

impl Sim {
    /// A release of `image` that has gone as far as it does by itself.
    fn releasing(app: App, image: &str) -> Sim {
        let mut sim = Sim::new(app, 1);
        sim.release(image);
        sim.wait(300);
        sim
    }

    fn wait(&mut self, seconds: i64) {
        self.run_for(seconds).unwrap_or_else(|fault| panic!("{fault}\n{}", self.story));
    }

    fn end(&mut self) {
        self.finish().unwrap_or_else(|fault| panic!("{fault}\n{}", self.story));
    }

    /// The Ready pods of an image, and their percentage of plain requests.
    fn share(&self, image: &str) -> (usize, u32) {
        let landing = self.world.landing(NAMESPACE, NAME, &Request::default());
        let pods = self.world.pods(NAMESPACE).filter(|pod| pod.is_ready() && pod.spec.containers[0].image == image);
        let shares: Vec<f64> = pods.map(|pod| landing.pods.get(&pod.metadata.name).copied().unwrap_or(0.0)).collect();
        (shares.len(), (100.0 * shares.iter().sum::<f64>()).round() as u32)
    }

    #[track_caller]
    fn expect(&self, image: &str, pods: usize, percent: u32) {
        assert_eq!(self.share(image), (pods, percent), "{}", self.story);
    }

    #[track_caller]
    fn expect_stuck(&self, words: &str) {
        assert!(self.status().message.contains(words), "{}", self.story);
        assert!(self.events.iter().any(|event| event.warning && event.message.contains(words)), "{:?}", self.events);
    }

    fn subsets(&self) -> Vec<&str> {
        self.get(Kind::DestinationRule).unwrap()["spec"]["subsets"].items().iter().map(|s| s["name"].text()).collect()
    }
}

#[test]
fn every_workload_and_mode_follows_its_steps() {
    for app in every_kind() {
        let mut sim = Sim::releasing(app, "v2");
        sim.expect("v2", 2, 20);
        sim.approve();
        sim.wait(100);
        sim.expect("v2", 5, 50);
        sim.end();
        assert_eq!(sim.status().succeeded(), Some(true));
    }
}

#[test]
fn a_paused_release_rolls_back_to_the_stable_revision_not_the_previous() {
    for app in every_kind() {
        let mut sim = Sim::releasing(app, "v2");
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
fn a_crashing_canary_gets_no_traffic_and_is_rolled_back() {
    for app in every_kind() {
        let mut sim = Sim::releasing(app, CRASHING);
        assert_eq!(sim.share("v1").1, 100);
        sim.expect_stuck("is not Ready: CrashLoopBackOff");
        sim.roll_back();
        sim.end();
    }
}

#[test]
fn a_waiting_release_writes_nothing() {
    for paused in [false, true] {
        let mut sim = Sim::releasing(web(), "v2");
        sim.set_paused(paused);
        sim.wait(10);
        let writes = sim.writes;
        sim.world.set_time(sim.world.now() + jiff::SignedDuration::from_hours(9));
        sim.asleep = None;
        sim.wait(10);
        assert_eq!(sim.writes, writes);
    }
}

#[test]
fn a_timed_pause_lasts_its_time() {
    let mut steps = percent_steps(&[20, 50]);
    steps[0]["pause"] = json!({"duration": 600});
    let mut sim = Sim::releasing(App::new(Kind::Deployment, 10, true, steps), "v2");
    sim.wait(290);
    sim.expect("v2", 2, 20);
    sim.wait(60);
    sim.expect("v2", 5, 50);
}

#[test]
fn a_cut_takes_no_time_and_keeps_pods_and_step() {
    for app in every_kind() {
        let mut sim = Sim::releasing(app, "v2");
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
    let mut sim = Sim::releasing(web(), "v2");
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
    let mut sim = Sim::releasing(web(), "v2");
    sim.edit(Kind::VirtualService, |routes| {
        let route = routes["spec"]["http"][0]["route"].as_array_mut().unwrap();
        route.iter_mut().find(|entry| entry["destination"]["subset"] == "canary").unwrap()["weight"] = 0.into();
    });
    sim.wait(600);
    sim.expect("v2", 2, 0);
    assert!(sim.status().rollscope.unwrap().cut);
}

#[test]
fn a_canary_that_dies_loses_its_traffic_at_once() {
    let mut sim = Sim::releasing(web(), "v2");
    sim.set_crashing("v2", true);
    sim.wait(0);
    sim.expect("v1", 8, 100);
    assert!(sim.events.iter().any(|event| event.reason == "CanaryDown") && !sim.awaits_approval());
    sim.set_crashing("v2", false);
    sim.wait(20);
    sim.expect("v2", 2, 20);
}

#[test]
fn a_jump_moves_pods_and_traffic_either_way() {
    for app in every_kind() {
        let mut sim = Sim::releasing(app, "v2");
        sim.jump(3);
        sim.wait(100);
        sim.expect("v2", 7, 70);
        sim.jump(1);
        sim.wait(100);
        sim.expect("v2", 2, 20);
    }
}

#[test]
fn scaling_keeps_the_steps_proportions() {
    for app in every_kind() {
        let mut sim = Sim::releasing(app, "v2");
        for (replicas, canary) in [(20, 4), (5, 1)] {
            sim.scale(replicas);
            sim.wait(200);
            sim.expect("v2", canary, 20);
        }
    }
}

#[test]
fn either_subset_is_renamed_in_mid_release() {
    let mut sim = Sim::releasing(web(), "v2");
    sim.set_param(CANARY_SUBSET, "gray");
    sim.set_param(STABLE_SUBSET, "blue");
    sim.wait(20);
    assert_eq!(sim.subsets(), ["base", "blue", "gray"]);
    sim.expect("v2", 2, 20);
    sim.set_param(CANARY_SUBSET, "base");
    sim.wait(20);
    sim.expect_stuck("belongs to the release's other side");
    sim.expect("v2", 2, 20);
    sim.end();
}

#[test]
fn resets_are_repaired_ever_more_slowly() {
    let mut sim = Sim::releasing(web(), "v2");
    sim.reset(1, true);
    sim.wait(0);
    sim.expect("v2", 2, 20);
    let writes = sim.writes;
    for _ in 0..600 {
        sim.reset(1, true);
        sim.reset(2, false);
        sim.wait(1);
    }
    assert!(sim.writes - writes < 150, "{} writes", sim.writes - writes);
    sim.expect_stuck("GitOps");
    sim.wait(400);
    sim.expect("v2", 2, 20);
}

#[test]
fn a_revision_that_was_rolled_back_waits_for_approval() {
    let mut sim = Sim::releasing(web(), "v2");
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
    let mut sim = Sim::releasing(web(), "v2");
    sim.edit(Kind::Rollout, |rollout| rollout["spec"]["disabled"] = true.into());
    sim.end();
    assert_eq!(sim.status().phase, Phase::Disabled);
    let mut sim = Sim::releasing(web(), "v2");
    sim.delete(Kind::Rollout);
    sim.end();
    assert_eq!((sim.get(Kind::Rollout), sim.get(Kind::Deployment).unwrap().label(keys::WORKLOAD_TYPE)), (None, None));
}

#[test]
fn routes_that_would_miss_the_new_pods_hold_the_ending() {
    let mut app = App::new(Kind::Deployment, 4, true, percent_steps(&[100]));
    app.workload["spec"]["template"]["metadata"]["labels"]["version"] = "v1".into();
    app.network[2]["spec"]["subsets"][0]["labels"] = json!({"version": "v1"});
    let mut sim = Sim::new(app, 1);
    sim.app.workload["spec"]["template"]["metadata"]["labels"]["version"] = "v2".into();
    sim.release("v2");
    sim.wait(300);
    assert_eq!(sim.status().progress(), Some(Progress::Finalising));
    sim.expect("v2", 4, 100);
    sim.expect_stuck("subset base selects version=v1");
    let relabel = |rule: &mut Value| rule["spec"]["subsets"][0]["labels"]["version"] = "v2".into();
    relabel(&mut sim.app.network[2]);
    sim.edit(Kind::DestinationRule, relabel);
    sim.end();
}

#[test]
fn a_subset_that_named_the_old_hash_gets_the_new_one() {
    let mut sim = Sim::new(web(), 1);
    let hash = |sim: &Sim| json!(sim.world.pods(NAMESPACE).next().unwrap().label(keys::POD_TEMPLATE_HASH));
    let old = hash(&sim);
    sim.edit(Kind::DestinationRule, |rule| rule["spec"]["subsets"][0]["labels"] = json!({"pod-template-hash": old}));
    sim.release("v2");
    sim.wait(60);
    sim.jump(3);
    sim.wait(300);
    assert_eq!(
        sim.get(Kind::DestinationRule).unwrap()["spec"]["subsets"][0]["labels"]["pod-template-hash"],
        hash(&sim)
    );
    sim.expect("v2", 10, 100);
}

#[test]
fn a_service_that_excludes_the_canary_is_named() {
    let mut app = web().with_extra_workload();
    app.workload["spec"]["template"]["metadata"]["labels"]["lane"] = "main".into();
    app.network[0]["spec"]["selector"]["lane"] = "main".into();
    let sim = Sim::releasing(app, "v2");
    sim.expect("v2", 2, 0);
    sim.expect_stuck("Service web selects lane=main");
}

#[test]
fn a_missing_object_holds_the_release_until_it_is_back() {
    for index in 0..3 {
        let mut sim = Sim::new(web(), 1);
        let kind = sim.app.network[index].kind().unwrap();
        sim.delete(kind);
        sim.judge.excuse();
        sim.release("v2");
        sim.wait(100);
        sim.expect("v2", 0, 0);
        sim.expect_stuck(&format!("{kind} web does not exist"));
        sim.reset(index, false);
        sim.end();
    }
}

#[test]
fn one_or_two_replicas_work_or_say_why_not() {
    let app = |kind, replicas| App::new(kind, replicas, true, percent_steps(&[20, 100]));
    let no_surge = |replicas| app(Kind::Deployment, replicas).with_limits(json!(0), json!(1));
    for app in [app(Kind::Deployment, 1), no_surge(2), app(Kind::StatefulSet, 2)] {
        let mut sim = Sim::releasing(app, "slow");
        sim.expect("slow", 1, 20);
        sim.end();
    }
    for app in [no_surge(1), app(Kind::StatefulSet, 1)] {
        let mut sim = Sim::releasing(app, "slow");
        sim.expect("v1", 1, 100);
        sim.expect_stuck("one replica and no room");
        sim.scale(2);
        sim.end();
    }
}

#[test]
fn retries_stay_disabled_while_any_new_pod_runs() {
    let mut app = App::new(Kind::StatefulSet, 3, true, percent_steps(&[30, 100]));
    app.network[1]["spec"]["http"][0]["retries"] = json!({"attempts": 3});
    let mut sim = Sim::new(app, 1);
    sim.set_param(RETRIES, "disable");
    sim.release("slow");
    let retries = |sim: &Sim| sim.get(Kind::VirtualService).unwrap()["spec"]["http"][0]["retries"]["attempts"] == 3;
    assert!(sim.run_until(60, |sim| !retries(sim)).unwrap());
    sim.expect("v1", 3, 100);
    assert!(!sim.run_until(200, retries).unwrap());
    sim.approve();
    assert!(sim.run_until(600, retries).unwrap());
    sim.expect("slow", 3, 100);
}

/// A release in the timed pause of its first step, where measuring has just given `grade`.
fn analysed(on_failure: &str, grade: Option<Grade>) -> Sim {
    let mut steps = percent_steps(&[25, 50]);
    steps[0]["pause"] = json!({"duration": 400});
    let mut sim = Sim::releasing(App::new(Kind::Deployment, 4, true, steps), "v2");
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
fn an_invalid_rollout_that_got_past_admission_starts_no_release() {
    let mut sim = Sim::releasing(App::new(Kind::Deployment, 4, true, percent_steps(&[50, 20])), "v2");
    sim.expect("v2", 0, 0);
    sim.expect_stuck("steps[1].replicas");
    sim.roll_back();
    sim.end();
}

#[test]
fn a_second_loss_of_the_subsets_is_repaired_without_giving_the_routes_up() {
    let mut app = App::new(Kind::Deployment, 4, true, percent_steps(&[20]));
    app.network[1]["spec"]["http"][0]["route"][0]["destination"].unset(&["subset"]);
    let mut sim = Sim::releasing(app, "v2");
    for _ in 0..2 {
        sim.reset(2, false);
        sim.wait(0);
        sim.expect("v2", 1, 20);
    }
}

/// The user moves the routes to a subset of another name.
fn rename_own_subset(sim: &mut Sim) {
    sim.app.network[1]["spec"]["http"][0]["route"][0]["destination"]["subset"] = "live".into();
    sim.app.network[2]["spec"]["subsets"][0]["name"] = "live".into();
    sim.reset(2, true);
    sim.reset(1, true);
    sim.wait(30);
    sim.expect_stuck("its routes to web use live");
}

#[test]
fn subsets_renamed_along_with_the_template_are_mended_by_the_parameter() {
    let mut sim = Sim::new(web(), 1);
    sim.release("v2");
    sim.wait(1);
    rename_own_subset(&mut sim);
    sim.set_param(STABLE_SUBSET, "live");
    sim.wait(60);
    sim.expect("v2", 2, 20);
    sim.end();
}

#[test]
fn routes_that_are_no_longer_the_releases_do_not_block_a_rollback() {
    let mut sim = Sim::releasing(web(), "v2");
    rename_own_subset(&mut sim);
    sim.roll_back();
    sim.end();
    assert_eq!(sim.status().succeeded(), Some(false));
}
