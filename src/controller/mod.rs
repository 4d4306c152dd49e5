//! The controller: observe a release, decide on one write in a pure function, make that write.
//!
//! | Module | Job |
//! |---|---|
//! | `runtime` | Watches the cluster, calls `reconcile::decide` and makes its writes |
//! | `reconcile` | Takes a release through Kruise's steps, and keeps the Rollout's status |
//! | `planner` | The order in which weights and pods move, in numbers only |
//! | `router` | Writes the Istio objects and Services. It does not know who moves the pods |
//! | `workload` | Holds a Deployment or StatefulSet, and moves its pods |
//! | `webhook` | Serves the admission and conversion webhooks |

mod clock;
pub(crate) mod decision;
mod digest;
mod owner;
mod planner;
pub(crate) mod reconcile;
mod router;
pub(crate) mod runtime;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod webhook;
pub(crate) mod workload;
