//! Prometheus as the source. Each read fetches the raw samples of the last minutes and counts them anew.
//!
//! `reader` runs a read: it sends the `queries` to the `server`, `deltas` works out what each pod counted between two
//! scrapes, and `history` spreads that over intervals, by the revisions in `pod_revisions`.

mod deltas;
mod history;
mod pod_revisions;
mod queries;
mod reader;
mod server;
#[cfg(test)]
mod tests;

pub(crate) use self::reader::{PrometheusReader, failed_read};
pub(crate) use self::server::{PrometheusAccess, PrometheusAddress, PrometheusServer};
