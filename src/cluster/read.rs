//! Reading a release once. Every read is consistent: none comes from the server's cache.

use std::sync::Arc;

use futures::future::{join, join_all};
use serde_json::Value;

use super::error::ClusterError;
use super::request::Cluster;
use crate::api::kind::Kind;
use crate::release::neighbours::Neighbours;
use crate::release::snapshot::Snapshot;
use crate::release::sources::Query;
use crate::release::sources::{self, Found, Source};

impl Cluster {
    /// A whole snapshot, for our controller to decide on. `NotFound` means that the Rollout does not exist.
    pub(crate) async fn snapshot(&self, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
        let mut snapshot = self.gather(namespace, name, true).await?;
        match snapshot.unread.pop_first() {
            Some((kind, reason)) => {
                Err(ClusterError::Unreadable(format!("cannot read the release's {kind}: {reason}")))
            }
            None => Ok(snapshot),
        }
    }

    /// As much as the user may read, to show. The rest is named in `unread`.
    pub(crate) async fn partial_snapshot(&self, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
        self.gather(namespace, name, false).await
    }

    async fn gather(&self, namespace: &str, name: &str, for_controller: bool) -> Result<Snapshot, ClusterError> {
        let mut snapshot = self.rollout(namespace, name).await?;
        let mut named = sources::named(&snapshot.rollout);
        named.retain(|(kind, _)| !(for_controller && kind.is_stock_only()));
        for (source, found) in self.read_all(namespace, named).await {
            sources::add(&mut snapshot, &source, found);
        }
        let mut selected = sources::selected(&snapshot);
        if !for_controller {
            selected.extend(sources::service_pods(&snapshot));
        }
        let (pods, history): (Vec<_>, _) = selected.into_iter().partition(|s| s.0 == Kind::Pod);
        let pods = join_all(pods.iter().map(|(kind, query)| self.list_as(*kind, namespace, query)));
        let (pods, history) = join(pods, self.read_all(namespace, history)).await;
        for (source, found) in history {
            sources::add(&mut snapshot, &source, found);
        }
        for found in pods {
            sources::add_pods(&mut snapshot, found.or_else(|error| error.into_found(Kind::Pod)));
        }
        sources::finish(&mut snapshot);
        Ok(snapshot)
    }

    /// A partial snapshot with its neighbours, to look for findings in.
    pub(crate) async fn surveyed_snapshot(&self, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
        let (snapshot, neighbours) =
            join(self.partial_snapshot(namespace, name), self.neighbours(namespace, &[])).await;
        snapshot.map(|snapshot| Snapshot { neighbours: neighbours.map(|all| all.of(&snapshot.rollout)), ..snapshot })
    }

    /// The Istio objects of a namespace, or of all for an empty name, beside `rollouts`. `None` if they cannot be listed.
    pub(crate) async fn neighbours(&self, namespace: &str, rollouts: &[Value]) -> Option<Neighbours> {
        let lists = self.read_all(namespace, sources::NEIGHBOURS.into()).await;
        let shared = |objects: Vec<Value>| objects.into_iter().map(Arc::new).collect();
        let lists = lists.into_iter().map(|(_, found)| found).chain([Ok(rollouts.to_vec())]);
        sources::neighbours(lists.map(|found| found.map(shared)))
    }

    /// A snapshot of the Rollout alone.
    pub(super) async fn rollout(&self, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
        match self.get(Kind::Rollout, namespace, name).await {
            Err(error @ ClusterError::NotFound(_)) if error != ClusterError::not_served(Kind::Rollout) => {
                Err(ClusterError::no_rollout(namespace, name))
            }
            stored => sources::begin(stored?).map_err(|error| ClusterError::unreadable_rollout(name, &error)),
        }
    }

    async fn read_all(&self, namespace: &str, sources: Vec<Source>) -> Vec<(Source, Found<Value>)> {
        let read = |source: Source| async move {
            let found = match &source {
                (kind, Query::Name(name)) => self.get(*kind, namespace, name).await.map(|object| vec![object]),
                (kind, query) => self.list(*kind, namespace, query).await,
            };
            let found = found.or_else(|error| error.into_found(source.0));
            (source, found)
        };
        join_all(sources.into_iter().map(read)).await
    }
}
