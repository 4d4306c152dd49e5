//! What the console is started with.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use color_eyre::Result;
use futures::future::BoxFuture;

use crate::cluster::Cluster;
use crate::telemetry::MetricsConfig;
use crate::tui::release::ReleaseKey;
use crate::tui::theme::Theme;

#[derive(Clone)]
pub(crate) struct ConsoleOptions {
    /// The Rollout to open at once.
    pub(crate) open: Option<ReleaseKey>,
    /// What the list is filtered by at first.
    pub(crate) filter: String,
    pub(crate) namespaces: Namespaces,
    pub(crate) theme: Theme,
    /// The time over which rates are smoothed.
    pub(crate) window: Duration,
    /// Ring when a release comes to need a person.
    pub(crate) bell: bool,
    /// The builds of each Rollout. Present if the cluster is simulated, which every screen then says.
    pub(crate) demo_images: Option<BTreeMap<String, Vec<String>>>,
    /// The contexts to switch to, and how.
    pub(crate) contexts: Vec<String>,
    pub(crate) connect: Option<Connect>,
}

/// Which the list is of, in each context.
#[derive(Clone)]
pub(crate) enum Namespaces {
    OfContext,
    Named(String),
    All,
}

impl Namespaces {
    /// `None` is all of them.
    pub(crate) fn in_cluster<'a>(&'a self, cluster: &'a Cluster) -> Option<&'a str> {
        match self {
            Namespaces::OfContext => Some(cluster.namespace()),
            Namespaces::Named(namespace) => Some(namespace),
            Namespaces::All => None,
        }
    }
}

/// A cluster, and where its traffic is measured.
#[derive(Clone)]
pub(crate) struct Connection {
    pub(crate) cluster: Cluster,
    pub(crate) metrics: MetricsConfig,
}

/// The contexts of the list, by name. The console connects by itself to those that have no connection yet.
pub(crate) type Connections = Vec<(String, Option<Connection>)>;

/// Connects to the context of this name.
pub(crate) type Connect = Arc<dyn Fn(String) -> Connecting + Send + Sync>;
pub(super) type Connecting = BoxFuture<'static, Result<Connection>>;
