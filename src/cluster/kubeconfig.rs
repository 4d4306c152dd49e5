//! From a kubeconfig to a client.

use std::path::Path;
use std::time::Duration;

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, bail, ensure, eyre};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::client::Cluster;
use super::session::Session;

/// A lost handshake is given up this soon, so that the next attempt finds a network that has come back.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(6);

fn read(kubeconfig: Option<&Path>) -> Result<Kubeconfig, KubeconfigError> {
    match kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::read(),
    }
}

/// The names of the kubeconfig's contexts. Inside a pod there may be none.
pub(crate) fn contexts(kubeconfig: Option<&Path>) -> Vec<String> {
    read(kubeconfig).unwrap_or_default().contexts.into_iter().map(|context| context.name).collect()
}

/// The client's settings and the name of their context, found as kubectl finds them.
pub(crate) async fn client_config(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<(kube::Config, String)> {
    let (mut config, context) = match read(kubeconfig) {
        Ok(file) => of_context(file, context).await?,
        Err(error) => match kube::Config::incluster() {
            Ok(config) if kubeconfig.is_none() && context.is_none() => (config, "in-cluster".to_owned()),
            _ => bail!("{error}; name a kubeconfig with --kubeconfig or KUBECONFIG, or try `rollscope demo`"),
        },
    };
    // kube would repeat a failed write for minutes, long after the release has moved on.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    // `HTTPS_PROXY=proxy:3128` is common, and kubectl takes it for HTTP.
    if let Some(proxy) = config.proxy_url.take_if(|proxy| proxy.scheme().is_none()) {
        config.proxy_url = Some(format!("http://{proxy}").parse()?);
    }
    Ok((config, context))
}

async fn of_context(file: Kubeconfig, context: Option<&str>) -> Result<(kube::Config, String)> {
    let names: Vec<_> = file.contexts.iter().map(|context| context.name.as_str()).collect();
    let remedy = match names.as_slice() {
        [] => "it has none at all, so check --kubeconfig and KUBECONFIG".to_owned(),
        names => format!("give --context one of: {}", names.join(", ")),
    };
    let name = context.or(file.current_context.as_deref()).unwrap_or_default().to_owned();
    ensure!(!name.is_empty(), "the kubeconfig has no current context; {remedy}");
    ensure!(names.contains(&name.as_str()), "the kubeconfig has no context {name:?}; {remedy}");
    let options = KubeConfigOptions { context: Some(name.clone()), ..KubeConfigOptions::default() };
    let config = kube::Config::from_custom_kubeconfig(file, &options).await;
    Ok((config.wrap_err_with(|| format!("cannot use context {name:?}"))?, name))
}

/// Sends nothing yet, but a credential plugin may prompt. The kubeconfig is not read again, so the context is pinned.
pub(crate) async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Cluster> {
    let (config, context) = client_config(kubeconfig, context).await?;
    let namespace = config.default_namespace.clone();
    let session =
        Session::open(config, &context).await.map_err(|why| eyre!("cannot use context {context:?}: {why}"))?;
    let sender = session.clone();
    let client = kube::Client::new(tower::service_fn(move |request| sender.clone().send(request)), namespace);
    let mut cluster = Cluster::new(client, &context);
    cluster.session = Some(session);
    Ok(cluster)
}
