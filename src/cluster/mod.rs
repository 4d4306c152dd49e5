//! Connecting to a cluster, watching it, and the operator's writes.

mod connect;
mod discovery;
mod error;
pub(crate) mod events;
pub(crate) mod feed;
mod index;
mod list_feed;
pub(crate) mod logs;
mod read;
mod release_feed;
mod request;
pub(crate) mod roles;
mod sources;
mod watch;
mod write;

pub(crate) use connect::{config, connect};
pub(crate) use error::Error;
pub(crate) use request::{Cluster, Query, path};

#[cfg(test)]
mod tests;
