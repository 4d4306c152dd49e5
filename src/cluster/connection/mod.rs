//! What lies under a real cluster's client.
//!
//! `kubeconfig` finds the settings, and `transport` makes a client of them. `session` replaces that client when its
//! credentials expire or its connections die, and runs the kubeconfig's `exec_plugin` to log in.

mod exec_plugin;
mod kubeconfig;
mod session;
mod transport;

pub(crate) use self::exec_plugin::terminal_requests;
pub(crate) use self::kubeconfig::{client_config, connect, contexts};
pub(crate) use self::session::Session;

pub(crate) use self::transport::http_client;
