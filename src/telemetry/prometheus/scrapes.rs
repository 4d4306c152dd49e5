//! From raw samples to what each pod counted between two scrapes, by the rules that hold for a sidecar's replies.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Deserialize;

use super::queries::POD_LABELS;
use crate::telemetry::counts::Counts;
use crate::telemetry::exposition::Sample;
use crate::telemetry::reading::{Reading, Slot};

/// Some scrape configurations copy the pod's labels.
const REVISION_LABELS: [&str; 2] = ["pod_template_hash", "controller_revision_hash"];
/// What tells one scraper of a pod from another.
const SCRAPER_LABELS: [&str; 5] = ["job", "instance", "prometheus", "prometheus_replica", "replica"];
/// Istio's own labels. The others may change while a counter runs on, as when a pod is labelled.
const ISTIO_LABELS: [&str; 6] = ["source_", "destination_", "request_", "response_", "grpc_", "connection_"];

#[derive(Deserialize)]
struct Reply {
    data: Data,
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

#[derive(Deserialize)]
pub(super) struct Series {
    metric: BTreeMap<String, String>,
    #[serde(default)]
    values: Vec<(f64, String)>,
}

#[derive(Debug)]
pub(super) struct Gain {
    pub(super) pod: String,
    /// If the series says.
    pub(super) revision: Option<String>,
    pub(super) from: Timestamp,
    pub(super) to: Timestamp,
    pub(super) counts: Counts,
}

pub(super) fn parse(body: &[u8]) -> Result<Vec<Series>, String> {
    let reply: Reply =
        serde_json::from_slice(body).map_err(|error| format!("the reply is no query result: {error}"))?;
    match reply.warnings.first() {
        Some(warning) => Err(format!("the result is partial: {warning}")),
        None => Ok(reply.data.result),
    }
}

impl Series {
    pub(super) fn label(&self, name: &str) -> &str {
        self.metric.get(name).map_or("", String::as_str)
    }

    fn either(&self, names: [&str; 2]) -> Option<&str> {
        names.into_iter().map(|name| self.label(name)).find(|value| !value.is_empty())
    }

    fn slot(&self) -> Option<Slot> {
        let labels = self.metric.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let is_own = |name: &str| name == "le" || ISTIO_LABELS.iter().any(|prefix| name.starts_with(prefix));
        let labels = labels.filter(|(name, _)| is_own(name)).collect();
        Slot::of(&Sample { name: self.label("__name__"), labels, value: 0.0 })
    }

    fn samples(&self) -> impl Iterator<Item = (Timestamp, f64)> {
        self.values.iter().filter_map(|(seconds, value)| {
            let at = Timestamp::from_millisecond((seconds * 1000.0).round() as i64).ok()?;
            Some((at, value.parse().ok().filter(|total| Reading::is_total(*total))?))
        })
    }
}

/// One scraper's readings of one pod.
#[derive(Default)]
struct Stream(BTreeMap<Timestamp, HashMap<Slot, f64>>);

impl Stream {
    /// The first reading is only a baseline, unless it came after `empty_at`.
    fn gains(self, empty_at: Option<Timestamp>) -> Vec<(Timestamp, Timestamp, Counts)> {
        let first = self.0.first_key_value().map(|(at, _)| *at);
        let born = first.filter(|first| empty_at.is_some_and(|empty| empty < *first));
        let born = born.and_then(|first| first.checked_sub(jiff::SignedDuration::from_secs(1)).ok());
        let mut last = born.map(|at| (at, Reading::default()));
        let mut gains = Vec::new();
        for (at, totals) in self.0 {
            // A series that a scrape lacks keeps its total, or it would come back as a burst.
            let mut reading = last.as_ref().map(|(_, reading)| reading.clone()).unwrap_or_default();
            totals.into_iter().for_each(|(slot, total)| reading.put(slot, total));
            gains.extend(last.map(|(from, before)| (from, at, reading.since(&before))));
            last = Some((at, reading));
        }
        gains
    }
}

/// No two gains of a pod overlap, however many jobs scrape it. Series that begin after `empty_at` count from 0.
pub(super) fn gains(all: &[Series], empty_at: Option<Timestamp>) -> Vec<Gain> {
    let mut streams = BTreeMap::<_, Stream>::new();
    for series in all {
        let (Some(pod), Some(slot)) = (series.either(POD_LABELS), series.slot()) else { continue };
        let key = (pod, series.either(REVISION_LABELS), SCRAPER_LABELS.map(|name| series.label(name)));
        let stream = streams.entry(key).or_default();
        for (at, total) in series.samples() {
            *stream.0.entry(at).or_default().entry(slot).or_default() += total;
        }
    }
    let mut streams = Vec::from_iter(streams);
    streams.sort_by_key(|(_, stream)| std::cmp::Reverse(stream.0.len()));
    let mut taken = HashMap::<&str, BTreeSet<(Timestamp, Timestamp)>>::new();
    let mut gains = Vec::new();
    for ((pod, revision, _), stream) in streams {
        let taken = taken.entry(pod).or_default();
        for (from, to, counts) in stream.gains(empty_at.filter(|_| taken.is_empty())) {
            if taken.range(..(to, to)).next_back().is_none_or(|(_, end)| *end <= from) {
                taken.insert((from, to));
                gains.push(Gain { pod: pod.to_owned(), revision: revision.map(str::to_owned), from, to, counts });
            }
        }
    }
    gains
}
