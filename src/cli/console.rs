//! `rollscope [NAME]`: the console.

use std::process::ExitCode;
use std::sync::Arc;

use color_eyre::Result;
use futures::FutureExt;

use super::global::Global;
use crate::cluster::{self, Cluster};
use crate::telemetry::MetricsConfig;
use crate::tui::{self, Connect, ConsoleOptions, ReleaseKey};

pub(super) async fn run(global: Global, name: Option<String>) -> Result<ExitCode> {
    tui::require_terminal()?;
    let theme = global.theme()?;
    let cluster = global.connect().await?;
    let open = name.map(|name| ReleaseKey::new(global.namespace(&cluster), &name));
    let namespace = global.scope(&cluster).map(str::to_owned);
    let metrics = global.source.metrics(&cluster)?;
    let first = cluster.context().to_owned();
    let mut contexts = cluster::contexts(global.kubeconfig.as_deref());
    if contexts.is_empty() {
        contexts.push(first.clone());
    }
    let global = Arc::new(global);
    let flags = global.clone();
    let connect: Connect = Arc::new(move |context| switch(flags.clone(), context == first, context).boxed());
    let options = ConsoleOptions {
        open,
        namespace,
        theme,
        metrics,
        window: global.window,
        bell: global.bell()?,
        start_release: None,
        contexts,
        connect: Some(connect),
    };
    tui::run(cluster, options, global.capabilities()?, global.mouse()?).await?;
    Ok(ExitCode::SUCCESS)
}

async fn switch(global: Arc<Global>, is_first: bool, context: String) -> Result<(Cluster, MetricsConfig)> {
    let cluster = global.connect_to(Some(&context)).await?;
    // `--prometheus` was given for the first cluster, and its figures must not pass for another's.
    let metrics =
        if is_first || global.source.sidecars { global.source.metrics(&cluster)? } else { MetricsConfig::Find };
    Ok((cluster, metrics))
}
