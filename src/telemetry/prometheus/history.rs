//! Spreads what pods counted between their scrapes, each at its own times, over common intervals.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::deltas::{self, CounterDelta, RangeSeries};
use super::pod_revisions::PodRevisions;
use super::queries::MAX_RANGE;
use crate::analysis::NoData;
use crate::telemetry::interval::{Interval, PerSecond};
use crate::telemetry::measured_release::{MeasuredRelease, RunningPod, by_revision};

const INTERVAL: SignedDuration = SignedDuration::from_secs(2);

pub(super) struct ScrapeHistory {
    /// The median time between two scrapes.
    pub(super) scrape_interval: SignedDuration,
    /// Oldest first. They end at the latest time up to which every pod has been scraped.
    pub(super) intervals: Vec<Interval>,
}

impl ScrapeHistory {
    /// From the results of the three queries. `None` unless a pod has been scraped twice.
    pub(super) fn new(
        counters: &[RangeSeries],
        buckets: &[RangeSeries],
        unanswered: Vec<RangeSeries>,
        release: &MeasuredRelease,
        revisions: &PodRevisions,
    ) -> Option<ScrapeHistory> {
        let counters = deltas::between_scrapes(counters, None);
        let mut lengths: Vec<_> = counters.iter().map(|delta| delta.to.duration_since(delta.from)).collect();
        lengths.sort_unstable();
        let scrape_interval = (*lengths.get(lengths.len() / 2)?).min(MAX_RANGE);
        let start = counters.iter().map(|delta| delta.from).min()?;
        let end = scraped_until(&counters, release, scrape_interval)?;
        let mut history = ScrapeHistory { scrape_interval, intervals: empty_intervals(start, end)? };

        let mut scraped_pods = vec![HashSet::new(); history.intervals.len()];
        for delta in &counters {
            for index in history.add(delta, revisions) {
                scraped_pods[index].insert(delta.pod.as_str());
            }
        }
        for delta in &deltas::between_scrapes(buckets, None) {
            history.add(delta, revisions);
        }
        for (interval, scraped) in history.intervals.iter_mut().zip(&scraped_pods) {
            estimate_rates(interval, scraped, release, scrape_interval, end);
        }
        history.add_unanswered(unanswered, release, start);
        Some(history)
    }

    /// The indexes of the intervals that a delta overlaps.
    fn overlapping(&self, delta: &CounterDelta) -> Range<usize> {
        let first = self.intervals.partition_point(|interval| interval.to <= delta.from);
        first..self.intervals.partition_point(|interval| interval.from < delta.to)
    }

    /// Returns the indexes of the intervals that it was added to.
    fn add(&mut self, delta: &CounterDelta, revisions: &PodRevisions) -> Range<usize> {
        let Some(revision) = revisions.revision_of(delta) else { return 0..0 };
        let indexes = self.overlapping(delta);
        for index in indexes.clone() {
            let interval = &mut self.intervals[index];
            let fraction = fraction_within(delta, interval);
            let traffic = interval.revisions.entry(revision.to_owned()).or_default();
            traffic.counts.add_scaled(&delta.counts, fraction);
            traffic.has_series = true;
        }
        indexes
    }

    fn add_unanswered(&mut self, mut callers: Vec<RangeSeries>, release: &MeasuredRelease, start: Timestamp) {
        // A bare name means a Service of the caller's own namespace.
        callers.retain(|series| {
            series.label("destination_service").contains('.')
                || series.label("source_workload_namespace") == release.namespace
        });
        // Such a series begins with its first failures. If Prometheus was scraping well before then, they are new.
        let new_after = start.checked_add(self.scrape_interval * 2).ok();
        for delta in deltas::between_scrapes(&callers, new_after) {
            for index in self.overlapping(&delta) {
                let interval = &mut self.intervals[index];
                *interval.unanswered.get_or_insert_default() +=
                    delta.counts.requests * fraction_within(&delta, interval);
            }
        }
    }
}

/// As many as fit, with the last ending at `end`.
fn empty_intervals(start: Timestamp, end: Timestamp) -> Option<Vec<Interval>> {
    let count = (end.duration_since(start).min(MAX_RANGE).as_millis() / INTERVAL.as_millis()) as i32;
    let mut intervals = Vec::new();
    for back in (0..count).rev() {
        let to = end.checked_sub(INTERVAL * back).ok()?;
        let from = to.checked_sub(INTERVAL).ok()?;
        intervals.push(Interval { from, to, revisions: BTreeMap::new(), unanswered: Some(0.0) });
    }
    Some(intervals)
}

fn fraction_within(delta: &CounterDelta, interval: &Interval) -> f64 {
    let overlap = interval.to.min(delta.to).duration_since(interval.from.max(delta.from));
    overlap.div_duration_f64(delta.to.duration_since(delta.from))
}

/// The time up to which all the Ready pods are counted, leaving out those that have missed a scrape.
fn scraped_until(
    deltas: &[CounterDelta],
    release: &MeasuredRelease,
    scrape_interval: SignedDuration,
) -> Option<Timestamp> {
    let mut last_scrapes = HashMap::<&str, Timestamp>::new();
    for delta in deltas {
        let last = last_scrapes.entry(&delta.pod).or_insert(delta.to);
        *last = delta.to.max(*last);
    }
    let newest = *last_scrapes.values().max()?;
    let ready = release.pods.iter().filter(|pod| pod.is_ready());
    let of_ready = ready.filter_map(|pod| last_scrapes.get(pod.name.as_str()).copied());
    let on_time = of_ready.filter(|last| newest.duration_since(*last) < scrape_interval * 3 / 2);
    Some(on_time.min().unwrap_or(newest))
}

/// Sets each revision's rate and coverage. The pods that were scraped stand in for those that should have been.
fn estimate_rates(
    interval: &mut Interval,
    scraped: &HashSet<&str>,
    release: &MeasuredRelease,
    scrape_interval: SignedDuration,
    end: Timestamp,
) {
    for traffic in interval.revisions.values_mut() {
        traffic.per_second = PerSecond::of(&traffic.counts, INTERVAL.as_secs_f64());
    }
    // A pod that turned Ready after the history's end counts in its last interval.
    let was_ready = |pod: &&RunningPod| pod.ready_since.is_some_and(|since| since.min(end) <= interval.to);
    let is_overdue = |pod: &RunningPod| {
        pod.ready_since.is_some_and(|since| interval.from.duration_since(since) > scrape_interval * 2)
    };
    for (revision, pods) in by_revision(release.pods.iter().filter(was_ready)) {
        let traffic = interval.revisions.entry(revision.to_owned()).or_default();
        let (seen, unseen): (Vec<&RunningPod>, Vec<_>) =
            pods.iter().partition(|pod| scraped.contains(pod.name.as_str()));
        traffic.coverage.ready = pods.len() as u32;
        traffic.coverage.silent = unseen.iter().filter(|pod| is_overdue(pod)).count() as u32;
        if !seen.is_empty() {
            traffic.per_second.add_scaled(traffic.per_second, f64::from(traffic.coverage.silent) / seen.len() as f64);
        } else if let Some(why) = unseen.iter().find_map(|pod| pod.no_metrics.clone()) {
            traffic.no_data = Some(why);
        } else if traffic.coverage.silent > 0 {
            traffic.no_data = Some(NoData::NoSeries);
        } else {
            traffic.no_data = Some(NoData::Measuring);
        }
    }
}
