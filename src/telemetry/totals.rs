//! One pod's Istio counters at one moment, and what it counted between two such moments.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::counts::{BucketBound, TrafficCounts};

pub(super) const REQUESTS: &str = "istio_requests_total";
pub(super) const CONNECTIONS: &str = "istio_tcp_connections_opened_total";
pub(super) const LATENCY: &str = "istio_request_duration_milliseconds_bucket";

/// The gRPC statuses that are the server's fault: Unknown, DeadlineExceeded, Unimplemented, Internal, Unavailable and
/// DataLoss.
const GRPC_SERVER_ERRORS: [&str; 6] = ["2", "4", "12", "13", "14", "15"];
/// Envoy's response flags for an application that broke off its reply, which may have begun with a 200.
const BROKEN_STREAM_FLAGS: [&str; 3] = ["UC", "UR", "UPE"];

/// A hash of a series' name and labels, which take most of a kilobyte as text.
type SeriesHash = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum CounterKind {
    Successes,
    Errors,
    Connections,
}

/// Identifies a series, and says what it counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum SeriesKey {
    Counter(SeriesHash, CounterKind),
    /// The buckets of one histogram share their hash.
    Bucket(SeriesHash, BucketBound),
}

impl SeriesKey {
    /// `None` for a bucket without a valid bound.
    pub(super) fn new(metric: &str, labels: &[(&str, &str)]) -> Option<SeriesKey> {
        let hash = series_hash(metric, labels);
        Some(match metric {
            LATENCY => SeriesKey::Bucket(hash, BucketBound::parse(label(labels, "le"))?),
            CONNECTIONS => SeriesKey::Counter(hash, CounterKind::Connections),
            _ if is_error(labels) => SeriesKey::Counter(hash, CounterKind::Errors),
            _ => SeriesKey::Counter(hash, CounterKind::Successes),
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct CounterTotals {
    counters: HashMap<SeriesHash, (CounterKind, f64)>,
    /// The buckets are cumulative, as Prometheus has them.
    histograms: HashMap<SeriesHash, BTreeMap<BucketBound, f64>>,
}

impl CounterTotals {
    /// Envoy counts in 64 bits. The limit also keeps every sum finite.
    pub(super) fn is_valid(total: f64) -> bool {
        (0.0..=u64::MAX as f64).contains(&total)
    }

    pub(super) fn insert(&mut self, key: SeriesKey, total: f64) {
        match key {
            SeriesKey::Counter(hash, kind) => _ = self.counters.insert(hash, (kind, total)),
            SeriesKey::Bucket(hash, bound) => _ = self.histograms.entry(hash).or_default().insert(bound, total),
        }
    }

    pub(super) fn has_series(&self) -> bool {
        !self.counters.is_empty()
    }

    /// What was counted since `earlier`. A series that is new, or whose total has dropped, began at 0 in the meantime.
    pub(super) fn since(&self, earlier: &CounterTotals) -> TrafficCounts {
        let mut counts = TrafficCounts::default();
        for (hash, &(kind, total)) in &self.counters {
            let increase = match earlier.counters.get(hash) {
                Some(&(_, before)) if before <= total => total - before,
                _ => total,
            };
            match kind {
                CounterKind::Successes => counts.requests += increase,
                CounterKind::Errors => {
                    counts.requests += increase;
                    counts.errors += increase;
                }
                CounterKind::Connections => counts.connections += increase,
            }
        }
        for (hash, buckets) in &self.histograms {
            let earlier_buckets = earlier.histograms.get(hash).filter(|before| !was_reset(before, buckets));
            let mut below = 0.0;
            for (bound, total) in buckets {
                let before = earlier_buckets.and_then(|before| before.get(bound)).unwrap_or(&0.0);
                let increase = (total - before).max(below);
                counts.latency.add(*bound, increase - below);
                below = increase;
            }
        }
        counts
    }
}

/// A histogram restarts as a whole, even if only one of its buckets shows it.
fn was_reset(before: &BTreeMap<BucketBound, f64>, now: &BTreeMap<BucketBound, f64>) -> bool {
    before.iter().any(|(bound, before)| now.get(bound).is_none_or(|total| total < before))
}

/// Empty if absent, as in Prometheus.
pub(super) fn label<'a>(labels: &[(&str, &'a str)], key: &str) -> &'a str {
    labels.iter().find(|(name, _)| *name == key).map_or("", |(_, value)| value)
}

fn is_error(labels: &[(&str, &str)]) -> bool {
    matches!(label(labels, "response_code").parse(), Ok(500..=599))
        || GRPC_SERVER_ERRORS.contains(&label(labels, "grpc_response_status"))
        || label(labels, "response_flags").split(',').any(|flag| BROKEN_STREAM_FLAGS.contains(&flag))
}

/// The order of labels has no meaning, so their hashes are added.
fn series_hash(metric: &str, labels: &[(&str, &str)]) -> SeriesHash {
    let mut sum: SeriesHash = 0;
    for label in labels.iter().filter(|(key, _)| *key != "le") {
        let mut hasher = DefaultHasher::new();
        (metric, label).hash(&mut hasher);
        sum = sum.wrapping_add(hasher.finish());
    }
    sum
}
