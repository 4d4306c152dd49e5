//! Talking to the API server.
//!
//! | Files | Job |
//! |---|---|
//! | `kubeconfig`, `session`, `exec_plugin` | From a kubeconfig to a client that logs in again when it must |
//! | `http_client`, `throttling`, `timeout` | What every request passes: its token, a wait after a 429, a time limit |
//! | `client`, `error` | [`Cluster`], and its single requests |
//! | `watch`, `list_stream` | The one list-and-watch loop |
//! | `joined_watch` | Rollouts joined with their IstioRoutings, as they change |
//! | `snapshot`, `gate` | Reading a release once, and whether the companion's gate is installed |
//! | `other_namespaces` | The few Istio objects elsewhere that bear on a release |
//! | `feed` | What the console gets from `list_feed` (with `list_index`), `release_feed`, `events` and `logs` |
//! | `write`, `operator_record`, `access` | The operator's writes, who made them and why, and the rights for them |
//! | `installed` | Which controller a new Rollout would get |

pub(crate) mod access;
mod client;
mod error;
mod events;
mod exec_plugin;
pub(crate) mod feed;
pub(crate) mod gate;
mod http_client;
pub(crate) mod installed;
mod joined_watch;
mod kubeconfig;
pub(crate) mod list_feed;
mod list_index;
mod list_stream;
mod logs;
pub(crate) mod operator_record;
mod other_namespaces;
mod release_feed;
mod session;
pub(crate) mod snapshot;
#[cfg(test)]
mod tests;
mod throttling;
mod timeout;
mod watch;
pub(crate) mod write;

pub(crate) use self::access::{Rights, local_username};
pub(crate) use self::client::{Cluster, path};
pub(crate) use self::error::ClusterError;
pub(crate) use self::events::{Timeline, new_event, read_rollout_events, watch_events};
pub(crate) use self::exec_plugin::terminal_requests;
pub(crate) use self::feed::{Feed, ReleaseList, ReleaseLookup, WatchHealth, WatchedRelease};
pub(crate) use self::http_client::{bearer_token, http_client};
pub(crate) use self::joined_watch::{JoinedRollout, watch_joined};
pub(crate) use self::kubeconfig::{IN_CLUSTER, client_config, connect, contexts, loopback_ip};
pub(crate) use self::list_feed::watch_list;
pub(crate) use self::list_stream::NamespacedName;
pub(crate) use self::logs::{Logs, follow_logs};
pub(crate) use self::release_feed::watch_release;
pub(crate) use self::timeout::{with_timeout, within};
pub(crate) use self::watch::{Watch, WatchCache, WatchUpdate};
