//! What the pods count, against what the routes say.

use super::context::CheckContext;
use super::progress;
use crate::analysis::traffic::{Traffic, Unit};
use crate::analysis::verdict::log_likelihood_ratio;
use crate::problem::Problem;
use crate::problem::{ObjectName, ProblemId};
use crate::release::share::percent_text;
use crate::routing::read;

/// The log-likelihood ratio that counts as proof. It is high because the question is asked every few seconds.
const PROOF: f64 = 14.0;
/// With many requests any stray caller is beyond chance, so the gap must also be this part of the smaller side.
const SLACK: f64 = 0.25;

/// The canary's part of the requests, as the routes of a settled step give it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ExpectedShare {
    lowest: f64,
    highest: f64,
    /// Failed requests arrive again, and are counted again.
    retries: bool,
}

impl ExpectedShare {
    pub(super) fn of(scene: &CheckContext) -> Option<ExpectedShare> {
        let target = scene.target.as_ref().filter(|_| progress::is_settled(scene))?;
        let routed = read::routed(&scene.snapshot.virtual_services, target)?;
        if scene.own.iter().chain(&scene.foreign).any(|placed| placed.mirrors_to(target)) {
            return None;
        }
        Some(ExpectedShare {
            lowest: routed.lowest / 100.0,
            // Any number of requests may match.
            highest: if routed.matches.is_empty() { routed.percent / 100.0 } else { 1.0 },
            retries: scene.released().any(|placed| placed.rule.retries.as_deref() != Some("off")),
        })
    }

    pub(super) fn check(&self, service: &ObjectName, traffic: &Traffic) -> Option<Problem> {
        let share = traffic.canary_percent.filter(|_| traffic.unit == Unit::Requests)?;
        let sides = [&traffic.stable, &traffic.canary];
        // Where pods were sampled, the side with the thinner sample bounds what is known.
        let part = share / 100.0;
        let all = (traffic.canary.counted / part).min(traffic.stable.counted / (1.0 - part));
        let (stable, canary) = (all * (1.0 - part), all * part);
        // Every error may have brought a retry. Give the routes the benefit of that doubt.
        let [first_stable, first_canary] = [(sides[0], stable), (sides[1], canary)].map(|(side, count)| {
            count * (1.0 - side.rates.error_percent.filter(|_| self.retries).unwrap_or(0.0) / 100.0)
        });
        let (hits, others, routed) = if part > self.highest {
            (first_canary, stable, self.highest)
        } else {
            (canary, first_stable, self.lowest)
        };
        let total = hits + others;
        let gap = (hits / total - routed) * if part > self.highest { 1.0 } else { -1.0 };
        let is_proven = log_likelihood_ratio(hits, total, routed.clamp(0.001, 0.999)) >= PROOF;
        (is_proven && gap > (SLACK * routed.min(1.0 - routed)).max(0.01)).then(|| {
            let (share, routed) = (percent_text(share), percent_text(100.0 * routed));
            Problem::new(
                ProblemId::ShareMismatch,
                service.clone(),
                format!("the canary got {share} of {all:.0} requests, but the routes give it {routed}"),
                "look for callers without a sidecar, and for routes in other namespaces",
            )
        })
    }
}

/// Requests that callers saw fail before any pod had them.
pub(super) fn unanswered(service: &ObjectName, traffic: &Traffic) -> Option<Problem> {
    let count = traffic.unanswered.filter(|count| *count >= 1.0)?;
    let message = format!("{count:.0} of its callers' requests reached no pod, so neither side's errors count them");
    Some(Problem::new(
        ProblemId::UnansweredRequests,
        service.clone(),
        message,
        "see that every route leads to a subset with Ready pods",
    ))
}
