//! A release in numbers: where it should stand, and where it stands.

use crate::api::{Side, Sides};

use crate::problem::Problem;
use crate::routing::Split;

/// The pods that each side should have, and how the routes should divide the traffic.
pub(crate) struct DesiredState {
    pub(crate) pods: Sides<u32>,
    pub(crate) split: Split,
    /// How many canary pods may stay unready.
    pub(crate) tolerance: u32,
    /// Why this is less than the Rollout asks for.
    pub(crate) limited_by: Option<Problem>,
}

/// One side's pods.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct SidePods {
    /// Those that the side has or is about to have.
    pub(crate) wanted: u32,
    /// Ready, reachable by the routes, and not about to be removed.
    pub(crate) ready: u32,
    /// Those that have been Ready for the grace period.
    pub(crate) settled: u32,
    /// How many can go without losing a Ready one. Weights do not depend on this.
    pub(crate) spare: u32,
    /// Some pod is unready, and not merely starting. Weights do not depend on this.
    pub(crate) unhealthy: bool,
}

/// What the VirtualServices give the canary. They are written one at a time, so they can differ.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct CurrentRoutes {
    pub(crate) highest_weight: u32,
    pub(crate) lowest_weight: u32,
    /// A match step's rules are in place.
    pub(crate) has_match_rules: bool,
    /// Every VirtualService has the desired split.
    pub(crate) are_desired: bool,
    /// The subsets or Services have had the grace period to reach the proxies.
    pub(crate) selectors_settled: bool,
    /// So have the VirtualServices.
    pub(crate) routes_settled: bool,
    /// The most that a proxy may still give each side, by routes that were replaced.
    pub(crate) late_weight: Sides<u32>,
    /// Requests have left the side, or have had their time to.
    pub(crate) is_drained: Sides<bool>,
}

pub(crate) struct ObservedState {
    pub(crate) pods: Sides<SidePods>,
    /// `None` when nothing is routed, and traffic follows the pods.
    pub(crate) routes: Option<CurrentRoutes>,
    /// What a pod of each side carried before the move under way.
    pub(crate) load_before: Sides<u32>,
}

impl DesiredState {
    /// The Ready pods that the side needs for this state to count as reached.
    pub(crate) fn needed(&self, side: Side) -> u32 {
        let pods = self.pods[side];
        if side == Side::Stable { pods } else { pods.saturating_sub(self.tolerance).max(pods.min(1)) }
    }

    pub(crate) fn weight(&self, side: Side) -> u32 {
        if side == Side::Stable { 100 - self.split.percent() } else { self.split.percent() }
    }

    pub(super) fn routes_to_canary(&self) -> bool {
        self.split != Split::Weight(0)
    }
}

impl CurrentRoutes {
    /// The most that any VirtualService gives the side.
    pub(crate) fn weight(&self, side: Side) -> u32 {
        if side == Side::Stable { 100 - self.lowest_weight } else { self.highest_weight }
    }

    pub(crate) fn reach(&self, side: Side) -> bool {
        self.weight(side) > 0 || (side == Side::Canary && self.has_match_rules)
    }

    pub(crate) fn are_settled(&self) -> bool {
        self.selectors_settled && self.routes_settled
    }
}

impl ObservedState {
    /// Whether the last change to the routes, if any, has had time to reach the proxies.
    pub(crate) fn is_settled(&self) -> bool {
        self.routes.is_none_or(|routes| routes.are_settled())
    }

    pub(crate) fn has_reached(&self, desired: &DesiredState) -> bool {
        let is_scaled = Side::BOTH.into_iter().all(|side| self.pods[side].wanted == desired.pods[side]);
        let has_pods = is_scaled && self.pods.canary.ready >= desired.needed(Side::Canary);
        let Some(routes) = self.routes else { return has_pods };
        let stable_serves = self.pods.stable.ready > 0 || !routes.reach(Side::Stable) || !desired.routes_to_canary();
        has_pods && routes.are_desired && routes.are_settled() && stable_serves
    }
}
