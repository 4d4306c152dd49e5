//! What the router is told about a release, and what it answers.

use crate::api::Sides;
use crate::controller::decision::{PlannedWrite, RolloutEvent};
use crate::controller::planner::SidePods;
use crate::problem::Problem;

pub(crate) struct RouterInput {
    pub(crate) pods: Sides<SidePods>,
    /// A cut is asked for.
    pub(crate) is_cut: bool,
    /// The router has reported that the cut took effect, and not yet that it was lifted.
    pub(crate) is_cut_in_effect: bool,
    /// The routes are being pinned to stable, before the first step.
    pub(crate) is_starting: bool,
    pub(crate) is_rolling_back: bool,
    /// The routes have had the desired split since it was last changed.
    pub(crate) has_reached_split: bool,
}

/// What the routes need before pods or weights may move.
pub(crate) enum RouteUpkeep {
    Write(PlannedWrite),
    /// A VirtualService cannot take our edits until pods turn Ready or the selectors reach the proxies.
    Waiting,
    /// Someone has undone the routes, and the repair is not due. The Event is set when that is first seen.
    Reset(Problem, Option<RolloutEvent>),
    /// Pods and weights may move.
    Done,
}
