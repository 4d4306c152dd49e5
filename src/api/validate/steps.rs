//! Each step's pods and share of the traffic.

use super::{CANARY, SubmittedRollout, Validation, matches};
use crate::api::rollout::{IntOrPercent, Step};

pub(super) fn check(written: &SubmittedRollout, faults: &mut Validation) {
    let steps = written.rollout.steps();
    if steps.is_empty() {
        faults.refuse(format!("{CANARY}.steps"), "it is empty; add at least one step");
    }
    for (at, step) in steps.iter().enumerate() {
        let place = StepCheck { written, at, step, before: at.checked_sub(1).and_then(|at| steps.get(at)) };
        place.traffic(faults);
        place.replicas(faults);
        place.pods_for_traffic(faults);
        matches::check(step, &place.path(), faults);
    }
}

struct StepCheck<'a> {
    written: &'a SubmittedRollout<'a>,
    at: usize,
    step: &'a Step,
    before: Option<&'a Step>,
}

fn percent(amount: Option<&IntOrPercent>) -> Option<u32> {
    amount.and_then(IntOrPercent::percent)
}

impl StepCheck<'_> {
    fn path(&self) -> String {
        format!("{CANARY}.steps[{}]", self.at)
    }

    /// In v1alpha1 a `weight` without `replicas` gives the pods too.
    fn is_lone_weight(&self) -> bool {
        let lacks_replicas =
            |alpha: &serde_json::Value| alpha["spec"]["strategy"]["canary"]["steps"][self.at]["replicas"].is_null();
        self.step.traffic.is_some() && self.written.alpha.is_some_and(lacks_replicas)
    }

    fn traffic_name(&self) -> &'static str {
        if self.written.alpha.is_some() { "weight" } else { "traffic" }
    }

    fn replicas_field(&self) -> String {
        format!("{}.{}", self.path(), if self.is_lone_weight() { "weight" } else { "replicas" })
    }

    fn traffic(&self, faults: &mut Validation) {
        let Some(traffic) = &self.step.traffic else { return };
        let field = format!("{}.{}", self.path(), self.traffic_name());
        let is_alpha = self.written.alpha.is_some();
        let least = u32::from(!is_alpha || self.is_lone_weight());
        let Some(share) = traffic.percent().filter(|share| (least..=100).contains(share)) else {
            let traffic = traffic.to_string();
            let message = if is_alpha {
                format!("{} is not valid; use a whole number from {least} to 100", traffic.trim_end_matches('%'))
            } else {
                format!("{traffic:?} is not valid; use a whole percentage from 1% to 100%")
            };
            return faults.refuse(field, message);
        };
        let routes = self.written.rollout.traffic_routing().is_some();
        let before = self.before.and_then(|before| percent(before.traffic.as_ref()));
        if let Some(before) = before.filter(|before| is_alpha && routes && share < *before) {
            faults.refuse(field, format!("{share} is less than the {before} before it; only v1beta1 lets it fall"));
        }
    }

    fn replicas(&self, faults: &mut Validation) {
        let field = self.replicas_field();
        let Some(replicas) = &self.step.replicas else {
            let or_weight = if self.written.alpha.is_some() { ", or a weight" } else { "" };
            return faults.refuse(field, format!("it is missing; give a count or a percentage of pods{or_weight}"));
        };
        if !matches!((replicas, replicas.percent()), (IntOrPercent::Count(1..), _) | (_, Some(1..=100))) {
            let remedy = "use a count of 1 or more, without quotes, or a whole percentage from 1% to 100%";
            return faults.refuse(field, format!("{} is not valid; {remedy}", serde_json::json!(replicas)));
        }
        let Some(before) = self.before.and_then(|before| before.replicas.as_ref()) else { return };
        // A count and a percentage compare only for a given size of workload.
        let falls = match (before, replicas) {
            (IntOrPercent::Count(before), IntOrPercent::Count(now)) => now < before,
            _ => before.percent().zip(replicas.percent()).is_some_and(|(before, now)| now < before),
        };
        if falls {
            faults.refuse(field, format!("{replicas} is fewer pods than the {before} before it; reorder the steps"));
        }
    }

    /// A count of pods may do the same, but only the controller knows the workload's size.
    fn pods_for_traffic(&self, faults: &mut Validation) {
        let (rollout, step) = (&self.written.rollout, self.step);
        if rollout.traffic_routing().is_none() || rollout.uses_extra_workload() || !step.is_all_pods() {
            return;
        }
        let (left, remedy) = match step.weight() {
            _ if !step.matches.is_empty() => ("requests that do not match".to_owned(), "remove matches".to_owned()),
            Some(share @ ..100) => (format!("{}% of requests", 100 - share), format!("remove {}", self.traffic_name())),
            _ => return,
        };
        let message = format!("100% leaves no stable pod, yet {left} go to stable; use fewer pods, or {remedy}");
        faults.refuse(self.replicas_field(), message);
    }
}
