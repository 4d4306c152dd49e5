//! A release that is under way, as a file of `tests/released/` holds it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::harness::{Namespace, eventually, name, text};

pub(crate) const STABLE_IMAGE: &str = "web:1";
pub(crate) const CANARY_IMAGE: &str = "web:2";

/// How far the release has come. Each has two steps: requests that match, and then 40% of all requests.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stage {
    /// Step 1 waits for approval.
    MatchStep,
    /// Step 2 waits for approval. The stages below begin here.
    WeightedStep,
    Cut,
    /// The subsets `current` and `next` exist, and the routes still name the old ones.
    Renaming,
    Renamed,
    RollingBack,
    Promoting,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Fixture {
    /// The output of `--version`.
    pub(crate) recorded_by: String,
    /// The record on a VirtualService names its namespace, so the objects cannot be loaded into another.
    pub(crate) namespace: String,
    pub(crate) stage: Stage,
    /// The user's objects, which the end of the release has to give back.
    pub(crate) original: Vec<Value>,
    /// What the API server held when the controller stopped. An owner comes before the objects that it owns.
    pub(crate) stored: Vec<Value>,
}

/// Reads an object again in the API version that the user wrote it in, and keeps what the user would apply.
pub(crate) fn as_applied(namespace: &Namespace, object: &Value) -> Value {
    let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let path = format!("/{root}/{api_version}/namespaces/{}/{}s/{}", namespace.name, kind.to_lowercase(), name(object));
    // The API server learns of a new conversion webhook a moment after storing it.
    let mut stored = eventually(&path, || namespace.cluster.request("GET", &path, &Value::Null));

    let mut metadata = json!({"name": name(object)});
    for field in ["labels", "annotations"] {
        let mut entries = stored["metadata"][field].as_object().cloned().unwrap_or_default();
        // These are there whether or not a release runs.
        entries.shift_remove("deployment.kubernetes.io/revision");
        entries.shift_remove("rollouts.kruise.io/workload-type");
        entries.shift_remove("rollscope.io/conversion");
        if !entries.is_empty() {
            metadata[field] = entries.into();
        }
    }
    remove_cluster_ips(&mut stored);
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": stored["spec"]})
}

/// Each API server allocates the addresses of Services anew.
pub(crate) fn remove_cluster_ips(object: &mut Value) {
    if object["kind"] == "Service" {
        json_patch::merge(object, &json!({"spec": {"clusterIP": null, "clusterIPs": null}}));
    }
}

/// The object of a kind that is named `web`.
pub(crate) fn find<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind && name(object) == "web").unwrap()
}
