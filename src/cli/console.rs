//! `rollscope [NAME]`: the console.

use std::process::ExitCode;

use color_eyre::Result;

use super::Global;
use crate::cluster;
use crate::tui::{self, Options, Theme};

pub(super) async fn run(global: &Global, name: Option<String>) -> Result<ExitCode> {
    tui::require_terminal()?;
    let theme = Theme::load(global.theme.as_deref())?;
    let cluster = cluster::connect(global.kubeconfig.as_deref(), global.context.as_deref()).await?;
    let namespace = global.namespace.as_deref().unwrap_or(cluster.namespace()).to_owned();
    let open = name.map(|name| (namespace.clone(), name));
    let namespace = (!global.all_namespaces).then_some(namespace);
    let options = Options { open, namespace, theme, window: global.window, simulated: None };
    tui::run(cluster.read_only(global.read_only), options).await?;
    Ok(ExitCode::SUCCESS)
}
