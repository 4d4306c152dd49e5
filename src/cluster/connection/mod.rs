//! What lies under a real cluster's client.
//!
//! `kubeconfig` finds the settings, and `http_client` makes a client of them. `session` replaces that client when its
//! credentials expire or its connections die, and runs the kubeconfig's `exec_plugin` to log in.

pub(super) mod exec_plugin;
pub(super) mod http_client;
pub(super) mod kubeconfig;
pub(super) mod session;
