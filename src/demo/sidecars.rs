//! What the pods' sidecars count: random requests, sent where the stored routes send them.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use fastrand::Rng;
use itertools::Itertools;
use jiff::Timestamp;

use super::scenario::{NAMESPACE, Scenario};
use crate::api::{Pod, hash};
use crate::sim::{MeshRequest, SimCluster};

/// Istio's default buckets in milliseconds, as far as the demo's latencies reach.
const BOUNDS: [f64; 15] =
    [0.5, 1.0, 5.0, 10.0, 25.0, 50.0, 100.0, 250.0, 500.0, 1e3, 2.5e3, 5e3, 1e4, 3e4, f64::INFINITY];
const CODES: [u16; 2] = [200, 503];
/// Every Service's callers: their share of its requests, their path, and whether they send `x-tester: anna`.
const CALLERS: [(f64, &str, bool); 4] =
    [(0.58, "/", false), (0.38, "/api/items", false), (0.02, "/", true), (0.02, "/api/items", true)];
/// The pods of one round of scrapes are read within this, and so at the same instant.
const GRAIN_SECONDS: f64 = 0.03;

/// Requests by response code and bucket.
type BucketCounts = [[u64; BOUNDS.len()]; CODES.len()];

pub(super) struct Sidecars {
    counted_to: Timestamp,
    random: Rng,
    /// By the pod's uid.
    counts: BTreeMap<String, BucketCounts>,
}

/// How many of independent events happen, when `mean` are expected.
fn poisson(random: &mut Rng, mean: f64) -> u64 {
    if mean > 30.0 {
        let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos();
        return (mean + normal * mean.sqrt()).round() as u64;
    }
    let (mut events, mut left) = (0, mean);
    loop {
        left += (1.0 - random.f64()).ln();
        if left <= 0.0 {
            return events;
        }
        events += 1;
    }
}

/// The share of requests that take no longer than `bound`: log-logistic, with the long tail that services have.
fn within(bound: f64, p95: f64) -> f64 {
    1.0 / (1.0 + (p95 / bound).powi(4) / 19.0)
}

/// Demand rises and falls by a few percent, at different times for each Service.
fn demand(scenario: &Scenario, now: Timestamp) -> f64 {
    let time = now.as_duration().as_secs_f64() + (hash(&scenario.name) % 1000) as f64;
    scenario.requests_per_second * (1.0 + 0.08 * (time / 17.0).sin() + 0.03 * (time / 3.7).sin())
}

impl Sidecars {
    pub(super) fn new(now: Timestamp) -> Sidecars {
        Sidecars { counted_to: now, random: Rng::with_seed(1), counts: BTreeMap::new() }
    }

    /// Adds the requests since the last count. Call it before anything changes where they go.
    pub(super) fn count(&mut self, cluster: &SimCluster, all: &[Scenario], now: Timestamp) {
        let seconds = now.duration_since(self.counted_to).as_secs_f64();
        if seconds < GRAIN_SECONDS {
            return;
        }
        self.counted_to = now;
        let mut expected = BTreeMap::<String, f64>::new();
        for (scenario, (share, path, tester)) in all.iter().cartesian_product(CALLERS) {
            let headers = tester.then(|| ("x-tester".into(), "anna".into())).into_iter().collect();
            let request = MeshRequest { path: path.into(), headers, ..MeshRequest::default() };
            for (pod, fraction) in cluster.request_shares(NAMESPACE, &scenario.name, &request).pods {
                *expected.entry(pod).or_default() += demand(scenario, now) * seconds * share * fraction;
            }
        }
        let mut before = std::mem::take(&mut self.counts);
        for pod in cluster.pods(NAMESPACE) {
            let mut counts = before.remove(&pod.metadata.uid).unwrap_or_default();
            if let Some((requests, build)) = expected.get(&pod.metadata.name).zip(Scenario::build_of(all, pod)) {
                let failing = build.error_percent / 100.0;
                for (buckets, share) in counts.iter_mut().zip([1.0 - failing, failing]) {
                    let mut below = 0.0;
                    for (bucket, bound) in buckets.iter_mut().zip(BOUNDS) {
                        let upto = within(bound, build.p95_ms);
                        *bucket += poisson(&mut self.random, requests * share * (upto - below));
                        below = upto;
                    }
                }
            }
            self.counts.insert(pod.metadata.uid.clone(), counts);
        }
    }

    /// A pod's `/stats/prometheus`. As in Envoy, a series appears with its first request.
    pub(super) fn exposition(&self, pod: &Pod) -> String {
        let app = pod.label("app").unwrap_or_default();
        let mut counters = String::from("# TYPE istio_requests_total counter\n");
        let mut histograms = String::from("# TYPE istio_request_duration_milliseconds histogram\n");
        let series = CODES.iter().zip(self.counts.get(&pod.metadata.uid).into_iter().flatten());
        for (code, buckets) in series.filter(|(_, buckets)| buckets.iter().any(|count| *count > 0)) {
            let labels = format!(
                "reporter=\"destination\",destination_workload=\"{app}\",\
                 destination_workload_namespace=\"{NAMESPACE}\",request_protocol=\"http\",\
                 source_workload=\"gateway\",source_workload_namespace=\"{NAMESPACE}\",\
                 response_code=\"{code}\",grpc_response_status=\"\",response_flags=\"-\""
            );
            let (mut total, mut sum, mut lower) = (0, 0.0, 0.0);
            for (count, bound) in buckets.iter().zip(BOUNDS) {
                total += count;
                sum += *count as f64 * f64::midpoint(lower, bound.min(2.0 * BOUNDS[BOUNDS.len() - 2]));
                lower = bound;
                let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".into() };
                histograms +=
                    &format!("istio_request_duration_milliseconds_bucket{{{labels},le=\"{bound}\"}} {total}\n");
            }
            histograms += &format!("istio_request_duration_milliseconds_sum{{{labels}}} {sum}\n");
            histograms += &format!("istio_request_duration_milliseconds_count{{{labels}}} {total}\n");
            counters += &format!("istio_requests_total{{{labels}}} {total}\n");
        }
        counters + &histograms
    }
}
