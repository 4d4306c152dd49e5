//! `rollscope demo`: the console and the controller on the simulated cluster.

use std::process::ExitCode;
use std::sync::Arc;

use color_eyre::Result;

use super::global::Global;
use crate::cluster::Cluster;
use crate::controller;
use crate::demo::Demo;
use crate::telemetry::MetricsConfig;
use crate::tui::{self, ConsoleOptions, ReleaseKey};

pub(super) async fn run(global: &Global, name: Option<String>) -> Result<ExitCode> {
    tui::require_terminal()?;
    let theme = global.theme()?;
    let demo = Demo::open()?;
    let cluster = Cluster::new(demo.client(), "demo").read_only(global.read_only);
    tokio::spawn(demo.clone().run());
    tokio::spawn(controller::runtime::run(demo.client(), MetricsConfig::Sidecars));

    let options = ConsoleOptions {
        open: name.map(|name| ReleaseKey::new(cluster.namespace(), &name)),
        namespace: Some(cluster.namespace().to_owned()),
        theme,
        metrics: MetricsConfig::Sidecars,
        window: global.window,
        bell: global.bell()?,
        start_release: Some(Arc::new(move |name| demo.release(name))),
        contexts: Vec::new(),
        connect: None,
    };
    tui::run(cluster, options, global.capabilities()?, global.mouse()?).await?;
    Ok(ExitCode::SUCCESS)
}
