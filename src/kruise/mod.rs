//! All that models the stock Kruise controller (v0.6), faults included. Pure.
//!
//! Callers come here after asking `ControllerKind` whether Kruise moves the pods or writes the routes.

pub(crate) mod admission;
pub(crate) mod batch_release;
pub(crate) mod findings;
pub(crate) mod ingress;
pub(crate) mod istio;
pub(crate) mod pods;
pub(crate) mod rollback;
#[cfg(test)]
pub(crate) mod tests;
