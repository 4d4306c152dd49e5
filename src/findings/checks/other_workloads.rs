//! Pods of other workloads behind the Service. Neither side selects them, since a selector cannot leave a revision out.

use itertools::Itertools;

use crate::api::{Labels, Pod, keys, selects};
use crate::findings::context::CheckContext;
use crate::problem::{Problem, ProblemId};
use crate::release::sources;
use crate::routing::{RouteTarget, read, subsets, virtual_service};

pub(super) fn check(context: &CheckContext, target: &RouteTarget) -> Option<Problem> {
    let snapshot = context.snapshot;
    // Stock Kruise pins no subset. Without the workload, its own pods cannot be told from the others.
    let is_pinned = !target.subsets || !context.controller.kruise_writes_routes();
    if snapshot.other_pods.is_empty() || !is_pinned || snapshot.workload.is_none() {
        return None;
    }
    let (selector, taken) = (sources::service_selector(snapshot)?, taken_over(context, target));
    let loses_requests = |pod: &&Pod| {
        let labels = &pod.metadata.labels;
        // The pods of an extra canary outlast their Deployment by a moment.
        pod.is_ready()
            && pod.label(keys::CANARY_DEPLOYMENT) != Some(&context.rollout.spec.workload_ref.name)
            && selects(&selector, labels)
            && taken.iter().any(|subset| selects(subset, labels))
    };
    let owner = owner_of(snapshot.other_pods.iter().find(loses_requests)?);
    let cause = format!("it also selects {owner}, which would get none of the release's requests");
    let remedy = match target.subsets {
        true => format!("route to {owner} by a subset of its own, and give the stable subset a label that it lacks"),
        false => format!("give {owner} a Service of its own, and select here by a label that it lacks"),
    };
    Some(Problem::new(ProblemId::SharedService, snapshot.service.as_ref()?, cause, remedy))
}

/// What the destinations that the release pins select, as the user wrote them. No labels is every pod of the Service.
fn taken_over(context: &CheckContext, target: &RouteTarget) -> Vec<Labels> {
    if !target.subsets {
        return vec![Labels::new()];
    }
    let snapshot = context.snapshot;
    let rules = snapshot.destination_rules.iter().map(|rule| subsets::restore(rule, &[])).collect_vec();
    let routes = snapshot.virtual_services.iter().map(virtual_service::restore);
    let labels = |(_, subset): (String, Option<String>)| match subset {
        None => Some(Labels::new()),
        Some(name) if target.original_names.side(&name).is_none() && !target.extra_subsets.contains(&name) => None,
        Some(name) => subsets::labels(&rules, target, &name),
    };
    routes.flat_map(|routes| read::destinations(&routes, target)).filter_map(labels).collect()
}

fn owner_of(pod: &Pod) -> String {
    let Some(owner) = pod.metadata.owner_references.first() else { return format!("Pod {}", pod.metadata.name) };
    match pod.label(keys::POD_TEMPLATE_HASH).and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-')) {
        Some(deployment) => format!("Deployment {deployment}"),
        None => format!("{} {}", owner.kind, owner.name),
    }
}
