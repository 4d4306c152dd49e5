//! Connecting to a cluster, watching it, and the operator's writes.

mod connect;
mod error;
pub(crate) mod feed;
mod read;
mod request;
mod sources;
mod write;

pub(crate) use connect::{config, connect};
pub(crate) use error::Error;
pub(crate) use request::{Cluster, Query, path};
