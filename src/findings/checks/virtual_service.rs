//! The rules of the VirtualServices that the Rollout names.

use itertools::Itertools;
use serde_json::Value;

use crate::api::{Kind, Object, RETRIES, Retries, re2};
use crate::findings::context::CheckContext;
use crate::findings::located_rule::LocatedRule;
use crate::problem::{Field, ObjectName, Problem, ProblemId};
use crate::release::sidecar_routes;
use crate::routing::{Revisions, RouteTarget, Split, preview, unreachable_rules, virtual_service};

pub(super) fn check(context: &CheckContext, target: &RouteTarget, found: &mut Vec<Problem>) {
    if !context.controller.kruise_writes_routes() {
        found.extend(unwritable(context, Split::Weight(50)).or_else(|| unwritable_match_step(context)));
    }
    // With two Services, the user's is pinned to stable, which is safe for the callers without routes.
    let undivided = sidecar_routes::undivided(context.snapshot, target);
    found.extend(undivided.filter(|problem| target.subsets || problem.id != ProblemId::UnroutedCallers));
    unreachable(context, found);
    for rule in &context.own_rules {
        literal_hosts(rule, target, found);
        found.extend(refused_by_istio(rule));
    }
    for rule in context.released_rules() {
        found.extend(missing_weight(rule));
        found.extend(retries_hide_errors(context, target, rule));
    }
    for rule in context.all_rules().filter(|rule| rule.mirrors_to(target)) {
        let cause = format!("it mirrors requests to {}, on top of the weights", target.service);
        let remedy = "remove the mirror for the release, or allow for its copies in the measured share";
        found.push(rule.problem(ProblemId::MirroredTraffic, cause, remedy));
    }
    if let Some(first) = context.released_rules().next()
        && context.has_match_step()
        && context.has_all(Kind::VirtualService)
        && context.released_rules().all(|rule| rule.parsed.protocol != "http")
    {
        let cause = "the release has no http rule, so a step with matches sends the canary nothing";
        let remedy = "give the step traffic in place of matches";
        found.push(Problem::new(ProblemId::MatchWithoutHttp, first.object, cause, remedy));
    }
}

pub(crate) fn unwritable_match_step(context: &CheckContext) -> Option<Problem> {
    let mut match_steps = context.rollout.steps().iter().filter(|step| !step.matches.is_empty());
    match_steps.find_map(|step| unwritable(context, Split::of_step(step, 1, 1)))
}

/// What our controller would say on reaching a step.
fn unwritable(context: &CheckContext, split: Split) -> Option<Problem> {
    let (objects, destination_rules) = (&context.snapshot.virtual_services, &context.snapshot.destination_rules);
    let target = context.snapshot.with_extra_subsets(RouteTarget::of(context.rollout).ok()?);
    let has_all = context.has_all(Kind::VirtualService) && context.has_all(Kind::DestinationRule);
    let known = context.snapshot.known_virtual_services();
    let mut problem = if has_all {
        let changes = preview::step(objects, destination_rules, &known, &target, &split, Revisions::UNKNOWN);
        changes.and_then(preview::fitting).err()?
    } else {
        objects.iter().find_map(|object| virtual_service::write(object, &known, &target, &split).err())?
    };
    if let Some(object) = objects.iter().find(|object| problem.object == ObjectName::from(*object))
        && let Some(omitted) = context.omitted_from(object)
        && let Some(Field::Rule { protocol, index, .. }) = problem.field.as_deref_mut()
    {
        *index = omitted.positions.user_rule_in_whole(object, protocol, *index).unwrap_or(*index);
    }
    Some(problem)
}

fn unreachable(context: &CheckContext, found: &mut Vec<Problem>) {
    for rules in context.own_rules.chunk_by(|a, b| std::ptr::eq(a.object, b.object)) {
        let Some(object) = rules.first().map(|first| first.object) else { continue };
        let shadowed_by = match context.omitted_from(object) {
            Some(omitted) => omitted.shadowed_by.clone(),
            None => unreachable_rules::shadowed(object).into_iter().collect(),
        };
        let mut released = rules.iter().filter(|rule| rule.is_released());
        let moves_nothing = released.all(|rule| shadowed_by.contains_key(&rule.position()));
        for rule in rules {
            let Some(by) = shadowed_by.get(&rule.position()) else { continue };
            let id =
                if moves_nothing && rule.is_released() { ProblemId::Unroutable } else { ProblemId::UnreachableRule };
            found.push(shadowed(id, rule, *by));
        }
    }
}

pub(crate) fn shadowed(id: ProblemId, rule: &LocatedRule, by: usize) -> Problem {
    let cause = format!("it is never reached, because {}[{by}] takes its requests first", rule.parsed.protocol);
    rule.problem(id, cause, "move the narrower rule above the wider one, or remove it")
}

fn literal_hosts(rule: &LocatedRule, target: &RouteTarget, found: &mut Vec<Problem>) {
    let RouteTarget { service, namespace, .. } = target;
    for to in rule.used_destinations() {
        let host = to.host.strip_suffix(".svc").unwrap_or(&to.host);
        if host.split_once('.') == Some((service, namespace)) {
            let cause = format!("it routes to {}, which Istio does not take for Service {service}", to.host);
            let remedy = format!("write {service} or {service}.{namespace}.svc.cluster.local");
            found.push(rule.problem(ProblemId::LiteralHost, cause, remedy));
        }
    }
}

pub(crate) fn refused_by_istio(rule: &LocatedRule) -> Option<Problem> {
    let refused = |cause, remedy| Some(rule.problem(ProblemId::RefusedByIstio, cause, remedy));
    let destinations = &rule.parsed.destinations;
    if destinations.len() > 1 && destinations.iter().all(|to| to.share == 0.0) {
        return refused("it gives none of its destinations a weight", "give each destination a weight");
    }
    if rule.json["timeout"] == "0s" {
        return refused("it has a timeout of 0s", "remove the timeout; a route has none by default");
    }
    let (pattern, why) = patterns(rule.json).find_map(|pattern| Some((pattern, re2::check(pattern).err()?)))?;
    Some(rule.problem(
        ProblemId::RefusedByIstio,
        format!("RE2 does not take {pattern:?}: {why}"),
        "write it in RE2 syntax",
    ))
}

/// The regular expressions in a rule's `match`.
fn patterns(rule: &Value) -> impl Iterator<Item = &str> {
    rule["match"].items().iter().flat_map(Value::fields).flat_map(|(field, tests)| {
        let tests = tests.fields().map(|(_, test)| test).chain([tests]).filter(move |_| field != "sourceLabels");
        // There, `*` stands for any value.
        tests
            .filter_map(|test| test["regex"].as_str())
            .filter(move |pattern| *pattern != "*" || field != "withoutHeaders")
    })
}

/// Clients written in Go leave out a weight of 0, so one that is missing beside a full 100 is meant.
fn missing_weight(rule: &LocatedRule) -> Option<Problem> {
    let route = rule.json["route"].items();
    let sum = route.iter().filter_map(|entry| entry["weight"].as_u64()).fold(0, u64::saturating_add);
    if !(1..100).contains(&sum) {
        return None;
    }
    let host = route.iter().find(|entry| entry["weight"].is_null())?["destination"]["host"].text();
    let cause = format!("a destination at {host} has no weight, so it gets 0 and not the rest");
    Some(rule.problem(ProblemId::MissingWeight, cause, "give each destination a weight"))
}

/// Retries on a reply that the application gave, as opposed to a failure to connect.
fn retries_hide_errors(context: &CheckContext, target: &RouteTarget, rule: &LocatedRule) -> Option<Problem> {
    let retries = &rule.json["retries"];
    if target.retries != Retries::Keep || retries["attempts"].as_u64().unwrap_or(0) == 0 {
        return None;
    }
    let is_reply = |on: &&str| on.starts_with('5') || ["gateway-error", "internal", "deadline-exceeded"].contains(on);
    let retried = retries["retryOn"].text().split(',').filter(is_reply).join(",");
    if retried.is_empty() {
        return None;
    }
    let mut remedy = "retry only on connect-failure,refused-stream".to_owned();
    if !context.controller.kruise_writes_routes() {
        remedy += &format!(", or set {RETRIES} to drop");
    }
    let cause = format!("it retries on {retried}, so callers see few of the canary's errors");
    Some(rule.problem(ProblemId::RetriesHideErrors, cause, remedy))
}
