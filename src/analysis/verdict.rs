//! Whether the canary is worse than stable, from what was counted on each since the step was routed.
//!
//! The verdict is asked for every few seconds and may roll a release back, so `failing` needs more than chance can
//! explain. What looks bad but could be chance is `inconclusive`, never `healthy`.

use std::fmt;

use serde::Serialize;

use crate::api::Analysis;

/// The log-likelihood ratio above which a difference is not put down to chance: 2.8 standard deviations.
const SIGNIFICANT: f64 = 3.92;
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

    /// Each finite bucket bound that the p95 is clearly above (`true`) or clearly within (`false`), rising.
    ///
    /// "Clearly" means with a log-likelihood ratio of at least `threshold`.
    fn p95_against_bounds(&self, threshold: f64) -> Vec<(f64, bool)> {
        let total: f64 = self.buckets.iter().map(|(_, count)| count).sum();
        let mut slower = total;
        let mut bounds = Vec::new();
        for &(bound, count) in &self.buckets {
            slower = (slower - count).max(0.0);
            if total > 0.0 && bound.is_finite() && log_likelihood_ratio(slower, total, TAIL).max(0.0) >= threshold {
                bounds.push((bound, slower > TAIL * total));
            }
        }
        bounds
    }
}

/// The evidence against "the canary's error rate is at most `margin` above stable's".
fn excess_errors(stable: &RequestCounts, canary: &RequestCounts, margin: f64) -> f64 {
    if stable.requests <= 0.0 || canary.error_rate() <= stable.error_rate() + margin {
        return 0.0;
    }
    // The likeliest explanation within the margin puts stable's true rate in this range.
    // The cost is convex, so a ternary search finds it.
    let cost = |rate: f64| stable.log_likelihood_ratio(rate) + canary.log_likelihood_ratio(rate + margin);
    let (mut low, mut high) = (stable.error_rate(), canary.error_rate() - margin);
    for _ in 0..24 {
        let third = (high - low) / 3.0;
        if cost(low + third) < cost(high - third) { high -= third } else { low += third }
    }
    cost(low.midpoint(high))
}

/// Says how much slower the canary is, if the buckets show that its p95 is over `ratio` times stable's.
fn excess_latency(stable: &RequestCounts, canary: &RequestCounts, ratio: f64, threshold: f64) -> Option<String> {
    let (floor, _) = canary.p95_against_bounds(threshold).into_iter().rfind(|(_, is_above)| *is_above)?;
    let (ceiling, _) = stable.p95_against_bounds(threshold).into_iter().find(|(_, is_above)| !is_above)?;
    if floor < ratio * ceiling {
        return None;
    }
    Some(format!(
        "canary p95 is over {floor} ms in {} requests, stable's within {ceiling} ms",
        with_commas(canary.requests)
    ))
}

fn with_commas(count: f64) -> String {
    let digits = format!("{:.0}", count.max(0.0));
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

fn error_share(side: &RequestCounts) -> String {
    match 100.0 * side.error_rate() {
        0.0 => format!("0% of {}", with_commas(side.requests)),
        ..0.05 => format!("<0.1% of {}", with_commas(side.requests)),
        percent => format!("{percent:.1}% of {}", with_commas(side.requests)),
    }
}

impl Verdict {
    pub(crate) fn no_data(reason: impl Into<String>) -> Verdict {
        Verdict { grade: Grade::NoData, reason: reason.into() }
    }

    /// What to tell someone who is about to move the release on.
    pub(crate) fn caution(&self) -> Option<&'static str> {
        match self.grade {
            Grade::Healthy => None,
            Grade::Failing => Some("The canary is failing. This may send it more traffic."),
            Grade::Inconclusive | Grade::NoData => Some("Nothing shows yet that the canary is healthy."),
        }
    }

    /// `unanswered` counts the Service's requests that reached no pod, which only callers see.
    pub(crate) fn of(stable: &RequestCounts, canary: &RequestCounts, unanswered: f64, analysis: &Analysis) -> Verdict {
        let failing = |reason| Verdict { grade: Grade::Failing, reason };
        let inconclusive = |reason| Verdict { grade: Grade::Inconclusive, reason };
        let margin = analysis.max_error_percent / 100.0;
        let min_requests = analysis.min_requests as f64;
        let has_unanswered = unanswered >= 0.5;
        if canary.requests < min_requests {
            let mut reason =
                format!("{} of the {} canary requests needed", with_commas(canary.requests), with_commas(min_requests));
            if has_unanswered {
                reason += &format!(", and callers saw {} reach no pod", with_commas(unanswered));
            }
            return inconclusive(reason);
        }
        let error_rates = if stable.requests > 0.0 {
            format!("the canary fails {} requests, stable {}", error_share(canary), error_share(stable))
        } else {
            format!("the canary fails {} requests, and stable has none to compare", error_share(canary))
        };
        if excess_errors(stable, canary, margin) >= SIGNIFICANT {
            return failing(error_rates);
        }
        if let Some(latencies) = excess_latency(stable, canary, analysis.max_latency_ratio, SIGNIFICANT) {
            return failing(latencies);
        }
        if has_unanswered {
            return inconclusive(format!(
                "callers saw {} requests reach no pod; {error_rates}",
                with_commas(unanswered)
            ));
        }
        // A few of stable's requests could show any rate, and must not excuse the canary's.
        let baseline = if stable.requests >= min_requests { stable.error_rate() } else { 0.0 };
        if canary.error_rate() > baseline + margin {
            return inconclusive(format!("{error_rates}: too early to tell"));
        }
        if let Some(latencies) = excess_latency(stable, canary, analysis.max_latency_ratio, 0.0) {
            return inconclusive(format!("{latencies}: too early to tell"));
        }
        Verdict { grade: Grade::Healthy, reason: error_rates }
    }
}
