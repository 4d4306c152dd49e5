//! The Istio objects of other namespaces that bear on the releases of one.
//!
//! No selector finds them, so a whole kind is listed, from the server's cache. Only the few that matter are kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use serde_json::Value;

use super::client::{Cluster, with_type_meta};
use super::error::ClusterError;
use super::feed::WatchHealth;
use super::list_stream::NamespacedName;
use super::watch::{Watch, WatchUpdate};
use crate::api::{Kind, Object};
use crate::release::{Query, concerns_other_namespaces};

fn parse(kind: Kind, _: &NamespacedName, json: &str) -> Option<Arc<Value>> {
    // Only these reach into another namespace, so most objects need no parsing. A delegate has no hosts.
    let may_be_delegate = kind == Kind::VirtualService && !json.contains("\"hosts\"");
    if !may_be_delegate && ![".svc.", "\"*", "\"gateways\"", "\"delegate\""].iter().any(|text| json.contains(text)) {
        return None;
    }
    let mut object = with_type_meta(serde_json::from_str(json).ok()?, kind);
    object.unset(&["metadata", "managedFields"]);
    concerns_other_namespaces(&object).then(|| Arc::new(object))
}

fn in_all_namespaces(cluster: &Cluster, kind: Kind) -> Watch<Option<Arc<Value>>> {
    Watch::new(cluster, kind, "", &Query::All, parse).cached()
}

fn outside(
    namespace: &str,
    listed: Vec<(NamespacedName, Option<Arc<Value>>)>,
) -> impl Iterator<Item = (NamespacedName, Arc<Value>)> {
    let others = listed.into_iter().filter(move |(name, _)| name.namespace != namespace);
    others.filter_map(|(name, object)| Some((name, object?)))
}

pub(super) async fn read(cluster: &Cluster, kind: Kind, namespace: &str) -> Result<Vec<Arc<Value>>, ClusterError> {
    let listed = in_all_namespaces(cluster, kind).read_once(None).await?;
    Ok(outside(namespace, listed).map(|(_, object)| object).collect())
}

/// Those of one kind, kept current. It stays empty for a user who may not list them, and asks no second time.
pub(super) struct OtherNamespaces {
    namespace: String,
    updates: BoxStream<'static, WatchUpdate<Option<Arc<Value>>>>,
    pub(super) objects: BTreeMap<NamespacedName, Arc<Value>>,
}

impl OtherNamespaces {
    pub(super) fn watch(cluster: &Cluster, kind: Kind, namespace: &str) -> OtherNamespaces {
        let updates = in_all_namespaces(cluster, kind).start();
        OtherNamespaces { namespace: namespace.to_owned(), updates, objects: BTreeMap::new() }
    }

    /// Waits until `objects` may have changed. Safe to cancel.
    pub(super) async fn receive(&mut self) {
        loop {
            match self.updates.next().await {
                Some(WatchUpdate::Listed(all)) => return self.objects = outside(&self.namespace, all).collect(),
                Some(WatchUpdate::Applied(name, Some(object))) if name.namespace != self.namespace => {
                    return drop(self.objects.insert(name, object));
                }
                Some(WatchUpdate::Applied(name, _) | WatchUpdate::Deleted(name, _)) => {
                    if self.objects.remove(&name).is_some() {
                        return;
                    }
                }
                // A server that is starting up denies for a moment what it has allowed before.
                Some(WatchUpdate::Health(WatchHealth::Forbidden(_))) if self.objects.is_empty() => {
                    self.updates = stream::pending().boxed();
                }
                Some(WatchUpdate::Health(_)) => {}
                None => self.updates = stream::pending().boxed(),
            }
        }
    }
}
