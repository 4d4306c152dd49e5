//! Connecting to a cluster, watching it, and the operator's writes.

mod access;
mod connect;
mod dial;
mod discovery;
mod error;
pub(crate) mod events;
pub(crate) mod feed;
mod index;
mod items;
mod link;
mod list_feed;
pub(crate) mod logs;
mod plugin;
mod read;
mod record;
mod release_feed;
mod request;
mod watch;
mod write;

pub(crate) use crate::release::sources::{Query, with_rollout};
pub(crate) use access::Rights;
pub(crate) use connect::{config, connect, contexts};
pub(crate) use dial::dial;
pub(crate) use error::ClusterError;
pub(crate) use plugin::terminal_requests;
pub(crate) use record::event_object;
pub(crate) use request::{Cluster, path};

#[cfg(test)]
mod tests;
