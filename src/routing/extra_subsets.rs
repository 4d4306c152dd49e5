//! The user's other subsets of the same pods, such as one for `/admin` with a smaller connection pool.

use std::collections::BTreeSet;

use serde_json::Value;

use super::subsets;
use super::target::{RouteTarget, host_of, side_name, subset_of};
use super::virtual_service::{self, all_rules};
use crate::api::{Labels, Object, Side};

/// Istio's limit for the name of a subset.
const LONGEST_NAME: usize = 63;

impl RouteTarget {
    /// With every subset that the routes name, and that selects what the stable one does.
    ///
    /// Labels that the Service selects by make no difference. Without the Service, the labels must be equal.
    pub(crate) fn with_extra_subsets(mut self, routes: &[Value], rules: &[Value], service: Option<&Value>) -> Self {
        self.extra_subsets.clear();
        if self.subsets {
            self.extra_subsets = find(&self, routes, rules, service);
        }
        self
    }
}

fn find(target: &RouteTarget, routes: &[Value], rules: &[Value], service: Option<&Value>) -> BTreeSet<String> {
    let entries = routes.iter().flat_map(all_rules).flat_map(|rule| rule["route"].items());
    let (released, others): (Vec<_>, Vec<_>) = entries
        .filter(|entry| target.service_of(host_of(entry)).is_some())
        .partition(|entry| target.side_of(entry).is_some());
    // Routes that lead only to other subsets mean that the stable one is misnamed.
    if released.is_empty() || others.is_empty() {
        return BTreeSet::new();
    }
    let users_rules: Vec<_> = rules.iter().map(|rule| subsets::restore(rule, &[])).collect();
    let selector = service.map(|service| service["spec"]["selector"].to_labels()).unwrap_or_default();
    let labels = |name: &str| -> Option<Labels> {
        let labels = subsets::labels(&users_rules, target, name)?.into_iter();
        Some(labels.filter(|(key, value)| selector.get(key) != Some(value)).collect())
    };
    let stable = labels(&target.original_names.stable).unwrap_or_default();
    // A subset of ours that the user has edited is still in their rules, and so is one from before a rename.
    let managed: Vec<_> = rules.iter().flat_map(subsets::written).collect();
    let mut names: Vec<_> = routes.iter().filter_map(virtual_service::written).map(|written| written.names).collect();
    let is_ours = |name: &str| managed.iter().any(|subset| subset.name == name && subset.side == Side::Canary);
    names.extend([target.names.clone(), target.original_names.clone()]);
    let is_main = |name: &str| names.iter().any(|names| names.side(name).is_some());
    let is_extra = |name: &&str| {
        let canary = side_name(name, Side::Canary);
        let is_free =
            canary.len() <= LONGEST_NAME && !is_main(&canary) && (labels(&canary).is_none() || is_ours(&canary));
        is_free && !is_main(name) && !is_ours(name) && labels(name).as_ref() == Some(&stable)
    };
    let used: BTreeSet<_> = others.into_iter().map(subset_of).collect();
    used.into_iter().filter(is_extra).map(str::to_owned).collect()
}
