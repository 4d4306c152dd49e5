//! The user's Istio objects and Services, and what others do to them in mid-release.

use super::*;

#[test]
fn either_subset_is_renamed_in_mid_release() {
    let mut sim = Simulation::releasing(web(), "v2");
    sim.set_param(CANARY_SUBSET, "gray");
    sim.set_param(STABLE_SUBSET, "blue");
    sim.wait(20);
    assert_eq!(sim.subsets(), ["base", "blue", "canary", "gray"]);
    sim.wait(10);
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
    let mut sim = Simulation::releasing(web(), "v2");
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
fn routes_that_would_miss_the_new_pods_hold_the_ending() {
    let mut app = App::new(Kind::Deployment, 4, true, percent_steps(&[100]));
    app.workload["spec"]["template"]["metadata"]["labels"]["version"] = "v1".into();
    app.network[2]["spec"]["subsets"][0]["labels"] = json!({"version": "v1"});
    let mut sim = Simulation::new(app, 1);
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
    let mut sim = Simulation::new(web(), 1);
    let hash = |sim: &Simulation| json!(sim.cluster.pods(NAMESPACE).next().unwrap().label(keys::POD_TEMPLATE_HASH));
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
    let sim = Simulation::releasing(app, "v2");
    sim.expect("v2", 2, 0);
    sim.expect_stuck("Service web selects lane=main");
}

#[test]
fn a_missing_object_holds_the_release_until_it_is_back() {
    for index in 0..3 {
        let mut sim = Simulation::new(web(), 1);
        let kind = sim.app.network[index].kind().unwrap();
        sim.delete(kind);
        sim.release("v2");
        sim.wait(100);
        sim.expect("v2", 0, 0);
        sim.expect_stuck(&format!("{kind} web does not exist"));
        sim.reset(index, false);
        sim.end();
    }
}

#[test]
fn retries_stay_disabled_while_any_new_pod_runs() {
    let mut app = App::new(Kind::StatefulSet, 3, true, percent_steps(&[30, 100]));
    app.network[1]["spec"]["http"][0]["retries"] = json!({"attempts": 3});
    let mut sim = Simulation::new(app, 1);
    sim.set_param(RETRIES, "disable");
    sim.release("slow");
    let retries =
        |sim: &Simulation| sim.get(Kind::VirtualService).unwrap()["spec"]["http"][0]["retries"]["attempts"] == 3;
    assert!(sim.run_until(60, |sim| !retries(sim)).unwrap());
    sim.expect("v1", 3, 100);
    assert!(!sim.run_until(200, retries).unwrap());
    sim.approve();
    assert!(sim.run_until(600, retries).unwrap());
    sim.expect("slow", 3, 100);
}

#[test]
fn a_second_loss_of_the_subsets_is_repaired_without_giving_the_routes_up() {
    let mut app = App::new(Kind::Deployment, 4, true, percent_steps(&[20]));
    app.network[1]["spec"]["http"][0]["route"][0]["destination"].unset(&["subset"]);
    let mut sim = Simulation::releasing(app, "v2");
    for _ in 0..2 {
        sim.reset(2, false);
        sim.wait(0);
        sim.expect("v2", 1, 20);
    }
}

/// The user moves the routes to a subset of another name.
fn rename_own_subset(sim: &mut Simulation) {
    sim.app.network[1]["spec"]["http"][0]["route"][0]["destination"]["subset"] = "live".into();
    sim.app.network[2]["spec"]["subsets"][0]["name"] = "live".into();
    sim.reset(2, true);
    sim.reset(1, true);
    sim.wait(30);
    sim.expect_stuck("it routes to subset live of web");
}

#[test]
fn subsets_renamed_along_with_the_template_are_mended_by_the_parameter() {
    let mut sim = Simulation::new(web(), 1);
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
    let mut sim = Simulation::releasing(web(), "v2");
    rename_own_subset(&mut sim);
    sim.roll_back();
    sim.end();
    assert_eq!(sim.status().succeeded(), Some(false));
}
