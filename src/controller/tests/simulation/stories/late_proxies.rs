//! How long pods, subsets and Services stay for proxies that follow the routes late.

use super::*;
use crate::api::Write;
use crate::controller::tests::simulation::judge::model::Intervention;
use crate::view::ReleaseView;

/// The seconds until `done` holds.
fn time_until(sim: &mut Simulation, done: impl Fn(&Simulation) -> bool) -> i64 {
    let began = sim.cluster.now();
    assert!(sim.run_until(600, done).unwrap(), "{}", sim.log);
    sim.cluster.now().duration_since(began).as_secs()
}

/// A rollback that has just taken the canary's weight.
fn rolling_back(app: App) -> Simulation {
    let mut sim = Simulation::releasing(app, "v2");
    sim.roll_back();
    assert_eq!(time_until(&mut sim, |sim| sim.share("v2").1 == 0), 0);
    sim
}

fn canary_is_gone(sim: &Simulation) -> bool {
    sim.share("v2").0 == 0
}

#[test]
fn the_last_pods_go_a_grace_period_after_their_requests_stop() {
    for lateness in [0, 9] {
        let mut sim = rolling_back(App { lateness, ..web() });
        let seconds = time_until(&mut sim, canary_is_gone);
        assert!((lateness + GRACE..=lateness + GRACE + 2).contains(&seconds), "{seconds}\n{}", sim.log);
    }
}

#[test]
fn the_status_says_how_many_requests_the_pods_still_get() {
    let mut sim = rolling_back(web());
    sim.wait(10);
    assert_eq!(sim.status().message, "the canary pods still get 20 requests a second");
    assert_eq!(ReleaseView::of(&sim.snapshot().unwrap()).row.message, sim.status().message);
}

#[test]
fn without_readings_they_stay_for_ten_grace_periods_or_the_timeout() {
    for (timeout, seconds) in [("2m", 10 * GRACE), ("7s", 7), ("1s", GRACE)] {
        let mut app = App { lateness: 0, is_measured: false, ..web() };
        app.rollout["spec"]["strategy"]["canary"]["trafficRoutings"][0]["additionalParams"][DRAIN_TIMEOUT] =
            timeout.into();
        assert_eq!(time_until(&mut rolling_back(app), canary_is_gone), seconds);
    }
}

#[test]
fn requests_that_bypass_the_routes_delay_the_removal_until_the_timeout_and_no_longer() {
    let mut sim = Simulation::releasing(web(), "v2");
    let mut bypass = sim.app.network[1].clone();
    bypass["metadata"]["name"] = "bypass".into();
    bypass["spec"] = json!({"hosts": ["shop.example"], "http": [{"route": [{"destination": {"host": NAME}}]}]});
    sim.intervene(Intervention::Other, Write::Create(bypass));
    sim.wait(30);
    sim.roll_back();
    assert_eq!(time_until(&mut sim, canary_is_gone), 120);
    assert_eq!(sim.events.iter().filter(|event| event.reason == "DrainTimeout").count(), 1);
}

#[test]
fn a_release_starts_as_soon_with_late_proxies_and_no_readings_as_with_prompt_ones() {
    for app in every_kind() {
        let seconds = [(0, true), (MOST_LATENESS, false)].map(|(lateness, is_measured)| {
            let mut sim = Simulation::new(App { lateness, is_measured, ..app.clone() }, 1);
            sim.release("v2");
            time_until(&mut sim, Simulation::awaits_approval)
        });
        assert!(seconds[0] == seconds[1] && seconds[0] < 25, "{seconds:?} {app:?}");
    }
}

#[test]
fn stable_keeps_the_pods_that_a_late_proxy_needs_between_steps() {
    let app = App::new(Kind::Deployment, 10, true, percent_steps(&[10, 90])).with_limits(json!("100%"), json!(0));
    let mut sim = Simulation::releasing(app, "v2");
    sim.approve();
    let is_overloaded = |sim: &Simulation| sim.judge.proxy.rates(&sim.cluster).values().any(|rate| *rate > 20.0);
    assert!(!sim.run_until(100, is_overloaded).unwrap(), "{}", sim.log);
    sim.expect("v1", 1, 10);
}

#[test]
fn the_canarys_destination_is_there_from_the_first_edit() {
    for app in every_kind() {
        let mut sim = Simulation::new(app, 1);
        sim.release("v2");
        time_until(&mut sim, |sim| {
            let rule = sim.get(Kind::DestinationRule);
            rule.is_some_and(|rule| rule["spec"]["subsets"][1]["name"] == "canary")
                || sim.cluster.get(Kind::Service, NAMESPACE, "web-canary").is_some()
        });
        assert!(time_until(&mut sim, |sim| sim.share("v2").1 > 0) > 3 * GRACE, "{}", sim.log);
    }
}

#[test]
fn routes_move_to_a_subset_that_is_new_four_grace_periods_after_it_is_made() {
    let mut sim = Simulation::new(web().with_routes_to_all_pods(), 1);
    let mut rule = sim.get(Kind::DestinationRule).unwrap().clone();
    rule.unset(&["spec", "subsets"]);
    sim.intervene(Intervention::Other, Write::Replace(rule));
    let has = |kind: Kind, name: &'static str| {
        move |sim: &Simulation| sim.get(kind).unwrap()["spec"].to_string().contains(name)
    };
    sim.release("v2");
    time_until(&mut sim, has(Kind::DestinationRule, "base"));
    assert_eq!(time_until(&mut sim, has(Kind::VirtualService, "base")), 4 * GRACE);

    sim.wait(120);
    sim.set_param(STABLE_SUBSET, "renamed");
    time_until(&mut sim, has(Kind::DestinationRule, "renamed"));
    assert_eq!(time_until(&mut sim, has(Kind::VirtualService, "renamed")), 4 * GRACE);
}
