//! The pods' sidecars as the source.
//!
//! `poller` sets the times, `request` fetches a pod's metrics, `exposition` parses them, and `sampler` chooses the
//! pods and turns their replies into an interval.

pub(crate) mod exposition;
mod poller;
pub(crate) mod request;
pub(crate) mod sampler;

pub(crate) use self::poller::{SidecarPoller, measure};
