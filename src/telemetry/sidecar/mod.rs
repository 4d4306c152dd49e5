//! The pods' sidecars as the source.
//!
//! `poller` sets the times, `request` fetches a pod's metrics, `exposition` parses them, and `sampler` chooses the
//! pods and turns their replies into an interval.

pub(super) mod exposition;
mod poller;
pub(super) mod request;
pub(super) mod sampler;

pub(super) use poller::{SidecarPoller, measure};
