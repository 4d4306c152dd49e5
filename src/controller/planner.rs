//! The order in which pods and weight move towards a goal. Numbers only.
//!
//! This is where "no black hole" and "enough pods" are kept. Weight goes to stable as soon as stable can carry it.
//! It goes to the canary once all its pods are there, or earlier in parts when stable must give up pods to make room.

use crate::api::status::PodLoads;
use crate::routing::Side;

/// One side's pods.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Pool {
    pub(crate) wanted: u32,
    /// Ready, reachable by the routes, and not about to be removed.
    pub(crate) ready: u32,
    /// Those that have been Ready for the grace period.
    pub(crate) settled: u32,
    /// How many can go without losing a Ready one.
    pub(crate) spare: u32,
    /// Some pod is not merely starting.
    pub(crate) ailing: bool,
}

/// What the VirtualServices give the canary. They differ between two writes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Traffic {
    pub(crate) most: u32,
    pub(crate) least: u32,
    /// A match step's rules are in place.
    pub(crate) lane: bool,
    pub(crate) at_goal: bool,
    /// The subsets or Services have had the grace period to reach the proxies.
    pub(crate) selectors_settled: bool,
    /// So have the routes.
    pub(crate) routes_settled: bool,
}

/// The workload's `maxSurge` and `maxUnavailable`, as counts of pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Budget {
    pub(crate) most: u32,
    pub(crate) least_ready: u32,
    /// A side's first pod must exist before the other side may shrink, even beyond `most`.
    pub(crate) grows_first: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Goal {
    pub(crate) stable: u32,
    pub(crate) canary: u32,
    pub(crate) weight: u32,
    pub(crate) lane: bool,
    /// Canary pods that may stay unready.
    pub(crate) tolerance: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct State {
    pub(crate) stable: Pool,
    pub(crate) canary: Pool,
    /// None when nothing is routed, and traffic follows the pods.
    pub(crate) traffic: Option<Traffic>,
    pub(crate) budget: Budget,
    pub(crate) before: PodLoads,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Turn {
    Scale(Side, u32),
    /// Give the canary no more than this weight, and no match rules.
    Lower(u32),
    /// Give it no less than this weight.
    Raise(u32),
    /// Write the goal's own routes.
    Route,
    Wait,
    Arrived,
}

/// How much of its usual load a pod is given in passing, in percent. The second is used only when the first is stuck.
const GENTLE: u64 = 126;
const UTMOST: u64 = 200;

/// A pod's share of the traffic in millionths, when `pods` carry `percent` of it.
pub(crate) fn load(percent: u32, pods: u32) -> u32 {
    (percent * 10_000).checked_div(pods).unwrap_or(0)
}

impl Goal {
    pub(crate) fn pods(&self, side: Side) -> u32 {
        match side {
            Side::Stable => self.stable,
            Side::Canary => self.canary,
        }
    }

    /// Ready pods that the side needs for the goal to count as met.
    pub(crate) fn needed(&self, side: Side) -> u32 {
        match side {
            Side::Stable => self.stable,
            Side::Canary => self.canary.saturating_sub(self.tolerance).max(self.canary.min(1)),
        }
    }

    fn share(&self, side: Side) -> u32 {
        match side {
            Side::Stable => 100 - self.weight,
            Side::Canary => self.weight,
        }
    }

    pub(crate) fn routes_to_canary(&self) -> bool {
        self.weight > 0 || self.lane
    }
}

impl Traffic {
    pub(crate) fn share(&self, side: Side) -> u32 {
        match side {
            Side::Stable => 100 - self.least,
            Side::Canary => self.most,
        }
    }

    pub(crate) fn reaches(&self, side: Side) -> bool {
        self.share(side) > 0 || (side == Side::Canary && self.lane)
    }

    fn is_settled(&self) -> bool {
        self.selectors_settled && self.routes_settled
    }
}

fn other(side: Side) -> Side {
    match side {
        Side::Stable => Side::Canary,
        Side::Canary => Side::Stable,
    }
}

impl State {
    pub(crate) fn pool(&self, side: Side) -> &Pool {
        match side {
            Side::Stable => &self.stable,
            Side::Canary => &self.canary,
        }
    }

    pub(crate) fn next(&self, goal: &Goal) -> Turn {
        let sides = [Side::Canary, Side::Stable];
        self.traffic
            .and_then(|traffic| {
                self.weight_for_stable(goal, &traffic).or_else(|| self.weight_for_canary(goal, &traffic))
            })
            .or_else(|| sides.into_iter().rev().find_map(|side| self.grow(goal, side)))
            .or_else(|| sides.into_iter().find_map(|side| self.shrink(goal, side)))
            .unwrap_or(if self.has_arrived(goal) { Turn::Arrived } else { Turn::Wait })
    }

    fn has_arrived(&self, goal: &Goal) -> bool {
        let routed = |traffic: Traffic| {
            let stable_serves = self.stable.ready > 0 || !traffic.reaches(Side::Stable) || !goal.routes_to_canary();
            traffic.at_goal && traffic.is_settled() && stable_serves
        };
        (self.stable.wanted, self.canary.wanted) == (goal.stable, goal.canary)
            && self.canary.ready >= goal.needed(Side::Canary)
            && self.traffic.is_none_or(routed)
    }

    fn total(&self) -> u32 {
        self.stable.wanted.saturating_add(self.canary.wanted)
    }

    /// The highest percentage that keeps each of `pods` under `stretch` percent of its usual load.
    fn capacity(&self, goal: &Goal, side: Side, pods: u32, stretch: u64) -> u32 {
        let before = if side == Side::Stable { self.before.stable } else { self.before.canary };
        let usual = before.max(load(goal.share(side), goal.pods(side)));
        let limit = u64::from(usual).saturating_mul(u64::from(pods)).saturating_mul(stretch);
        u32::try_from(limit.saturating_sub(1) / 1_000_000).unwrap_or(100).min(100)
    }

    fn weight_for_stable(&self, goal: &Goal, traffic: &Traffic) -> Option<Turn> {
        if self.stable.settled == 0 || !traffic.selectors_settled {
            return None;
        }
        let carried = match self.stable.settled {
            pods if pods >= goal.stable => self.capacity(goal, Side::Stable, pods, UTMOST).max(100 - goal.weight),
            pods => self.capacity(goal, Side::Stable, pods, UTMOST),
        };
        let weight = self.relief(goal, traffic).unwrap_or(goal.weight).max(100 - carried);
        let closes_lane = traffic.lane && !goal.routes_to_canary();
        (weight < traffic.most || closes_lane).then_some(Turn::Lower(weight.min(traffic.most)))
    }

    /// A lower weight than the goal's, when so many canary pods have failed that the rest are swamped.
    fn relief(&self, goal: &Goal, traffic: &Traffic) -> Option<u32> {
        let Pool { wanted, ready, .. } = self.canary;
        let in_place = wanted >= goal.canary && self.stable.wanted <= goal.stable;
        let swamped =
            ready < goal.needed(Side::Canary) && traffic.most > self.capacity(goal, Side::Canary, ready, UTMOST);
        // Stable pods are never loaded more than the canary's for it.
        let even = (100 * ready).div_ceil((ready + self.stable.settled).max(1));
        (in_place && swamped).then(|| even.max(self.capacity(goal, Side::Canary, ready, GENTLE)).min(goal.weight))
    }

    fn weight_for_canary(&self, goal: &Goal, traffic: &Traffic) -> Option<Turn> {
        if traffic.at_goal || traffic.most > goal.weight || !traffic.selectors_settled || self.canary.settled == 0 {
            return None;
        }
        let allowed = match self.stable.ready {
            // Any canary pod is better than none at all, but a share for stable would go nowhere.
            0 => goal.weight == 100,
            _ => goal.routes_to_canary() && self.canary.settled >= goal.needed(Side::Canary),
        };
        allowed.then_some(Turn::Route)
    }

    fn grow(&self, goal: &Goal, side: Side) -> Option<Turn> {
        let wanted = self.pool(side).wanted;
        let pinning = side == Side::Canary && self.traffic.is_some_and(|traffic| !traffic.routes_settled);
        if wanted == 0 && pinning {
            return None;
        }
        let first = u32::from(wanted == 0 && self.budget.grows_first && self.total() <= self.budget.most);
        let room = self.budget.most.saturating_sub(self.total()).max(first);
        let more = goal.pods(side).saturating_sub(wanted).min(room);
        (more > 0).then_some(Turn::Scale(side, wanted + more))
    }

    fn shrink(&self, goal: &Goal, side: Side) -> Option<Turn> {
        let (pool, rest) = (self.pool(side), self.pool(other(side)));
        // A paused Deployment with one active ReplicaSet is scaled straight back.
        if self.budget.grows_first && rest.wanted == 0 && goal.pods(other(side)) > 0 {
            return None;
        }
        let excess = pool.wanted.checked_sub(goal.pods(side)).filter(|excess| *excess > 0)?;
        let in_use = self.traffic.is_some_and(|traffic| traffic.reaches(side) || !traffic.is_settled());
        // A side in use keeps a pod that may yet turn Ready, unless that pod takes the only place there is.
        let spare = pool.spare.min(excess).min(pool.wanted - u32::from(in_use && self.budget.most > 1));
        if spare > 0 {
            return Some(Turn::Scale(side, pool.wanted - spare));
        }
        if self.traffic.is_some_and(|traffic| !traffic.is_settled()) {
            return None;
        }
        let unused = self.traffic.is_some() && !in_use && goal.share(side) == 0;
        let over_budget = self.total() > self.budget.most;
        let needs_room = rest.wanted < goal.pods(other(side));
        let replaced = rest.settled >= goal.needed(other(side));
        if !(needs_room || over_budget || replaced || unused) {
            return None;
        }
        // Ready pods that serve nobody must not keep an ailing stable side from their room.
        let most = if unused && rest.ailing && side == Side::Canary { excess } else { self.dispensable(goal, side) };
        let most = most.min(excess);
        let Some(traffic) = self.traffic.filter(|traffic| most > 0 && traffic.reaches(side)) else {
            return (most > 0).then_some(Turn::Scale(side, pool.wanted - most));
        };
        let in_turn = |stretch| self.in_turn(goal, &traffic, side, most, stretch);
        let nothing_to_wait_for = over_budget || replaced || rest.settled >= rest.wanted;
        in_turn(GENTLE).or_else(|| {
            nothing_to_wait_for.then(|| in_turn(UTMOST).or_else(|| self.by_whole_pods(goal, side))).flatten()
        })
    }

    /// How many Ready pods `maxUnavailable` lets this side lose.
    fn dispensable(&self, goal: &Goal, side: Side) -> u32 {
        let rest = self.pool(other(side));
        // Failed pods within `failureThreshold` would otherwise hold stable's pods for ever.
        let tolerated = match side {
            Side::Stable if rest.ailing && rest.settled >= goal.needed(Side::Canary) => {
                goal.canary.saturating_sub(rest.settled)
            }
            _ => 0,
        };
        (self.pool(side).ready + rest.settled + tolerated).saturating_sub(self.budget.least_ready)
    }

    /// Takes pods from a side that has traffic if the rest can carry it, and else takes traffic from stable.
    fn in_turn(&self, goal: &Goal, traffic: &Traffic, side: Side, most: u32, stretch: u64) -> Option<Turn> {
        let pool = self.pool(side);
        let carries = |fewer: &u32| self.capacity(goal, side, pool.ready - fewer, stretch) >= traffic.share(side);
        if let Some(fewer) = (1..=most.min(pool.ready.saturating_sub(1))).rev().find(carries) {
            return Some(Turn::Scale(side, pool.wanted - fewer));
        }
        let weight = self.capacity(goal, Side::Canary, self.canary.settled, stretch).min(goal.weight);
        (side == Side::Stable && pool.ready > 0 && weight > traffic.least).then_some(Turn::Raise(weight))
    }

    /// With very few pods no move stays within the limit. This is the smallest one.
    fn by_whole_pods(&self, goal: &Goal, side: Side) -> Option<Turn> {
        let pool = self.pool(side);
        if pool.ready > 1 {
            return Some(Turn::Scale(side, pool.wanted - 1));
        }
        let possible = goal.share(side) == 0 && self.pool(other(side)).settled > 0;
        possible.then_some(if side == Side::Stable { Turn::Raise(100) } else { Turn::Lower(0) })
    }
}
