//! Where a VirtualService applies: its gateways and its hosts.

use serde_json::Value;

use crate::api::Object;

/// Istio's name for the sidecars, as a gateway.
pub(crate) const MESH: &str = "mesh";

/// A gateway as `namespace/name`, from any of the forms that Istio takes.
pub(crate) fn qualified(gateway: &str, namespace: &str) -> String {
    if gateway == MESH {
        return MESH.to_owned();
    }
    if let Some(name) = gateway.strip_prefix("./") {
        return format!("{namespace}/{name}");
    }
    if gateway.contains('/') {
        return gateway.to_owned();
    }
    let mut labels = gateway.split('.');
    let name = labels.next().unwrap_or_default();
    format!("{}/{name}", labels.next().unwrap_or(namespace))
}

/// The `gateways` of a spec or of a `match` entry.
pub(crate) fn listed(json: &Value, namespace: &str) -> Vec<String> {
    json["gateways"].items().iter().map(|gateway| qualified(gateway.text(), namespace)).collect()
}

/// Where a VirtualService's rules apply, unless a `match` says otherwise.
pub(crate) fn of(vs: &Value) -> Vec<String> {
    let listed = listed(&vs["spec"], vs.namespace());
    if listed.is_empty() { vec![MESH.to_owned()] } else { listed }
}

/// Where one entry of a rule's `match` applies.
pub(crate) fn of_entry(vs: &Value, entry: &Value) -> Vec<String> {
    let listed = listed(entry, vs.namespace());
    if listed.is_empty() { of(vs) } else { listed }
}

/// In lowercase, and with short names expanded.
pub(crate) fn hosts(vs: &Value) -> Vec<String> {
    let expanded = |host: &Value| match host.text() {
        host if host.contains(['.', '*']) => host.to_ascii_lowercase(),
        host => format!("{host}.{}.svc.cluster.local", vs.namespace()),
    };
    vs["spec"]["hosts"].items().iter().map(expanded).collect()
}

/// Whether a host, which may be a wildcard, stands for all that `other` does.
pub(crate) fn covers(host: &str, other: &str) -> bool {
    host.strip_prefix('*').map_or(host == other, |suffix| other.ends_with(suffix))
}

/// Whether a gateway may merge the rules of the two.
pub(crate) fn share_a_host(one: &Value, other: &Value) -> bool {
    let others = hosts(other);
    hosts(one).iter().any(|host| others.iter().any(|other| covers(host, other) || covers(other, host)))
}

/// Whether a `match` entry is only for callers with certain labels or in one namespace.
pub(crate) fn tests_caller(entry: &Value) -> bool {
    // Istio ignores those conditions in an entry that names gateways.
    entry["gateways"].items().is_empty()
        && (entry["sourceLabels"].fields().next().is_some() || !entry["sourceNamespace"].text().is_empty())
}
