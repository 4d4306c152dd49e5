//! The options of every command, with the config file behind them.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use color_eyre::Result;
use color_eyre::eyre::eyre;
use itertools::Itertools;

use super::metrics;
use crate::api::params;
use crate::cluster::{self, Cluster};
use crate::config::Config;
use crate::telemetry::{Detail, MeasureOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Global {
    /// The namespace. By default, that of the context
    #[arg(short, long, global = true)]
    pub(super) namespace: Option<String>,
    /// List Rollouts of every namespace
    #[arg(short = 'A', long, global = true)]
    pub(super) all_namespaces: bool,
    /// The kubeconfig context
    #[arg(long, global = true)]
    pub(super) context: Option<String>,
    /// Several contexts, for one list across them in the console or in get
    #[arg(long, global = true, value_name = "A,B,C", value_delimiter = ',', value_parser = NonEmptyStringValueParser::new())]
    pub(super) contexts: Vec<String>,
    /// The kubeconfig file. By default, $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) kubeconfig: Option<PathBuf>,
    /// Refuse every write
    #[arg(long, global = true)]
    pub(super) read_only: bool,
    /// The colours: default, dark, light, colour-blind, or the path of a theme file
    #[arg(long, global = true)]
    pub(super) theme: Option<String>,
    /// Draw with ASCII characters only
    #[arg(long, global = true)]
    pub(super) ascii: bool,
    /// Ring the terminal's bell when a release starts to fail or to need attention
    #[arg(long, global = true)]
    pub(super) bell: bool,
    /// The time over which request rates are averaged
    #[arg(long, global = true, default_value = "1m", value_parser = params::duration)]
    pub(super) window: Duration,
    #[command(flatten)]
    pub(super) source: metrics::Flags,
    #[arg(skip)]
    config: OnceLock<Config>,
}

impl Global {
    /// Read on first use, so that a broken file does not stop a command that has no need of it.
    pub(super) fn config(&self) -> Result<&Config> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = Config::load()?;
        Ok(self.config.get_or_init(|| config))
    }

    /// Those of `--contexts`, each once.
    pub(super) fn distinct_contexts(&self) -> Vec<String> {
        self.contexts.iter().unique().cloned().collect()
    }

    pub(super) async fn connect(&self) -> Result<Cluster> {
        self.connect_to(self.context.as_deref()).await
    }

    pub(super) async fn connect_to(&self, context: Option<&str>) -> Result<Cluster> {
        let config = self.config()?;
        let cluster = cluster::connect(self.kubeconfig.as_deref(), context).await?;
        let read_only = self.read_only || config.is_read_only(cluster.context());
        Ok(cluster.read_only(read_only))
    }

    /// For a command that draws no charts.
    pub(super) fn measure_options(&self) -> MeasureOptions {
        MeasureOptions::new(self.window, Detail::Verdict)
    }

    pub(super) fn namespace<'a>(&'a self, cluster: &'a Cluster) -> &'a str {
        match self.namespace.as_deref() {
            None | Some("") => cluster.namespace(),
            Some(namespace) => namespace,
        }
    }

    /// The namespace to list; `None` is all of them.
    pub(super) fn scope<'a>(&'a self, cluster: &'a Cluster) -> Option<&'a str> {
        if self.all_namespaces { None } else { Some(self.namespace(cluster)) }
    }

    /// The namespace of a Rollout that is given by name.
    pub(super) fn one_namespace<'a>(&'a self, cluster: &'a Cluster) -> Result<&'a str> {
        self.scope(cluster).ok_or_else(|| eyre!("a name needs one namespace: give -n in place of -A"))
    }
}
