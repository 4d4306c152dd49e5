//! Whether each destination leads to pods, and to the right ones.

use std::collections::HashSet;

use crate::api::{Kind, Labels, Object, Side, selector_text, selects, workload};
use crate::findings::context::CheckContext;
use crate::findings::located_rule::LocatedRule;
use crate::problem::{Problem, ProblemId};
use crate::release::{Endpoints, NoEndpoints, percent_text};
use crate::routing::{Destination, RouteTarget, read, subsets, virtual_service};

pub(super) fn check(context: &CheckContext, target: &RouteTarget, endpoints: &Endpoints, found: &mut Vec<Problem>) {
    let has_every_named_rule = !endpoints.destination_rules.is_empty() && context.has_all(Kind::DestinationRule);
    let knows_subsets =
        context.snapshot.neighbours.is_some() && (context.knows(Kind::DestinationRule) || has_every_named_rule);
    let mut checked = HashSet::new();
    for rule in context.all_rules() {
        for to in rule.used_destinations().filter(|to| checked.insert((rule.object.name(), &to.host, &to.subset))) {
            let service = if !target.subsets && to.side == Some(Side::Canary) && to.subset.is_none() {
                Side::Canary
            } else if rule.is_service(&to.host, target) {
                Side::Stable
            } else {
                continue;
            };
            found.extend(empty(context, endpoints, rule, to, service));
            let Some(name) = &to.subset else { continue };
            if let Some(labels) = endpoints.subset(name) {
                found.extend(leaking(context, rule, to, labels));
            } else if knows_subsets {
                let cause = format!("{} subset {name}, which no DestinationRule defines, so they get 503", sends(to));
                let remedy =
                    format!("define {name} in the DestinationRule of {}, or route to another subset", target.service);
                found.push(rule.problem(ProblemId::UndefinedSubset, cause, remedy));
            }
        }
    }
    found.extend(excludes_new_pods(context, target));
}

fn sends(to: &Destination) -> String {
    format!("it sends {} of its requests to", percent_text(to.share))
}

fn empty(
    context: &CheckContext,
    endpoints: &Endpoints,
    rule: &LocatedRule,
    to: &Destination,
    service: Side,
) -> Option<Problem> {
    let snapshot = context.snapshot;
    let knows_pods = context.knows(Kind::Pod) && context.knows(Kind::Service);
    if !knows_pods || workload::replicas(snapshot.workload.as_ref()?) == 0 {
        return None;
    }
    match endpoints.ready_pods(service, to.subset.as_deref()) {
        Err(NoEndpoints::NoReadyPod) => {}
        // That the user's own Service is missing is another finding.
        Err(NoEndpoints::NoService) if service == Side::Canary && to.subset.is_none() => {}
        _ => return None,
    }
    let selector = endpoints.service_selector(service);
    let subset = to.subset.as_deref().and_then(|name| endpoints.subset(name));
    let revision = selector.iter().chain(subset).find_map(|labels| labels.get(context.rollout.revision_label()));
    // Another workload may be empty on purpose, and is not this release's concern.
    let is_own = match to.side {
        Some(_) => service == Side::Canary || subset.is_some() || revision.is_some(),
        None => snapshot.history.iter().any(|entry| revision.is_some_and(|it| it == workload::revision(entry))),
    };
    if !is_own {
        return None;
    }
    let place = match &to.subset {
        Some(name) => format!("subset {name}"),
        None => format!("Service {}", to.host),
    };
    let wanted = subset.or(selector.as_ref()).map_or("it does not exist".into(), selector_text);
    let cause = format!("{} {place}, which has no Ready pod ({wanted}), so they get 503", sends(to));
    Some(rule.problem(ProblemId::EmptySubset, cause, "take its weight away, or give it Ready pods with those labels"))
}

/// Our controller narrows the stable subset, and no other. Stock Kruise narrows none.
fn leaking(context: &CheckContext, rule: &LocatedRule, to: &Destination, labels: &Labels) -> Option<Problem> {
    let is_narrowed =
        to.side == Some(Side::Canary) || (to.side.is_some() && !context.controller.kruise_writes_routes());
    if !context.rollout.uses_subsets() || is_narrowed || !selects(labels, &context.canary_labels()?) {
        return None;
    }
    // Where the release divides no rule at all, that is the finding.
    context.released_rules().next()?;
    let name = to.subset.as_ref()?;
    let cause = format!("{} subset {name}, which selects new pods too, whatever the step", sends(to));
    Some(rule.problem(ProblemId::LeakingSubset, cause, format!("give {name} a label that the canary lacks")))
}

/// At the end the user's own routes and subsets are back, and must lead to the new pods.
fn excludes_new_pods(context: &CheckContext, target: &RouteTarget) -> Option<Problem> {
    let (snapshot, name) = (context.snapshot, &target.original_names.stable);
    let mut used =
        snapshot.virtual_services.iter().flat_map(|vs| read::destinations(&virtual_service::restore(vs), target));
    if !used.any(|(_, subset)| subset.as_ref() == Some(name)) {
        return None;
    }
    let labels = context.new_labels()?;
    snapshot.destination_rules.iter().find_map(|object| {
        let selector = subsets::labels(&[subsets::restore(object, &[])], target, name)?;
        let cause = format!("subset {name} {}", context.unmet_selector(&selector, &labels)?);
        let remedy = "give the subset only labels that every revision has";
        Some(Problem::new(ProblemId::SubsetExcludesPods, object, cause, remedy))
    })
}
