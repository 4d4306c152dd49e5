//! The order in which weights and pods move towards the desired state. It deals in numbers only.
//!
//! Two guarantees are kept here: no route leads to a side without a pod, and no pod is overloaded on the way.
//! `state` has the numbers. `weights` moves traffic to the pods that are there, whoever made them. `pods` scales the
//! two sides, and is asked only when no weight can move.

pub(crate) mod pods;
mod state;
pub(crate) mod weights;

pub(crate) use self::pods::{PlannedMove, PodBudget};
pub(crate) use self::state::{CurrentRoutes, DesiredState, ObservedState, SidePods};
pub(crate) use self::weights::{RouteChange, load};
