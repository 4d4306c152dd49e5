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
mod events;
pub(crate) mod feed;
pub(crate) mod list_feed;
mod list_index;
mod list_stream;
mod logs;
pub(crate) mod new_event;
mod release_feed;
pub(crate) mod snapshot;
#[cfg(test)]
mod tests;
mod versions;
mod watch;
pub(crate) mod write;

pub(crate) use self::access::{Rights, local_username};
pub(crate) use self::client::{Cluster, FIELD_MANAGER, path, with_timeout, within};
pub(crate) use self::connection::{client_config, connect, contexts, http_client, terminal_requests};
pub(crate) use self::error::ClusterError;
pub(crate) use self::events::{Timeline, watch_events};
pub(crate) use self::feed::{Feed, ReleaseList, ReleaseLookup, WatchHealth, WatchedRelease};
pub(crate) use self::list_feed::watch_list;
pub(crate) use self::list_stream::NamespacedName;
pub(crate) use self::logs::{Logs, follow_logs};
pub(crate) use self::new_event::new_event;
pub(crate) use self::release_feed::watch_release;
pub(crate) use self::watch::{Watch, WatchUpdate};
