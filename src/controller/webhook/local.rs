//! Webhooks for an API server on this machine.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, ensure, eyre};
use http::Uri;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::registration::{self, Registration};
use super::review;
use super::tls::{Identity, TlsListener};
use crate::cluster::Cluster;

const CONFIGURATION: &str = "rollscope-local";

/// `https://HOST:PORT`, on loopback.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LocalUrl(SocketAddr);

fn loopback(uri: &Uri) -> Option<IpAddr> {
    match uri.host()?.trim_matches(['[', ']']) {
        "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
        host => host.parse().ok().filter(IpAddr::is_loopback),
    }
}

impl FromStr for LocalUrl {
    type Err = color_eyre::Report;

    fn from_str(text: &str) -> Result<LocalUrl> {
        let is_bare =
            |uri: &Uri| uri.scheme_str() == Some("https") && uri.path() == "/" && !text.contains(['?', '@', '#']);
        let uri = text.parse::<Uri>().ok().filter(is_bare);
        let address = uri.and_then(|uri| Some((loopback(&uri)?, uri.port_u16().filter(|port| *port != 0)?)));
        let refusal = || eyre!("--webhook-url must be on loopback, in the form https://127.0.0.1:PORT, not {text:?}");
        address.map(|address| LocalUrl(address.into())).ok_or_else(refusal)
    }
}

impl LocalUrl {
    /// A remote API server would call its own loopback, and so refuse every update of a workload with a Rollout.
    pub(crate) fn check_reachable_from(self, api_server: &Uri) -> Result<()> {
        ensure!(
            loopback(api_server).is_some(),
            "--webhook-url is only for an API server on loopback, since no other can call {}; this one is at {api_server}",
            self.0
        );
        Ok(())
    }
}

/// Webhooks that are served and registered.
pub(crate) struct LocalWebhooks {
    cluster: Cluster,
    registration: Registration,
    /// Dropping it stops the server.
    _server: JoinSet<std::io::Result<()>>,
}

impl LocalWebhooks {
    pub(crate) async fn start(cluster: Cluster, LocalUrl(address): LocalUrl) -> Result<LocalWebhooks> {
        let tcp = TcpListener::bind(address).await;
        let tcp = tcp.map_err(|error| eyre!("cannot listen on {address}: {error}; give --webhook-url another port"))?;
        let identity = Identity::generate(&address.ip().to_string())?;
        let mut server = JoinSet::new();
        server.spawn(axum::serve(TlsListener::new(tcp, &identity)?, review::router(cluster.clone())).into_future());
        let configuration = registration::mutating(CONFIGURATION, &format!("https://{address}"), &identity.certificate);
        let registration =
            Registration::store(&cluster, &configuration).await.wrap_err("cannot register the webhook")?;
        Ok(LocalWebhooks { cluster, registration, _server: server })
    }

    pub(crate) async fn stop(self) -> Result<()> {
        self.registration.remove(&self.cluster).await.wrap_err(format!(
            "the webhook is still registered, and blocks updates of workloads with a Rollout until you run \
             `kubectl delete mutatingwebhookconfiguration {CONFIGURATION}`"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_https_url_on_loopback_is_taken() {
        let address = |url: &str| url.parse::<LocalUrl>().ok().map(|url| url.0.to_string());
        assert_eq!(address("https://127.0.0.1:9443/").as_deref(), Some("127.0.0.1:9443"));
        assert_eq!(address("https://localhost:9443").as_deref(), Some("127.0.0.1:9443"));
        assert_eq!(address("https://[::1]:9443").as_deref(), Some("[::1]:9443"));
        for url in [
            "",
            "127.0.0.1:9443",
            "http://127.0.0.1:9443",
            "https://127.0.0.1",
            "https://127.0.0.1:0",
            "https://127.0.0.1:9443/path",
            "https://me@127.0.0.1:9443",
            "https://0.0.0.0:9443",
            "https://127.0.0.1.example:9443",
        ] {
            assert_eq!(address(url), None, "{url}");
        }
    }

    #[test]
    fn the_api_server_must_be_on_loopback_too() {
        let url: LocalUrl = "https://127.0.0.1:9443".parse().unwrap();
        assert!(url.check_reachable_from(&Uri::from_static("https://localhost:6443")).is_ok());
        assert!(url.check_reachable_from(&Uri::from_static("https://cluster.example")).is_err());
    }
}
