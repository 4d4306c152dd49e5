//! What the console is started with.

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
    /// `None` lists every namespace.
    pub(crate) namespace: Option<String>,
    pub(crate) theme: Theme,
    pub(crate) metrics: MetricsConfig,
    /// The time over which rates are smoothed.
    pub(crate) window: Duration,
    /// Ring when a release comes to need a person.
    pub(crate) bell: bool,
    /// Present if the cluster is simulated, which every screen then says.
    pub(crate) start_release: Option<StartRelease>,
    /// The contexts to switch to, and how.
    pub(crate) contexts: Vec<String>,
    pub(crate) connect: Option<Connect>,
}

/// Connects to the context of this name.
pub(crate) type Connect = Arc<dyn Fn(String) -> Connecting + Send + Sync>;
pub(super) type Connecting = BoxFuture<'static, Result<(Cluster, MetricsConfig)>>;

/// Starts a release of the Rollout of this name, and returns the new image.
pub(crate) type StartRelease = Arc<dyn Fn(&str) -> Result<String> + Send + Sync>;
