//! What the stock Kruise controller (v0.6) does to Istio's objects, faults included.

use serde_json::{Value, json};

use crate::api::{Labels, Match, MatchCondition, ORIGINAL_SPEC, Object, Rollout, Step, list_mut, put};
use crate::problem::Problem;
use crate::release::{PodCounts, Snapshot};
use crate::routing::{
    PROTOCOLS, Revisions, RouteTarget, Split, SubsetNames, modify_headers, read, service, unroutable,
};

const CANARY_SUBSET: &str = "canary";
/// The label that the canary subset selects, whatever the pods have.
pub(super) const GRAY_LABEL: (&str, &str) = ("istio.service.tag", "gray");

/// Whether Kruise writes a step's routes. It skips a step that replaces the last of the workload's `total` pods.
pub(crate) fn routes_step(rollout: &Rollout, step: &Step, total: Option<u32>) -> bool {
    let takes_every_pod = step.is_all_pods() || total.is_some_and(|total| step.canary_pods(total) == total);
    step.routes() && (rollout.keeps_stable_pods() || !takes_every_pod)
}

/// Kruise reads no `additionalParams`. Its name for the canary is fixed, and it takes any other subset for stable.
pub(crate) fn route_target(rollout: &Rollout) -> Result<RouteTarget, Problem> {
    RouteTarget::with_names(rollout, SubsetNames { stable: "stable".into(), canary: CANARY_SUBSET.into() })
}

/// Gives stable the name that the user's routes use.
pub(crate) fn name_stable_subset(target: &mut RouteTarget, virtual_services: &[Value]) {
    let destinations = virtual_services.iter().flat_map(|object| read::destinations(object, target));
    if let Some(stable) = destinations.filter_map(|(_, subset)| subset).find(|subset| subset != CANARY_SUBSET) {
        target.names.stable = stable;
        target.original_names = target.names.clone();
    }
}

/// Routes a step, or with none takes all routing out, as at the end of a release.
pub(crate) fn route(
    release: &mut Snapshot,
    target: &RouteTarget,
    step: Option<&Step>,
    pods: PodCounts,
    adds_pods: bool,
    revisions: Revisions,
) -> Result<(), Problem> {
    let selector = ["spec", "selector", target.label];
    let mut service = release.service.as_mut().filter(|_| !target.subsets);
    if let Some(service) = &mut service {
        service.unset(&selector);
    }
    let Some(step) = step.filter(|step| step.routes()) else {
        release.canary_service = None;
        for object in release.virtual_services.iter_mut().chain(&mut release.destination_rules) {
            *object = restore(object);
        }
        return Ok(());
    };
    // The step that replaces the last stable pod unpins the Service, and skips its routing.
    if pods.stable == 0 && adds_pods {
        return Ok(());
    }
    let split = Split::of_step(step, pods.stable, pods.canary);
    for object in &mut release.virtual_services {
        *object = virtual_service(object, target, &split)?;
    }
    for object in &mut release.destination_rules {
        *object = destination_rule(object)?;
    }
    if let Some(own) = service {
        release.canary_service.get_or_insert_with(|| service::canary(own, target, revisions.canary, &Labels::new()));
        own.set(&selector, revisions.stable);
    }
    Ok(())
}

/// The object with the spec that Kruise saved: edits made since are lost.
pub(crate) fn restore(object: &Value) -> Value {
    let mut restored = object.clone();
    if let Some(snapshot) = object.annotation(ORIGINAL_SPEC).and_then(|text| serde_json::from_str::<Value>(text).ok()) {
        put(&mut restored, &["spec"], snapshot["spec"].clone());
        restored.annotate(ORIGINAL_SPEC, None);
    }
    restored
}

/// Every step starts from the original spec, which the first one saves.
fn from_original(object: &Value) -> Value {
    let mut object = restore(object);
    let snapshot = json!({"spec": object["spec"]}).to_string();
    object.annotate(ORIGINAL_SPEC, Some(&snapshot));
    object
}

fn script_fails(object: &Value, cause: &str, remedy: &str) -> Problem {
    unroutable(object, format!("stock Kruise's script fails on {cause}"), remedy)
}

/// Gains a subset with a fixed name and label, whichever the mode.
pub(crate) fn destination_rule(dr: &Value) -> Result<Value, Problem> {
    let mut written = from_original(dr);
    list_mut(&mut written, "subsets")
        .ok_or_else(|| script_fails(dr, "one without subsets", "add a subset"))?
        .push(json!({"name": CANARY_SUBSET, "labels": {GRAY_LABEL.0: GRAY_LABEL.1}}));
    Ok(written)
}

pub(crate) fn virtual_service(vs: &Value, target: &RouteTarget, split: &Split) -> Result<Value, Problem> {
    let fails = |cause, remedy| script_fails(vs, cause, remedy);
    let mut written = from_original(vs);
    let canary = match target.subsets {
        true => json!({"host": target.service, "subset": CANARY_SUBSET}),
        false => json!({"host": target.canary_service()}),
    };
    if let Split::Matches { matches, modifier } = split {
        let rules = list_mut(&mut written, "http").ok_or_else(|| fails("matches without http rules", "add one"))?;
        for entry in matches {
            let mut rule = json!({"match": [match_entry(entry)], "route": [{"destination": canary}]});
            if let Some(modifier) = modifier {
                modify_headers(&mut rule, modifier);
            }
            rules.insert(0, rule);
        }
        return Ok(written);
    }
    for protocol in PROTOCOLS {
        for rule in list_mut(&mut written, protocol).into_iter().flatten().filter(|rule| rule["match"].is_null()) {
            let route = rule.get_mut("route").and_then(Value::as_array_mut);
            let route = route.ok_or_else(|| fails("a rule with neither match nor route", "give that rule a match"))?;
            let is_service =
                |entry: &&Value| entry["destination"]["host"].text().split('.').next() == Some(&target.service);
            // Once for each time that the rule names the Service.
            for _ in 0..route.iter().filter(is_service).count() {
                divide(route, &canary, u64::from(split.percent()));
            }
        }
    }
    Ok(written)
}

/// Every destination pays for the canary's share, other hosts too, and each is rounded down.
fn divide(route: &mut Vec<Value>, canary: &Value, percent: u64) {
    let (rest, count) = (100 - percent, route.len() as u64);
    for entry in route.iter_mut() {
        let weight = entry["weight"].as_u64().map_or(rest / count, |weight| weight.saturating_mul(rest) / 100);
        entry.set(&["weight"], weight);
    }
    route.push(json!({"destination": canary, "weight": percent}));
}

fn match_entry(wanted: &Match) -> Value {
    let string_match = |condition: &MatchCondition, default: &str| {
        let kind = match condition.r#type.as_str() {
            "RegularExpression" => "regex",
            "Exact" => "exact",
            _ => default,
        };
        json!({kind: condition.value})
    };
    let mut entry = json!({});
    if let Some(path) = &wanted.path {
        entry.set(&["uri"], string_match(path, "prefix"));
    }
    for header in &wanted.headers {
        entry.set(&["headers", &header.name], string_match(header, "exact"));
    }
    for param in &wanted.query_params {
        entry.set(&["queryParams", &param.name], string_match(param, "exact"));
    }
    entry
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(vs: &Value, split: &Split) -> Result<Value, Problem> {
        let (namespace, service, names, home) =
            ("shop".into(), "web".into(), SubsetNames::default(), SubsetNames::default());
        let target = RouteTarget {
            namespace,
            service,
            label: "hash",
            subsets: false,
            original_names: home,
            names,
            ..RouteTarget::default()
        };
        virtual_service(vs, &target, split)
    }

    fn to(host: &str, weight: u32) -> Value {
        json!({"destination": {"host": host}, "weight": weight})
    }

    #[test]
    fn weights_skip_matched_rules_scale_other_hosts_and_start_from_the_snapshot() {
        let vs = json!({"spec": {"http": [
            {"match": [], "route": [to("web", 100)]},
            {"route": [to("web.other", 75), to("cdn", 25)]},
            {"route": [to("web", 50), to("web", 50)]},
        ]}});
        let written = write(&write(&vs, &Split::Weight(50)).unwrap(), &Split::Weight(10)).unwrap();
        let weights = |rule: &Value| rule["route"].items().iter().map(|to| to["weight"].clone()).collect::<Value>();
        let all: Value = written["spec"]["http"].items().iter().map(weights).collect();
        assert_eq!(all, json!([[100], [67, 22, 10], [40, 40, 9, 10]]));
        assert_eq!(restore(&written)["spec"], vs["spec"]);
    }

    #[test]
    fn match_rules_go_on_top_in_reverse_and_a_bare_redirect_fails_a_weight() {
        let vs = json!({"spec": {"http": [{"redirect": {"uri": "/"}}]}});
        let matches = serde_json::from_value(json!([{"path": {"value": "/a"}}, {"headers": [{"name": "b"}]}])).unwrap();
        let written = write(&vs, &Split::Matches { matches, modifier: None }).unwrap();
        let all: Value = written["spec"]["http"].items().iter().map(|rule| rule["match"][0].clone()).collect();
        assert_eq!(all, json!([{"headers": {"b": {"exact": ""}}}, {"uri": {"prefix": "/a"}}, null]));
        assert!(write(&vs, &Split::Weight(10)).is_err());
        assert!(destination_rule(&json!({"spec": {}})).is_err());
    }
}
