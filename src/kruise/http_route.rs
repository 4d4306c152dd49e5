//! The share that an HTTPRoute of the Gateway API gives the canary.

use serde_json::Value;

use crate::api::{Object, condition_text};
use crate::routing::Routed;

/// `None` if no rule leads to either Service.
pub(super) fn routed(route: &Value, service: &str, canary_service: &str) -> Option<Routed> {
    let (mut percents, mut matches) = (Vec::new(), Vec::new());
    for rule in route["spec"]["rules"].items() {
        let stable = weight(route, rule, service);
        let canary = weight(route, rule, canary_service).unwrap_or(0.0);
        let total = stable.unwrap_or(0.0) + canary;
        let when = matches_text(rule);
        if stable.is_none() && canary > 0.0 && !when.is_empty() {
            matches.push(when);
        } else if total > 0.0 {
            percents.push(100.0 * canary / total);
        }
    }
    Routed::of(&percents, matches)
}

/// `None` if the rule does not name the Service.
fn weight(route: &Value, rule: &Value, service: &str) -> Option<f64> {
    let backends = rule["backendRefs"].items().iter().filter(|to| {
        to["name"] == service
            && matches!(to["kind"].text(), "" | "Service")
            && to["namespace"].as_str().is_none_or(|namespace| namespace == route.namespace())
    });
    backends.map(|to| to["weight"].as_f64().unwrap_or(1.0).max(0.0)).reduce(|sum, one| sum + one)
}

/// The requests that a rule takes; empty if it takes all.
fn matches_text(rule: &Value) -> String {
    let entries: Vec<_> = rule["matches"].items().iter().map(entry_text).collect();
    if entries.iter().any(String::is_empty) { String::new() } else { entries.join(" or ") }
}

fn entry_text(entry: &Value) -> String {
    let text =
        |subject: &str, condition: &Value| condition_text(subject, condition["type"].text(), condition["value"].text());
    let mut conditions = Vec::new();
    // The API server gives every match a path, by default the prefix `/`.
    if let Some(path) = entry.get("path").filter(|path| path["value"] != "/" || path["type"] == "Exact") {
        conditions.push(text("path", path));
    }
    conditions.extend(entry["headers"].items().iter().map(|header| text(header["name"].text(), header)));
    conditions
        .extend(entry["queryParams"].items().iter().map(|param| text(&format!("?{}", param["name"].text()), param)));
    conditions.extend(entry["method"].as_str().map(|method| format!("method={method}")));
    conditions.join(" and ")
}
