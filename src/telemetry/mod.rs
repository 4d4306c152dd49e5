//! Measured traffic. Only `sidecar` and `feed` do I/O or read the clock.
//!
//! ```text
//! Snapshot -> scope -> sidecar -> exposition -> reading -> meter -> ledger -> Traffic
//!             pods     fetch      lines         totals     rounds   rates
//! ```
//!
//! The ledger holds timestamped counts for each revision and does not know where they came from.

mod counts;
mod exposition;
mod feed;
mod ledger;
mod meter;
mod reading;
mod scope;
mod sidecar;
#[cfg(test)]
mod tests;
mod trial;

pub(crate) use feed::{Feed, measure};
