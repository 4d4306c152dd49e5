//! All that comes before a move of pods or weights: a cut, repairs, selectors, renames and the user's new rules.

use super::objects::{RouteUpkeep, RouterInput, RoutingObjects};
use super::selectors::{self, WantedSelectors};
use super::{cut, resets, virtual_services};
use crate::api::{Object, RouteResets, Side};
use crate::controller::decision::{PlannedWrite, RolloutEvent};
use crate::controller::planner::DesiredState;
use crate::problem::Problem;
use crate::routing::Split;

/// The most urgent comes first. An error is something that no write of ours can mend.
pub(crate) fn routes(
    objects: &RoutingObjects,
    input: &RouterInput,
    desired: &DesiredState,
    resets: &mut Option<RouteResets>,
) -> Result<RouteUpkeep, Problem> {
    let routes = virtual_services::current(objects, input, &desired.split).unwrap_or_default();
    if let Some(write) = cut::next_write(objects, input, &routes)? {
        return Ok(RouteUpkeep::Write(write));
    }
    if let Some(upkeep) = resets::postpone_repair(objects, input, &routes, resets) {
        return Ok(upkeep);
    }

    // Callers that go around the routes use the stable side too, so it is unpinned before its last pod goes.
    let stable_is_leaving =
        desired.pods.stable == 0 && desired.weight(Side::Stable) == 0 && !routes.reach(Side::Stable);
    // A workload that comes back from zero may have only new pods to give.
    let needs_any_pod = input.is_stable_lost && !input.is_cut && !input.is_starting;
    let pin_stable =
        !stable_is_leaving && !needs_any_pod && (objects.is_pinned() || stable_may_take_traffic(objects, input));
    let define_canary = desired.pods.canary > 0 || !input.is_rolling_back;
    let wanted = WantedSelectors { pin_stable, define_canary, promote: false };
    if let Some(write) = selectors::next_write(objects, wanted)? {
        return Ok(RouteUpkeep::Write(write.into()));
    }

    if let Some(unrouted) = objects.unrouted() {
        // A repair cannot wait for the push of a new stable subset, since the canary gets requests meanwhile.
        let stable = &objects.target.names.stable;
        let has_new_subset =
            input.is_starting && objects.destination_rules.iter().any(|rule| !objects.user_defines(rule, stable));
        let is_settled = routes.selectors_settled && (!has_new_subset || objects.subsets_were_pushed());
        let split = if is_settled { first_split(objects, input, desired) } else { None };
        let write = virtual_services::next_write(objects, |now| if now.is_none() { split.clone() } else { None })?;
        let Some(write) = write else { return Ok(RouteUpkeep::Waiting) };
        let is_repair = resets.is_some_and(|resets| resets.pending);
        let message = format!("Repaired VirtualService {}", unrouted.name());
        let event = is_repair.then(|| RolloutEvent::normal("RoutesRepaired", message));
        return Ok(RouteUpkeep::Write(PlannedWrite { write, event }));
    }

    // A weight that was zeroed by hand is never written again.
    if objects.zeroed().is_some() {
        return Ok(RouteUpkeep::Done);
    }
    // Writing the same split again takes in new names, new retries and the user's new rules.
    match virtual_services::next_write(objects, |now| now.filter(|split| has_pods_for(input, split)).cloned()) {
        Ok(Some(write)) => Ok(RouteUpkeep::Write(write.into())),
        Err(problem) if routes.are_desired => Err(problem),
        // A step that can no longer be written must not keep the release from leaving it.
        Ok(None) | Err(_) => Ok(RouteUpkeep::Done),
    }
}

/// Whether each side to which `split` sends requests has a Ready pod.
fn has_pods_for(input: &RouterInput, split: &Split) -> bool {
    (input.pods.stable.ready > 0 || *split == Split::Weight(100))
        && (input.pods.canary.ready > 0 || *split == Split::Weight(0))
}

/// With no Ready pod anywhere, routing to stable loses nothing, and lets a fix be released.
fn stable_may_take_traffic(objects: &RoutingObjects, input: &RouterInput) -> bool {
    input.pods.stable.ready > 0 || !objects.snapshot.pods.iter().any(|pod| pod.is_ready())
}

/// The split for a VirtualService that has none of ours. `None` if every split would lose requests.
fn first_split(objects: &RoutingObjects, input: &RouterInput, desired: &DesiredState) -> Option<Split> {
    let last_weight = virtual_services::last_split(objects, input).percent();
    let canary_serves = input.pods.canary.ready > 0 && objects.defines_canary();
    if input.pods.stable.ready == 0 {
        let is_all_due = desired.weight(Side::Stable) == 0 || (input.is_stable_lost && !input.is_cut);
        if canary_serves && (last_weight == 100 || is_all_due) {
            return Some(Split::Weight(100));
        }
        return stable_may_take_traffic(objects, input).then_some(Split::Weight(0));
    }
    if !canary_serves || input.is_cut {
        return Some(Split::Weight(0));
    }
    if input.has_reached_split && input.pods.canary.settled >= desired.needed(Side::Canary) {
        return Some(desired.split.clone());
    }
    Some(Split::Weight(last_weight.min(desired.weight(Side::Canary))))
}
