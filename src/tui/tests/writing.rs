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
    assert!(matches!(&ui.effects[..], [Effect::Send(proposal)] if proposal.action == Action::Approve));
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
    ui.console.cluster.read_only = true;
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
