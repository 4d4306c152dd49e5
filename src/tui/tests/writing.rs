use serde_json::json;

use super::bench::{Bench, web};
use crate::actions::action::Action;
use crate::analysis::verdict::Grade;
use crate::cluster::feed::WatchHealth;
use crate::tui::console::Effect;

const STEP: &str = "/status/canaryStatus/currentStepIndex";

#[test]
fn only_y_sends_and_only_once() {
    let mut bench = Bench::release(80, 24);
    assert_eq!(bench.press("a").shows("prod-eu").shows("shop/web").press("<Enter>aY ny").effects, []);
    bench.press("ayy");
    assert!(matches!(&bench.effects[..], [Effect::Send(proposal)] if proposal.action == Action::Approve));
}

#[test]
fn a_write_is_done_only_when_the_watch_shows_it() {
    let mut bench = Bench::release(80, 24);
    bench.press("ay").shows("web: sending").stored().shows("waiting for the controller").hides("approved");
    bench.changed(STEP, json!(3)).shows("✓ web: approved step 2").hides("waiting for the controller");
}

#[test]
fn a_write_that_no_controller_takes_up_is_reported_on_the_list_too() {
    let mut bench = Bench::release(80, 24);
    assert_eq!(bench.press("ay").stored().press("<Esc>").wait(14).effects, []);
    assert_eq!(bench.wait(1).shows("no controller took it up").effects, [Effect::Unwatch(web())]);
    bench.wait(600).shows("no controller took it up");
}

#[test]
fn the_question_is_withdrawn_when_the_release_moves() {
    let mut bench = Bench::release(80, 24);
    bench.press("a").changed(STEP, json!(1)).shows("Nothing was sent: the release has moved to step 1");
    assert_eq!(bench.press("y").effects, []);
}

#[test]
fn nothing_is_written_on_stale_data() {
    let mut bench = Bench::release(80, 24);
    let stale = WatchHealth::Stale { since: bench.console.now, reason: "connection refused".into() };
    bench.press("a").watched(stale).wait(5).shows("stale for 5s").press("yay").shows("may be out of date");
    assert_eq!(bench.effects, []);
}

#[test]
fn a_read_only_console_says_so_instead_of_asking() {
    let mut bench = Bench::release(80, 24);
    bench.console.setting.read_only = true;
    assert_eq!(bench.press("py").shows("the console is read-only").effects, []);
}

#[test]
fn pasted_text_never_acts_as_keys() {
    let mut bench = Bench::release(80, 24);
    assert_eq!(bench.paste("ayq").press("a").paste("y").effects, []);
    assert!(!bench.console.has_quit());
}

#[test]
fn a_key_on_the_list_asks_once_the_release_is_read_and_an_early_y_is_not_the_answer() {
    Bench::list(80, 24).press("a").watched(WatchHealth::Live).shows("y yes");
    assert_eq!(Bench::list(80, 24).press("ay").watched(WatchHealth::Live).effects, [Effect::Watch(web())]);
}

#[test]
fn a_question_that_cannot_be_seen_cannot_be_answered() {
    let mut bench = Bench::release(80, 24);
    bench.press("a").console.size.height = 5;
    assert_eq!(bench.press("y").effects, []);
}

#[test]
fn ctrl_c_quits_from_anywhere() {
    for script in ["", "?", "a", "ex", "ex<Esc>", "<Esc>/"] {
        assert!(Bench::release(80, 24).press(script).press("<Ctrl-C>").console.has_quit(), "{script}");
    }
}

#[test]
fn the_approve_prompt_follows_the_verdict_and_warns_unless_it_is_healthy() {
    let mut bench = Bench::release(80, 24);
    bench.judged(Grade::Healthy).press("a").shows("✓ healthy: as counted").hides("Going on").hides("Nothing shows");
    bench.judged(Grade::Failing).shows("✗ failing: as counted").shows("Going on gives it more");
    bench.judged(Grade::Inconclusive).shows("Nothing shows yet");
}

#[test]
fn a_verdict_outlasts_neither_its_step_nor_its_data() {
    let mut bench = Bench::release(80, 24);
    bench.judged(Grade::Healthy).changed(STEP, json!(3)).shows("no-data: this step has not been measured");
    bench.judged(Grade::Healthy).wait(30).shows("no-data: the last reading is").hides("healthy");
}
