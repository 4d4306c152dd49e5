//! The two sides as Services: the user's, pinned to stable, and a generated one for the canary.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::RouteTarget;
use super::record::{self, list_mut, put};
use crate::api::keys;
use crate::api::object::{Labels, Object};

#[derive(Serialize, Deserialize)]
struct Pin {
    label: String,
    revision: String,
    /// The user's own value for the label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    was: Option<String>,
}

/// What a Service needs to reach the same ports of other pods in the same way, from inside the cluster.
const CARRIED: [&str; 8] = [
    "ports",
    "selector",
    "sessionAffinity",
    "sessionAffinityConfig",
    "publishNotReadyAddresses",
    "ipFamilyPolicy",
    "internalTrafficPolicy",
    "trafficDistribution",
];

/// The pin of the record, if the selector still has it.
fn standing(svc: &Value) -> Option<Pin> {
    record::load(svc, keys::SELECTOR).filter(|pin: &Pin| svc["spec"]["selector"][&pin.label] == pin.revision)
}

/// The Service selecting one revision only, or restored for `None`.
///
/// One without a selector is left as it is: giving it one would replace the endpoints that someone else keeps.
pub(crate) fn pin(svc: &Value, label: &str, revision: Option<&str>) -> Value {
    let mut svc = restore(svc);
    let selector = svc["spec"]["selector"].to_labels();
    if let Some(revision) = revision.filter(|_| !selector.is_empty()) {
        svc.set(&["spec", "selector", label], revision);
        let pin = Pin { label: label.into(), revision: revision.into(), was: selector.get(label).cloned() };
        record::store(&mut svc, keys::SELECTOR, &pin);
    }
    svc
}

pub(crate) fn restore(svc: &Value) -> Value {
    let mut svc = svc.clone();
    if let Some(pin) = standing(&svc) {
        put(&mut svc, &["spec", "selector", &pin.label], pin.was.into());
    }
    svc.annotate(keys::SELECTOR, None);
    svc
}

/// The revision that we pinned the Service to, if it still selects it.
pub(crate) fn pinned(svc: &Value) -> Option<String> {
    standing(svc).map(|pin| pin.revision)
}

/// The `<service>-canary` to create. It is never exposed outside the cluster, whatever the user's Service is.
///
/// It does not select by the labels that are `patched` on the canary's pods.
pub(crate) fn canary(svc: &Value, target: &RouteTarget, revision: &str, patched: &Labels) -> Value {
    let own = &restore(svc)["spec"];
    let metadata = json!({"name": target.canary_service(), "namespace": target.namespace});
    let mut canary =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"type": "ClusterIP"}});
    if own["clusterIP"] == "None" {
        canary.set(&["spec", "clusterIP"], "None");
    }
    for field in CARRIED {
        put(&mut canary, &["spec", field], own[field].clone());
    }
    for port in list_mut(&mut canary, "ports").into_iter().flatten() {
        port.unset(&["nodePort"]);
    }
    for key in patched.keys() {
        canary.unset(&["spec", "selector", key]);
    }
    canary.set(&["spec", "selector", target.label], revision);
    canary
}
