//! The webhooks that the API server calls, and how it is told of them.
//!
//! `mutation` holds a workload whose template changes, `validation` checks Rollouts, and `conversion` converts them
//! between versions. `server` serves all three over HTTPS, and `registration` has the objects that point at them.
//! A controller `in_cluster` keeps its `certificates` in a Secret. A `local` one registers itself while it leads.

mod certificates;
mod conversion;
mod in_cluster;
mod local;
mod mutation;
mod registration;
mod server;
mod validation;

pub(crate) use self::in_cluster::{Installation, SECRET};
pub(crate) use self::local::{LOCAL_CONFIGURATION, LocalUrl, LocalWebhooks};
pub(crate) use self::registration::WebhookAddress;
pub(crate) use self::server::{HEALTH_PATH, WebhookServer};
