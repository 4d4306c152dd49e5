//! `rollscope controller`: runs the controller until SIGTERM or SIGINT.

use std::io::IsTerminal;
use std::process::ExitCode;

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, bail, ensure};
use http::Method;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;
use tracing_subscriber::EnvFilter;

use super::Global;
use crate::api::crd;
use crate::cluster::{self, Cluster, Error};
use crate::controller::runtime;
use crate::controller::webhook::{LocalUrl, LocalWebhooks};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to serve webhooks to an API server on this machine: https://127.0.0.1:PORT
    #[arg(long, value_name = "URL")]
    webhook_url: String,
}

pub(super) async fn run(global: &Global, args: &Args) -> Result<ExitCode> {
    ensure!(!global.read_only, "the controller has to write, so it cannot run with --read-only");
    ensure!(global.namespace.is_none(), "the controller serves every namespace, so it cannot run with --namespace");
    let url: LocalUrl = args.webhook_url.parse()?;
    let (config, context) = cluster::config(global.kubeconfig.as_deref(), global.context.as_deref()).await?;
    url.check_reachable_from(&config.cluster_url)?;
    let cluster = Cluster::new(config.try_into()?, &context);
    require_crd(&cluster).await?;

    // kube's info level is there for the span that names the Rollout.
    let filter =
        EnvFilter::try_from_default_env().unwrap_or_else(|_| "rollscope=info,kube_runtime::controller=info".into());
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_ansi(colour).init();

    // Listening comes first, so that no signal can leave the webhook behind.
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let webhooks = LocalWebhooks::start(cluster.clone(), url).await?;
    info!(context, webhook = args.webhook_url, "the controller is running");
    tokio::select! {
        () = runtime::run(cluster.client().clone()) => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    webhooks.stop().await?;
    info!("the controller has stopped; until it runs again, no change to a workload is held");
    Ok(ExitCode::SUCCESS)
}

async fn require_crd(cluster: &Cluster) -> Result<()> {
    let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}", crd::name());
    let fault = match cluster.request(Method::GET, &path, None).await {
        Ok(stored) if crd::has_our_fields(&serde_json::from_slice(&stored)?) => return Ok(()),
        Ok(_) => "the cluster's Rollout CRD would drop additionalParams or status.rollscope",
        Err(Error::NotFound(_)) => "the cluster has no Rollout CRD",
        Err(error) => return Err(error).wrap_err("cannot read the Rollout CRD"),
    };
    bail!("{fault}; run `rollscope install --crds | {}`", super::install::APPLY)
}
