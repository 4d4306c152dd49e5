//! The manifests that a workload lacks for a first canary. Pure.
//!
//! `steps` suits the steps to the workload's size. `routes` picks the Service and the Istio objects, and writes those
//! that are missing. `manifests` puts the two together for a controller, and checks the result.

mod manifests;
mod routes;
mod steps;
#[cfg(test)]
mod tests;

pub(crate) use self::manifests::{InitInput, manifests};
