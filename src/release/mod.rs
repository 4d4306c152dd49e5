//! A Rollout joined with its objects. Pure: time is passed in.

pub(crate) mod endpoints;
pub(crate) mod neighbours;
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
