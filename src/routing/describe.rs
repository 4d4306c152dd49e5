//! The parts of a VirtualService's rule in words.

use itertools::Itertools;
use serde_json::Value;

use super::string_match::StringMatch;
use crate::api::{Object, selector_text};

/// Any value of a `match`, without JSON's punctuation.
pub(crate) fn value(json: &Value) -> String {
    match json {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(value).join(","),
        Value::Object(_) => selector_text(&json.to_labels()),
        other => other.to_string(),
    }
}

/// Empty if the rule has no conditions.
pub(super) fn matches(rule: &Value) -> String {
    let entries: Vec<String> = rule["match"].items().iter().map(match_entry).collect();
    if entries.iter().any(String::is_empty) { String::new() } else { entries.join(" or ") }
}

fn match_entry(entry: &Value) -> String {
    let mut conditions = Vec::new();
    for (field, json) in entry.fields() {
        let by_name = |lead: &'static str| {
            json.fields().map(move |(name, json)| StringMatch::read(json).describe(&format!("{lead}{name}")))
        };
        match field.as_str() {
            "ignoreUriCase" if *json == true && !entry["uri"].is_null() => conditions.push("any case".to_owned()),
            "name" | "statPrefix" | "ignoreUriCase" => {}
            "uri" => conditions.push(StringMatch::read(json).describe("path")),
            "method" | "scheme" | "authority" => conditions.push(StringMatch::read(json).describe(field)),
            "headers" => conditions.extend(by_name("")),
            "withoutHeaders" => conditions.extend(by_name("not ")),
            "queryParams" => conditions.extend(by_name("?")),
            _ => conditions.push(format!("{field} {}", value(json))),
        }
    }
    conditions.join(" and ")
}

/// What the rule does in place of routing, if anything.
pub(super) fn action(rule: &Value) -> Option<String> {
    if let Some(to) = rule.get("redirect") {
        let scheme = to["scheme"].as_str().map(|scheme| format!("{scheme}://")).unwrap_or_default();
        return Some(format!("redirect to {scheme}{}{}", to["authority"].text(), to["uri"].text()));
    }
    if let Some(to) = rule.get("delegate") {
        let namespace = to["namespace"].as_str().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        return Some(format!("delegate to {namespace}{}", to["name"].text()));
    }
    rule.get("directResponse").map(|response| format!("respond {}", response["status"]))
}

pub(super) fn retries(rule: &Value) -> Option<String> {
    let retries = &rule["retries"];
    if !retries.is_object() {
        return None;
    }
    let attempts = retries["attempts"].as_u64().unwrap_or(0);
    if attempts == 0 {
        return Some("off".into());
    }
    let each = retries["perTryTimeout"].as_str().map(|time| format!(", {time} each")).unwrap_or_default();
    let on = retries["retryOn"].as_str().map(|on| format!(", on {on}")).unwrap_or_default();
    Some(format!("up to {attempts}{each}{on}"))
}
