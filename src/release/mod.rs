//! A Rollout with its objects, and what follows from them. Pure: time is passed in.
//!
//! | File | Answers |
//! |---|---|
//! | `snapshot`, `sources`, `neighbours` | Which objects belong to a release |
//! | `state`, `wait_condition`, `unresponsive` | Where it stands, and whether its controller answers |
//! | `pod_counts`, `too_few_pods` | How many pods each side has at a step, and whether that can work |
//! | `planned`, `routes`, `share` | The canary's share of the traffic, as planned and as routed |
//! | `endpoints` | Which Ready pods are behind a destination |

pub(crate) mod endpoints;
pub(crate) mod neighbours;
pub(crate) mod planned;
pub(crate) mod pod_counts;
pub(crate) mod routes;
pub(crate) mod share;
pub(crate) mod snapshot;
pub(crate) mod sources;
pub(crate) mod state;
pub(crate) mod step;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod too_few_pods;
pub(crate) mod unresponsive;
pub(crate) mod wait_condition;
