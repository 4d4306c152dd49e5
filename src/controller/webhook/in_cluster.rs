//! The certificate of a controller in a cluster: kept in a Secret, renewed, and made known to the API server.
//!
//! Every replica does all of it. Each write is guarded by a version, so they agree without a leader.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use color_eyre::Result;
use color_eyre::eyre::{OptionExt, bail};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use kube::api::PostParams;
use serde_json::json;
use tokio::time::sleep;
use tracing::{info, warn};

use super::certificates::{Certificate, Certificates};
use super::registration::configuration_apis;
use super::server::WebhookServer;
use crate::api::{Object, crd};
use crate::cluster::{Cluster, ClusterError, with_timeout};
use crate::controller::runtime::APPLY;

pub(crate) const SECRET: &str = "rollscope-webhook";
const SECRET_KEY: &str = "certificates.json";
/// Also how soon a caBundle that someone wiped is back.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// What `rollscope install` made.
pub(crate) struct Installation {
    cluster: Cluster,
    /// Of the Service and both webhook configurations.
    name: &'static str,
    pub(crate) namespace: String,
}

impl Installation {
    /// The namespace is the one that the API server calls, so all replicas find the same Secret and Lease.
    pub(crate) async fn find(cluster: &Cluster, name: &'static str) -> Result<Installation> {
        let [mutating, _] = configuration_apis(cluster);
        let stored = json!(with_timeout(mutating.get_opt(name)).await?);
        let Some(namespace) = stored["webhooks"][0]["clientConfig"]["service"]["namespace"].as_str() else {
            bail!("the controller is not installed here; run `rollscope install | {APPLY}`, or give --webhook-url");
        };
        Ok(Installation { cluster: cluster.clone(), name, namespace: namespace.to_owned() })
    }

    /// Gives the server its certificate, and keeps it current. Never returns.
    pub(crate) async fn maintain_certificate(&self, server: &WebhookServer) {
        let mut served = None;
        let mut last_warning = String::new();
        loop {
            match self.sync(server, &mut served).await {
                Ok(()) => last_warning.clear(),
                // Another replica was quicker.
                Err(error) if matches!(error.downcast_ref(), Some(ClusterError::Conflict(_))) => {
                    sleep(CHECK_INTERVAL / 10).await;
                    continue;
                }
                Err(error) if last_warning != error.to_string() => {
                    last_warning = error.to_string();
                    warn!(error = last_warning, "cannot keep the webhooks' certificate current, and will keep trying");
                }
                Err(_) => {}
            }
            sleep(CHECK_INTERVAL).await;
        }
    }

    async fn sync(&self, server: &WebhookServer, served: &mut Option<Certificate>) -> Result<()> {
        let now = Timestamp::now();
        let certificates = self.renew(now).await?;
        let bundle_changed = with_timeout(self.write_ca_bundles(&certificates)).await?;
        let due = certificates.serving(now).ok_or_eyre("there is no certificate")?;
        // The API server takes a moment to load a new bundle.
        if served.as_ref().is_none_or(|served| served != due && !bundle_changed) {
            server.set_certificate(due)?;
            info!(expires = %due.expires, "serving webhooks");
            *served = Some(due.clone());
        }
        Ok(())
    }

    /// The Secret's certificates, after renewing them if it is time.
    async fn renew(&self, now: Timestamp) -> Result<Certificates> {
        let Installation { cluster, name, namespace } = self;
        let api: Api<Secret> = Api::namespaced(cluster.client().clone(), namespace);
        let Some(mut secret) = with_timeout(api.get_opt(SECRET)).await? else {
            bail!("Secret {namespace}/{SECRET} is gone; apply the output of `rollscope install` again");
        };
        let ByteString(json) = secret.data.get_or_insert_default().entry(SECRET_KEY.into()).or_default();
        // Nothing is lost by replacing what cannot be read.
        let stored: Certificates = serde_json::from_slice(json).unwrap_or_default();
        let renewed = stored.renewed(&format!("{name}.{namespace}.svc"), now)?;
        if renewed != stored {
            *json = serde_json::to_vec(&renewed)?;
            with_timeout(api.replace(SECRET, &PostParams::default(), &secret)).await?;
            info!("renewed the certificates in Secret {namespace}/{SECRET}");
        }
        Ok(renewed)
    }

    /// True if any `caBundle` had to change.
    async fn write_ca_bundles(&self, certificates: &Certificates) -> kube::Result<bool> {
        let bundle = BASE64_STANDARD.encode(certificates.bundle());
        let (cluster, crd_name) = (&self.cluster, crd::name());
        let [mutating, validating] = configuration_apis(cluster);
        let mut changed = false;
        for (api, name, pointer) in [
            (mutating.clone(), self.name, "/webhooks/0/clientConfig"),
            (mutating, self.name, "/webhooks/1/clientConfig"),
            (validating, self.name, "/webhooks/0/clientConfig"),
            (cluster.dynamic_api::<CustomResourceDefinition>(), &crd_name, "/spec/conversion/webhook/clientConfig"),
        ] {
            // A missing one calls nobody, and must not keep the others from working.
            if let Some(mut object) = api.get_opt(name).await?
                && let Some(client_config) = object.data.pointer_mut(pointer)
                && client_config["caBundle"] != bundle
            {
                client_config.set(&["caBundle"], bundle.as_str());
                api.replace(name, &PostParams::default(), &object).await?;
                changed = true;
            }
        }
        Ok(changed)
    }
}
