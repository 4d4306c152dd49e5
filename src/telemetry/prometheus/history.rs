//! Spreads what pods counted between their scrapes, each at its own times, over common rounds.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::scrapes::{self, Gain, Series};
use crate::analysis::traffic::{MetricsSource, NoData};
use crate::telemetry::ledger::{PerSecond, Round, Tally};
use crate::telemetry::scope::{Scope, Target};

const ROUND: SignedDuration = SignedDuration::from_secs(2);
/// The furthest that is looked back.
pub(super) const LONGEST: SignedDuration = SignedDuration::from_hours(1);

/// The revisions of the pods that have been seen, by name and creation: a StatefulSet uses a name again.
#[derive(Clone, Default)]
pub(super) struct Lineage(HashMap<String, Lives>);

#[derive(Clone, Default)]
struct Lives {
    revisions: BTreeMap<Timestamp, String>,
    seen: Timestamp,
}

impl Lineage {
    pub(super) fn note(&mut self, scope: &Scope, now: Timestamp) {
        self.0.retain(|_, lives| now.duration_since(lives.seen) < LONGEST);
        for target in &scope.targets {
            let lives = self.0.entry(target.name.clone()).or_default();
            lives.revisions.insert(target.created.unwrap_or_default(), target.revision.clone());
            lives.seen = now;
        }
    }

    /// `None` for a gain from one pod's counters to its successor's. Empty if the revision is not known.
    fn revision<'a>(&'a self, gain: &'a Gain) -> Option<&'a str> {
        match (&gain.revision, self.0.get(&gain.pod)) {
            (Some(revision), _) => Some(revision),
            (None, Some(lives)) => match lives.revisions.range(..=gain.to).next_back() {
                Some((created, revision)) => (*created <= gain.from).then_some(revision),
                None => Some(""),
            },
            // A Deployment's pod is WORKLOAD-REVISION-SUFFIX.
            (None, None) => Some(gain.pod.rsplit('-').nth(1).unwrap_or_default()),
        }
    }
}

pub(super) struct History {
    /// The usual time between two scrapes.
    pub(super) scrape: SignedDuration,
    /// Oldest first. They end where every pod that is being scraped has been.
    pub(super) rounds: Vec<Round>,
}

impl History {
    /// `None` unless a pod has been scraped twice.
    pub(super) fn of([counters, buckets, callers]: [Vec<Series>; 3], scope: &Scope, pods: &Lineage) -> Option<History> {
        let counters = scrapes::gains(&counters, None);
        let mut lengths: Vec<_> = counters.iter().map(|gain| gain.to.duration_since(gain.from)).collect();
        lengths.sort_unstable();
        let scrape = (*lengths.get(lengths.len() / 2)?).min(LONGEST);
        let start = counters.iter().map(|gain| gain.from).min()?;
        let end = horizon(&counters, scope, scrape)?;
        let count = (end.duration_since(start).min(LONGEST).as_millis() / ROUND.as_millis()) as i32;
        let round = |back: i32| {
            let to = end.checked_sub(ROUND * back).ok()?;
            Some(Round { from: to.checked_sub(ROUND).ok()?, to, revisions: BTreeMap::new(), unanswered: Some(0.0) })
        };
        let mut history = History { scrape, rounds: (0..count).rev().map(round).collect::<Option<_>>()? };

        let mut read = vec![HashSet::new(); history.rounds.len()];
        for gain in &counters {
            let covered = history.spread(gain, pods);
            read.get_mut(covered).into_iter().flatten().for_each(|pods| _ = pods.insert(gain.pod.as_str()));
        }
        for gain in &scrapes::gains(&buckets, None) {
            history.spread(gain, pods);
        }
        for (round, read) in history.rounds.iter_mut().zip(&read) {
            account_for_pods(round, read, scope, scrape, end);
        }
        history.add_unanswered(callers, scope, start);
        Some(history).filter(|history| !history.rounds.is_empty())
    }

    pub(super) fn source(&self, now: Timestamp) -> MetricsSource {
        let age = self.rounds.last().map_or(SignedDuration::ZERO, |newest| now.duration_since(newest.to));
        MetricsSource::Prometheus { scrape: self.scrape, age }
    }

    /// The rounds that a gain touches, each with the part of the gain that falls in it.
    fn parts(&mut self, gain: &Gain) -> (Range<usize>, impl Iterator<Item = (&mut Round, f64)>) {
        let (from, to) = (gain.from, gain.to);
        let range = self.rounds.partition_point(|it| it.to <= from)..self.rounds.partition_point(|it| it.from < to);
        let rounds = self.rounds.get_mut(range.clone()).into_iter().flatten();
        let part = move |round: &Round| {
            round.to.min(to).duration_since(round.from.max(from)).div_duration_f64(to.duration_since(from))
        };
        (range, rounds.map(move |round| (part(round), round)).map(|(part, round)| (round, part)))
    }

    fn spread(&mut self, gain: &Gain, pods: &Lineage) -> Range<usize> {
        let Some(revision) = pods.revision(gain) else { return 0..0 };
        let (range, parts) = self.parts(gain);
        for (round, part) in parts {
            let tally = round.revisions.entry(revision.to_owned()).or_default();
            tally.counts.add_part(&gain.counts, part);
            tally.has_series = true;
        }
        range
    }

    fn add_unanswered(&mut self, mut callers: Vec<Series>, scope: &Scope, start: Timestamp) {
        // A bare name means a Service of the caller's own namespace.
        callers.retain(|series| {
            series.label("destination_service").contains('.')
                || series.label("source_workload_namespace") == scope.namespace
        });
        // Such a series is born with its first failures. If Prometheus was scraping well before, they are news.
        for gain in scrapes::gains(&callers, start.checked_add(self.scrape * 2).ok()) {
            for (round, part) in self.parts(&gain).1 {
                *round.unanswered.get_or_insert_default() += gain.counts.requests * part;
            }
        }
    }
}

/// Up to when all the Ready pods are counted, but for those that have missed a scrape.
fn horizon(counters: &[Gain], scope: &Scope, scrape: SignedDuration) -> Option<Timestamp> {
    let mut ends = HashMap::<&str, Timestamp>::new();
    for gain in counters {
        let end = ends.entry(&gain.pod).or_insert(gain.to);
        *end = gain.to.max(*end);
    }
    let newest = *ends.values().max()?;
    let ready = scope.targets.iter().filter(|pod| pod.is_ready()).filter_map(|pod| ends.get(pod.name.as_str()));
    Some(ready.copied().filter(|end| newest.duration_since(*end) < scrape * 3 / 2).min().unwrap_or(newest))
}

/// As with sidecars, the pods that were read stand in for those that should have been.
fn account_for_pods(round: &mut Round, read: &HashSet<&str>, scope: &Scope, scrape: SignedDuration, end: Timestamp) {
    let mut by_revision = BTreeMap::<&str, Vec<&Target>>::new();
    for pod in scope.targets.iter().filter(|pod| pod.ready_since.is_some_and(|since| since.min(end) <= round.to)) {
        by_revision.entry(&pod.revision).or_default().push(pod);
    }
    for tally in round.revisions.values_mut() {
        tally.per_second = PerSecond::of(&tally.counts, ROUND.as_secs_f64());
    }
    let is_due = |pod: &Target| pod.ready_since.is_some_and(|since| round.from.duration_since(since) > scrape * 2);
    for (revision, pods) in by_revision {
        let tally: &mut Tally = round.revisions.entry(revision.to_owned()).or_default();
        let (seen, unseen): (Vec<&Target>, Vec<_>) = pods.iter().partition(|pod| read.contains(pod.name.as_str()));
        tally.coverage.ready = pods.len() as u32;
        tally.coverage.silent = unseen.iter().filter(|pod| is_due(pod)).count() as u32;
        if seen.is_empty() {
            let waiting = if tally.coverage.silent > 0 { NoData::NoSeries } else { NoData::Measuring };
            tally.no_data = Some(unseen.iter().find_map(|pod| pod.obstacle.clone()).unwrap_or(waiting));
        } else {
            tally.per_second =
                tally.per_second.plus(tally.per_second, f64::from(tally.coverage.silent) / seen.len() as f64);
        }
    }
}
