//! Reads a release once. Every read is consistent: none comes from the server's cache.

use std::sync::Arc;

use futures::future::{join, join_all};
use serde_json::Value;

use super::client::Cluster;
use super::error::ClusterError;
use super::watch::Watch;
use crate::api::{Kind, Pod};
use crate::release::{Found, Neighbours, Query, ReadError, Snapshot, Source, sources};

#[derive(Clone, Copy, PartialEq)]
enum ReadFor {
    Controller,
    User,
}

/// All that our controller decides on, or an error. `NotFound` means that the Rollout does not exist.
pub(crate) async fn for_controller(cluster: &Cluster, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
    let mut snapshot = read(cluster, namespace, name, ReadFor::Controller).await?;
    match snapshot.unread.pop_first() {
        Some((kind, reason)) => Err(ClusterError::Unreadable(format!("cannot read the release's {kind}: {reason}"))),
        None => Ok(snapshot),
    }
}

/// As much as the user may read. The rest is named in `unread`.
pub(crate) async fn for_user(cluster: &Cluster, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
    read(cluster, namespace, name, ReadFor::User).await
}

/// As [`for_user`], with the other Istio objects of the namespace, which findings and traces need.
pub(crate) async fn with_neighbours(cluster: &Cluster, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
    let (snapshot, neighbours) = join(for_user(cluster, namespace, name), neighbours(cluster, namespace, &[])).await;
    let mut snapshot = snapshot?;
    snapshot.neighbours = neighbours.map(|all| all.of(&snapshot.rollout));
    Ok(snapshot)
}

/// The Istio objects of a namespace, or of all for an empty name, beside `rollouts`. `None` if they cannot be listed.
pub(crate) async fn neighbours(cluster: &Cluster, namespace: &str, rollouts: &[Value]) -> Option<Neighbours> {
    let mut lists = read_sources(cluster, namespace, &sources::NEIGHBOURS).await;
    lists.push(Ok(rollouts.to_vec()));
    sources::neighbours(lists.into_iter().map(|found| Ok(found?.into_iter().map(Arc::new).collect())))
}

/// A snapshot of the Rollout alone.
pub(super) async fn rollout_only(cluster: &Cluster, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
    match cluster.get(Kind::Rollout, namespace, name).await {
        Err(ClusterError::NotFound(_)) => begin(None, namespace, name),
        stored => begin(Some(stored?), namespace, name),
    }
}

/// A snapshot of the Rollout that is stored under this name, if one is.
pub(super) fn begin(stored: Option<Value>, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
    let Some(stored) = stored else {
        let why = format!("there is no Rollout {name:?} in namespace {namespace}; `rollscope get -A` lists them");
        return Err(ClusterError::NotFound(why));
    };
    sources::begin(stored).map_err(|error| ClusterError::Unreadable(format!("cannot read Rollout {name}: {error}")))
}

/// What the outcome of a read means for a snapshot.
pub(super) fn found<T>(outcome: Result<Vec<T>, ClusterError>) -> Found<T> {
    match outcome {
        Ok(objects) => Ok(objects),
        Err(ClusterError::NotFound(_)) => Ok(Vec::new()),
        Err(ClusterError::NotServed(_)) => Err(ReadError::NotServed),
        Err(other) => Err(ReadError::Failed(other.to_string())),
    }
}

async fn read(cluster: &Cluster, namespace: &str, name: &str, read_for: ReadFor) -> Result<Snapshot, ClusterError> {
    let mut snapshot = rollout_only(cluster, namespace, name).await?;
    let mut named = sources::named(&snapshot.rollout);
    if read_for == ReadFor::Controller {
        named.retain(|(kind, _)| !kind.is_stock_only());
    }
    for (source, objects) in named.iter().zip(read_sources(cluster, namespace, &named).await) {
        sources::add(&mut snapshot, source, objects);
    }

    let mut selected = sources::selected(&snapshot);
    if read_for == ReadFor::User {
        selected.extend(sources::service_pods(&snapshot));
    }
    let (pods, history): (Vec<_>, Vec<_>) = selected.into_iter().partition(|(kind, _)| *kind == Kind::Pod);
    let pod_lists = join_all(pods.iter().map(|(_, query)| read_pods(cluster, namespace, query)));
    let (pod_lists, history_lists) = join(pod_lists, read_sources(cluster, namespace, &history)).await;
    for (source, objects) in history.iter().zip(history_lists) {
        sources::add(&mut snapshot, source, objects);
    }
    for pods in pod_lists {
        sources::add_pods(&mut snapshot, found(pods));
    }
    sources::finish(&mut snapshot);
    Ok(snapshot)
}

/// There may be hundreds, and a typed pod is much smaller than its JSON.
async fn read_pods(cluster: &Cluster, namespace: &str, query: &Query) -> Result<Vec<Pod>, ClusterError> {
    let pods = Watch::new(cluster, Kind::Pod, namespace, query, |_, _, json| serde_json::from_str(json));
    pods.read_once(None).await?.into_iter().map(|(_, pod)| Ok(pod?)).collect()
}

async fn read_sources(cluster: &Cluster, namespace: &str, sources: &[Source]) -> Vec<Found<Value>> {
    join_all(sources.iter().map(|(kind, query)| async move {
        found(match query {
            Query::Name(name) => cluster.get(*kind, namespace, name).await.map(|object| vec![object]),
            query => cluster.list(*kind, namespace, query).await,
        })
    }))
    .await
}
