//! The running totals of one sidecar, and what happened between two readings of them.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::counts::{Bound, Counts};
use super::exposition::Sample;

pub(super) const REQUESTS: &str = "istio_requests_total";
pub(super) const CONNECTIONS: &str = "istio_tcp_connections_opened_total";
pub(super) const LATENCY: &str = "istio_request_duration_milliseconds_bucket";

/// Unknown, DeadlineExceeded, Unimplemented, Internal, Unavailable, DataLoss: the server's faults.
const GRPC_FAULTS: [&str; 6] = ["2", "4", "12", "13", "14", "15"];
/// The application broke off its reply, which may have begun with a 200.
const BROKEN_STREAM: [&str; 3] = ["UC", "UR", "UPE"];

/// A hash of a series' name and labels, which take most of a kilobyte as text.
type Series = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Counter {
    Successes,
    Errors,
    Connections,
}

/// Where a sample's total goes in a reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Slot {
    Counter(Series, Counter),
    Bucket(Series, Bound),
}

impl Slot {
    pub(super) fn of(sample: &Sample) -> Option<Slot> {
        let series = series(sample);
        Some(match sample.name {
            LATENCY => Slot::Bucket(series, Bound::parse(sample.label("le"))?),
            CONNECTIONS => Slot::Counter(series, Counter::Connections),
            _ if is_error(sample) => Slot::Counter(series, Counter::Errors),
            _ => Slot::Counter(series, Counter::Successes),
        })
    }
}

/// The inbound series only: the caller's sidecar counts the same requests, and this one also counts its own calls.
#[derive(Clone, Debug, Default)]
pub(super) struct Reading {
    counters: HashMap<Series, (Counter, f64)>,
    /// Running totals up to each bound, as exposed.
    histograms: HashMap<Series, BTreeMap<Bound, f64>>,
}

impl Reading {
    /// Takes in a line of the reply. `None` if it is malformed: a series that was passed over in one reading would
    /// look new in the next, and its whole total would count as a burst.
    pub(super) fn read_line(&mut self, line: &str) -> Option<()> {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            return Some(());
        }
        let sample = Sample::parse(line)?;
        if ![REQUESTS, CONNECTIONS, LATENCY].contains(&sample.name) || sample.label("reporter") != "destination" {
            return Some(());
        }
        self.put(Slot::of(&sample)?, Some(sample.value).filter(|total| Reading::is_total(*total))?);
        Some(())
    }

    /// Envoy counts in 64 bits. The limit also keeps every sum finite.
    pub(super) fn is_total(value: f64) -> bool {
        (0.0..=u64::MAX as f64).contains(&value)
    }

    pub(super) fn put(&mut self, slot: Slot, total: f64) {
        match slot {
            Slot::Counter(series, counter) => _ = self.counters.insert(series, (counter, total)),
            Slot::Bucket(series, bound) => _ = self.histograms.entry(series).or_default().insert(bound, total),
        }
    }

    pub(super) fn has_series(&self) -> bool {
        !self.counters.is_empty()
    }

    /// Series by series: one that is new or has dropped began at 0 in the meantime.
    pub(super) fn since(&self, earlier: &Reading) -> Counts {
        let mut counts = Counts::default();
        for (series, &(counter, total)) in &self.counters {
            let before = earlier.counters.get(series).map(|(_, before)| *before).filter(|before| *before <= total);
            let gain = total - before.unwrap_or(0.0);
            match counter {
                Counter::Successes => counts.requests += gain,
                Counter::Errors => {
                    counts.requests += gain;
                    counts.errors += gain;
                }
                Counter::Connections => counts.connections += gain,
            }
        }
        for (series, totals) in &self.histograms {
            // A histogram restarts as a whole, even if only one of its buckets shows it.
            let before = earlier.histograms.get(series).filter(|before| {
                before.iter().all(|(bound, before)| totals.get(bound).is_some_and(|total| before <= total))
            });
            let mut below = 0.0;
            for (bound, total) in totals {
                let gain = (total - before.and_then(|before| before.get(bound)).unwrap_or(&0.0)).max(below);
                counts.latency.add(*bound, gain - below);
                below = gain;
            }
        }
        counts
    }
}

fn is_error(sample: &Sample) -> bool {
    matches!(sample.label("response_code").parse(), Ok(500..=599))
        || GRPC_FAULTS.contains(&sample.label("grpc_response_status"))
        || sample.label("response_flags").split(',').any(|flag| BROKEN_STREAM.contains(&flag))
}

/// The order of labels has no meaning, so their hashes are added.
fn series(sample: &Sample) -> Series {
    let labels = sample.labels.iter().filter(|(key, _)| *key != "le");
    labels.fold(0, |sum: Series, label| {
        let mut hasher = DefaultHasher::new();
        (sample.name, label).hash(&mut hasher);
        sum.wrapping_add(hasher.finish())
    })
}
