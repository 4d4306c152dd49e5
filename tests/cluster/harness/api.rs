//! Plain JSON requests as the cluster's administrator.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use futures::{Stream, StreamExt};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::watcher::{self, Event};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

pub(crate) static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

/// A background task that ends when dropped.
pub(super) struct Task(tokio::task::JoinHandle<()>);

impl Task {
    pub(super) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(RUNTIME.spawn(work))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn resource(kind: &str) -> ApiResource {
    let (group, version) = match kind {
        "Rollout" | "BatchRelease" => ("rollouts.kruise.io", "v1beta1"),
        "IstioRouting" => ("rollscope.io", "v1alpha1"),
        "CloneSet" => ("apps.kruise.io", "v1alpha1"),
        "VirtualService" | "DestinationRule" => ("networking.istio.io", "v1beta1"),
        "Deployment" | "ReplicaSet" | "StatefulSet" | "ControllerRevision" => ("apps", "v1"),
        "Role" | "RoleBinding" => ("rbac.authorization.k8s.io", "v1"),
        "Lease" => ("coordination.k8s.io", "v1"),
        _ => ("", "v1"),
    };
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

/// The path of a namespace's objects of one kind.
pub(super) fn collection(kind: &str, namespace: &str) -> String {
    <DynamicObject as kube::Resource>::url_path(&resource(kind), Some(namespace))
}

#[derive(Clone)]
pub(crate) struct Api(kube::Client);

impl Api {
    pub(super) fn connect(kubeconfig: &Path) -> Self {
        RUNTIME.block_on(async {
            let file = Kubeconfig::read_from(kubeconfig).unwrap();
            let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
            config.proxy_url = None;
            config.default_retry = false;
            Self(config.try_into().unwrap())
        })
    }

    pub(crate) fn client(&self) -> kube::Client {
        self.0.clone()
    }

    /// A PATCH is a JSON patch if its body is a list, and else a merge patch. `null` sends no body.
    pub(super) async fn send(&self, method: &str, path: &str, body: &Value) -> kube::Result<Value> {
        let content_type = match method {
            "PATCH" if body.is_array() => "application/json-patch+json",
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        let bytes = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let send = || {
            let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
            self.0.request_text(request.body(bytes.clone()).unwrap())
        };
        let reply = match send().await {
            // A starting controller edits the CRD, and the API server turns requests away while it takes that in.
            Err(kube::Error::Api(status)) if status.code == 503 => {
                tokio::time::sleep(Duration::from_secs(1)).await;
                send().await?
            }
            reply => reply?,
        };
        Ok(serde_json::from_str(&reply).unwrap_or(Value::String(reply)))
    }

    /// Watches one namespace or all of them, through restarts of the API server.
    pub(crate) fn watch(
        &self,
        kind: &str,
        namespace: Option<&str>,
    ) -> impl Stream<Item = Event<DynamicObject>> + use<> {
        let api = match namespace {
            Some(namespace) => kube::Api::namespaced_with(self.0.clone(), namespace, &resource(kind)),
            None => kube::Api::all_with(self.0.clone(), &resource(kind)),
        };
        watcher::watcher(api, watcher::Config::default()).filter_map(|event| async {
            if event.is_err() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            event.ok()
        })
    }
}
