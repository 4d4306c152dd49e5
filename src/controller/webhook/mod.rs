//! The endpoints that the API server calls, and how it is told of them.

mod conversion;
mod local;
mod registration;
mod review;
mod tls;
mod validation;

pub(crate) use local::{LocalUrl, LocalWebhooks};
