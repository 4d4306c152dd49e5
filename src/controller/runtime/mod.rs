//! What runs the controller's decisions against a cluster.
//!
//! `preflight` checks that the controller may start, and `leader` elects one replica. There, `watches` say which
//! Rollout to look at, and `reconciler` observes, decides and writes. `verdicts` measures traffic for it.

pub(crate) mod leader;
pub(crate) mod preflight;
mod reconciler;
#[cfg(test)]
mod tests;
pub(crate) mod verdicts;
pub(crate) mod watches;

pub(crate) use reconciler::run;
