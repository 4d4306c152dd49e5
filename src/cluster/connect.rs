//! From a kubeconfig to a client.

use std::path::Path;

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, bail, eyre};
use kube::config::{KubeConfigOptions, Kubeconfig};

use super::request::Cluster;
use crate::config::Config;

/// The client's settings and the name of their context, found as kubectl finds them.
pub(crate) async fn config(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<(kube::Config, String)> {
    let file = match kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::read(),
    };
    let (mut config, context) = match file {
        Ok(file) => of_context(file, context).await?,
        Err(error) => match kube::Config::incluster() {
            Ok(config) if kubeconfig.is_none() && context.is_none() => (config, "in-cluster".to_owned()),
            _ => bail!("{error}; name a kubeconfig with --kubeconfig or KUBECONFIG, or try `rollscope demo`"),
        },
    };
    // kube would repeat a failed write for minutes, long after the release has moved on.
    config.default_retry = false;
    Ok((config, context))
}

async fn of_context(file: Kubeconfig, context: Option<&str>) -> Result<(kube::Config, String)> {
    let names: Vec<_> = file.contexts.iter().map(|context| context.name.as_str()).collect();
    let remedy = match names.as_slice() {
        [] => "it has none at all, so check --kubeconfig and KUBECONFIG".to_owned(),
        names => format!("give --context one of: {}", names.join(", ")),
    };
    let name = context.or(file.current_context.as_deref()).filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| eyre!("the kubeconfig has no current context; {remedy}"))?.to_owned();
    if !names.contains(&name.as_str()) {
        bail!("the kubeconfig has no context {name:?}; {remedy}");
    }
    let options = KubeConfigOptions { context: Some(name.clone()), ..KubeConfigOptions::default() };
    let config = kube::Config::from_custom_kubeconfig(file, &options).await;
    Ok((config.wrap_err_with(|| format!("cannot use context {name:?}"))?, name))
}

/// Sends nothing yet, but a credential plugin may prompt: call it before the terminal goes raw.
pub(crate) async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Cluster> {
    let (config, context) = config(kubeconfig, context).await?;
    let client = kube::Client::try_from(config).map_err(|error| eyre!("cannot use context {context:?}: {error}"))?;
    Ok(Cluster::new(client, &context).read_only(Config::load()?.is_read_only(&context)))
}
