//! What has been counted towards the verdict on one revision at one step.

use std::collections::VecDeque;

use jiff::Timestamp;

use super::counts::Counts;
use super::ledger::Round;
use super::scope::{Scope, Sides};
use crate::analysis::traffic::{Traffic, Unit};
use crate::analysis::verdict::{Grade, Verdict};

#[derive(Default)]
pub(super) struct Trial {
    /// What the counts belong to.
    subject: (Option<Sides>, Option<Timestamp>),
    /// Within `analysis.window`, oldest first.
    recent: VecDeque<Entry>,
    /// What is older, but needed to make up `analysis.minRequests`. Each has a canary request, which bounds them.
    older: VecDeque<Entry>,
}

struct Entry {
    to: Timestamp,
    stable: Counts,
    canary: Counts,
    unanswered: f64,
}

impl Trial {
    pub(super) fn push(&mut self, round: &Round, scope: &Scope) {
        let subject = (scope.sides.clone(), scope.counts_from());
        if subject != self.subject {
            *self = Trial { subject, ..Trial::default() };
        }
        if scope.sides.is_none() || scope.counts_from().is_none_or(|since| round.from < since) {
            return;
        }
        self.recent.push_back(Entry {
            to: round.to,
            stable: round.counts(&|revision| scope.is_stable(revision)),
            canary: round.counts(&|revision| scope.is_canary(revision)),
            unanswered: round.unanswered.unwrap_or(0.0),
        });
        let window = scope.analysis_window();
        while let Some(entry) = self.recent.pop_front_if(|entry| round.to.duration_since(entry.to) >= window) {
            if entry.canary.requests > 0.0 {
                self.older.push_back(entry);
            } else if let Some(last) = self.older.back_mut() {
                last.stable.add(&entry.stable);
            }
        }
        let mut spare = -self.shortfall(scope);
        while let Some(entry) = self.older.pop_front_if(|entry| entry.canary.requests <= spare) {
            spare -= entry.canary.requests;
        }
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.older.iter().chain(&self.recent)
    }

    /// How many more canary requests a verdict needs.
    pub(super) fn shortfall(&self, scope: &Scope) -> f64 {
        scope.analysis.min_requests as f64 - self.entries().map(|entry| entry.canary.requests).sum::<f64>().round()
    }

    /// Old counts never cover for present figures that are missing.
    pub(super) fn verdict(&self, traffic: &Traffic, scope: &Scope) -> Option<Verdict> {
        scope.sides.as_ref()?;
        let obstacle = match &traffic.no_data {
            _ if scope.is_cut => "the canary's traffic is cut".to_owned(),
            _ if scope.counts_from().is_none() => "the step is not routed yet".to_owned(),
            Some(why) => why.to_string(),
            None if traffic.unit == Unit::Connections => "TCP connections have no errors or latency".to_owned(),
            None if traffic.canary.coverage.ready == 0 || traffic.canary.rates.per_second.is_none() => {
                "no canary pod is Ready".to_owned()
            }
            None => return Some(self.judge(scope)),
        };
        Some(Verdict::no_data(obstacle))
    }

    fn judge(&self, scope: &Scope) -> Verdict {
        let (mut stable, mut canary) = (Counts::default(), Counts::default());
        for entry in self.entries() {
            stable.add(&entry.stable);
            canary.add(&entry.canary);
        }
        let unanswered = self.recent.iter().map(|entry| entry.unanswered).sum();
        let mut verdict = Verdict::of(&stable.evidence(), &canary.evidence(), unanswered, &scope.analysis);
        if verdict.grade == Grade::Healthy && canary.latency.quantile(0.95).is_none() {
            verdict.reason += "; latency was not measured";
        }
        verdict
    }
}
