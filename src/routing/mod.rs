//! Istio's objects as JSON: read shares, write a step, restore. Pure.
//!
//! Whole objects go in and come out, and every field that the release does not own stays as it is. Each object
//! carries the record of our edits in an annotation, so restoring needs nothing but the object.

mod conditions;
pub(crate) mod diff;
pub(crate) mod excerpt;
pub(crate) mod preview;
pub(crate) mod reach;
pub(crate) mod read;
mod record;
mod retries;
pub(crate) mod routes;
pub(crate) mod service;
pub(crate) mod stock;
pub(crate) mod subsets;
mod target;
#[cfg(test)]
mod tests;
pub(crate) mod trace;
mod weights;

pub(crate) use target::{Names, Refusal, Side, Split, Target, service_named};
