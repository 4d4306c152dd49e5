//! `rollscope [NAME]`: the console.

use std::process::ExitCode;
use std::sync::Arc;

use color_eyre::Result;
use futures::{FutureExt, TryFutureExt};

use super::Global;
use crate::cluster;
use crate::telemetry::MetricsConfig;
use crate::tui::{self, Connect, Connection, Options};

pub(super) async fn run(global: Global, name: Option<String>) -> Result<ExitCode> {
    tui::require_terminal()?;
    let theme = global.theme()?;
    let cluster = global.connect().await?;
    let open = name.map(|name| (global.namespace(&cluster).to_owned(), name));
    let namespace = global.scope(&cluster).map(str::to_owned);
    let metrics = global.source.metrics(&cluster)?;
    let (global, first) = (Arc::new(global), cluster.context().to_owned());
    let mut names = cluster::contexts(global.kubeconfig.as_deref());
    names.extend(names.is_empty().then(|| first.clone()));
    let flags = global.clone();
    let connect: Connect = Box::new(move |context| {
        switch(flags.clone(), context == first, context).map_err(|error| format!("{error:#}")).boxed()
    });
    let options = Options {
        open,
        namespace,
        theme,
        metrics,
        window: global.window,
        bell: global.bell()?,
        simulated: None,
        contexts: Some((names, connect)),
    };
    tui::run(cluster, options, global.fidelity()?, global.mouse()?).await?;
    Ok(ExitCode::SUCCESS)
}

async fn switch(global: Arc<Global>, is_first: bool, context: String) -> Result<Connection> {
    let cluster = global.connect_to(Some(&context)).await?;
    // `--prometheus` was given for the first cluster, and its figures must not pass for another's.
    let metrics =
        if is_first || global.source.sidecars { global.source.metrics(&cluster)? } else { MetricsConfig::Find };
    Ok((cluster, metrics))
}
