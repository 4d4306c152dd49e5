//! Istio's objects as JSON: read shares, write a step, restore. Pure.
//!
//! Whole objects go in and come out, and every field that the release does not own stays as it is. Each object
//! carries the record of our edits in an annotation, so restoring needs nothing but the object.

pub(crate) mod diff;
pub(crate) mod excerpt;
pub(crate) mod match_conditions;
pub(crate) mod preview;
pub(crate) mod read;
pub(crate) mod record;
mod retries;
pub(crate) mod service;
pub(crate) mod subsets;
mod target;
#[cfg(test)]
mod tests;
pub(crate) mod unreachable_rules;
pub(crate) mod virtual_service;
mod weights;

pub(crate) use target::{RouteTarget, Side, Split, SubsetNames, service_named, unroutable};
