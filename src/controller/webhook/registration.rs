//! The webhook configuration that the API server stores.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use serde_json::{Value, json};

use super::review::HOLD_PATH;
use crate::api::keys;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::cluster::{Cluster, Error};

const COLLECTION: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

/// Sends updates of workloads that have a Rollout, and of no others, to the server at `url`.
pub(super) fn mutating(name: &str, url: &str, trusted_pem: &str) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [{
            "name": "hold.rollscope.io",
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": format!("{url}{HOLD_PATH}"), "caBundle": STANDARD.encode(trusted_pem)},
            "rules": [{
                "operations": ["UPDATE"],
                "apiGroups": ["apps"],
                "apiVersions": ["v1"],
                "resources": [Kind::Deployment.names().plural, Kind::StatefulSet.names().plural],
            }],
            "objectSelector": {"matchExpressions": [{"key": keys::WORKLOAD_TYPE, "operator": "Exists"}]},
            "failurePolicy": "Fail",
            "sideEffects": "None",
            // A second call would take our own write, its mark now gone, for someone else's.
            "reinvocationPolicy": "Never",
        }],
    })
}

/// A stored configuration.
pub(super) struct Registration {
    path: String,
    version: Value,
}

impl Registration {
    /// Takes the place of one that a killed controller has left, with no moment in which there is none.
    pub(super) async fn store(cluster: &Cluster, configuration: &Value) -> Result<Registration, Error> {
        let path = format!("{COLLECTION}/{}", configuration.name());
        let stored = match cluster.request(Method::POST, COLLECTION, Some(configuration)).await {
            Err(Error::Conflict(_)) => cluster.request(Method::PATCH, &path, Some(configuration)).await?,
            stored => stored?,
        };
        let stored: Value = serde_json::from_slice(&stored).map_err(|error| Error::Unreadable(error.to_string()))?;
        let metadata = &stored["metadata"];
        Ok(Registration {
            path,
            version: json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]}),
        })
    }

    /// Leaves it if another controller has taken it over.
    pub(super) async fn remove(self, cluster: &Cluster) -> Result<(), Error> {
        match cluster.request(Method::DELETE, &self.path, Some(&json!({"preconditions": self.version}))).await {
            Ok(_) | Err(Error::NotFound(_) | Error::Conflict(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
