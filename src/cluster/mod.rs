//! Talking to the API server.
//!
//! | Files | Job |
//! |---|---|
//! | `connection` | From a kubeconfig to a client that logs in again when it must |
//! | `client`, `error`, `versions` | [`Cluster`], and its single requests |
//! | `watch`, `list_stream` | The one list-and-watch loop |
//! | `snapshot` | Reading a release once |
//! | `feed` | What the console gets from `list_feed` (with `list_index`), `release_feed`, `events` and `logs` |
//! | `write`, `new_event`, `access` | The operator's writes, their Events, and the rights for them |

pub(crate) mod access;
mod client;
mod connection;
mod error;
pub(crate) mod events;
pub(crate) mod feed;
pub(crate) mod list_feed;
mod list_index;
mod list_stream;
pub(crate) mod logs;
mod new_event;
pub(crate) mod release_feed;
mod shims; // SHIM
pub(crate) mod snapshot;
#[cfg(test)]
mod tests;
mod versions;
mod watch;
pub(crate) mod write;

pub(crate) use crate::release::sources::Query; // SHIM
pub(crate) use access::Rights;
pub(crate) use client::{Cluster, FIELD_MANAGER, path, with_timeout, within};
pub(crate) use connection::exec_plugin::terminal_requests;
pub(crate) use connection::http_client::http_client;
pub(crate) use connection::http_client::http_client as dial; // SHIM
pub(crate) use connection::kubeconfig::{client_config, connect, contexts};
pub(crate) use error::ClusterError;
pub(crate) use list_stream::NamespacedName;
pub(crate) use new_event::new_event;
pub(crate) use shims::event_object; // SHIM
pub(crate) use watch::{Watch, WatchUpdate};
