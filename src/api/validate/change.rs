//! What may change while a release is under way.

use serde_json::Value;

use super::{CANARY, SubmittedRollout, Validation, param_field};
use crate::api::convert::{self, V1BETA1};
use crate::api::object::{Labels, Object};
use crate::api::params::{CANARY_SUBSET, Params, STABLE_SUBSET};
use crate::api::rollout::{Rollout, TrafficRouting};
use crate::api::status::Phase;

/// Whether a change touches only metadata, `paused` or `disabled`: the operator's brakes and the controller's writes.
///
/// The annotations in which v1alpha1 keeps part of the spec count as spec.
pub(crate) fn is_always_admitted(old: &Value, new: &Value) -> bool {
    let rest = |object| {
        let mut spec = convert::to(object, V1BETA1).ok()?.unset(&["spec"])?;
        spec.unset(&["disabled"]);
        spec.unset(&["strategy", "paused"]);
        Some(spec)
    };
    rest(old) == rest(new)
}

pub(super) fn check(old: &Rollout, written: &SubmittedRollout, taken: &[(&str, String)], faults: &mut Validation) {
    if !old.is_releasing() && old.status.phase != Phase::Terminating {
        return;
    }
    let new = &written.rollout;
    let routings = |rollout: &Rollout| -> Vec<_> {
        let all = rollout.strategy().into_iter().flat_map(|strategy| strategy.traffic_routings.clone());
        all.map(|routing| TrafficRouting { additional_params: Labels::new(), ..routing }).collect()
    };
    let frozen = [
        (old.spec.workload_ref != new.spec.workload_ref, written.workload_field().to_owned(), "it"),
        (routings(old) != routings(new), format!("{CANARY}.trafficRoutings"), "what is not in additionalParams"),
        (old.uses_extra_workload() != new.uses_extra_workload(), written.style_field(), "the rolling style"),
        (old.steps().len() != new.steps().len(), format!("{CANARY}.steps"), "the number of steps"),
    ];
    for (_, field, what) in frozen.into_iter().filter(|(changed, ..)| *changed) {
        faults.refuse(field, format!("{what} cannot change during a release; finish it or roll it back first"));
    }
    if old.uses_subsets() != new.uses_subsets() {
        faults.warn(format!("{CANARY}.disableGenerateCanaryService"), "the release under way keeps the old value");
    }
    if old.uses_subsets() {
        renames(old, new, taken, faults);
    }
}

/// A subset that has traffic, or is the user's, cannot be pointed at other pods.
fn renames(old: &Rollout, new: &Rollout, taken: &[(&str, String)], faults: &mut Validation) {
    let names = |routing: &TrafficRouting| {
        let params = Params::read(&routing.additional_params).0;
        [params.stable_subset, params.canary_subset]
    };
    let (Some(before), Some(after)) = (old.traffic_routing(), new.traffic_routing()) else { return };
    let began = old.status.rollscope.as_ref().and_then(|memory| memory.began.as_ref()?.traffic_routing.as_ref());
    // Until a release has routed, naming a subset that is already there is how a wrong name is mended.
    let Some(began) = began else { return };
    let (home, before, after) = (names(began), names(before), names(after));
    for (own, other, key, other_name) in [(0, 1, STABLE_SUBSET, "canary"), (1, 0, CANARY_SUBSET, "stable")] {
        let name = &after[own];
        let cause = if *name == before[own] {
            continue;
        } else if *name == before[other] || *name == home[other] {
            format!("{name:?} is this release's {other_name} subset")
        } else if *name != home[own] && taken.contains(&(key, name.clone())) {
            format!("subset {name:?} is already in the DestinationRule")
        } else {
            continue;
        };
        faults.refuse(param_field(key), format!("{cause}; choose a name that is not in use"));
    }
}
