//! Measured traffic. `feed` picks the source: `prometheus`, or the sidecars at the times that `polling` sets.
//!
//! ```text
//! Snapshot -> scope -> sidecar -> exposition -> reading -> meter -> ledger -> Traffic
//!             pods     fetch      lines         totals     rounds   rates
//! ```
//!
//! The ledger holds timestamped counts for each revision and does not know where they came from. Its `trial` keeps
//! those that bear on the verdict.

mod counts;
mod exposition;
mod feed;
mod ledger;
mod meter;
mod polling;
mod prometheus;
mod reading;
mod scope;
mod sidecar;
#[cfg(test)]
pub(crate) mod tests;
mod trial;

pub(crate) use feed::{MetricsConfig, TrafficFeed, measure};
pub(crate) use prometheus::{PrometheusAccess, PrometheusAddress, PrometheusServer};
#[cfg(test)]
pub(crate) use tests::replay::Replay;
