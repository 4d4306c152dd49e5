//! Webhooks for an API server on this machine.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;
use std::time::Duration;

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, ensure, eyre};
use http::{Method, Uri};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::certificates::Identity;
use super::registration::{Endpoint, MUTATING, VALIDATING, crd_path};
use super::tls::Server;
use crate::api::object::Object;
use crate::cluster::{Cluster, ClusterError};

pub(crate) const CONFIGURATION: &str = "rollscope-local";

/// `https://HOST:PORT`, on loopback.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LocalUrl(pub(crate) SocketAddr);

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

/// The registration of a server on this machine. A URL names one replica, so it is the leader that registers.
pub(crate) struct LocalWebhooks {
    cluster: Cluster,
    url: String,
    identity: Identity,
}

impl LocalWebhooks {
    pub(crate) fn new(cluster: Cluster, LocalUrl(address): LocalUrl, server: &Server) -> Result<LocalWebhooks> {
        let identity = Identity::generate(&address.ip().to_string(), Timestamp::now())?;
        server.present(&identity)?;
        Ok(LocalWebhooks { cluster, url: format!("https://{address}"), identity })
    }

    pub(crate) async fn start(&self) -> Result<()> {
        loop {
            match self.register().await {
                Err(ClusterError::Unreachable(_) | ClusterError::Conflict(_)) => {
                    tokio::time::sleep(Duration::from_secs(1)).await
                }
                outcome => return outcome.wrap_err("cannot register the webhooks"),
            }
        }
    }

    fn endpoint(&self) -> Endpoint<'_> {
        Endpoint::Url { url: &self.url, trusted_pem: &self.identity.certificate }
    }

    /// Takes the place of what a killed controller has left, with no moment in which nothing holds a workload.
    async fn register(&self) -> Result<(), ClusterError> {
        let (cluster, endpoint) = (&self.cluster, self.endpoint());
        let mut conversion = endpoint.conversion();
        // A CRD that was applied over Kruise's still names Kruise's Service.
        conversion.set(&["webhook", "clientConfig", "service"], Value::Null);
        cluster.patch(&crd_path(), &json!({"spec": {"conversion": conversion}}), false).await?;
        for (collection, configuration) in
            [(VALIDATING, endpoint.validating(CONFIGURATION)), (MUTATING, endpoint.mutating(CONFIGURATION))]
        {
            match cluster.request(Method::POST, collection, Some(&configuration)).await {
                Err(ClusterError::Conflict(_)) => {
                    cluster.patch(&format!("{collection}/{CONFIGURATION}"), &configuration, false).await.map(drop)?;
                }
                created => created.map(drop)?,
            }
        }
        Ok(())
    }

    pub(crate) async fn stop(&self) -> Result<()> {
        self.unregister().await.wrap_err(format!(
            "the webhooks are still registered, and block updates of workloads with a Rollout until you run \
             `kubectl delete mutatingwebhookconfiguration,validatingwebhookconfiguration {CONFIGURATION}`"
        ))
    }

    /// Leaves whatever another controller has taken over.
    async fn unregister(&self) -> Result<(), ClusterError> {
        let is_ours = |webhook: &Value| webhook["clientConfig"]["url"].text().starts_with(&format!("{}/", self.url));
        for collection in [MUTATING, VALIDATING] {
            let path = format!("{collection}/{CONFIGURATION}");
            if let Some(stored) = self.cluster.find(&path).await?.filter(|stored| is_ours(&stored["webhooks"][0])) {
                let guard = json!({"preconditions": {"resourceVersion": stored["metadata"]["resourceVersion"]}});
                self.cluster.request(Method::DELETE, &path, Some(&guard)).await?;
            }
        }
        if self.cluster.find(&crd_path()).await?.is_some_and(|crd| is_ours(&crd["spec"]["conversion"]["webhook"])) {
            let none = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
            self.cluster.patch(&crd_path(), &none, false).await?;
        }
        Ok(())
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
