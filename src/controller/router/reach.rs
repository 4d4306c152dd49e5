//! Whether routes reach pods, and which label keeps them from it.

use serde_json::Value;

use super::objects::RoutingObjects;
use crate::api::{Kind, Labels, Object, Pod, Side, selects};
use crate::problem::{ObjectName, Problem, ProblemId};
use crate::release::{Endpoints, NoEndpoints};
use crate::routing::{read, service, subsets, virtual_service};

/// The labels that a Service or a subset asks of a pod.
pub(crate) struct PodSelector {
    /// The kind of problem that it is to leave pods out.
    problem_id: ProblemId,
    /// Such as `Service web`.
    description: String,
    labels: Labels,
}

impl PodSelector {
    /// The Service's selector as the user wrote it.
    fn of_service(objects: &RoutingObjects) -> PodSelector {
        PodSelector {
            problem_id: ProblemId::ServiceExcludesPods,
            description: format!("Service {}", objects.target.service),
            labels: service::restore(objects.service)["spec"]["selector"].to_labels(),
        }
    }

    fn of_subset(name: &str, labels: Labels) -> PodSelector {
        PodSelector { problem_id: ProblemId::SubsetExcludesPods, description: format!("subset {name}"), labels }
    }
}

/// What a pod needs, besides its revision label, for a side's requests to reach it.
pub(crate) fn pod_selectors(objects: &RoutingObjects, side: Side) -> Vec<PodSelector> {
    let mut service = PodSelector::of_service(objects);
    match (side, objects.destination_rules.first()) {
        (Side::Stable, Some(rule)) => {
            let name = &objects.target.original_names.stable;
            let mut labels = subsets::labels(std::slice::from_ref(*rule), &objects.target, name).unwrap_or_default();
            labels.remove(objects.target.label);
            vec![service, PodSelector::of_subset(&format!("{name} of DestinationRule {}", rule.name()), labels)]
        }
        (Side::Canary, None) => {
            let patched = objects.snapshot.rollout.patched_labels();
            service.labels.retain(|key, _| !patched.contains_key(key));
            vec![service]
        }
        _ => vec![service],
    }
}

pub(crate) fn is_selected(selectors: &[PodSelector], pod: &Pod) -> bool {
    selectors.iter().all(|selector| selects(&selector.labels, &pod.metadata.labels))
}

/// The label for which none of `pods` is selected. They need not be Ready.
pub(crate) fn excluding_label(selectors: &[PodSelector], pods: &[&Pod]) -> Option<Problem> {
    if pods.iter().any(|pod| is_selected(selectors, pod)) {
        return None;
    }
    let pod = pods.first()?;
    for selector in selectors {
        for (key, value) in &selector.labels {
            let found = match pod.label(key) {
                Some(own) if own == value => continue,
                Some(own) => format!("{key}={own}"),
                None => format!("no label {key}"),
            };
            let cause = format!("{} selects {key}={value}, but this pod has {found}", selector.description);
            let remedy = "change that label in the selector or in the pod template";
            return Some(Problem::new(
                selector.problem_id,
                ObjectName::new(Kind::Pod, &pod.metadata.name),
                cause,
                remedy,
            ));
        }
    }
    None
}

/// Every subset that a destination names.
pub(super) fn subsets_named(virtual_services: &[Value]) -> Vec<&str> {
    let destinations =
        virtual_services.iter().flat_map(virtual_service::all_rules).flat_map(|rule| rule["route"].items());
    destinations.filter_map(|destination| destination["destination"]["subset"].as_str()).collect()
}

/// Whether the user's own objects, once restored, would send every request to one of `pods`, which are of `side`.
pub(crate) fn check_restored(objects: &RoutingObjects, pods: &[&Pod], side: Side) -> Result<(), Problem> {
    let target = &objects.target;
    let routes: Vec<Value> =
        objects.virtual_services.iter().map(|managed| virtual_service::restore(managed.object)).collect();
    let promotion = (side == Side::Canary).then(|| objects.revisions());
    let mut rules = Vec::new();
    for rule in &objects.snapshot.destination_rules {
        let promoted = subsets::write(rule, target, &subsets::written(rule), promotion);
        rules.push(subsets::restore(promoted.as_ref().unwrap_or(rule), &subsets_named(&routes)));
    }
    for (_, subset) in routes.iter().flat_map(|object| read::destinations(object, target)) {
        let mut selectors = vec![PodSelector::of_service(objects)];
        // Other subsets are not the release's, and one that no named DestinationRule defines cannot be judged.
        if let Some(name) = subset
            && (target.original_names.side(&name).is_some() || target.extra_subsets.contains(&name))
            && let Some(labels) = subsets::labels(&rules, target, &name)
        {
            selectors.push(PodSelector::of_subset(&name, labels));
        }
        if let Some(problem) = excluding_label(&selectors, pods) {
            return Err(Problem { cause: format!("your own routes would reach no pod: {}", problem.cause), ..problem });
        }
    }
    Ok(())
}

/// Whether the objects, as they are, send some requests to a subset or Service with no Ready pod.
pub(super) fn loses_requests(objects: &RoutingObjects) -> bool {
    let target = &objects.target;
    let endpoints = Endpoints::of(objects.snapshot, target);
    let mut destinations =
        objects.virtual_services.iter().flat_map(|managed| read::destinations(managed.object, target));
    destinations.any(|(host, subset)| {
        let service = if host == target.service { Side::Stable } else { Side::Canary };
        // With two Services the Rollout need name no DestinationRule, so subsets cannot be judged.
        let subset = if target.subsets { subset.as_deref() } else { None };
        !matches!(endpoints.ready_pods(service, subset), Ok(_) | Err(NoEndpoints::NoSelector))
    })
}
