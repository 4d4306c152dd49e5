//! The webhooks that the API server calls, and how it is told of them.
//!
//! `mutation` holds a workload whose template changes, and `validation` checks Rollouts. `server` serves both over
//! HTTPS, and converts Rollouts between versions. `registration` has the objects that point at the three.
//! A controller `in_cluster` keeps its `certificates` in a Secret. A `local` one registers itself while it leads.

mod certificates;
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
