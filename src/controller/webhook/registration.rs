//! What the API server stores about our webhooks: two configurations, and the conversion of the Rollout CRD.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::api::{Api, DynamicObject};
use serde_json::{Value, json};

use crate::api::{Kind, Object, keys};
use crate::cluster::Cluster;

pub(super) const HOLD_PATH: &str = "/hold";
pub(super) const VALIDATE_PATH: &str = "/validate";
pub(super) const CONVERT_PATH: &str = "/convert";

/// Where the API server finds the webhooks.
pub(crate) enum WebhookAddress<'a> {
    Url {
        url: &'a str,
        trusted_pem: &'a str,
    },
    /// With no `caBundle`: that is the controller's to write, so applying the manifests again leaves it alone.
    Service {
        namespace: &'a str,
        name: &'a str,
    },
}

impl WebhookAddress<'_> {
    fn client_config(&self, path: &str) -> Value {
        match self {
            WebhookAddress::Url { url, trusted_pem } => {
                json!({"url": format!("{url}{path}"), "caBundle": STANDARD.encode(trusted_pem)})
            }
            WebhookAddress::Service { namespace, name } => {
                json!({"service": {"namespace": namespace, "name": name, "path": path, "port": 443}})
            }
        }
    }

    /// Sends us updates of workloads that have a Rollout, and of no others.
    pub(crate) fn mutating(&self, name: &str) -> Value {
        let webhook = json!({
            "name": "hold.rollscope.io",
            "clientConfig": self.client_config(HOLD_PATH),
            "rules": [{
                "operations": ["UPDATE"],
                "apiGroups": ["apps"],
                "apiVersions": ["v1"],
                "resources": [Kind::Deployment.names().plural, Kind::StatefulSet.names().plural],
            }],
            "objectSelector": {"matchExpressions": [{"key": keys::WORKLOAD_TYPE, "operator": "Exists"}]},
            "failurePolicy": "Fail",
            // A second call would take our own write, its mark now gone, for someone else's.
            "reinvocationPolicy": "Never",
        });
        configuration("MutatingWebhookConfiguration", name, webhook)
    }

    pub(crate) fn validating(&self, name: &str) -> Value {
        let rollout = Kind::Rollout.names();
        let webhook = json!({
            "name": "validate.rollscope.io",
            "clientConfig": self.client_config(VALIDATE_PATH),
            "rules": [{
                "operations": ["CREATE", "UPDATE"],
                "apiGroups": [rollout.group],
                "apiVersions": ["v1alpha1", rollout.version],
                "resources": [rollout.plural],
            }],
            // The controller validates too, and nobody should be kept from pausing a release while it is down.
            "failurePolicy": "Ignore",
            "timeoutSeconds": 5,
        });
        configuration("ValidatingWebhookConfiguration", name, webhook)
    }

    /// The CRD's `spec.conversion`.
    pub(crate) fn conversion(&self) -> Value {
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": self.client_config(CONVERT_PATH)});
        json!({"strategy": "Webhook", "webhook": webhook})
    }
}

fn configuration(kind: &str, name: &str, mut webhook: Value) -> Value {
    webhook.set(&["admissionReviewVersions"], ["v1"]);
    webhook.set(&["sideEffects"], "None");
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": name},
        "webhooks": [webhook],
    })
}

/// For the mutating and the validating webhook configurations.
pub(super) fn configuration_apis(cluster: &Cluster) -> [Api<DynamicObject>; 2] {
    [cluster.dynamic_api::<MutatingWebhookConfiguration>(), cluster.dynamic_api::<ValidatingWebhookConfiguration>()]
}
