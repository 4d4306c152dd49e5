//! Raw samples in, figures out. The queries themselves are tried on a real Prometheus, in `tests/cluster`.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::history::ScrapeHistory;
use super::pod_revisions::PodRevisions;
use super::reader::figures;
use super::server::PrometheusAddress;
use super::{deltas, queries};
use crate::analysis::{Grade, NoData, Traffic};
use crate::api::ControllerStatus;
use crate::release::Snapshot;
use crate::telemetry::measured_release::MeasuredRelease;
use crate::telemetry::tests::{pod, release, time};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);

/// Scraped every 15 seconds, within `seconds`.
fn series(mut labels: Value, seconds: std::ops::RangeInclusive<i64>, total: impl Fn(i64) -> i64) -> Value {
    labels["__name__"] = json!("istio_requests_total");
    let values: Vec<_> = seconds.step_by(15).map(|at| json!([time(at).as_second(), total(at).to_string()])).collect();
    json!({"metric": labels, "values": values})
}

/// Ten requests a second, on top of a long past.
fn even(labels: Value, seconds: std::ops::RangeInclusive<i64>) -> Value {
    series(labels, seconds, |at| 1_000_000 + 10 * at)
}

fn both_sides() -> Vec<Value> {
    vec![even(json!({"pod": "old-1"}), 0..=300), even(json!({"kubernetes_pod_name": "new-1"}), 7..=300)]
}

fn read(snapshot: &Snapshot, counters: &[Value], callers: &[Value], now: i64) -> Option<Traffic> {
    let parse = |result: &[Value]| deltas::parse(json!({"data": {"result": result}}).to_string().as_bytes()).unwrap();
    let release = MeasuredRelease::of(snapshot);
    let mut revisions = PodRevisions::default();
    revisions.update(&release.pods, time(now));
    let history = ScrapeHistory::new(&parse(counters), &[], parse(callers), &release, &revisions)?;
    Some(figures(history, &release, MINUTE, time(now))?.traffic)
}

fn of(counters: &[Value]) -> Traffic {
    read(&release(["old-1", "new-1"]), counters, &[], 300).unwrap()
}

fn rates(traffic: &Traffic) -> [Option<f64>; 2] {
    [&traffic.stable, &traffic.canary].map(|side| side.rates.per_second.map(f64::round))
}

fn peak(traffic: &Traffic) -> f64 {
    traffic.history.iter().filter_map(|point| point.stable.per_second).fold(0.0, f64::max).round()
}

#[test]
fn either_pod_label_gives_figures_history_and_their_age() {
    let traffic = of(&both_sides());
    assert_eq!((rates(&traffic), traffic.history.len()), ([Some(10.0); 2], 146));
    assert_eq!(traffic.basis(), "Prometheus, last 60s, 8s old");
    assert_eq!(traffic.verdict.unwrap().grade, Grade::Healthy);
}

#[test]
fn a_pod_that_two_jobs_scrape_counts_once() {
    let mut all = both_sides();
    all.push(even(json!({"kubernetes_pod_name": "old-1", "job": "other"}), 4..=300));
    assert_eq!((rates(&of(&all)), peak(&of(&all))), ([Some(10.0); 2], 10.0));
}

#[test]
fn a_reset_a_missed_scrape_or_a_new_pod_label_makes_no_spike() {
    let (old, labelled) = (json!({"pod": "old-1"}), json!({"pod": "old-1", "batch": "2"}));
    for stable in [
        vec![series(old.clone(), 0..=300, |at| if at < 150 { 1_000_000 + 10 * at } else { 10 * (at - 145) })],
        vec![even(old.clone(), 0..=120), even(old.clone(), 180..=300)],
        vec![even(old.clone(), 0..=150), even(labelled, 165..=300)],
        vec![even(old, 150..=300)],
    ] {
        assert_eq!(peak(&of(&stable)), 10.0, "{stable:?}");
    }
}

#[test]
fn a_new_series_counts_from_zero_and_grpc_faults_are_errors() {
    let mut all = both_sides();
    let faults = json!({"kubernetes_pod_name": "new-1", "response_code": "200", "grpc_response_status": "14"});
    all.push(series(faults, 277..=300, |_| 500));
    let verdict = of(&all).verdict.unwrap();
    assert_eq!((verdict.grade, verdict.reason.contains("fails 14.9% of 3,350")), (Grade::Failing, true), "{verdict}");

    let mut later = release(["old-1", "new-1"]);
    later.rollout.status.rollscope =
        Some(ControllerStatus { routed_at: Some(time(263)), ..ControllerStatus::default() });
    assert!(read(&later, &all, &[], 300).unwrap().verdict.unwrap().reason.starts_with("the canary fails 0% of 140"));
}

#[test]
fn a_pod_that_is_gone_keeps_its_revision() {
    let mut all = both_sides();
    all.extend([
        even(json!({"pod": "web-old-x7"}), 0..=90),
        even(json!({"pod": "a", "pod_template_hash": "old"}), 0..=90),
    ]);
    assert_eq!((rates(&of(&all)), peak(&of(&all))), ([Some(10.0); 2], 30.0));
}

#[test]
fn a_reused_name_does_not_give_the_canary_its_predecessors_errors() {
    let mut snapshot = release(["old-1"]);
    snapshot.pods.push(pod("new-1", 160));
    let all = [
        even(json!({"pod": "old-1"}), 0..=300),
        even(json!({"pod": "new-1", "response_code": "500"}), 0..=150),
        series(json!({"pod": "new-1"}), 165..=300, |at| 10 * (at - 160)),
    ];
    let verdict = read(&snapshot, &all, &[], 300).unwrap().verdict.unwrap();
    assert!(verdict.reason.starts_with("the canary fails 0% of 1,350"), "{verdict}");
}

#[test]
fn one_burst_that_only_callers_saw_rules_out_healthy() {
    let burst = |namespace| {
        let labels = json!({"pod": "front", "destination_service": "web", "source_workload_namespace": namespace});
        read(&release(["old-1", "new-1"]), &both_sides(), &[series(labels, 270..=300, |_| 40)], 300).unwrap()
    };
    assert_eq!((burst("shop").unanswered, burst("elsewhere").unanswered), (Some(40.0), Some(0.0)));
    assert!(burst("shop").verdict.unwrap().to_string().starts_with("inconclusive: callers saw 40 requests"));
}

#[test]
fn what_is_missing_or_old_is_no_zero() {
    let alone = of(&[even(json!({"pod": "old-1"}), 0..=300)]);
    assert_eq!(
        (rates(&alone), alone.canary_percent, &alone.no_data),
        ([Some(10.0), None], None, &Some(NoData::NoSeries))
    );
    assert_eq!(alone.verdict.unwrap().grade, Grade::NoData);
    let idle = ["old-1", "new-1"].map(|pod| series(json!({"pod": pod}), 0..=300, |_| 5));
    assert_eq!(of(&idle).no_data, Some(NoData::NoTraffic));
    assert_eq!(read(&release(["old-1", "new-1"]), &both_sides(), &[], 400), None);
}

#[test]
fn a_name_stays_a_name_in_a_query() {
    let mut snapshot = release(["old-1"]);
    snapshot.rollout.spec.workload_ref.name = "a.b\"}".into();
    let query = queries::counters(&MeasuredRelease::of(&snapshot), MINUTE);
    assert!(query.ends_with(r#"destination_workload=~"a\\.b\"\\}"}[60s]"#), "{query}");
}

#[test]
fn an_address_is_a_url_or_a_service() {
    for good in ["https://metrics.example/tenant/prometheus", "istio-system/prometheus:9090", "a/b:web"] {
        assert_eq!(good.parse::<PrometheusAddress>().unwrap().to_string(), good);
    }
    for bad in ["", "prometheus:9090", "a/b", "a/b:1/x", "ftp://a:1", "http://", "http://u:p@a", "http://a/?query=up"] {
        assert!(bad.parse::<PrometheusAddress>().is_err(), "{bad}");
    }
}
