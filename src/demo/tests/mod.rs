pub(crate) mod virtual_time;

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, DeleteParams, ListParams, Patch, PatchParams, Preconditions, WatchEvent, WatchParams};
use serde_json::json;

use super::handle::Demo;
use super::runner::{ReconcileTimer, ScenarioRunner};
use super::scenario::{self, NAMESPACE};
use crate::actions::Action;
use crate::api::{ControllerKind, Kind};
use crate::history::{ReleaseHistory, ReleaseRecord};
use crate::release::{ReleaseState, state};
use crate::view::{ReleaseView, history};

fn runner(name: &str) -> ScenarioRunner {
    let mut scenarios = scenario::all().unwrap();
    scenarios.retain(|scenario| scenario.name == name);
    ScenarioRunner::open(scenarios, Timestamp::now()).unwrap()
}

#[test]
fn the_controller_brings_each_scenario_to_its_opening_state() {
    let runner = ScenarioRunner::open(scenario::all().unwrap(), Timestamp::now()).unwrap();
    let state = |name| {
        let rollout = runner.cluster.snapshot(NAMESPACE, name).unwrap().rollout;
        (ReleaseState::of(&rollout), state::step_index(&rollout))
    };
    assert_eq!(state("checkout"), (ReleaseState::WaitingForApproval, Some(2)));
    assert_eq!(state("recommender"), (ReleaseState::WaitingForApproval, Some(1)));
    assert_eq!(state("llm"), (ReleaseState::WaitingForApproval, Some(1)));
    assert_eq!(state("sessions"), (ReleaseState::WaitingForApproval, Some(1)));
    assert_eq!(state("storefront"), (ReleaseState::WaitingForApproval, Some(1)));
    assert!(matches!(state("search"), (ReleaseState::TimedPause(Some(_)), Some(1))));
    assert_eq!(state("reviews").0, ReleaseState::Stuck);
    assert_eq!(state("payments"), (ReleaseState::Paused, Some(1)));
    assert_eq!(state("inventory"), (ReleaseState::Released, None));
}

#[test]
fn the_companion_release_can_be_cut_superseded_rolled_back_and_promoted() {
    let mut runner = runner("sessions");
    let before = runner.snapshot("sessions").unwrap();
    let mut after = |action: Option<Action>| {
        match action {
            Some(action) => runner.act("sessions", action).unwrap(),
            None => runner.release("sessions").unwrap(),
        }
        let mut due = BTreeMap::from([("sessions".to_owned(), ReconcileTimer::default())]);
        runner.play_until(runner.cluster.now() + Duration::from_secs(120), &mut due).unwrap();
        let view = ReleaseView::of(&runner.snapshot("sessions").unwrap());
        assert_eq!(view.findings(runner.cluster.now()), []);
        (view.state, view.step, view.routed.percent)
    };
    assert_eq!(before.rollout.controller(), ControllerKind::Companion);
    assert_eq!(after(Some(Action::Approve)), (ReleaseState::WaitingForApproval, Some(2), Some(50.0)));
    assert_eq!(after(Some(Action::Cut { by: "demo".into() })), (ReleaseState::Cut, Some(2), Some(0.0)));
    assert_eq!(after(None), (ReleaseState::WaitingForApproval, Some(1), Some(20.0)));
    assert_eq!(after(Some(Action::Rollback)), (ReleaseState::RolledBack, None, Some(0.0)));
    assert_eq!(after(None), (ReleaseState::WaitingForApproval, Some(1), Some(20.0)));
    assert_eq!(after(Some(Action::Jump(3))), (ReleaseState::Released, None, Some(0.0)));
    assert_eq!(after(Some(Action::Undo { to: None })), (ReleaseState::WaitingForApproval, Some(1), Some(20.0)));

    let told = |release: &ReleaseRecord| {
        let by_people = release.timeline.iter().filter(|entry| !entry.by.is_empty()).map(history::what_and_who);
        format!("{} {}: {}", history::images(release), release.outcome, by_people.collect::<Vec<_>>().join(", "))
    };
    let releases = ReleaseHistory::of(&runner.snapshot("sessions").unwrap()).releases;
    assert_eq!(
        releases.iter().map(|release| told(release).replace("example.com/sessions:", "")).collect::<Vec<_>>(),
        [
            "6.7.0 -> 6.4.0 in progress: started (undo release 3) by demo",
            "6.4.0 -> 6.7.0 released: started by demo, jumped from step 1 to step 3 by demo",
            "6.4.0 -> 6.6.0 rolled back: started by demo, rolled back at step 1 by demo",
            "6.4.0 -> 6.5.0 superseded: started by demo, approved step 1 by demo, cut at step 2 by demo",
        ]
    );
}

/// The canary's percentage of a minute's requests, and the percentage of its own that fail.
fn measured(name: &str) -> (f64, f64) {
    let mut runner = runner(name);
    runner.pass_time(runner.cluster.now() + Duration::from_secs(60));
    let snapshot = runner.cluster.snapshot(NAMESPACE, name).unwrap();
    let sum = |pods: Vec<_>, code: &str| -> f64 {
        let text: String = pods.into_iter().map(|pod| runner.sidecars.exposition(pod)).collect();
        let lines = text.lines().filter(|line| line.starts_with("istio_requests_total") && line.contains(code));
        lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
    };
    let canary = || snapshot.pods_of(&state::current(&snapshot.rollout).unwrap().pod_template_hash).collect();
    let requests = sum(canary(), "");
    (100.0 * requests / sum(snapshot.pods.iter().collect(), ""), 100.0 * sum(canary(), "\"503\"") / requests)
}

#[test]
fn sidecars_count_what_the_routes_send() {
    for (name, share, errors) in [("checkout", 20.0, 0.1), ("recommender", 20.0, 6.4), ("storefront", 4.0, 0.0)] {
        let seen = measured(name);
        assert!((seen.0 - share).abs() < 1.5 && (seen.1 - errors).abs() < 1.5, "{name}: {seen:?}");
    }
}

#[tokio::test]
async fn lists_come_in_pages_and_by_selector() {
    let client = Demo::of(runner("inventory")).client();
    let pods = Api::<Pod>::default_namespaced(client);
    let page = ListParams::default().labels("app in (inventory)").limit(3);
    let first = pods.list_metadata(&page).await.unwrap();
    let second = pods.list(&page.continue_token(&first.metadata.continue_.unwrap())).await.unwrap();
    assert_eq!((first.items.len(), second.items.len(), second.metadata.continue_), (3, 1, None));
    assert!(pods.list(&ListParams::default().fields("metadata.name=none")).await.unwrap().items.is_empty());
}

#[tokio::test]
async fn a_watch_sees_objects_enter_and_leave_its_selector_but_no_dry_run() {
    let demo = Demo::of(runner("inventory"));
    let api = Api::<Deployment>::default_namespaced(demo.client());
    let from = demo.lock().cluster.version().to_string();
    let mut events = api.watch(&WatchParams::default().labels("team"), &from).await.unwrap().boxed();
    let label = |team| Patch::Merge(json!({"metadata": {"labels": {"team": team}}}));
    api.patch("inventory", &PatchParams::default().dry_run(), &label("dry")).await.unwrap();
    api.patch("inventory", &PatchParams::default(), &label("a")).await.unwrap();
    let removal = serde_json::from_value(json!([{"op": "remove", "path": "/metadata/labels/team"}])).unwrap();
    api.patch("inventory", &PatchParams::default(), &Patch::<()>::Json(removal)).await.unwrap();
    let Some(WatchEvent::Added(added)) = events.try_next().await.unwrap() else { panic!("not an addition") };
    assert_eq!(added.metadata.labels.unwrap()["team"], "a");
    assert!(matches!(events.try_next().await.unwrap(), Some(WatchEvent::Deleted(_))));
}

#[tokio::test]
async fn a_deletion_keeps_to_its_preconditions() {
    let demo = Demo::of(runner("inventory"));
    let api = Api::<Deployment>::default_namespaced(demo.client());
    let stale = DeleteParams::default().preconditions(Preconditions { resource_version: Some("1".into()), uid: None });
    assert!(matches!(api.delete("inventory", &stale).await, Err(kube::Error::Api(status)) if status.code == 409));
    api.delete("inventory", &DeleteParams::default()).await.unwrap();
    assert_eq!(demo.lock().cluster.list(Kind::ReplicaSet, None).count(), 0);
}
