//! Whether routes reach pods, and which label keeps them from it.

use serde_json::Value;

use super::Network;
use crate::api::object::{Labels, Object, selects};
use crate::api::pod::Pod;
use crate::release::endpoints::{Endpoints, NoEndpoints};
use crate::routing::{Side, read, service, subsets, virtual_service};

/// Why none of `pods` meets `selectors`, each of which comes with the object that it belongs to.
pub(crate) fn excluding_label(selectors: &[(String, Labels)], pods: &[&Pod]) -> Option<String> {
    if pods.iter().any(|pod| selectors.iter().all(|(_, selector)| selects(selector, &pod.metadata.labels))) {
        return None;
    }
    let pod = pods.first()?;
    selectors.iter().find_map(|(object, selector)| {
        let (key, value) = selector.iter().find(|(key, value)| pod.label(key) != Some(value))?;
        let has = pod.label(key).map_or_else(|| format!("no label {key}"), |own| format!("{key}={own}"));
        Some(format!("{object} selects {key}={value}, but pod {} has {has}; change that label", pod.metadata.name))
    })
}

/// Every subset that a destination names.
pub(super) fn subsets_named(virtual_services: &[Value]) -> Vec<&str> {
    let destinations =
        virtual_services.iter().flat_map(virtual_service::all_rules).flat_map(|rule| rule["route"].items());
    destinations.filter_map(|destination| destination["destination"]["subset"].as_str()).collect()
}

/// Why the user's own objects, once given back, would send some requests to none of `pods`.
pub(crate) fn restored_loss(network: &Network<'_>, pods: &[&Pod], promoted: bool) -> Option<String> {
    let restored: Vec<Value> = network.routes.iter().map(|route| virtual_service::restore(route.object)).collect();
    let promoted = promoted.then_some((network.sub.stable_revision.as_str(), network.sub.pod_template_hash.as_str()));
    let restore_rule = |rule: &Value| {
        let moved = subsets::write(rule, &network.target, &subsets::written(rule), promoted).ok();
        subsets::restore(moved.as_ref().unwrap_or(rule), &subsets_named(&restored))
    };
    let rules: Vec<Value> = network.snapshot.destination_rules.iter().map(restore_rule).collect();
    let own = (
        format!("Service {}", network.target.service),
        service::restore(network.service)["spec"]["selector"].to_labels(),
    );
    let mut destinations = restored.iter().flat_map(|object| read::destinations(object, &network.target));
    destinations.find_map(|(_, subset)| {
        let mut selectors = vec![own.clone()];
        // Other subsets are none of the release's business, and one that no named rule defines cannot be judged.
        let home = &network.target.original_names;
        if let Some(name) = subset.filter(|name| [&home.stable, &home.canary].contains(&name)) {
            let labels = subsets::labels(&rules, &network.target, &name);
            selectors.extend(labels.map(|labels| (format!("subset {name}"), labels)));
        }
        excluding_label(&selectors, pods)
    })
}

impl Network<'_> {
    /// Whether the objects, as they are, send some requests to a subset or Service with no Ready pod.
    pub(crate) fn loses_requests(&self) -> bool {
        let endpoints = Endpoints::of(self.snapshot, &self.target);
        let mut destinations = self.routes.iter().flat_map(|route| read::destinations(route.object, &self.target));
        destinations.any(|(host, subset)| {
            let service = if host == self.target.service { Side::Stable } else { Side::Canary };
            // With two Services the Rollout need name no DestinationRule, so subsets cannot be judged.
            let subset = if self.rule.is_some() { subset.as_deref() } else { None };
            !matches!(endpoints.ready_pods(service, subset), Ok(_) | Err(NoEndpoints::NoSelector))
        })
    }
}
