//! The controller: observe, decide in a pure function, write.
//!
//! `decide` picks the part of a release's life (`idle`, `steps`, `ending`). That sets an `aim`, and `converge` makes
//! the next write towards it, in the order that `turns` gives, through `workload` and `network`.

mod clock;
pub(crate) mod decision;
mod planner;
pub(crate) mod reconcile;
mod router;
pub(crate) mod runtime;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod webhook;
pub(crate) mod workload;
