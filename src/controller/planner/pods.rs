//! When pods are added and removed, given the routes.
//!
//! When stable must give up pods to make room, its weight goes to the canary early and in parts.

use super::state::{CurrentRoutes, DesiredState, ObservedState};
use super::weights::{HARD_LOAD_LIMIT, LATE_LOAD_LIMIT, RouteChange, SOFT_LOAD_LIMIT, capacity};
use crate::api::Side;

/// The workload's `maxSurge` and `maxUnavailable`, as counts of pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PodBudget {
    pub(crate) max_pods: u32,
    pub(crate) min_ready: u32,
    /// A side's first pod must exist before the other side may shrink, even beyond `max_pods`.
    pub(crate) grows_first: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PlannedMove {
    /// Give a side this many pods.
    Scale(Side, u32),
    Route(RouteChange),
}

pub(crate) fn next_move(state: &ObservedState, desired: &DesiredState, budget: PodBudget) -> Option<PlannedMove> {
    let planner = PodPlanner { state, desired, budget };
    planner
        .grow(Side::Stable)
        .or_else(|| planner.grow(Side::Canary))
        .or_else(|| planner.shrink(Side::Canary))
        .or_else(|| planner.shrink(Side::Stable))
}

struct PodPlanner<'a> {
    state: &'a ObservedState,
    desired: &'a DesiredState,
    budget: PodBudget,
}

impl PodPlanner<'_> {
    fn total(&self) -> u32 {
        self.state.pods.stable.wanted.saturating_add(self.state.pods.canary.wanted)
    }

    fn remove(&self, side: Side, pods: u32) -> PlannedMove {
        PlannedMove::Scale(side, self.state.pods[side].wanted - pods)
    }

    fn grow(&self, side: Side) -> Option<PlannedMove> {
        let wanted = self.state.pods[side].wanted;
        // Until the proxies know that the routes are pinned to stable, a first canary pod would get traffic.
        if side == Side::Canary && wanted == 0 && self.state.routes.is_some_and(|routes| !routes.routes_settled) {
            return None;
        }
        let mut room = self.budget.max_pods.saturating_sub(self.total());
        if wanted == 0 && self.budget.grows_first && self.total() == self.budget.max_pods {
            room = 1;
        }
        let more = self.desired.pods[side].saturating_sub(wanted).min(room);
        (more > 0).then_some(PlannedMove::Scale(side, wanted + more))
    }

    fn shrink(&self, side: Side) -> Option<PlannedMove> {
        let (pods, other) = (self.state.pods[side], side.other());
        // A paused Deployment with one active ReplicaSet is scaled straight back.
        if self.budget.grows_first && self.state.pods[other].wanted == 0 && self.desired.pods[other] > 0 {
            return None;
        }
        let excess = pods.wanted.saturating_sub(self.desired.pods[side]);
        if excess == 0 {
            return None;
        }
        let may_have_traffic = self.state.routes.is_some_and(|routes| routes.reach(side) || !routes.are_settled());
        // A side with traffic keeps a pod that may yet turn Ready, unless that pod takes the only place there is.
        let kept = u32::from(may_have_traffic && self.budget.max_pods > 1);
        let unready = pods.spare.min(excess).min(pods.wanted - kept);
        if unready > 0 {
            return Some(self.remove(side, unready));
        }
        if !self.state.is_settled() {
            return None;
        }
        match self.remove_ready_pods(side, excess)? {
            PlannedMove::Scale(_, count) => {
                let removed = (pods.wanted - count).min(pods.ready.saturating_sub(self.kept_for_late_proxies(side)));
                // The side's last pod may be one that is not Ready.
                let removed = if pods.ready == 0 { pods.wanted - count } else { removed };
                (removed > 0).then(|| self.remove(side, removed))
            }
            route => Some(route),
        }
    }

    /// Proxies drop a pod at once, but follow routes late. This many Ready pods carry what they may still send.
    fn kept_for_late_proxies(&self, side: Side) -> u32 {
        let Some(routes) = self.state.routes else { return 0 };
        let (ready, late_weight) = (self.state.pods[side].ready, routes.late_weight[side]);
        if late_weight <= routes.weight(side) {
            return u32::from(self.desired.pods[side] == 0 && !routes.is_drained[side]);
        }
        // Stable needs the canary's room to take its traffic, and a rollback must not wait for that.
        if side == Side::Canary && routes.reach(side) {
            return 1;
        }
        let carries = |pods: &u32| capacity(self.state, self.desired, side, *pods, LATE_LOAD_LIMIT) >= late_weight;
        (1..ready).find(carries).unwrap_or(ready)
    }

    fn remove_ready_pods(&self, side: Side, excess: u32) -> Option<PlannedMove> {
        let other = self.state.pods[side.other()];
        let is_unused = self.state.routes.is_some_and(|routes| !routes.reach(side)) && self.desired.weight(side) == 0;
        let is_over_budget = self.total() > self.budget.max_pods;
        let other_needs_room = other.wanted < self.desired.pods[side.other()];
        let is_replaced = other.settled >= self.desired.needed(side.other());
        if !(other_needs_room || is_over_budget || is_replaced || is_unused) {
            return None;
        }
        // Canary pods that serve nobody must not take the room that an unhealthy stable side needs.
        let ignores_budget = side == Side::Canary && is_unused && other.unhealthy;
        let removable = if ignores_budget { excess } else { excess.min(self.may_lose(side)) };
        if removable == 0 {
            return None;
        }
        let routes = match self.state.routes {
            Some(routes) if routes.reach(side) => routes,
            _ => return Some(self.remove(side, removable)),
        };
        if let Some(next) = self.within_load_limit(&routes, side, removable, SOFT_LOAD_LIMIT) {
            return Some(next);
        }
        let more_pods_will_help = !is_over_budget && !is_replaced && other.settled < other.wanted;
        if more_pods_will_help {
            return None;
        }
        self.within_load_limit(&routes, side, removable, HARD_LOAD_LIMIT).or_else(|| self.smallest_move(side))
    }

    /// How many Ready pods `maxUnavailable` lets this side lose.
    fn may_lose(&self, side: Side) -> u32 {
        let other = self.state.pods[side.other()];
        let mut available = self.state.pods[side].ready + other.settled;
        // Failed canary pods within `failureThreshold` count as available, or stable would keep its pods for ever.
        if side == Side::Stable && other.unhealthy && other.settled >= self.desired.needed(Side::Canary) {
            available += self.desired.pods.canary.saturating_sub(other.settled);
        }
        available.saturating_sub(self.budget.min_ready)
    }

    /// Removes pods from a side that has traffic if its other pods can carry that. Otherwise takes traffic from stable.
    fn within_load_limit(&self, routes: &CurrentRoutes, side: Side, removable: u32, limit: u64) -> Option<PlannedMove> {
        let carried_by = |side, pods| capacity(self.state, self.desired, side, pods, limit);
        let ready = self.state.pods[side].ready;
        for count in (1..=removable.min(ready.saturating_sub(1))).rev() {
            if carried_by(side, ready - count) >= routes.weight(side) {
                return Some(self.remove(side, count));
            }
        }
        let weight = carried_by(Side::Canary, self.state.pods.canary.settled).min(self.desired.weight(Side::Canary));
        let helps = side == Side::Stable && ready > 0 && weight > routes.lowest_weight;
        helps.then_some(PlannedMove::Route(RouteChange::Raise(weight)))
    }

    /// With very few pods, no move stays within the load limit.
    fn smallest_move(&self, side: Side) -> Option<PlannedMove> {
        if self.state.pods[side].ready > 1 {
            return Some(self.remove(side, 1));
        }
        if self.desired.weight(side) > 0 || self.state.pods[side.other()].settled == 0 {
            return None;
        }
        Some(PlannedMove::Route(match side {
            Side::Stable => RouteChange::Raise(100),
            Side::Canary => RouteChange::Lower(0),
        }))
    }
}
