//! Lists and watches.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::call::{ApiCall, ApiFailure};
use crate::api::Object;
use crate::demo::handle::Demo;
use crate::sim::{SimCluster, StoredChange};

fn is_selected(call: &ApiCall, object: &Value) -> bool {
    call.namespace.as_ref().is_none_or(|namespace| namespace == object.namespace())
        && call.labels.matches(|key| object.label(key))
        && call.fields.matches(|path| path.split('.').fold(object, |at, key| &at[key]).as_str())
}

/// An object in the form that the caller asked for.
pub(super) fn show(call: &ApiCall, object: &Value) -> Value {
    if !call.wants_metadata {
        return object.clone();
    }
    json!({"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": object["metadata"]})
}

/// Later pages show the cluster as it is then, but carry the first page's version, so a watch misses nothing.
pub(super) fn page(cluster: &SimCluster, call: &ApiCall) -> Value {
    let token = serde_json::from_str::<(u64, String, String)>(call.option("continue"));
    let (version, namespace, name) = token.unwrap_or((cluster.version(), String::new(), String::new()));
    let all = cluster.list(call.kind, None).filter(|object| is_selected(call, object));
    let mut rest = all.filter(|object| (object.namespace(), object.name()) > (&*namespace, &*name));
    let limit = call.option("limit").parse().ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    let items: Vec<_> = rest.by_ref().take(limit).map(|object| show(call, object)).collect();
    let mut metadata = json!({"resourceVersion": version.to_string()});
    if let Some(last) = rest.next().and(items.last()) {
        metadata.set(&["continue"], json!([version, last.namespace(), last.name()]).to_string());
    }
    let kind = format!("{}List", call.kind);
    json!({"apiVersion": call.kind.api_version(), "kind": kind, "metadata": metadata, "items": items})
}

fn event(r#type: &str, object: Value) -> String {
    format!("{}\n", json!({"type": r#type, "object": object}))
}

/// An object that enters or leaves the selection is added or deleted, as far as the watcher can tell.
fn event_of(call: &ApiCall, change: &StoredChange) -> Option<String> {
    let [old, new] = [&change.old, &change.new].map(|object| object.as_deref().filter(|it| is_selected(call, it)));
    let r#type = match (old, new) {
        (None, _) => "ADDED",
        (_, None) => "DELETED",
        _ => "MODIFIED",
    };
    let mut object = show(call, new.or(old)?);
    object.set(&["metadata", "resourceVersion"], change.version.to_string());
    Some(event(r#type, object))
}

/// From version 0, a watch starts with what there is. `None` if the version is too old.
fn events_since(cluster: &SimCluster, call: &ApiCall, version: u64) -> Option<String> {
    if version == 0 {
        let all = cluster.list(call.kind, None).filter(|object| is_selected(call, object));
        return Some(all.map(|object| event("ADDED", show(call, object))).collect());
    }
    let changes = cluster.changes_since(version)?.filter(|change| change.kind == call.kind);
    Some(changes.filter_map(|change| event_of(call, change)).collect())
}

pub(super) fn watch(demo: Demo, call: ApiCall) -> Body {
    let timeout = call.option("timeoutSeconds").parse().map_or(Duration::MAX, Duration::from_secs);
    let from = call.option("resourceVersion").parse().unwrap_or(0);
    let batches = stream::unfold(Some((call, demo, from)), |state| async move {
        let (call, demo, seen) = state?;
        demo.version.subscribe().wait_for(|latest| *latest > seen).await.ok()?;
        let cluster = &demo.lock().cluster;
        Some(match events_since(cluster, &call, seen) {
            Some(events) => (events, Some((call, demo.clone(), cluster.version()))),
            // Like a real server, it says so inside the stream.
            None => (event("ERROR", ApiFailure::Expired(seen).status().1), None),
        })
    });
    let batches = batches.filter(|batch| std::future::ready(!batch.is_empty()));
    Body::from_stream(batches.map(Ok::<_, Infallible>).take_until(tokio::time::sleep(timeout)))
}
