//! From raw samples to what each pod counted between two scrapes, by the rules that hold for a sidecar's replies.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::queries::POD_LABELS;
use crate::telemetry::counts::TrafficCounts;
use crate::telemetry::totals::{CounterTotals, SeriesKey};

/// Some scrape configurations copy the pod's labels.
const REVISION_LABELS: [&str; 2] = ["pod_template_hash", "controller_revision_hash"];
/// What tells one scraper of a pod from another.
const SCRAPER_LABELS: [&str; 5] = ["job", "instance", "prometheus", "prometheus_replica", "replica"];
/// The prefixes of Istio's own labels. The others may change while a counter runs on, as when a pod is labelled.
const ISTIO_LABELS: [&str; 6] = ["source_", "destination_", "request_", "response_", "grpc_", "connection_"];

#[derive(Deserialize)]
struct QueryResponse {
    data: QueryData,
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct QueryData {
    result: Vec<RangeSeries>,
}

#[derive(Deserialize)]
pub(super) struct RangeSeries {
    metric: BTreeMap<String, String>,
    #[serde(default)]
    values: Vec<(f64, String)>,
}

/// What one pod counted between two scrapes.
#[derive(Debug)]
pub(super) struct CounterDelta {
    pub(super) pod: String,
    /// If the series has a label for it.
    pub(super) revision: Option<String>,
    pub(super) from: Timestamp,
    pub(super) to: Timestamp,
    pub(super) counts: TrafficCounts,
}

/// The error is shown as the reason why the query was refused.
pub(super) fn parse(body: &[u8]) -> Result<Vec<RangeSeries>, String> {
    let reply: QueryResponse =
        serde_json::from_slice(body).map_err(|error| format!("the reply is no query result: {error}"))?;
    match reply.warnings.first() {
        Some(warning) => Err(format!("the result is partial: {warning}")),
        None => Ok(reply.data.result),
    }
}

impl RangeSeries {
    pub(super) fn label(&self, name: &str) -> &str {
        self.metric.get(name).map_or("", String::as_str)
    }

    fn first_label(&self, names: [&str; 2]) -> Option<&str> {
        names.into_iter().map(|name| self.label(name)).find(|value| !value.is_empty())
    }

    fn key(&self) -> Option<SeriesKey> {
        let is_istios = |name: &str| name == "le" || ISTIO_LABELS.iter().any(|prefix| name.starts_with(prefix));
        let labels = self.metric.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let labels: Vec<_> = labels.filter(|(name, _)| is_istios(name)).collect();
        SeriesKey::new(self.label("__name__"), &labels)
    }

    fn samples(&self) -> impl Iterator<Item = (Timestamp, f64)> {
        self.values.iter().filter_map(|(seconds, value)| {
            let at = Timestamp::from_millisecond((seconds * 1000.0).round() as i64).ok()?;
            let total = value.parse().ok()?;
            CounterTotals::is_valid(total).then_some((at, total))
        })
    }
}

/// One scraper's scrapes of one pod.
type Scrapes = BTreeMap<Timestamp, HashMap<SeriesKey, f64>>;

/// What was counted from each scrape to the next. The first is only a baseline, unless it came after `new_after`.
fn increases(scrapes: Scrapes, new_after: Option<Timestamp>) -> Vec<(Timestamp, Timestamp, TrafficCounts)> {
    let mut previous_at = None;
    if let Some(first) = scrapes.keys().next()
        && new_after.is_some_and(|time| time < *first)
    {
        previous_at = first.checked_sub(SignedDuration::from_secs(1)).ok();
    }
    let mut totals = CounterTotals::default();
    let mut increases = Vec::new();
    for (at, samples) in scrapes {
        // A series that a scrape lacks keeps its total, or it would come back as a burst.
        let previous = totals.clone();
        for (key, total) in samples {
            totals.insert(key, total);
        }
        if let Some(from) = previous_at {
            increases.push((from, at, totals.since(&previous)));
        }
        previous_at = Some(at);
    }
    increases
}

/// No two deltas of a pod overlap, however many jobs scrape it. Series that begin after `new_after` count from 0.
pub(super) fn between_scrapes(all: &[RangeSeries], new_after: Option<Timestamp>) -> Vec<CounterDelta> {
    let mut by_scraper = BTreeMap::<_, Scrapes>::new();
    for series in all {
        let (Some(pod), Some(key)) = (series.first_label(POD_LABELS), series.key()) else { continue };
        let scraper = SCRAPER_LABELS.map(|name| series.label(name));
        let scrapes = by_scraper.entry((pod, series.first_label(REVISION_LABELS), scraper)).or_default();
        for (at, total) in series.samples() {
            *scrapes.entry(at).or_default().entry(key).or_default() += total;
        }
    }
    // The scraper with the most scrapes of a pod comes first, and the others only fill its gaps.
    let mut by_scraper = Vec::from_iter(by_scraper);
    by_scraper.sort_by_key(|(_, scrapes)| Reverse(scrapes.len()));
    let mut covered_by_pod = HashMap::<&str, BTreeSet<(Timestamp, Timestamp)>>::new();
    let mut deltas = Vec::new();
    for ((pod, revision, _), scrapes) in by_scraper {
        let covered = covered_by_pod.entry(pod).or_default();
        let new_after = if covered.is_empty() { new_after } else { None };
        for (from, to, counts) in increases(scrapes, new_after) {
            let overlaps = covered.range(..(to, to)).next_back().is_some_and(|(_, end)| *end > from);
            if !overlaps {
                covered.insert((from, to));
                deltas.push(CounterDelta {
                    pod: pod.to_owned(),
                    revision: revision.map(str::to_owned),
                    from,
                    to,
                    counts,
                });
            }
        }
    }
    deltas
}
