//! `rollscope [NAME]`: the console.

use std::process::ExitCode;

use color_eyre::Result;

use super::Global;
use crate::tui::{self, Options};

pub(super) async fn run(global: &Global, name: Option<String>) -> Result<ExitCode> {
    tui::require_terminal()?;
    let theme = global.theme()?;
    let cluster = global.connect().await?;
    let open = name.map(|name| (global.namespace(&cluster).to_owned(), name));
    let namespace = global.scope(&cluster).map(str::to_owned);
    let metrics = global.source.metrics(&cluster)?;
    let options =
        Options { open, namespace, theme, metrics, window: global.window, bell: global.bell, simulated: None };
    tui::run(cluster, options).await?;
    Ok(ExitCode::SUCCESS)
}
