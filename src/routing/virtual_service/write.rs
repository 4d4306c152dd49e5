//! Writing a step into a VirtualService, and taking it out again.

use std::collections::BTreeSet;

use serde_json::Value;

use super::edit_record::{EditRecord, RuleEdit};
use super::route::{self, UserSides};
use super::rules::{PROTOCOLS, all_rules, is_copy, is_released, route_entries, rule_field};
use crate::api::{Object, STABLE_SUBSET, Side, keys, list_mut, put};
use crate::problem::{ObjectName, Problem};
use crate::routing::match_step::MatchStep;
use crate::routing::record::digest;
use crate::routing::target::{RouteTarget, RuleError, Split, host_of, subset_of, unroutable};
use crate::routing::{record, retries};

/// What the API server allows for all the annotations of an object.
const ANNOTATION_BYTES: usize = 256 * 1024;

/// A problem names at most this many of the hosts that a VirtualService routes to.
pub(crate) const HOSTS_LISTED: usize = 10;

/// The VirtualService with the release's share of each rule divided as `split` says.
///
/// A match step looks among the `known` VirtualServices for its parents, and for those that share a gateway with it.
pub(crate) fn write(vs: &Value, known: &[&Value], target: &RouteTarget, split: &Split) -> Result<Value, Problem> {
    let written = draft(vs, known, target, split)?;
    fits(&written)?;
    Ok(written)
}

/// Refuses a written VirtualService whose annotations the API server would not take.
pub(crate) fn fits(vs: &Value) -> Result<(), Problem> {
    let bytes: usize = vs["metadata"]["annotations"].fields().map(|(key, value)| key.len() + value.text().len()).sum();
    if bytes <= ANNOTATION_BYTES || vs.annotation(keys::ROUTES).is_none() {
        return Ok(());
    }
    if let Some(problem) = too_many_rules(vs) {
        return Err(problem);
    }
    let cause = "its annotations, with the record of the release's edits, would pass 256 KiB";
    Err(unroutable(vs, cause, "apply it with --server-side, or split it into delegates"))
}

/// The problem with a written VirtualService whose record alone is too large.
pub(crate) fn too_many_rules(vs: &Value) -> Option<Problem> {
    if vs.annotation(keys::ROUTES)?.len() <= ANNOTATION_BYTES {
        return None;
    }
    let cause = "the release has so many rules in it that the record of its edits would pass 256 KiB";
    Some(unroutable(vs, cause, "split it into delegates"))
}

/// Like [`write`], whether or not it [`fits`].
pub(crate) fn draft(stored: &Value, known: &[&Value], target: &RouteTarget, split: &Split) -> Result<Value, Problem> {
    let name = ObjectName::from(stored);
    let (names, original) = (&target.names, &target.original_names);
    if target.subsets && (names.stable == original.canary || names.canary == original.stable) {
        let cause = "one side cannot take the subset name that the other began the release with";
        return Err(unroutable(name, cause, "choose a name that is not in use"));
    }
    let mut vs = restore(stored);
    // Edits of ours may have outlived their record.
    undo_edits(&mut vs, target, None);
    if !all_rules(&vs).any(|rule| is_released(rule, target) || rule["delegate"].is_object()) {
        return Err(no_destination(&vs, target));
    }
    let step = match split {
        Split::Weight(_) => None,
        Split::Matches { matches, modifier } => {
            Some(MatchStep::new(matches, modifier.as_ref(), stored, known).map_err(|error| error.on(&name))?)
        }
    };
    let mut record = EditRecord::new(target, split, UserSides::named_in(route_entries(&vs), target));
    for protocol in PROTOCOLS {
        let Some(rules) = list_mut(&mut vs, protocol) else { continue };
        for (index, mut rule) in std::mem::take(rules).into_iter().enumerate() {
            if is_released(&rule, target) {
                let copies = edit_rule(&mut rule, protocol, target, step.as_ref(), &mut record)
                    .map_err(|error| error.on(&name).at(rule_field(protocol, index, &rule)))?;
                rules.extend(copies);
            }
            rules.push(rule);
        }
    }
    record.spec_digest = digest(&vs["spec"]);
    record::store(&mut vs, keys::ROUTES, &record);
    Ok(vs)
}

/// Writes the step into one rule, and into the record. Returns the copies that go right above it in a match step.
fn edit_rule(
    rule: &mut Value,
    protocol: &str,
    target: &RouteTarget,
    step: Option<&MatchStep>,
    record: &mut EditRecord,
) -> Result<Vec<Value>, RuleError> {
    let (divided, route_edit) = route::divide(rule["route"].items(), target, u64::from(record.split.percent()))?;
    let mut edit = RuleEdit { route: route_edit, retries: None };
    let mut copies = Vec::new();
    if protocol == "http" {
        if let Some(step) = step {
            copies = canary_copies(rule, target, step)?;
        }
        let retries = retries::during_release(&rule["retries"], target.retries);
        for copy in &mut copies {
            put(copy, &["retries"], retries.clone());
            record.add_copy(copy);
        }
        if retries != rule["retries"] {
            edit.retries = Some([rule["retries"].clone(), retries.clone()]);
        }
        put(rule, &["retries"], retries);
    }
    rule.set(&["route"], divided);
    record.add_rule(protocol, rule, edit);
    Ok(copies)
}

/// The copies of `rule` that send the step's matches to the canary, if they would send any request there.
fn canary_copies(rule: &Value, target: &RouteTarget, step: &MatchStep) -> Result<Vec<Value>, RuleError> {
    let (mut route, _) = route::divide(rule["route"].items(), target, 100)?;
    route.retain(|entry| target.side_of(entry) != Some(Side::Stable));
    if !route.iter().any(|entry| target.side_of(entry).is_some()) {
        return Ok(Vec::new());
    }
    step.copies(rule, route)
}

/// The problem with a VirtualService that routes to neither side.
pub(crate) fn no_destination(vs: &Value, target: &RouteTarget) -> Problem {
    let RouteTarget { service, namespace, original_names, .. } = target;
    let to_service = route_entries(vs).filter(|entry| target.service_of(host_of(entry)).is_some());
    let subsets: BTreeSet<_> = to_service.map(subset_of).collect();
    if !subsets.is_empty() {
        let noun = if subsets.len() == 1 { "subset" } else { "subsets" };
        let cause = format!(
            "it routes to {noun} {} of {service}, but the Rollout expects subset {}",
            short_list(subsets),
            original_names.stable
        );
        let remedy = format!("set {STABLE_SUBSET} to the subset that serves stable traffic");
        return unroutable(vs, cause, remedy);
    }
    let mut hosts = short_list(route_entries(vs).map(host_of).collect());
    if hosts.is_empty() {
        hosts = "none".into();
    }
    let cause = format!("no destination is Service {service} (its hosts: {hosts})");
    let remedy = format!(
        "route to {service} or {service}.{namespace}.svc.cluster.local, with no subset or the one in \
         {STABLE_SUBSET}, or name another VirtualService (for a delegate, the one that holds the routes)"
    );
    unroutable(vs, cause, remedy)
}

fn short_list(names: BTreeSet<&str>) -> String {
    let mut names = Vec::from_iter(names);
    if names.len() > HOSTS_LISTED {
        names.truncate(HOSTS_LISTED);
        names.push("and more");
    }
    names.join(", ")
}

/// The VirtualService without our edits, and with everyone else's.
pub(crate) fn restore(vs: &Value) -> Value {
    let mut vs = vs.clone();
    if let Some(record) = EditRecord::load(&vs) {
        undo_edits(&mut vs, &record.target, Some(&record));
    } else if let Some(rules) = list_mut(&mut vs, "http") {
        rules.retain(|rule| !is_copy(rule));
    }
    vs.annotate(keys::ROUTES, None);
    vs
}

/// Without a record, it only removes the destinations that the release made.
pub(super) fn undo_edits(vs: &mut Value, target: &RouteTarget, record: Option<&EditRecord>) {
    let user_sides = record.map_or(UserSides::UNKNOWN, |record| record.user_sides);
    for protocol in PROTOCOLS {
        let Some(rules) = list_mut(vs, protocol) else { continue };
        let mut edits = vec![None; rules.len()];
        if let Some(record) = record {
            rules.retain(|rule| !record.is_added_rule(rule, target));
            edits = record.edits_of(protocol, rules, target);
        }
        for (rule, edit) in rules.iter_mut().zip(edits) {
            if !is_released(rule, target) {
                continue;
            }
            let route = route::restore(rule["route"].items(), target, user_sides, edit.map(|edit| &edit.route));
            rule.set(&["route"], route);
            if let Some([original, written]) = edit.and_then(|edit| edit.retries.as_ref())
                && rule["retries"] == *written
            {
                put(rule, &["retries"], original.clone());
            }
        }
    }
}
