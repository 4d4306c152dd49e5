//! The counts that the verdict is based on: those of one revision at one step.

use std::collections::VecDeque;

use jiff::Timestamp;

use super::counts::TrafficCounts;
use super::interval::{Interval, sum_counts};
use super::measured_release::MeasuredRelease;
use crate::analysis::{Grade, Traffic, Unit, Verdict, VerdictScope};

#[derive(Default)]
pub(super) struct AnalysisWindow {
    /// The counts are dropped when either of these changes.
    verdict_scope: Option<VerdictScope>,
    counts_from: Option<Timestamp>,
    /// Within `analysis.window`, oldest first.
    recent: VecDeque<IntervalCounts>,
    /// What is older, but needed to make up `analysis.minRequests`. Each has a canary request, which bounds them.
    older: VecDeque<IntervalCounts>,
}

struct IntervalCounts {
    to: Timestamp,
    stable: TrafficCounts,
    canary: TrafficCounts,
    unanswered: f64,
}

impl AnalysisWindow {
    pub(super) fn push(&mut self, interval: &Interval, release: &MeasuredRelease) {
        if self.verdict_scope != release.verdict_scope || self.counts_from != release.counts_from {
            *self = AnalysisWindow {
                verdict_scope: release.verdict_scope.clone(),
                counts_from: release.counts_from,
                ..AnalysisWindow::default()
            };
        }
        if self.counts_from.is_none_or(|start| interval.from < start) {
            return;
        }
        self.recent.push_back(IntervalCounts {
            to: interval.to,
            stable: sum_counts([interval], &|revision| release.is_stable(revision)),
            canary: sum_counts([interval], &|revision| release.is_canary(revision)),
            unanswered: interval.unanswered.unwrap_or(0.0),
        });
        self.drop_old_counts(interval.to, release);
    }

    fn drop_old_counts(&mut self, now: Timestamp, release: &MeasuredRelease) {
        let window = release.analysis_window();
        while let Some(counts) = self.recent.pop_front_if(|counts| now.duration_since(counts.to) >= window) {
            if counts.canary.requests > 0.0 {
                self.older.push_back(counts);
            } else if let Some(last) = self.older.back_mut() {
                last.stable.add(&counts.stable);
            }
        }
        let mut spare = -self.missing_requests(release);
        while let Some(counts) = self.older.pop_front_if(|counts| counts.canary.requests <= spare) {
            spare -= counts.canary.requests;
        }
    }

    fn all_counts(&self) -> impl Iterator<Item = &IntervalCounts> {
        self.older.iter().chain(&self.recent)
    }

    /// How many more canary requests a verdict needs. Negative if there are more than enough.
    pub(super) fn missing_requests(&self, release: &MeasuredRelease) -> f64 {
        let counted: f64 = self.all_counts().map(|counts| counts.canary.requests).sum();
        release.analysis.min_requests as f64 - counted.round()
    }

    /// `None` unless a release is under way.
    pub(super) fn verdict(&self, traffic: &Traffic, release: &MeasuredRelease) -> Option<Verdict> {
        release.verdict_scope.as_ref()?;
        if let Some(reason) = why_no_verdict(traffic, release) {
            return Some(Verdict::no_data(reason));
        }
        let (mut stable, mut canary) = (TrafficCounts::default(), TrafficCounts::default());
        for counts in self.all_counts() {
            stable.add(&counts.stable);
            canary.add(&counts.canary);
        }
        let unanswered = self.recent.iter().map(|counts| counts.unanswered).sum();
        let mut verdict =
            Verdict::of(&stable.request_counts(), &canary.request_counts(), unanswered, &release.analysis);
        if verdict.grade == Grade::Healthy && canary.latency.quantile(0.95).is_none() {
            verdict.reason += "; latency was not measured";
        }
        Some(verdict)
    }
}

/// A verdict needs present figures, however many old counts there are.
fn why_no_verdict(traffic: &Traffic, release: &MeasuredRelease) -> Option<String> {
    if release.is_cut {
        return Some("the canary's traffic is cut".into());
    }
    if release.counts_from.is_none() {
        let reason = if release.is_rolling_back { "the release is rolling back" } else { "the step is not routed yet" };
        return Some(reason.into());
    }
    if let Some(no_data) = &traffic.no_data {
        return Some(no_data.to_string());
    }
    if traffic.unit == Unit::Connections {
        return Some("TCP connections have no errors or latency".into());
    }
    if traffic.canary.coverage.ready == 0 || traffic.canary.rates.per_second.is_none() {
        return Some("no canary pod is Ready".into());
    }
    None
}
