//! `rollscope controller`: runs the controller until SIGTERM or SIGINT.

use std::net::{IpAddr, SocketAddr};
use std::process::ExitCode;

use color_eyre::Result;
use color_eyre::eyre::{bail, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;
use tracing_subscriber::EnvFilter;

use super::global::Global;
use crate::cluster::{self, Cluster};
use crate::controller::runtime::preflight;
use crate::controller::{
    APPLY, Election, Installation, LOCAL_CONFIGURATION, LocalUrl, LocalWebhooks, WebhookServer, runtime,
};
use crate::install::controller;
use crate::telemetry::MetricsConfig;

/// Not the context's namespace: controllers with different kubeconfigs must meet at one Lease.
const LOCAL_LEASE_NAMESPACE: &str = "default";

#[derive(clap::Args)]
pub(super) struct ControllerArgs {
    /// Run outside the cluster, and serve webhooks to an API server on this machine: https://127.0.0.1:PORT
    #[arg(long, value_name = "URL", conflicts_with_all = ["address", "port"])]
    webhook_url: Option<String>,
    /// In a cluster, the address at which to serve webhooks and probes
    #[arg(long, value_name = "IP", default_value = "0.0.0.0")]
    address: IpAddr,
    /// In a cluster, the port at which to serve webhooks and probes
    #[arg(long, default_value_t = controller::PORT)]
    port: u16,
}

pub(super) async fn run(global: &Global, args: &ControllerArgs) -> Result<ExitCode> {
    ensure!(!global.read_only, "the controller has to write, so it cannot run with --read-only");
    ensure!(global.namespace.is_none(), "the controller serves every namespace, so it cannot run with --namespace");
    let url: Option<LocalUrl> = args.webhook_url.as_deref().map(str::parse).transpose()?;
    let (config, context) = cluster::client_config(global.kubeconfig.as_deref(), global.context.as_deref()).await?;
    if let Some(url) = url {
        url.check_reachable_from(&config.cluster_url)?;
    }
    let cluster = Cluster::new(cluster::http_client(config)?, &context);
    let metrics = global.source.metrics(&cluster)?;
    preflight::check(&cluster, if url.is_some() { controller::NAME } else { LOCAL_CONFIGURATION }).await?;

    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "rollscope=info".into());
    let log = tracing_subscriber::fmt().json().flatten_event(true).with_current_span(false).with_span_list(false);
    log.with_target(false).with_env_filter(filter).with_writer(std::io::stderr).init();

    // Listening comes first, so that no signal can leave a webhook or the Lease behind.
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    match url {
        Some(url) => run_locally(&cluster, &metrics, url, stop).await?,
        None => run_in_cluster(&cluster, &metrics, (args.address, args.port).into(), stop).await?,
    }
    info!("stopped");
    Ok(ExitCode::SUCCESS)
}

async fn run_locally(
    cluster: &Cluster,
    metrics: &MetricsConfig,
    url: LocalUrl,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let server = WebhookServer::listen(url.0, cluster.clone()).await?;
    let webhooks = LocalWebhooks::new(cluster, url, &server)?;
    // Having the port proves that an earlier process of this name is dead.
    let mut election = Election::new(cluster.client(), LOCAL_LEASE_NAMESPACE, format!("local_{}", url.0));
    let outcome = tokio::select! {
        outcome = reconcile_while_leading(cluster, metrics, &mut election, Some(&webhooks)) => outcome,
        () = stop => Ok(()),
    };
    let unregistered = webhooks.unregister().await;
    election.resign().await;
    server.stop().await;
    outcome.and(unregistered)
}

async fn run_in_cluster(
    cluster: &Cluster,
    metrics: &MetricsConfig,
    address: SocketAddr,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let Some(installation) = Installation::find(cluster, controller::NAME).await? else {
        bail!("the controller is not installed here; run `rollscope install | {APPLY}`, or give --webhook-url");
    };
    let server = WebhookServer::listen(address, cluster.clone()).await?;
    let pod = std::env::var("HOSTNAME").unwrap_or_else(|_| format!("{:08x}", fastrand::u32(..)));
    let mut election = Election::new(cluster.client(), &installation.namespace, format!("{pod}_{address}"));
    let outcome = tokio::select! {
        outcome = reconcile_while_leading(cluster, metrics, &mut election, None) => outcome,
        () = installation.maintain_certificate(&server) => Ok(()),
        () = stop => Ok(()),
    };
    election.resign().await;
    server.stop().await;
    outcome
}

/// A replica that loses the Lease stands by again, and serves webhooks all the while.
async fn reconcile_while_leading(
    cluster: &Cluster,
    metrics: &MetricsConfig,
    election: &mut Election,
    local: Option<&LocalWebhooks>,
) -> Result<()> {
    loop {
        let work = async {
            if let Some(webhooks) = local {
                webhooks.register().await?;
            }
            info!(context = cluster.context(), version = env!("CARGO_PKG_VERSION"), "leading");
            runtime::run(cluster.client().clone(), metrics.clone()).await;
            bail!("the watch of Rollouts has ended")
        };
        if let Some(outcome) = election.lead(work).await {
            return outcome;
        }
    }
}
