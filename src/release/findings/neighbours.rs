//! Objects that a Rollout does not name, but that bear on its release.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::rollout::Rollout;
use crate::routing::service_named;

/// The name under which a namespace's wildcard DestinationRules are filed.
const WILDCARD: &str = "*";

/// Istio objects by the Services that they mention, and Rollouts by their workload, so that no release scans them all.
#[derive(Default)]
pub(crate) struct Neighbours(HashMap<(Kind, String, String), Vec<Arc<Value>>>);

fn hosts(object: &Value) -> impl Iterator<Item = &str> {
    let spec = &object["spec"];
    let rules = ["http", "tcp", "tls"].into_iter().flat_map(|protocol| spec[protocol].items());
    let destinations = rules.flat_map(|rule| {
        let listed = rule["route"].items().iter().chain(rule["mirrors"].items());
        listed.map(|entry| &entry["destination"]).chain([&rule["mirror"]])
    });
    destinations.chain([spec]).map(|it| &it["host"]).chain(spec["hosts"].items()).filter_map(Value::as_str)
}

/// The namespaces and names under which an object is filed.
fn subjects(object: &Value) -> BTreeSet<(Kind, &str, &str)> {
    let (namespace, spec) = (object.namespace(), &object["spec"]);
    match object.kind() {
        Some(Kind::Rollout) => {
            [(Kind::Rollout, namespace, spec.get("objectRef").unwrap_or(spec)["workloadRef"]["name"].text())].into()
        }
        Some(Kind::DestinationRule) if spec["host"].text().starts_with('*') => {
            [(Kind::Service, namespace, WILDCARD)].into()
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
            for (kind, namespace, name) in subjects(&object) {
                index.0.entry((kind, namespace.to_owned(), name.to_owned())).or_default().push(object.clone());
            }
        }
        index
    }

    pub(crate) fn of(&self, rollout: &Rollout) -> Vec<Arc<Value>> {
        let (namespace, routing) = (&rollout.metadata.namespace, rollout.traffic_routing());
        let filed = |kind, name: &str| self.0.get(&(kind, namespace.clone(), name.to_owned())).into_iter().flatten();
        let is_named = |object: &Value| {
            let mut names = routing.zip(object.kind()).into_iter().flat_map(|(routing, kind)| routing.names(kind));
            object.namespace() == namespace && names.any(|name| name == object.name())
        };
        let services = routing.into_iter().flat_map(|routing| [routing.service.as_str(), WILDCARD]);
        let istio = services.flat_map(|service| filed(Kind::Service, service)).filter(|object| !is_named(object));
        let rivals = filed(Kind::Rollout, &rollout.spec.workload_ref.name);
        istio.chain(rivals.filter(|other| other.name() != rollout.metadata.name).take(1)).cloned().collect()
    }
}
