//! Objects that a Rollout does not name, but that bear on its release.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use crate::api::{Kind, Object, Rollout};
use crate::routing::{service_named, virtual_service};

/// The name under which a namespace's wildcard DestinationRules are filed.
const WILDCARD: &str = "*";

/// Istio objects by the Services that they mention, and Rollouts by their workload, so that no release scans them all.
#[derive(Default)]
pub(crate) struct Neighbours(HashMap<(Kind, String, String), Vec<Arc<Value>>>);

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
            may_cover_services(spec).then_some((Kind::Service, namespace, WILDCARD)).into_iter().collect()
        }
        Some(Kind::VirtualService | Kind::DestinationRule) => {
            let services = hosts(object).filter(|host| *host != WILDCARD).filter_map(|it| service_named(it, namespace));
            services.map(|(namespace, name)| (Kind::Service, namespace, name)).collect()
        }
        _ => BTreeSet::new(),
    }
}

impl Neighbours {
    pub(crate) fn new(objects: impl IntoIterator<Item = Arc<Value>>) -> Neighbours {
        let mut index = Neighbours::default();
        for object in objects {
            for (kind, namespace, name) in index_keys(&object) {
                index.0.entry((kind, namespace.to_owned(), name.to_owned())).or_default().push(object.clone());
            }
        }
        index
    }

    pub(crate) fn of(&self, rollout: &Rollout) -> Vec<Arc<Value>> {
        let (namespace, routing) = (&rollout.metadata.namespace, rollout.traffic_routing());
        let filed = |kind, name: &str| self.0.get(&(kind, namespace.clone(), name.to_owned())).into_iter().flatten();
        let refs = routing.into_iter().flat_map(|routing| &routing.custom_network_refs);
        let named: BTreeSet<_> = refs.map(|it| (it.known_kind(), it.name.as_str())).collect();
        let is_named = |it: &Value| it.namespace() == namespace && named.contains(&(it.kind(), it.name()));
        let services = routing.into_iter().flat_map(|routing| [routing.service.as_str(), WILDCARD]);
        let istio = services.flat_map(|service| filed(Kind::Service, service)).filter(|object| !is_named(object));
        let same_workload = filed(Kind::Rollout, &rollout.spec.workload_ref.name);
        istio.chain(same_workload.filter(|other| other.name() != rollout.metadata.name).take(1)).cloned().collect()
    }
}
