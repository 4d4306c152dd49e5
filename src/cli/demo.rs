//! `rollscope demo`: the console and the controller on the simulated cluster.

use std::process::ExitCode;

use color_eyre::Result;
use futures::FutureExt;

use super::Global;
use crate::cluster::Cluster;
use crate::controller;
use crate::demo::Demo;
use crate::telemetry::MetricsConfig;
use crate::tui::{self, NewRelease, Options};

pub(super) async fn run(global: &Global, name: Option<String>) -> Result<ExitCode> {
    tui::require_terminal()?;
    let theme = global.theme()?;
    let demo = Demo::open()?;
    let cluster = Cluster::new(demo.client(), "demo").read_only(global.read_only);
    tokio::spawn(demo.clone().run());
    tokio::spawn(controller::runtime::run(demo.client(), MetricsConfig::Sidecars));

    let new_release: NewRelease = Box::new(move |_, name| {
        let outcome = demo.release(&name).map(|image| format!("Applied {image}")).map_err(|error| error.to_string());
        std::future::ready(outcome).boxed()
    });
    let namespace = cluster.namespace().to_owned();
    let open = name.map(|name| (namespace.clone(), name));
    let options = Options {
        open,
        namespace: Some(namespace),
        theme,
        metrics: MetricsConfig::Sidecars,
        window: global.window,
        bell: global.bell()?,
        simulated: Some(new_release),
        contexts: None,
    };
    tui::run(cluster, options, global.fidelity()?, global.mouse()?).await?;
    Ok(ExitCode::SUCCESS)
}
