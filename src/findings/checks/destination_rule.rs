//! The DestinationRules' policies, and whether every caller gets what the release's routes need.

use serde_json::{Value, json};

use crate::api::{Kind, Object, Side, selector_text};
use crate::findings::context::CheckContext;
use crate::problem::{Problem, ProblemId};
use crate::release::{Callers, is_service};
use crate::routing::{RouteTarget, service_named, subsets};

pub(super) fn check(context: &CheckContext, target: &RouteTarget, found: &mut Vec<Problem>) {
    let named = &context.snapshot.destination_rules;
    for object in named {
        policies(context, object, found);
    }
    let all_callers = Callers::all(context.snapshot, target);
    if !target.subsets {
        let rules = all_callers.iter().flat_map(|callers| &callers.rules);
        return found.extend(rules.filter_map(|rule| lost_policy(context, target, rule)));
    }
    let Ok(picked) = subsets::holders(named, target) else { return };
    let holders: Vec<&Value> = picked.into_iter().map(|index| &named[index]).collect();
    let is_holder = |rule: &Value| holders.iter().any(|holder| std::ptr::eq(*holder, rule));
    for callers in &all_callers {
        match callers.rules.iter().find(|rule| is_holder(rule)) {
            Some(holder) => {
                let others = callers.rules.iter().filter(|rule| !is_holder(rule));
                found.extend(others.filter_map(|other| duplicate(target, holder, other)));
            }
            // A named rule that is not at hand may be theirs.
            None if !context.has_all(Kind::DestinationRule) => {}
            None => found.extend(holders.first().map(|main| hidden(target, main, callers))),
        }
    }
}

fn policies(context: &CheckContext, object: &Value, found: &mut Vec<Problem>) {
    let subsets = object["spec"]["subsets"].items();
    let policies = || subsets.iter().chain([&object["spec"]]).map(|parent| &parent["trafficPolicy"]);
    if policies().any(|policy| *policy == json!({}) || policy["connectionPool"] == json!({})) {
        let cause = "it has an empty trafficPolicy or connectionPool";
        found.push(Problem::new(ProblemId::RefusedByIstio, object, cause, "remove the empty object"));
    }
    let mut labels = subsets.iter().filter_map(|subset| subset["labels"].as_object()).flatten();
    if let Some((key, value)) = labels.find(|(_, value)| !value.is_string()) {
        let cause = format!("the subset label {key}: {value} is not a string");
        found.push(Problem::new(ProblemId::RefusedByIstio, object, cause, "put the value in quotes"));
    }
    if context.has_weighted_step() && policies().any(|policy| !policy["loadBalancer"]["consistentHash"].is_null()) {
        let cause = "consistentHash is sticky only within a side, so one user's requests reach both revisions";
        let remedy = "use steps with matches, if a user must stay on one revision";
        found.push(Problem::new(ProblemId::StickySessions, object, cause, remedy));
    }
}

/// Why `callers` do not get the subsets, which are in `main`.
fn hidden(target: &RouteTarget, main: &Value, callers: &Callers) -> Problem {
    let problem = |object: &Value, cause: &str, remedy: &str| {
        Problem::new(ProblemId::HiddenSubsets, object, format!("{cause}, so they get 503"), remedy)
    };
    let (name, namespace) = (main.name(), callers.namespace);
    let selector_of = |rule: &Value| selector_text(&rule["spec"]["workloadSelector"]["matchLabels"].to_labels());
    let in_own_namespace = callers.rules.first().copied().filter(|rule| rule.namespace() == target.namespace);
    match (in_own_namespace, callers.local_rule) {
        (Some(rule), _) if is_service(rule, rule["spec"]["host"].text(), target) => {
            let cause = match selector_of(rule).as_str() {
                "" => format!("its exportTo differs from that of {name}, and some callers use it in place of that"),
                labels => format!("callers with {labels} use it in place of {name}, which has the subsets"),
            };
            problem(rule, &cause, "add it to customNetworkRefs, and it gets the subsets too")
        }
        (_, Some(rule)) if namespace != target.namespace => {
            let cause = format!(
                "callers in namespace {namespace} use this rule of their own in place of {}/{name}, which has the subsets",
                target.namespace
            );
            let remedy = format!(
                "narrow or remove it, leave {namespace} out of the VirtualService's exportTo, or remove \
                 disableGenerateCanaryService"
            );
            problem(rule, &cause, &remedy)
        }
        _ if !main["spec"]["workloadSelector"].is_null() => {
            let remedy = "add a DestinationRule without a workloadSelector to customNetworkRefs";
            problem(main, "its workloadSelector keeps the subsets from all other callers", remedy)
        }
        (_, Some(rule)) if !rule["spec"]["workloadSelector"].is_null() => {
            let cause = format!("Istio merges {name} into it, and callers without {} get neither", selector_of(rule));
            problem(rule, &cause, &format!("remove the exportTo of {name}"))
        }
        _ => {
            problem(main, "its exportTo leaves out callers that see the VirtualService", "give both the same exportTo")
        }
    }
}

/// Istio merges `other` with `holder`, which has the release's subsets.
fn duplicate(target: &RouteTarget, holder: &Value, other: &Value) -> Option<Problem> {
    let mut names = other["spec"]["subsets"].items().iter().map(|subset| subset["name"].text());
    let name = names.find(|name| target.names.side(name).is_some() || target.extra_subset(name).is_some())?;
    let cause = format!("it defines subset {name}, as {} does in a release; Istio takes the older", holder.name());
    Some(Problem::new(ProblemId::DuplicateSubset, other, cause, format!("keep {name} in {} alone", holder.name())))
}

/// A policy for the Service that the generated one will lack. Our controller copies only those of its own namespace.
fn lost_policy(context: &CheckContext, target: &RouteTarget, rule: &Value) -> Option<Problem> {
    let (namespace, host, policy) = (rule.namespace(), rule["spec"]["host"].text(), &rule["spec"]["trafficPolicy"]);
    let is_copied = namespace == target.namespace && !context.controller.kruise_writes_routes();
    let canary = target.canary_service();
    let is_for_canary = |other: &Value| {
        other.namespace() == namespace
            && service_named(other["spec"]["host"].text(), namespace) == Some((&target.namespace, &canary))
    };
    context.snapshot.neighbours.as_ref()?;
    if is_copied
        || policy.is_null()
        || !is_service(rule, host, target)
        || context.snapshot.all_destination_rules().any(is_for_canary)
    {
        return None;
    }
    // Istio's own mutual TLS comes on by itself. The application's does not.
    let mut levels = policy["portLevelSettings"].items().iter().chain([policy]);
    let (id, what) = match levels.any(|level| matches!(level["tls"]["mode"].text(), "SIMPLE" | "MUTUAL")) {
        true => (ProblemId::CanaryLacksTls, "TLS settings"),
        false => (ProblemId::CanaryLacksPolicy, "trafficPolicy"),
    };
    let cause = format!("it is in namespace {namespace}, and requests to {canary} will go without its {what}");
    let remedy = format!("add a copy of it there whose host is {}", target.host_of(Side::Canary, host));
    Some(Problem::new(id, rule, cause, remedy))
}
