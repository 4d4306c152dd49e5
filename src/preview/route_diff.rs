//! The change to a release's routes as a diff with one line for each rule, subset or selector.

use itertools::Itertools;
use serde_json::Value;
use similar::{Algorithm, ChangeTag};

use crate::api::{Kind, Object, selector_text};
use crate::release::{Routes, Snapshot, percent_text};
use crate::routing::{Destination, RouteTarget, Rule, read};

/// Shares come first, so that a narrow screen cuts off the conditions and not them.
fn rule_line(rule: Rule, target: &RouteTarget) -> String {
    let destination = |to: &Destination| {
        let share = percent_text(to.share);
        match &to.subset {
            Some(subset) if to.side.is_some() && target.subsets => format!("{share} {subset}"),
            Some(subset) => format!("{share} {}/{subset}", to.host),
            None => format!("{share} {}", to.host),
        }
    };
    let to = rule.action.unwrap_or_else(|| rule.destinations.iter().map(destination).join(", "));
    let name = rule.name.map(|name| format!(" {name}")).unwrap_or_default();
    let when = if rule.matches.is_empty() { String::new() } else { format!(" if {}", rule.matches) };
    let retries = rule.retries.map(|retries| format!("; retries {retries}")).unwrap_or_default();
    format!("{to}  ({}{name}{when}{retries})", rule.protocol)
}

/// Each object's heading and lines.
fn summary(snapshot: &Snapshot, target: &RouteTarget) -> Vec<(String, Vec<String>)> {
    let selection = |labels: &Value| match labels.to_labels() {
        labels if labels.is_empty() => "every pod".to_owned(),
        labels => selector_text(&labels),
    };
    let mut objects = Vec::new();
    for vs in &snapshot.virtual_services {
        let rules = read::rules(vs, target).into_iter().map(|rule| rule_line(rule, target));
        objects.push((format!("{} {}", Kind::VirtualService, vs.name()), rules.collect()));
    }
    for dr in &snapshot.destination_rules {
        let line = |subset: &Value| format!("subset {}: {}", subset["name"].text(), selection(&subset["labels"]));
        let subsets = dr["spec"]["subsets"].items().iter().map(line);
        objects.push((format!("{} {}", Kind::DestinationRule, dr.name()), subsets.collect()));
    }
    for (name, service) in
        [(target.service.clone(), &snapshot.service), (target.canary_service(), &snapshot.canary_service)]
    {
        let selector = service.iter().map(|service| format!("selects {}", selection(&service["spec"]["selector"])));
        objects.push((format!("{} {name}", Kind::Service), selector.collect()));
    }
    objects
}

/// Only what changes, under the name of its object.
pub(crate) fn diff(before: &Snapshot, after: &Snapshot) -> Vec<String> {
    let routes = Routes::of(&before.rollout);
    let Ok(target) = routes.target(&[]) else { return Vec::new() };
    let mut lines = Vec::new();
    for ((heading, old), (_, new)) in summary(before, &target).into_iter().zip(summary(after, &target)) {
        if old != new {
            lines.push(heading);
        }
        for op in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
            lines.extend(op.iter_changes(&old, &new).filter_map(|change| match change.tag() {
                ChangeTag::Equal => None,
                ChangeTag::Delete => Some(format!("- {}", change.value())),
                ChangeTag::Insert => Some(format!("+ {}", change.value())),
            }));
        }
    }
    lines
}
