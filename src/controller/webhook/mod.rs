//! The endpoints that the API server calls, and how it is told of them.

mod local;
mod registration;
mod review;
mod tls;

pub(crate) use local::{LocalUrl, LocalWebhooks};
