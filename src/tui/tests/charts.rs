use jiff::SignedDuration;
use serde_json::json;

use super::bench::{Bench, web};
use crate::analysis::traffic::MetricsSource;
use crate::cluster::feed::WatchHealth;
use crate::tui::console::Event;

const STEP: &str = "/status/canaryStatus/currentStepIndex";

/// The cell at which `text` first begins in its line.
fn column(bench: &mut Bench, text: &str) -> usize {
    bench.screen().lines().find_map(|line| line.split_once(text)).unwrap().0.chars().count()
}

fn lose_the_watch(bench: &mut Bench) -> &mut Bench {
    bench.watched(WatchHealth::Stale { since: bench.console.now, reason: "connection refused".into() })
}

#[test]
fn a_step_is_marked_when_it_began_until_that_leaves_the_chart() {
    let mut bench = Bench::release(200, 60);
    let (start, end) = (column(&mut bench, "5m ago"), 198);
    bench.hides("↑").changed(STEP, json!(3)).shows("step 3↑").wait(150);
    assert!(column(&mut bench, "↑step 3").abs_diff(start.midpoint(end)) <= 1);
    bench.changed("/status/rollscope", json!({"cut": true})).wait(30).shows("↑cut").shows("↑step 3");
    bench.changed("/status/rollscope", json!({})).wait(121).shows("↑uncut").hides("step 3");
}

#[test]
fn a_step_that_began_unseen_is_marked_only_by_the_controllers_record() {
    let mut bench = Bench::release(200, 60);
    let routed = bench.console.now - SignedDuration::from_mins(2);
    lose_the_watch(&mut bench).changed(STEP, json!(3)).hides("↑");
    lose_the_watch(&mut bench).changed("/status/rollscope", json!({"routedAt": routed})).shows("↑3 routed");
}

#[test]
fn young_charts_say_why_unless_prometheus_has_the_past() {
    let mut bench = Bench::release(80, 24);
    let mut traffic = bench.hides("keep no past").console.subject().unwrap().view.traffic.clone();
    traffic.history.drain(..147);
    bench.event(Event::Measured(web(), Box::new(traffic.clone()))).shows("15s ago").shows("sidecars keep no past");
    traffic.source = MetricsSource::Prometheus { scrape: SignedDuration::from_secs(15), age: SignedDuration::ZERO };
    bench.event(Event::Measured(web(), Box::new(traffic))).hides("keep no past");
}
