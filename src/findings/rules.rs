//! The rules of the VirtualServices that the Rollout names.

use super::context::{CheckContext, LocatedRule};
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::params::{RETRIES, Retries};
use crate::problem::{Field, ObjectName, Problem, ProblemId};
use crate::routing::preview::{self, Revisions};
use crate::routing::{RouteTarget, Split, unreachable_rules, virtual_service};

pub(super) fn check(scene: &CheckContext, target: &RouteTarget, found: &mut Vec<Problem>) {
    found.extend(refusal(scene, target));
    reachability(scene, found);
    for placed in &scene.own {
        literal_hosts(placed, target, found);
        found.extend(refused(placed));
    }
    for placed in scene.released() {
        found.extend(missing_weight(placed));
        let retried = placed.retried_errors().join(",");
        if !retried.is_empty() && (scene.controller.kruise_writes_routes() || target.retries == Retries::Keep) {
            let message =
                format!("{} retries on {retried}, so callers see few of the canary's errors", placed.position());
            let by_parameter = if scene.controller.kruise_writes_routes() {
                String::new()
            } else {
                format!(", or set {RETRIES} to drop")
            };
            let fix = format!("retry only on connect-failure,refused-stream{by_parameter}");
            found.push(Problem::new(ProblemId::RetriesHideErrors, placed.object, message, fix));
        }
    }
    for placed in scene.own.iter().chain(&scene.foreign).filter(|placed| placed.mirrors_to(target)) {
        let message = format!("{} mirrors requests to {}, on top of the weights", placed.position(), target.service);
        let fix = "remove the mirror for the release, or allow for its copies in the measured share";
        found.push(Problem::new(ProblemId::MirroredTraffic, placed.object, message, fix));
    }
    if let Some(first) = scene.released().next()
        && scene.has_match_step()
        && scene.has_all(Kind::VirtualService)
        && scene.released().all(|placed| placed.rule.protocol != "http")
    {
        let message = "the release has no http rule, so a step with matches sends the canary nothing";
        found.push(Problem::new(
            ProblemId::MatchWithoutHttp,
            first.object,
            message,
            "give the step traffic in place of matches",
        ));
    }
}

/// What the controller would say on reaching each kind of step.
fn refusal(scene: &CheckContext, target: &RouteTarget) -> Option<Problem> {
    let (services, rules) = (&scene.snapshot.virtual_services, &scene.snapshot.destination_rules);
    if scene.controller.kruise_writes_routes() {
        return None;
    }
    let wanted = RouteTarget::of(scene.rollout).unwrap_or_else(|_| target.clone());
    let match_steps = scene.rollout.steps().iter().filter(|step| !step.matches.is_empty());
    let mut splits = [Split::Weight(50)].into_iter().chain(match_steps.map(|step| Split::of_step(step, 1, 1)));
    let is_whole = scene.has_all(Kind::VirtualService) && scene.has_all(Kind::DestinationRule);
    let mut refusal = splits.find_map(|split| {
        if is_whole {
            preview::step(services, rules, &wanted, &split, Revisions::UNKNOWN).err()
        } else {
            services.iter().find_map(|object| virtual_service::write(object, &wanted, &split).err())
        }
    })?;
    if let Some(object) = services.iter().find(|object| refusal.object == ObjectName::from(*object))
        && let Some(rest) = scene.rest_of(object)
        && let Some(Field::Rule { protocol, index, .. }) = refusal.field.as_deref_mut()
    {
        *index = rest.places.user_rule_in_whole(object, protocol, *index).unwrap_or(*index);
    }
    Some(refusal)
}

fn reachability(scene: &CheckContext, found: &mut Vec<Problem>) {
    for rules in scene.own.chunk_by(|a, b| std::ptr::eq(a.object, b.object)) {
        let Some(object) = rules.first().map(|first| first.object) else { continue };
        let shadows = match scene.rest_of(object) {
            Some(rest) => rest.shadows.clone(),
            None => unreachable_rules::shadowed(object).into_iter().collect(),
        };
        let shadow = |placed: &LocatedRule| shadows.get(&placed.place());
        let mut released = rules.iter().filter(|placed| placed.is_released()).peekable();
        let moves_nothing = released.peek().is_some() && released.all(|placed| shadow(placed).is_some());
        for (placed, by) in rules.iter().filter_map(|placed| Some((placed, shadow(placed)?))) {
            let id =
                if moves_nothing && placed.is_released() { ProblemId::Unroutable } else { ProblemId::UnreachableRule };
            found.push(shadowed(id, placed, *by));
        }
    }
}

pub(super) fn shadowed(id: ProblemId, placed: &LocatedRule, by: usize) -> Problem {
    let (position, protocol) = (placed.position(), placed.rule.protocol);
    let message = format!("{position} is never reached: {protocol}[{by}] takes its requests first");
    Problem::new(id, placed.object, message, "move the narrower rule above the wider one, or remove it")
}

fn literal_hosts(placed: &LocatedRule, target: &RouteTarget, found: &mut Vec<Problem>) {
    let RouteTarget { service, namespace, .. } = target;
    let is_half_qualified = |host: &str| {
        let host = host.strip_suffix(".svc").unwrap_or(host);
        host.split_once('.') == Some((service, namespace))
    };
    for to in placed.used().filter(|to| is_half_qualified(&to.host)) {
        let message =
            format!("{} routes to {}, which Istio does not take for Service {service}", placed.position(), to.host);
        let fix = format!("write {service} or {service}.{namespace}.svc.cluster.local");
        found.push(Problem::new(ProblemId::LiteralHost, placed.object, message, fix));
    }
}

pub(super) fn refused(placed: &LocatedRule) -> Option<Problem> {
    let destinations = &placed.rule.destinations;
    let (fault, fix) = if destinations.len() > 1 && destinations.iter().all(|to| to.share == 0.0) {
        ("gives none of its destinations a weight", "give each destination a weight")
    } else if placed.json["timeout"] == "0s" {
        ("has a timeout of 0s", "remove the timeout; a route has none by default")
    } else {
        return None;
    };
    Some(Problem::new(ProblemId::RefusedByIstio, placed.object, format!("{} {fault}", placed.position()), fix))
}

/// Clients written in Go leave out a weight of 0, so one that is missing beside a full 100 is meant.
fn missing_weight(placed: &LocatedRule) -> Option<Problem> {
    let route = placed.json["route"].items();
    let sum = route.iter().filter_map(|entry| entry["weight"].as_u64()).fold(0, u64::saturating_add);
    let bare = route.iter().find(|entry| entry["weight"].is_null()).filter(|_| (1..100).contains(&sum))?;
    let host = bare["destination"]["host"].text();
    let message = format!("in {}, a destination at {host} has no weight: it gets 0, not the rest", placed.position());
    Some(Problem::new(ProblemId::MissingWeight, placed.object, message, "give each destination a weight"))
}
