//! Where Istio would send requests. It shares no code with `routing`, so that it can judge it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::cluster::SimCluster;
use super::json::count;
use crate::api::{Kind, Labels, Object, selects};

/// A GET from a caller inside the mesh.
#[derive(Default)]
pub(crate) struct MeshRequest {
    /// Empty means `/`.
    pub(crate) path: String,
    /// By lowercase name.
    pub(crate) headers: Labels,
    pub(crate) query: Labels,
}

/// Fractions of the requests. What they leave of 1 goes to other namespaces or is answered by the proxy.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RequestShares {
    /// By name; only Ready pods that get something.
    pub(crate) pods: BTreeMap<String, f64>,
    /// No rule, no such Service or subset, or no Ready pod in it.
    pub(crate) lost: f64,
}

/// The Service of `namespace` that a host names. Istio expands only names without a dot.
fn service_name<'a>(host: &'a str, namespace: &str) -> Option<&'a str> {
    match host.split_once('.') {
        None => Some(host),
        Some((name, rest)) => (rest.strip_prefix(namespace) == Some(".svc.cluster.local")).then_some(name),
    }
}

fn passes(test: &Value, value: Option<&str>) -> bool {
    let Some(value) = value else { return false };
    let whole = |pattern| regex::Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|regex| regex.is_match(value));
    test["exact"].as_str().is_none_or(|exact| value == exact)
        && test["prefix"].as_str().is_none_or(|prefix| value.starts_with(prefix))
        && test["regex"].as_str().is_none_or(whole)
}

impl MeshRequest {
    fn meets(&self, entry: &Value) -> bool {
        let results = |field: &str, values: &Labels| -> Vec<bool> {
            let find = |name: &str| values.get(name).or_else(|| values.get(&name.to_lowercase()));
            entry[field].fields().map(|(name, test)| passes(test, find(name).map(String::as_str))).collect()
        };
        passes(&entry["uri"], Some(if self.path.is_empty() { "/" } else { &self.path }))
            && passes(&entry["method"], Some("GET"))
            && !results("headers", &self.headers).contains(&false)
            && !results("queryParams", &self.query).contains(&false)
            && !results("withoutHeaders", &self.headers).contains(&true)
    }
}

impl SimCluster {
    /// Where requests like this one for a Service land. Without a VirtualService, on all of its pods.
    pub(crate) fn request_shares(&self, namespace: &str, service: &str, request: &MeshRequest) -> RequestShares {
        let names_it = |host: &Value| service_name(host.text(), namespace) == Some(service);
        let mut all = self.list(Kind::VirtualService, Some(namespace));
        let Some(routes) = all.find(|routes| routes["spec"]["hosts"].items().iter().any(names_it)) else {
            return self.rule_shares(namespace, &serde_json::json!({"route": [{"destination": {"host": service}}]}));
        };
        let rule = routes["spec"]["http"].items().iter().find(|rule| {
            let entries = rule["match"].items();
            entries.is_empty() || entries.iter().any(|entry| request.meets(entry))
        });
        rule.map_or(RequestShares { lost: 1.0, ..RequestShares::default() }, |rule| self.rule_shares(namespace, rule))
    }

    /// Where the requests that one `http`, `tcp` or `tls` rule takes land.
    pub(crate) fn rule_shares(&self, namespace: &str, rule: &Value) -> RequestShares {
        let route = rule["route"].items();
        let weight = |entry: &Value| if route.len() == 1 { 1.0 } else { count(&entry["weight"]) as f64 };
        let total: f64 = route.iter().map(weight).sum();
        let mut split = RequestShares::default();
        for entry in route.iter().filter(|entry| weight(entry) > 0.0) {
            let (destination, share) = (&entry["destination"], weight(entry) / total);
            let Some(service) = service_name(destination["host"].text(), namespace) else { continue };
            let pods = self.endpoints(namespace, service, destination["subset"].text()).unwrap_or_default();
            if pods.is_empty() {
                split.lost += share;
            }
            for pod in &pods {
                *split.pods.entry(pod.clone()).or_default() += share / pods.len() as f64;
            }
        }
        split
    }

    fn endpoints(&self, namespace: &str, service: &str, subset: &str) -> Option<Vec<String>> {
        let selector = self.get(Kind::Service, namespace, service)?["spec"].get("selector")?.to_labels();
        let mut subsets = (self.list(Kind::DestinationRule, Some(namespace)))
            .filter(|rule| service_name(rule["spec"]["host"].text(), namespace) == Some(service))
            .flat_map(|rule| rule["spec"]["subsets"].items());
        let labels = match subset {
            "" => Labels::new(),
            name => subsets.find(|subset| subset["name"] == name)?["labels"].to_labels(),
        };
        let ready = self.pods(namespace).filter(|pod| pod.is_ready()).map(|pod| &pod.metadata);
        let chosen = ready.filter(|pod| selects(&selector, &pod.labels) && selects(&labels, &pod.labels));
        Some(chosen.map(|pod| pod.name.clone()).collect())
    }
}
