//! The endpoints that the API server calls, and how it is told of them.

mod certificates;
mod conversion;
mod in_cluster;
mod local;
mod registration;
mod review;
mod tls;
mod validation;

pub(crate) use in_cluster::{Installation, SECRET};
pub(crate) use local::{CONFIGURATION as LOCAL_CONFIGURATION, LocalUrl, LocalWebhooks};
pub(crate) use registration::{Endpoint, MUTATING, VALIDATING, crd_path};
pub(crate) use tls::{HEALTH_PATH, Server};
