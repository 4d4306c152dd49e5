//! `rollscope [NAME]` and `rollscope demo`: the console, on a real cluster or on the simulated one.

use std::process::ExitCode;
use std::sync::Arc;

use color_eyre::Result;
use futures::FutureExt;

use super::global::Global;
use crate::cluster::{self, Cluster};
use crate::controller::runtime;
use crate::demo::Demo;
use crate::telemetry::MetricsConfig;
use crate::tui::{self, Connection, Connections, ConsoleOptions, Namespaces, ReleaseKey, TerminalCapabilities, Theme};

pub(super) async fn run(global: Global, name: Option<String>) -> Result<ExitCode> {
    let mut options = options(&global)?;
    let connections = match global.distinct_contexts().as_slice() {
        several @ [_, _, ..] => {
            options.filter = name.unwrap_or_default();
            several.iter().map(|context| (context.clone(), None)).collect()
        }
        one => {
            let cluster = global.connect_to(one.first().or(global.context.as_ref()).map(String::as_str)).await?;
            options.open = name.map(|name| ReleaseKey::new(cluster.context(), global.namespace(&cluster), &name));
            let metrics = global.source.metrics(&cluster)?;
            vec![(cluster.context().to_owned(), Some(Connection { cluster, metrics }))]
        }
    };
    let first: Vec<String> = connections.iter().map(|(context, _)| context.clone()).collect();
    options.contexts = cluster::contexts(global.kubeconfig.as_deref());
    if options.contexts.is_empty() {
        options.contexts.clone_from(&first);
    }
    let global = Arc::new(global);
    let flags = global.clone();
    options.connect = Some(Arc::new(move |context| connect(flags.clone(), first.contains(&context), context).boxed()));
    open(&global, connections, options).await
}

/// The demo runs the controller and the companion too.
pub(super) async fn run_demo(global: &Global, name: Option<String>) -> Result<ExitCode> {
    let mut options = options(global)?;
    let demo = Demo::open()?;
    let cluster = Cluster::new(demo.client(), "demo").read_only(global.read_only);
    tokio::spawn(demo.clone().run());
    for (mode, client) in
        [(runtime::Mode::Controller, demo.controller_client()), (runtime::Mode::Companion, demo.client())]
    {
        tokio::spawn(runtime::run(mode, client, MetricsConfig::Sidecars, runtime::Exporter::default()));
    }
    options.open = name.map(|name| ReleaseKey::new(cluster.context(), cluster.namespace(), &name));
    options.namespaces = Namespaces::OfContext;
    options.demo_images = Some(demo.images());
    let context = cluster.context().to_owned();
    open(global, vec![(context, Some(Connection { cluster, metrics: MetricsConfig::Sidecars }))], options).await
}

/// What needs no cluster. It comes first, so that nobody logs in only to read that a theme is wrong.
fn options(global: &Global) -> Result<ConsoleOptions> {
    tui::require_terminal()?;
    let config = global.config()?;
    Ok(ConsoleOptions {
        open: None,
        filter: String::new(),
        namespaces: match global.namespace.clone().filter(|namespace| !namespace.is_empty()) {
            _ if global.all_namespaces => Namespaces::All,
            Some(namespace) => Namespaces::Named(namespace),
            None => Namespaces::OfContext,
        },
        theme: Theme::load(global.theme.as_deref().or(config.theme.as_deref()))?,
        window: global.window,
        bell: global.bell || config.bell,
        demo_images: None,
        contexts: Vec::new(),
        connect: None,
    })
}

async fn open(global: &Global, connections: Connections, options: ConsoleOptions) -> Result<ExitCode> {
    let config = global.config()?;
    let capabilities = TerminalCapabilities::of_terminal(global.ascii || config.ascii);
    tui::run(connections, options, capabilities, config.mouse.unwrap_or(true)).await?;
    Ok(ExitCode::SUCCESS)
}

async fn connect(global: Arc<Global>, is_first: bool, context: String) -> Result<Connection> {
    let cluster = global.connect_to(Some(&context)).await?;
    // `--prometheus` was given for the first contexts, and its figures must not pass for another's.
    let metrics =
        if is_first || global.source.sidecars { global.source.metrics(&cluster)? } else { MetricsConfig::Find };
    Ok(Connection { cluster, metrics })
}
