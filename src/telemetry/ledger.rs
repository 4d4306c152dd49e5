//! Timestamped counts for each revision, and the figures that follow from them.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::counts::Counts;
use super::scope::Scope;
use super::trial::Trial;
use crate::analysis::traffic::{Coverage, HISTORY, MetricsSource, NoData, Point, Rates, SideTraffic, Traffic, Unit};

/// Envoy brings its histograms up to date only every five seconds, so a p95 needs at least this long.
const LATENCY_SPAN: SignedDuration = SignedDuration::from_secs(6);

/// What each revision with a running pod did in one stretch of time.
#[derive(Debug)]
pub(super) struct Round {
    pub(super) from: Timestamp,
    pub(super) to: Timestamp,
    pub(super) revisions: BTreeMap<String, Tally>,
    /// Requests for the Service that reached no pod, if the source sees its callers.
    pub(super) unanswered: Option<f64>,
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    /// Only what was really counted, never scaled up: the evidence for error rates and latency.
    pub(super) counts: Counts,
    /// Of all the revision's pods, those that were not read included. Means nothing beside `no_data`.
    pub(super) per_second: PerSecond,
    pub(super) no_data: Option<NoData>,
    pub(super) coverage: Coverage,
    pub(super) has_series: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PerSecond {
    requests: f64,
    connections: f64,
}

impl PerSecond {
    pub(super) fn of(counts: &Counts, seconds: f64) -> PerSecond {
        PerSecond { requests: counts.requests / seconds, connections: counts.connections / seconds }
    }

    pub(super) fn plus(self, other: PerSecond, times: f64) -> PerSecond {
        PerSecond {
            requests: self.requests + other.requests * times,
            connections: self.connections + other.connections * times,
        }
    }
}

/// Says which revisions to take.
type Pick<'a> = &'a dyn Fn(&str) -> bool;

impl Round {
    fn tallies<'a>(&'a self, pick: Pick<'a>) -> impl Iterator<Item = &'a Tally> {
        self.revisions.iter().filter(move |(revision, _)| pick(revision)).map(|(_, tally)| tally)
    }

    pub(super) fn counts(&self, pick: Pick) -> Counts {
        counts(std::slice::from_ref(self), pick)
    }

    fn seconds(&self) -> f64 {
        self.to.duration_since(self.from).as_secs_f64()
    }

    fn per_second(&self, pick: Pick, unit: Unit) -> Option<f64> {
        let sum = self.tallies(pick).try_fold(0.0, |sum, tally| {
            tally.no_data.is_none().then_some(match unit {
                Unit::Requests => sum + tally.per_second.requests,
                Unit::Connections => sum + tally.per_second.connections,
            })
        });
        sum.filter(|_| self.seconds() > 0.0)
    }

    fn coverage(&self, pick: Pick) -> Coverage {
        self.tallies(pick).fold(Coverage::default(), |sum, Tally { coverage, .. }| Coverage {
            ready: sum.ready + coverage.ready,
            skipped: sum.skipped + coverage.skipped,
            silent: sum.silent + coverage.silent,
        })
    }
}

pub(super) struct Ledger {
    source: MetricsSource,
    /// The longest time to smooth over.
    window: SignedDuration,
    /// Oldest first.
    rounds: Vec<Round>,
    pub(super) trial: Trial,
}

impl Ledger {
    pub(super) fn new(source: MetricsSource, window: SignedDuration) -> Ledger {
        Ledger { source, window, rounds: Vec::new(), trial: Trial::default() }
    }

    pub(super) fn push(&mut self, round: Round, scope: &Scope) {
        self.trial.push(&round, scope);
        let kept = SignedDuration::ZERO..=self.window.max(HISTORY);
        self.rounds.retain(|old| kept.contains(&round.to.duration_since(old.from)));
        self.rounds.push(round);
    }

    pub(super) fn traffic(&self, scope: &Scope) -> Traffic {
        let figures = self.figures(scope);
        Traffic { verdict: self.trial.verdict(&figures, scope), ..figures }
    }

    fn figures(&self, scope: &Scope) -> Traffic {
        let Some(newest) = self.rounds.last() else {
            return Traffic { source: self.source, ..Traffic::default() };
        };
        let all = counts(&self.rounds, &|_| true);
        let unit = if all.requests == 0.0 && all.connections > 0.0 { Unit::Connections } else { Unit::Requests };
        let window = tail(&self.rounds, self.window, scope.routed_at);
        let now = Point::of(window, tail(&self.rounds, LATENCY_SPAN, None), scope, unit);
        let side = |rates, pick: Pick| {
            // An estimate stays in the figures for as long as its round stays in the window.
            let counted = window.iter().filter(|round| round.per_second(pick, unit).is_some());
            let coverage = counted.map(|round| round.coverage(pick)).max_by_key(|c| (c.silent, c.skipped > 0));
            let routed = window.iter().filter(|round| Some(round.from) >= scope.routed_at);
            let whole = routed.filter(|round| round.per_second(&|_| true, unit).is_some());
            let counted = whole.map(|round| round.counts(pick)).fold(0.0, |sum, counts| match unit {
                Unit::Requests => sum + counts.requests,
                Unit::Connections => sum + counts.connections,
            });
            SideTraffic { rates, counted, coverage: coverage.unwrap_or_else(|| newest.coverage(pick)) }
        };
        let point = |end| {
            let rounds = self.rounds.get(..end)?;
            let round = rounds.last().filter(|round| round.seconds() > 0.0)?;
            let point = Point::of(std::slice::from_ref(round), tail(rounds, LATENCY_SPAN, None), scope, unit);
            (newest.to.duration_since(round.to) < HISTORY).then_some(point)
        };
        let no_data = no_data(window, unit);
        let shown = |rates| if matches!(no_data, Some(NoData::NoTraffic)) { Rates::default() } else { rates };
        Traffic {
            source: self.source,
            at: Some(newest.to),
            window: window.first().map_or(SignedDuration::ZERO, |oldest| newest.to.duration_since(oldest.from)),
            unit,
            stable: side(shown(now.stable), &|revision| scope.is_stable(revision)),
            canary: side(shown(now.canary), &|revision| scope.is_canary(revision)),
            canary_percent: now.canary_percent,
            history: (1..=self.rounds.len()).filter_map(point).collect(),
            no_data,
            unanswered: window.iter().filter_map(|round| round.unanswered).reduce(|sum, count| sum + count),
            verdict: None,
        }
    }
}

/// The rounds that ended within `span` and did not begin before `since`; always the newest.
fn tail(rounds: &[Round], span: SignedDuration, since: Option<Timestamp>) -> &[Round] {
    let Some((newest, older)) = rounds.split_last() else { return rounds };
    let is_out = |round: &Round| newest.to.duration_since(round.to) >= span || Some(round.from) < since;
    rounds.split_at(older.partition_point(is_out)).1
}

fn counts(rounds: &[Round], pick: Pick) -> Counts {
    let mut counts = Counts::default();
    for tally in rounds.iter().flat_map(|round| round.tallies(pick)) {
        counts.add(&tally.counts);
    }
    counts
}

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

fn has_series(rounds: &[Round]) -> bool {
    rounds.iter().flat_map(|round| round.revisions.values()).any(|tally| tally.has_series)
}

/// A part over a whole, each round weighing as much as it lasted. Old rounds never cover for a failed newest one.
fn over_time(rounds: &[Round], numbers: impl Fn(&Round) -> Option<(f64, f64)>) -> Option<f64> {
    numbers(rounds.last()?)?;
    let weighted =
        rounds.iter().filter_map(|round| numbers(round).map(|(a, b)| (a * round.seconds(), b * round.seconds())));
    let (part, whole) = weighted.fold((0.0, 0.0), |sum, (part, whole)| (sum.0 + part, sum.1 + whole));
    ratio(part, whole)
}

fn rates(rounds: &[Round], for_latency: &[Round], pick: Pick, unit: Unit) -> Option<Rates> {
    // A side without series is at a true zero if the other shows that the mesh does count.
    if !has_series(rounds) || rounds.last()?.tallies(pick).next().is_none() {
        return None;
    }
    let per_second = over_time(rounds, |round| Some((round.per_second(pick, unit)?, 1.0)))?;
    let Counts { requests, errors, .. } = counts(rounds, pick);
    let longer = if for_latency.len() > rounds.len() { for_latency } else { rounds };
    Some(Rates {
        per_second: Some(per_second),
        error_percent: ratio(100.0 * errors, requests),
        p95_millis: counts(longer, pick).latency.quantile(0.95).filter(|_| requests > 0.0),
    })
}

impl Point {
    fn of(rounds: &[Round], for_latency: &[Round], scope: &Scope, unit: Unit) -> Point {
        let is_canary = |revision: &str| scope.is_canary(revision);
        let share =
            |round: &Round| Some((100.0 * round.per_second(&is_canary, unit)?, round.per_second(&|_| true, unit)?));
        Point {
            at: rounds.last().map(|round| round.to).unwrap_or_default(),
            stable: rates(rounds, for_latency, &|revision| scope.is_stable(revision), unit).unwrap_or_default(),
            canary: rates(rounds, for_latency, &is_canary, unit).unwrap_or_default(),
            canary_percent: scope.sides.as_ref().and_then(|_| over_time(rounds, share)).map(|share| share.min(100.0)),
        }
    }
}

fn no_data(window: &[Round], unit: Unit) -> Option<NoData> {
    let newest = window.last()?;
    let reasons = newest.revisions.values().filter_map(|tally| tally.no_data.as_ref());
    if let Some(reason) = reasons.min_by_key(|reason| **reason == NoData::Measuring) {
        Some(reason.clone())
    } else if window.iter().any(|round| round.per_second(&|_| true, unit) > Some(0.0)) && !newest.revisions.is_empty() {
        None
    } else if newest.coverage(&|_| true).ready == 0 {
        Some(NoData::NoPods)
    } else if has_series(window) {
        Some(NoData::NoTraffic)
    } else {
        Some(NoData::NoSeries)
    }
}
