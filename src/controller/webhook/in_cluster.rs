//! The certificate of a controller in a cluster: kept in a Secret, renewed, and made known to the API server.
//!
//! Every replica does all of it. Each write is guarded by a version, so they agree without a leader.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use color_eyre::Result;
use color_eyre::eyre::{OptionExt, eyre};
use http::Method;
use jiff::Timestamp;
use serde_json::Value;
use tracing::{info, warn};

use super::certificates::{Certificates, Identity};
use super::registration::{MUTATING, VALIDATING, crd_path};
use super::tls::Server;
use crate::api::object::Object;
use crate::cluster::{Cluster, ClusterError};

pub(crate) const SECRET: &str = "rollscope-webhook";
const SECRET_KEY: &str = "certificates.json";
/// Also how soon a caBundle that someone wiped is back.
const PERIOD: Duration = Duration::from_secs(5);

/// What `rollscope install` made.
pub(crate) struct Installation {
    cluster: Cluster,
    /// Of the Service and both webhook configurations.
    name: &'static str,
    pub(crate) namespace: String,
}

impl Installation {
    /// The namespace is the one that the API server calls, so all replicas find the same Secret and Lease.
    pub(crate) async fn find(cluster: &Cluster, name: &'static str) -> Result<Option<Installation>, ClusterError> {
        let configuration = cluster.find(&format!("{MUTATING}/{name}")).await?.unwrap_or_default();
        let namespace = configuration["webhooks"][0]["clientConfig"]["service"]["namespace"].as_str();
        Ok(namespace.map(|namespace| Installation { cluster: cluster.clone(), name, namespace: namespace.to_owned() }))
    }

    /// Gives the server its certificate, and keeps it current. Never returns.
    pub(crate) async fn keep_certified(&self, server: &Server) {
        let (mut served, mut told) = (None, String::new());
        loop {
            match self.certify(server, &mut served).await {
                Ok(()) => told.clear(),
                // Another replica was quicker.
                Err(error) if matches!(error.downcast_ref(), Some(ClusterError::Conflict(_))) => {
                    tokio::time::sleep(PERIOD / 10).await;
                    continue;
                }
                Err(error) if told != error.to_string() => {
                    told = error.to_string();
                    warn!(error = told, "cannot keep the webhooks' certificate current, and will keep trying");
                }
                Err(_) => {}
            }
            tokio::time::sleep(PERIOD).await;
        }
    }

    async fn certify(&self, server: &Server, served: &mut Option<Identity>) -> Result<()> {
        let now = Timestamp::now();
        let certificates = self.certificates(now).await?;
        let bundle = STANDARD.encode(certificates.bundle());
        let mut was_trusted = true;
        for (path, client_config) in [
            (format!("{MUTATING}/{}", self.name), "/webhooks/0/clientConfig"),
            (format!("{VALIDATING}/{}", self.name), "/webhooks/0/clientConfig"),
            (crd_path(), "/spec/conversion/webhook/clientConfig"),
        ] {
            // A missing one calls nobody, and must not keep the others from working.
            let mut object = self.cluster.find(&path).await?.unwrap_or_default();
            if let Some(config) = object.pointer_mut(client_config).filter(|config| config["caBundle"] != bundle) {
                config.set(&["caBundle"], bundle.as_str());
                self.cluster.request(Method::PUT, &path, Some(&object)).await?;
                was_trusted = false;
            }
        }
        let due = certificates.serving(now).ok_or_eyre("there is no certificate")?;
        // The API server takes a moment to load a new bundle.
        if served.as_ref().is_none_or(|served| served != due && was_trusted) {
            server.present(due)?;
            info!(expires = %due.expires, "serving webhooks");
            *served = Some(due.clone());
        }
        Ok(())
    }

    async fn certificates(&self, now: Timestamp) -> Result<Certificates> {
        let Installation { cluster, name, namespace } = self;
        let path = format!("/api/v1/namespaces/{namespace}/secrets/{SECRET}");
        let gone = || eyre!("Secret {namespace}/{SECRET} is gone; apply the output of `rollscope install` again");
        let mut secret: Value = cluster.find(&path).await?.ok_or_else(gone)?;
        let stored = STANDARD.decode(secret["data"][SECRET_KEY].text()).unwrap_or_default();
        // Nothing is lost by replacing what cannot be read.
        let stored: Certificates = serde_json::from_slice(&stored).unwrap_or_default();
        let renewed = stored.renewed(&format!("{name}.{namespace}.svc"), now)?;
        if renewed != stored {
            secret.set(&["data", SECRET_KEY], STANDARD.encode(serde_json::to_vec(&renewed)?));
            cluster.request(Method::PUT, &path, Some(&secret)).await?;
            info!("renewed the certificates in Secret {namespace}/{SECRET}");
        }
        Ok(renewed)
    }
}
