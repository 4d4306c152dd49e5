use serde_json::json;

use super::harness::{TestConsole, web};
use crate::actions::Action;
use crate::analysis::Grade;
use crate::cluster::WatchHealth;
use crate::tui::app::event::Effect;

const STEP: &str = "/status/canaryStatus/currentStepIndex";

#[test]
fn only_y_sends_and_only_once() {
    let mut ui = TestConsole::release(80, 24);
    assert_eq!(ui.press("a").shows("prod-eu").shows("shop/web").press("<Enter>aY ny").effects, []);
    ui.press("ayy");
    assert!(matches!(&ui.effects[..], [Effect::Send(_, proposal)] if proposal.action == Action::Approve));
}

#[test]
fn a_write_is_done_only_when_the_watch_shows_it() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("ay").shows("web: sending").stored().shows("waiting for the controller").hides("approved");
    ui.changed(STEP, json!(3)).shows("✓ web: approved step 2").hides("waiting for the controller");
}

#[test]
fn a_write_that_no_controller_takes_up_is_reported_on_the_list_too() {
    let mut ui = TestConsole::release(80, 24);
    assert_eq!(ui.press("ay").stored().press("<Esc>").wait(14).effects, []);
    assert_eq!(ui.wait(1).shows("no controller took it up").effects, [Effect::Unwatch(web())]);
    ui.wait(600).shows("no controller took it up");
}

#[test]
fn the_question_is_withdrawn_when_the_release_moves() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("a").changed(STEP, json!(1)).shows("Nothing was sent: the release has moved to step 1");
    assert_eq!(ui.press("y").effects, []);
}

#[test]
fn nothing_is_written_on_stale_data() {
    let mut ui = TestConsole::release(80, 24);
    let stale = WatchHealth::Stale { since: ui.console.now, reason: "connection refused".into() };
    ui.press("a").watched(stale).wait(5).shows("stale for 5s").press("yay").shows("may be out of date");
    assert_eq!(ui.effects, []);
}

#[test]
fn a_read_only_console_says_so_instead_of_asking() {
    let mut ui = TestConsole::release(80, 24);
    ui.console.clusters[0].read_only = true;
    assert_eq!(ui.press("py").shows("the console is read-only").effects, []);
}

#[test]
fn pasted_text_never_acts_as_keys() {
    let mut ui = TestConsole::release(80, 24);
    assert_eq!(ui.paste("ayq").press("a").paste("y").effects, []);
    assert!(!ui.console.wants_quit);
}

#[test]
fn a_key_on_the_list_asks_once_the_release_is_read_and_an_early_y_is_not_the_answer() {
    TestConsole::list(80, 24).press("a").watched(WatchHealth::Live).shows("y yes");
    assert_eq!(TestConsole::list(80, 24).press("ay").watched(WatchHealth::Live).effects, [Effect::Watch(web())]);
}

#[test]
fn a_question_that_cannot_be_seen_cannot_be_answered() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("a").console.size.height = 5;
    assert_eq!(ui.press("y").effects, []);
}

#[test]
fn ctrl_c_quits_from_anywhere() {
    for script in ["", "?", "a", "ex", "ex<Esc>", "<Esc>/"] {
        assert!(TestConsole::release(80, 24).press(script).press("<Ctrl-C>").console.wants_quit, "{script}");
    }
}

#[test]
fn the_approve_prompt_follows_the_verdict_and_warns_unless_it_is_healthy() {
    let mut ui = TestConsole::release(80, 24);
    ui.judged(Grade::Healthy).press("a").shows("✓ healthy: as counted").hides("more traffic").hides("Nothing shows");
    ui.judged(Grade::Failing).shows("✗ failing: as counted").shows("This may send it more traffic");
    ui.judged(Grade::Inconclusive).shows("Nothing shows yet");
}

#[test]
fn a_verdict_outlasts_neither_its_step_nor_its_data() {
    let mut ui = TestConsole::release(80, 24);
    ui.judged(Grade::Healthy).changed(STEP, json!(3)).shows("no-data: this step has not been measured");
    ui.judged(Grade::Healthy).wait(30).shows("no-data: the last reading is").hides("healthy");
}

#[test]
fn a_reason_is_typed_as_text_and_goes_with_the_write() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("uryes, any").paste(" q\ry\x1b\n").press("<Enter>").shows(r"reason   yes, anyq y\u{1b}");
    assert_eq!(ui.effects, []);
    assert!(matches!(&ui.press("y").effects[..], [Effect::Send(_, it)] if it.reason == r"yes, anyq y\u{1b}"));
}

#[test]
fn a_question_is_not_withdrawn_under_a_reason_that_is_being_typed() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("arok").changed(STEP, json!(1)).press("ay xy").shows("okay xy").press("<Enter>").shows("Nothing was sent");
    assert_eq!(ui.press("y").effects, []);
}

#[test]
fn a_colleagues_reason_shows_until_the_next_release() {
    let action = |release| {
        let action = json!([{"action": "approve", "step": 1, "by": "ben", "reason": "QA is done", "uid": "web", "release": release}]);
        json!({"metadata": {"annotations": {"rollscope.io/actions": action.to_string()}}})
    };
    let mut ui = TestConsole::release(80, 24);
    ui.merged(json!({"status": {"rollscope": {"history": [{"number": 2, "outcome": "in-progress"}]}}}));
    ui.merged(action(2)).shows("approved step 1 by ben: QA is done").merged(action(1)).hides("QA is done");
}

#[test]
fn a_new_image_is_asked_about_and_kept_if_the_answer_is_no() {
    let mut ui = TestConsole::release(80, 24);
    ui.press("n<Enter>").shows("already as given").press("<Ctrl-U>web:3<Enter>").shows("web:2 -> web:3");
    assert_eq!(ui.press("n").shows("app  web:3").effects, []);
    let images = [("app".to_owned(), "web:3".to_owned())].into();
    assert!(
        matches!(&ui.press("<Enter>y").effects[..], [Effect::Send(_, it)] if it.action == Action::SetImages(images))
    );
    ui.stored().hides("New images").hides("has started");
    ui.changed("/status/canaryStatus/canaryRevision", json!("v3")).shows("the release has started");
}
