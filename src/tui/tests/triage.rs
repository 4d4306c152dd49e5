//! From the list to a failing canary, its cause, and a cut.

use std::sync::Arc;

use insta::assert_snapshot;
use serde_json::json;

use super::harness::{TestConsole, rows, web};
use crate::actions::Action;
use crate::analysis::{Failures, Grade, Missing, Response, Verdict};
use crate::api::{CheckValue, RequestCounts, Sides};
use crate::cluster::WatchHealth;
use crate::tui::app::bell::Bell;
use crate::tui::app::event::{ConsoleEvent, Effect};

fn verdict(grade: Grade) -> Verdict {
    Verdict { grade, reason: "as counted".into(), ..Verdict::default() }
}

/// One of the canary's two pods has nearly all the failures.
fn failing() -> Verdict {
    let mut failures = Failures::default();
    failures.add_to_pod("web-7b4c6d5f8-8", 5700.0, 3.0);
    failures.add_to_pod("web-7b4c6d5f8-9", 5760.0, 730.0);
    let response = |code: &str, flags: &str| Response { code: code.into(), flags: flags.into(), ..Response::default() };
    failures.add_response(&response("503", "UC"), "front.shop", 700.0);
    failures.add_response(&response("500", ""), "batch.jobs", 33.0);
    let canary = RequestCounts { requests: 11_460.0, errors: 733.0, ..RequestCounts::default() };
    Verdict {
        reason: "the canary fails 6.4% of 11,460 requests, stable 0.1% of 45,840".into(),
        counts: Sides { canary, ..Sides::default() },
        failures: Some(Arc::new(failures)),
        ..verdict(Grade::Failing)
    }
}

fn triaged(width: u16) -> TestConsole {
    let mut ui = TestConsole::list(width, 24);
    let forbidden = Verdict::no_data("forbidden: you need get on pods/proxy", Missing::Source);
    ui.list_measured(&[("web", verdict(Grade::Inconclusive)), ("cart", failing()), ("search", forbidden)]);
    ui
}

#[test]
fn a_failing_release_comes_first_with_its_figures() {
    assert_snapshot!("triage", triaged(80).screen());
    let mut ui = triaged(80);
    ui.console.clusters[0].namespace = None;
    assert_snapshot!("triage_all_namespaces", ui.screen());
    triaged(80).press("/fail").shows("1 of 6").shows("▌cart");
    triaged(80).press("/no-data").shows("forbidden: you need get on pods/proxy");
    triaged(80).wait(30).hides("failing").shows("no-data");
}

#[test]
fn a_release_that_starts_to_fail_never_takes_the_selection_from_a_user() {
    let mut ui = TestConsole::list(80, 24);
    ui.press("k").list_measured(&[("cart", failing())]).shows("▌web").shows("✗ 1 failing");
}

#[test]
fn the_bell_rings_once_for_each_failure() {
    let mut ui = TestConsole::list(80, 24);
    ui.console.bell = Some(Bell::default());
    ui.listed(rows());
    let grades = [Grade::Healthy, Grade::Failing, Grade::Inconclusive, Grade::Failing, Grade::Healthy, Grade::Failing];
    let rings = grades
        .map(|grade| std::mem::take(&mut ui.list_measured(&[("cart", verdict(grade))]).console.extra_output.ring));
    assert_eq!(rings, [false, true, false, false, false, true]);
}

#[test]
fn four_keys_lead_from_the_list_through_the_cause_and_the_logs_to_a_cut() {
    let mut ui = TestConsole::list(80, 24);
    ui.list_measured(&[("web", failing())]).press("w").watched(WatchHealth::Live);
    assert_snapshot!("why", ui.screen());
    ui.press("<Enter>").shows("canary  web-7b4c6d5f8-9, container").shows("✗ failing").press("xy");
    assert!(matches!(ui.effects.last(), Some(Effect::Send(_, it)) if matches!(it.action, Action::Cut { .. })));
}

#[test]
fn the_cause_can_still_be_seen_after_a_cut() {
    let mut ui = TestConsole::release(80, 24);
    ui.measured(failing()).merged(json!({"metadata": {"annotations": {"rollscope.io/cut": "anna"}}}));
    ui.judged(Grade::NoData).shows("w why").press("w").shows("before the cut").shows("front.shop");
    ui.merged(json!({"metadata": {"annotations": null}})).hides("front.shop");
}

#[test]
fn the_controllers_verdict_serves_until_the_console_has_its_own() {
    let mut ui = TestConsole::release(80, 24);
    let now = ui.console.now;
    let analysis = json!({
        "verdict": "failing", "reason": "as it counted", "measuredAt": now, "step": 2, "routedAt": now,
        "revisions": {"stable": "5d8f7c9b6", "canary": "7b4c6d5f8"},
    });
    ui.merged(json!({"status": {"rollscope": {"routedAt": now, "analysis": analysis}}}));
    ui.shows("✗ failing: as it counted; the controller measured this at 08:00:00 UTC");
    ui.judged(Grade::Healthy).shows("✓ healthy: as counted").judged(Grade::NoData).shows("✗ failing");
    ui.wait(151).hides("failing");
}

#[test]
fn a_second_responder_cannot_undo_the_first_with_the_same_key() {
    let mut ui = TestConsole::release(80, 24);
    let cut = json!({"cut": true, "cutAt": "2027-01-15T07:58:10Z"});
    ui.merged(json!({"metadata": {"annotations": {"rollscope.io/cut": "anna"}}, "status": {"rollscope": cut}}));
    ui.shows("X uncut")
        .hides("x cut")
        .press("xy")
        .shows("cut off already, by anna, since 2027-01-15")
        .shows("07:58:10");
    assert_eq!(ui.effects, []);
    assert!(matches!(&ui.press("Xy").effects[..], [Effect::Send(_, proposal)] if proposal.action == Action::Uncut));

    let mut ui = TestConsole::release(80, 24);
    let record = json!({"rollscope.io/paused-by": r#"{"by": "ben", "generation": 7}"#});
    ui.merged(json!({"metadata": {"generation": 7, "annotations": record}, "spec": {"strategy": {"paused": true}}}));
    assert_eq!(ui.press("py").shows("it is paused already, by ben").effects, []);
    // kubectl has resumed and paused it since.
    ui.merged(json!({"metadata": {"generation": 9}})).press("p").shows("it is paused already").hides("ben");
    assert!(matches!(&ui.press("Py").effects[..], [Effect::Send(_, proposal)] if proposal.action == Action::Resume));
}

fn paid(value: Option<f64>) -> CheckValue {
    CheckValue {
        name: "paid".into(),
        value,
        min: Some(0.9),
        max: None,
        reason: Some("the query gives no result".into()),
    }
}

#[test]
fn each_check_shows_its_value_beside_the_verdict() {
    let checks = vec![paid(Some(0.97)), paid(Some(0.5)), paid(None)];
    TestConsole::release(80, 24)
        .measured(Verdict { checks, ..failing() })
        .shows("✓ paid 0.97  ✗ paid 0.5  ○ paid has no value");
}

#[test]
fn the_editor_tries_a_new_check_before_it_asks() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("e<Enter>check<Tab><Ctrl-S>").shows("trying the checks").hides("y yes");
    let Some(Effect::TryChecks(snapshot)) = ui.effects.pop() else { panic!("nothing was tried") };
    let params = snapshot.rollout.traffic_routing().unwrap().additional_params.clone();
    let tried = || ConsoleEvent::ChecksTried(params.clone(), vec![paid(None)]);
    ui.event(tried()).shows("check paid has no value: the query gives no result").shows("y yes");
    // An answer that comes after more typing must not put a question under the user's fingers.
    ui.press("n<Ctrl-S>1").event(tried()).hides("y yes");
    assert_eq!(ui.console.open, Some(web()));
}
