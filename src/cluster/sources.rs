//! Which objects make up a release, and how they are joined. Watches and single reads share this.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::discovery;
use super::error::ClusterError;
use super::request::Query;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::pod::Pod;
use crate::api::rollout::Rollout;
use crate::api::{keys, workload};
use crate::kruise::ingress::Edge;
use crate::release::neighbours::Neighbours;
use crate::release::snapshot::Snapshot;

/// Some objects of one kind, in the Rollout's namespace.
pub(super) type Source = (Kind, Query);

/// The objects of one source, or why they are not known.
pub(super) type Found<T> = Result<Vec<T>, ClusterError>;

/// A snapshot of the Rollout alone.
pub(super) fn begin(stored: Value) -> Result<Snapshot, ClusterError> {
    let unreadable = |error| ClusterError::Unreadable(format!("cannot read Rollout {}: {error}", stored.name()));
    let rollout = discovery::rollout(&stored).map_err(unreadable)?;
    Ok(Snapshot { rollout, stored, ..Snapshot::default() })
}

/// The same snapshot with the Rollout as it is stored now, unless that names other objects.
pub(crate) fn with_rollout(snapshot: Snapshot, stored: Value) -> Option<Snapshot> {
    let Snapshot { rollout, stored, .. } = begin(stored).ok()?;
    (named(&rollout) == named(&snapshot.rollout)).then(|| Snapshot { rollout, stored, ..snapshot })
}

/// The kind of the workload and that of its revisions.
fn workload_kinds(rollout: &Rollout) -> Option<(Kind, Kind)> {
    let kind = rollout.spec.workload_ref.known_kind()?;
    Some((kind, kind.history()?))
}

/// What the Rollout names.
pub(super) fn named(rollout: &Rollout) -> Vec<Source> {
    let mut sources = Vec::new();
    let workload = &rollout.spec.workload_ref.name;
    if let Some((kind, _)) = workload_kinds(rollout) {
        sources.push((kind, Query::Name(workload.clone())));
    }
    // A longer name cannot be a label's value, and the server would refuse the selector.
    if rollout.uses_extra_workload() && workload.len() <= 63 {
        sources.push((Kind::Deployment, Query::Labels(format!("{}={workload}", keys::CANARY_DEPLOYMENT))));
    }
    if rollout.status.rollscope.is_none() && rollout.is_releasing() {
        sources.push((Kind::BatchRelease, Query::Name(rollout.metadata.name.clone())));
    }
    if let Some(Edge { kind, names, .. }) = Edge::of(rollout) {
        sources.extend(names.into_iter().map(|name| (kind, Query::Name(name))));
    }
    if let Some(routing) = rollout.traffic_routing() {
        sources.push((Kind::Service, Query::Name(routing.service.clone())));
        if !rollout.uses_subsets() {
            sources.push((Kind::Service, Query::Name(routing.canary_service())));
        }
        for kind in [Kind::VirtualService, Kind::DestinationRule] {
            for source in routing.names(kind).map(|name| (kind, Query::Name(name.to_owned()))) {
                if !sources.contains(&source) {
                    sources.push(source);
                }
            }
        }
    }
    sources
}

/// What the workloads select: their revisions and their pods.
///
/// An extra canary Deployment is asked for by its own selector, which `patchPodTemplateMetadata` may have changed.
pub(super) fn selected(snapshot: &Snapshot) -> Vec<Source> {
    let Some((_, history)) = workload_kinds(&snapshot.rollout) else { return Vec::new() };
    let selectors = snapshot.workloads().map(|workload| Query::Labels(workload::pod_selector(workload, &[])));
    let mut sources: Vec<_> = selectors.flat_map(|query| [(history, query.clone()), (Kind::Pod, query)]).collect();
    sources.sort();
    sources.dedup();
    sources
}

/// What findings need besides.
pub(super) const NEIGHBOURS: [Source; 2] = [(Kind::VirtualService, Query::All), (Kind::DestinationRule, Query::All)];

/// `None` unless every list is known. A cluster without Istio is known to have none.
pub(super) fn neighbours(lists: impl IntoIterator<Item = Found<Arc<Value>>>) -> Option<Neighbours> {
    let mut unread = BTreeMap::new();
    let all = Neighbours::new(lists.into_iter().flat_map(|found| known(&mut unread, Kind::VirtualService, found)));
    unread.is_empty().then_some(all)
}

/// Adds one source's objects. Those of [`named`] go in before those of [`selected`].
pub(super) fn add(snapshot: &mut Snapshot, (kind, query): &Source, found: Found<Value>) {
    if let Some(error) = found.as_ref().err().filter(|error| **error == ClusterError::not_served(*kind)) {
        snapshot.unserved.insert(*kind, error.to_string());
    }
    for object in known(&mut snapshot.unread, *kind, found) {
        let is_stable_service = || snapshot.rollout.traffic_routing().is_some_and(|r| r.service == object.name());
        match (kind, query) {
            (_, Query::Name(_)) if kind.history().is_some() => snapshot.workload = Some(object),
            (Kind::Ingress | Kind::HttpRoute, _) => snapshot.edge_routes.push(object),
            (Kind::BatchRelease, _) => snapshot.batch_release = Some(object),
            (Kind::Deployment, _) => snapshot.canary_workloads.push(object),
            (Kind::Service, _) if is_stable_service() => snapshot.service = Some(object),
            (Kind::Service, _) => snapshot.canary_service = Some(object),
            (Kind::VirtualService, _) => snapshot.virtual_services.push(object),
            (Kind::DestinationRule, _) => snapshot.destination_rules.push(object),
            _ => snapshot.history.push(object),
        }
    }
}

pub(super) fn add_pods(snapshot: &mut Snapshot, found: Found<Pod>) {
    let pods = known(&mut snapshot.unread, Kind::Pod, found);
    snapshot.pods.extend(pods);
}

/// An object that does not exist is known not to; any other failure leaves its kind unread.
fn known<T>(unread: &mut BTreeMap<Kind, String>, kind: Kind, found: Found<T>) -> Vec<T> {
    found.unwrap_or_else(|error| {
        if !matches!(error, ClusterError::NotFound(_)) {
            unread.insert(kind, error.to_string());
        }
        Vec::new()
    })
}

/// Drops what another workload owns, though the selector matches it, and what two selectors both found.
pub(super) fn finish(snapshot: &mut Snapshot) {
    let mut owners: Vec<String> = snapshot.workloads().map(|workload| workload.uid().to_owned()).collect();
    snapshot.history.retain(|entry| owners.iter().any(|uid| entry.is_owned_by(uid)));
    snapshot.history.sort_by(|a, b| a.name().cmp(b.name()));
    snapshot.history.dedup_by(|a, b| a.name() == b.name());

    owners.extend(snapshot.history.iter().map(|entry| entry.uid().to_owned()));
    // Without its ReplicaSets, a Deployment's pods are known by the name that it gives them.
    let unread = snapshot.unread.contains_key(&Kind::ReplicaSet);
    let names: Vec<String> = snapshot.workloads().filter(|_| unread).map(|w| w.name().to_owned()).collect();
    snapshot.pods.retain(|pod| {
        pod.metadata.owner_references.iter().any(|owner| {
            owners.contains(&owner.uid)
                || owner.name.rsplit_once('-').is_some_and(|(workload, _)| names.iter().any(|name| name == workload))
        })
    });
    snapshot.pods.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
    snapshot.pods.dedup_by(|a, b| a.metadata.name == b.metadata.name);
}
