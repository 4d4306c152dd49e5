//! Objects that a Rollout does not name, but that bear on its release.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::callers::wildcard_covers;
use super::merged_routes::{MergedRoutes, may_be_merged};
use super::snapshot::Snapshot;
use crate::api::{Kind, Object, Rollout};
use crate::routing::{service_named, virtual_service};

/// The name under which wildcard DestinationRules are filed, in no namespace.
const WILDCARD: &str = "*";

/// Istio objects by the Services that they mention, and Rollouts by their workload, so that no release scans them all.
#[derive(Default)]
pub(crate) struct Neighbours(HashMap<(Kind, String, String), Vec<Arc<Value>>>, MergedRoutes);

fn hosts(object: &Value) -> impl Iterator<Item = &str> {
    let spec = &object["spec"];
    let own = spec["hosts"].items().iter().chain([&spec["host"]]).filter_map(Value::as_str);
    virtual_service::all_rules(object).flat_map(virtual_service::hosts_of).chain(own)
}

/// Whether a wildcard DestinationRule may apply to Services. Most are for hosts outside the cluster.
fn may_cover_services(spec: &Value) -> bool {
    let host = spec["host"].text();
    // The cluster's domain is not known, so one with subsets gets the benefit of the doubt.
    host == WILDCARD || host.ends_with(".local") || host.contains(".svc.") || !spec["subsets"].items().is_empty()
}

/// The namespaces and names under which an object is filed.
fn index_keys(object: &Value) -> BTreeSet<(Kind, &str, &str)> {
    let (namespace, spec) = (object.namespace(), &object["spec"]);
    match object.kind() {
        Some(Kind::Rollout) => {
            [(Kind::Rollout, namespace, spec.get("objectRef").unwrap_or(spec)["workloadRef"]["name"].text())].into()
        }
        Some(Kind::DestinationRule) if spec["host"].text().starts_with('*') => {
            may_cover_services(spec).then_some((Kind::Service, "", WILDCARD)).into_iter().collect()
        }
        Some(Kind::VirtualService | Kind::DestinationRule) => {
            let services = hosts(object).filter(|host| *host != WILDCARD).filter_map(|it| service_named(it, namespace));
            services.map(|(namespace, name)| (Kind::Service, namespace, name)).collect()
        }
        _ => BTreeSet::new(),
    }
}

/// Whether an Istio object may bear on a release in another namespace.
pub(crate) fn concerns_other_namespaces(object: &Value) -> bool {
    may_be_merged(object) || index_keys(object).iter().any(|(_, namespace, _)| *namespace != object.namespace())
}

impl Snapshot {
    /// Those that the Rollout names, then the others.
    pub(crate) fn all_destination_rules(&self) -> impl Iterator<Item = &Value> {
        self.destination_rules.iter().chain(self.neighbours_of_kind(Kind::DestinationRule))
    }
}

impl Neighbours {
    pub(crate) fn new(objects: impl IntoIterator<Item = Arc<Value>>) -> Neighbours {
        let mut index = Neighbours::default();
        for object in objects {
            index.1.add(&object);
            for (kind, namespace, name) in index_keys(&object) {
                index.0.entry((kind, namespace.to_owned(), name.to_owned())).or_default().push(object.clone());
            }
        }
        index
    }

    fn filed(&self, kind: Kind, namespace: &str, name: &str) -> &[Arc<Value>] {
        self.0.get(&(kind, namespace.to_owned(), name.to_owned())).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn of(&self, rollout: &Rollout) -> Vec<Arc<Value>> {
        let namespace = &rollout.metadata.namespace;
        let mut found = Vec::new();
        if let Some(routing) = rollout.traffic_routing() {
            found.extend(self.filed(Kind::Service, namespace, &routing.service));
            found.extend(self.filed(Kind::Service, "", WILDCARD).iter().filter(|rule| {
                rule.namespace() == namespace
                    || wildcard_covers(rule["spec"]["host"].text(), namespace, &routing.service)
            }));
            if !rollout.uses_subsets() {
                let for_canary = self.filed(Kind::Service, namespace, &routing.canary_service());
                found.extend(for_canary.iter().filter(|object| object.kind() == Some(Kind::DestinationRule)));
            }
            found.extend(self.1.of(rollout));
            let refs = routing.custom_network_refs.iter();
            let named: BTreeSet<_> = refs.map(|it| (it.known_kind(), it.name.as_str())).collect();
            found.retain(|it| it.namespace() != namespace || !named.contains(&(it.kind(), it.name())));
        }
        let same_workload = self.filed(Kind::Rollout, namespace, &rollout.spec.workload_ref.name);
        found.extend(same_workload.iter().find(|other| other.name() != rollout.metadata.name));
        found.into_iter().unique_by(|object| Arc::as_ptr(object)).cloned().collect()
    }
}
