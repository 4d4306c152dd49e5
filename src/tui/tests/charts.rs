use jiff::SignedDuration;
use serde_json::json;

use super::harness::{TestConsole, web};
use crate::analysis::MetricsSource;
use crate::cluster::WatchHealth;
use crate::tui::app::event::ConsoleEvent;

const STEP: &str = "/status/canaryStatus/currentStepIndex";

/// The cell at which `text` first begins in its line.
fn column(ui: &mut TestConsole, text: &str) -> usize {
    ui.screen().lines().find_map(|line| line.split_once(text)).unwrap().0.chars().count()
}

fn lose_the_watch(ui: &mut TestConsole) -> &mut TestConsole {
    ui.watched(WatchHealth::Stale { since: ui.console.now, reason: "connection refused".into() })
}

#[test]
fn a_step_is_marked_when_it_began_until_that_leaves_the_chart() {
    let mut ui = TestConsole::release(200, 60);
    let (start, end) = (column(&mut ui, "5m ago"), 198);
    ui.hides("↑").changed(STEP, json!(3)).shows("step 3↑").wait(150);
    assert!(column(&mut ui, "↑step 3").abs_diff(start.midpoint(end)) <= 1);
    ui.changed("/status/rollscope", json!({"cut": true})).wait(30).shows("↑cut").shows("↑step 3");
    ui.changed("/status/rollscope", json!({})).wait(121).shows("↑uncut").hides("step 3");
}

#[test]
fn a_step_that_began_unseen_is_marked_only_by_the_controllers_record() {
    let mut ui = TestConsole::release(200, 60);
    let routed = ui.console.now - SignedDuration::from_mins(2);
    lose_the_watch(&mut ui).changed(STEP, json!(3)).hides("↑");
    lose_the_watch(&mut ui).changed("/status/rollscope", json!({"routedAt": routed})).shows("↑3 routed");
}

#[test]
fn young_charts_say_why_unless_prometheus_has_the_past() {
    let mut ui = TestConsole::release(80, 24);
    let mut traffic = ui.hides("keep no history").console.release().unwrap().view.traffic.clone();
    traffic.history.drain(..147);
    ui.event(ConsoleEvent::Measured(web(), Box::new(traffic.clone())))
        .shows("15s ago")
        .shows("sidecars keep no history");
    traffic.source = MetricsSource::Prometheus { scrape: SignedDuration::from_secs(15), age: SignedDuration::ZERO };
    ui.event(ConsoleEvent::Measured(web(), Box::new(traffic))).hides("keep no history");
}
