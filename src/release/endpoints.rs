//! The Ready pods behind a destination. The controller, the findings and `trace` all ask here.

use std::collections::HashMap;

use serde_json::Value;

use super::snapshot::Snapshot;
use crate::api::{Labels, Object, Pod, Side, selects};
use crate::routing::{RouteTarget, service_named};

/// The release's Services and subsets, as the proxies resolve them.
pub(crate) struct Endpoints<'a> {
    snapshot: &'a Snapshot,
    /// The Service's DestinationRules, in the order in which Istio merges them.
    pub(crate) destination_rules: Vec<&'a Value>,
    subsets: HashMap<&'a str, Labels>,
}

/// Why a destination leads to no pod that we know of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoEndpoints {
    NoService,
    UndefinedSubset,
    /// Someone else writes the Service's endpoints, so there is no telling.
    NoSelector,
    NoReadyPod,
}

impl<'a> Endpoints<'a> {
    pub(crate) fn of(snapshot: &'a Snapshot, target: &RouteTarget) -> Endpoints<'a> {
        let destination_rules = destination_rules(snapshot, target);
        let mut subsets = HashMap::new();
        for subset in destination_rules.iter().flat_map(|rule| rule["spec"]["subsets"].items()) {
            subsets.entry(subset["name"].text()).or_insert_with(|| subset["labels"].to_labels());
        }
        Endpoints { snapshot, destination_rules, subsets }
    }

    /// What a subset of the user's Service selects.
    pub(crate) fn subset(&self, name: &str) -> Option<&Labels> {
        self.subsets.get(name)
    }

    /// What the user's Service (`Stable`) or the generated one (`Canary`) selects; `None` if it does not exist.
    pub(crate) fn service_selector(&self, service: Side) -> Option<Labels> {
        let service = match service {
            Side::Stable => &self.snapshot.service,
            Side::Canary => &self.snapshot.canary_service,
        };
        Some(service.as_ref()?["spec"]["selector"].to_labels())
    }

    /// At least one pod, of the release's workload or of another.
    pub(crate) fn ready_pods(&self, service: Side, subset: Option<&str>) -> Result<Vec<&'a Pod>, NoEndpoints> {
        let selector = self.service_selector(service).ok_or(NoEndpoints::NoService)?;
        let labels = match (subset, service) {
            (None, _) => &Labels::new(),
            (Some(name), Side::Stable) => self.subset(name).ok_or(NoEndpoints::UndefinedSubset)?,
            (Some(_), Side::Canary) => return Err(NoEndpoints::UndefinedSubset),
        };
        if selector.is_empty() {
            return Err(NoEndpoints::NoSelector);
        }
        let is_selected =
            |pod: &&Pod| selects(&selector, &pod.metadata.labels) && selects(labels, &pod.metadata.labels);
        let pods = self.snapshot.pods.iter().chain(&self.snapshot.other_pods);
        let ready: Vec<&Pod> = pods.filter(|pod| pod.is_ready()).filter(is_selected).collect();
        if ready.is_empty() { Err(NoEndpoints::NoReadyPod) } else { Ok(ready) }
    }
}

impl Snapshot {
    pub(crate) fn with_extra_subsets(&self, target: RouteTarget) -> RouteTarget {
        target.with_extra_subsets(&self.virtual_services, &self.destination_rules, self.service.as_ref())
    }
}

/// Whether a host, written in `object`, is the release's Service.
pub(crate) fn is_service(object: &Value, host: &str, target: &RouteTarget) -> bool {
    let namespace = if object.namespace().is_empty() { &target.namespace } else { object.namespace() };
    service_named(host, namespace) == Some((&target.namespace, &target.service))
}

/// Those of the Service's namespace first, then the oldest. A wildcard counts only where there is no other.
fn destination_rules<'a>(snapshot: &'a Snapshot, target: &RouteTarget) -> Vec<&'a Value> {
    let all = snapshot.all_destination_rules();
    let (mut rules, others): (Vec<_>, Vec<_>) =
        all.partition(|rule| is_service(rule, rule["spec"]["host"].text(), target));
    if rules.is_empty() {
        let own = others.into_iter().filter(|rule| rule.namespace() == target.namespace);
        rules.extend(own.filter(|rule| rule["spec"]["host"].text().starts_with('*')));
    }
    rules.sort_by_key(|rule| (rule.namespace() != target.namespace, rule["metadata"]["creationTimestamp"].text()));
    rules
}
