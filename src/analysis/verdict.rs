//! Whether the canary is worse than stable, from what was counted on each since the step was routed.
//!
//! The verdict is asked for every few seconds and may roll a release back, so `failing` needs more than chance can
//! explain. What looks bad but is not proven is `inconclusive`, never `healthy`.

use std::fmt;

use serde::Serialize;

use crate::api::params::Analysis;

/// The log-likelihood ratio that counts as proof: 2.8 standard deviations.
const PROOF: f64 = 3.92;
/// The share of requests that are slower than a p95.
const TAIL: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Grade {
    Healthy,
    Failing,
    Inconclusive,
    NoData,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Verdict {
    pub(crate) grade: Grade,
    /// One sentence, with the counts.
    pub(crate) reason: String,
}

/// What was really counted on one side, never scaled up.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RequestCounts {
    pub(crate) requests: f64,
    pub(crate) errors: f64,
    /// Each latency bucket's upper bound in milliseconds, rising, and its own count.
    pub(crate) buckets: Vec<(f64, f64)>,
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Grade::Healthy => "healthy",
            Grade::Failing => "failing",
            Grade::Inconclusive => "inconclusive",
            Grade::NoData => "no-data",
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.grade, self.reason)
    }
}

/// How much better its own rate explains `hits` in `total` than `rate` does, as a log-likelihood ratio.
pub(crate) fn log_likelihood_ratio(hits: f64, total: f64, rate: f64) -> f64 {
    let part = |count: f64, chance: f64| if count > 0.0 { count * (count / (total * chance)).ln() } else { 0.0 };
    part(hits, rate) + part(total - hits, 1.0 - rate)
}

impl RequestCounts {
    fn error_rate(&self) -> f64 {
        if self.requests > 0.0 { (self.errors / self.requests).clamp(0.0, 1.0) } else { 0.0 }
    }

    fn log_likelihood_ratio(&self, rate: f64) -> f64 {
        log_likelihood_ratio(self.error_rate() * self.requests, self.requests, rate)
    }

    /// Each finite bound, whether over 5% of requests were slower, and whether that is beyond `proof`.
    fn tails(&self, proof: f64) -> impl Iterator<Item = (f64, bool, bool)> {
        let total: f64 = self.buckets.iter().map(|(_, count)| count).sum();
        let finite = self.buckets.iter().filter(move |(bound, _)| bound.is_finite() && total > 0.0);
        finite.scan(total, move |slower, (bound, count)| {
            *slower = (*slower - count).max(0.0);
            Some((*bound, *slower > TAIL * total, log_likelihood_ratio(*slower, total, TAIL).max(0.0) >= proof))
        })
    }

    /// The highest bound that the p95 is above.
    fn p95_floor(&self, proof: f64) -> Option<f64> {
        self.tails(proof).filter(|(_, above, proven)| *above && *proven).last().map(|(bound, ..)| bound)
    }

    /// The lowest bound that the p95 is within.
    fn p95_ceiling(&self, proof: f64) -> Option<f64> {
        self.tails(proof).find(|(_, above, proven)| !*above && *proven).map(|(bound, ..)| bound)
    }
}

/// The evidence against "the canary's error rate is at most `margin` above stable's".
fn excess_errors(stable: &RequestCounts, canary: &RequestCounts, margin: f64) -> f64 {
    if stable.requests <= 0.0 || canary.error_rate() <= stable.error_rate() + margin {
        return 0.0;
    }
    // The kindest explanation puts stable's true rate somewhere in this range. The cost is convex, so narrow it down.
    let cost = |rate: f64| stable.log_likelihood_ratio(rate) + canary.log_likelihood_ratio(rate + margin);
    let (mut low, mut high) = (stable.error_rate(), canary.error_rate() - margin);
    for _ in 0..24 {
        let third = (high - low) / 3.0;
        if cost(low + third) < cost(high - third) { high -= third } else { low += third }
    }
    cost(low.midpoint(high))
}

/// The canary's and stable's bounds, if they show that the ratio of the p95s is exceeded.
fn excess_latency(stable: &RequestCounts, canary: &RequestCounts, ratio: f64, proof: f64) -> Option<(f64, f64)> {
    canary.p95_floor(proof).zip(stable.p95_ceiling(proof)).filter(|(floor, ceiling)| *floor >= ratio * ceiling)
}

fn grouped(count: f64) -> String {
    let digits = format!("{:.0}", count.max(0.0));
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

fn errors(side: &RequestCounts) -> String {
    match 100.0 * side.error_rate() {
        0.0 => format!("0% of {}", grouped(side.requests)),
        ..0.05 => format!("<0.1% of {}", grouped(side.requests)),
        percent => format!("{percent:.1}% of {}", grouped(side.requests)),
    }
}

impl Verdict {
    pub(crate) fn no_data(reason: impl Into<String>) -> Verdict {
        Verdict { grade: Grade::NoData, reason: reason.into() }
    }

    /// What to tell someone who is about to give the canary more.
    pub(crate) fn caution(&self) -> Option<&'static str> {
        match self.grade {
            Grade::Healthy => None,
            Grade::Failing => Some("The canary is failing. Going on gives it more."),
            Grade::Inconclusive | Grade::NoData => Some("Nothing shows yet that the canary is healthy."),
        }
    }

    /// `unanswered` counts the Service's requests that reached no pod, which only callers see.
    pub(crate) fn of(stable: &RequestCounts, canary: &RequestCounts, unanswered: f64, analysis: &Analysis) -> Verdict {
        let verdict = |grade, reason| Verdict { grade, reason };
        let (margin, least) = (analysis.max_error_percent / 100.0, analysis.min_requests as f64);
        let (count, lost) = (grouped(canary.requests), grouped(unanswered));
        if canary.requests < least {
            let lost = if unanswered >= 0.5 { format!(", and callers saw {lost} reach no pod") } else { String::new() };
            return verdict(
                Grade::Inconclusive,
                format!("{count} of the {} canary requests needed{lost}", grouped(least)),
            );
        }
        let rates = match stable.requests > 0.0 {
            true => format!("the canary fails {} requests, stable {}", errors(canary), errors(stable)),
            false => format!("the canary fails {} requests, and stable has none to compare", errors(canary)),
        };
        let slow = |proof| {
            let (floor, ceiling) = excess_latency(stable, canary, analysis.max_latency_ratio, proof)?;
            Some(format!("canary p95 is over {floor} ms in {count} requests, stable's within {ceiling} ms"))
        };
        // A few of stable's requests could show any rate, and must not excuse the canary's.
        let baseline = if stable.requests >= least { stable.error_rate() } else { 0.0 };
        if excess_errors(stable, canary, margin) >= PROOF {
            verdict(Grade::Failing, rates)
        } else if let Some(reason) = slow(PROOF) {
            verdict(Grade::Failing, reason)
        } else if unanswered >= 0.5 {
            verdict(Grade::Inconclusive, format!("callers saw {lost} requests reach no pod; {rates}"))
        } else if canary.error_rate() > baseline + margin {
            verdict(Grade::Inconclusive, format!("{rates}: not yet proof"))
        } else if let Some(reason) = slow(0.0) {
            verdict(Grade::Inconclusive, format!("{reason}: not yet proof"))
        } else {
            verdict(Grade::Healthy, rates)
        }
    }
}
