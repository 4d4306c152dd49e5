//! ANDing a step's `matches` with the conditions of an `http` rule.

use itertools::Itertools;
use serde_json::{Value, json};

use super::string_match::StringMatch;
use super::target::RuleError;
use crate::api::{HeaderModifier, Match, Object};

/// A step's `matches`, checked once for all the rules. A request must meet every condition of any one entry.
pub(super) struct StepMatches<'a>(Vec<Vec<StepCondition<'a>>>);

struct StepCondition<'a> {
    /// `uri`, `headers` or `queryParams`.
    field: &'static str,
    /// Of the header or parameter.
    name: &'a str,
    value: StringMatch<'a>,
}

impl<'a> StepMatches<'a> {
    pub(super) fn new(matches: &'a [Match]) -> Result<StepMatches<'a>, RuleError> {
        let mut entries = Vec::new();
        for entry in matches {
            let fields =
                [("uri", entry.path.as_slice()), ("headers", &entry.headers), ("queryParams", &entry.query_params)];
            let mut conditions = Vec::new();
            for (field, given) in fields {
                for condition in given {
                    let value = StringMatch::of_step(condition, field == "uri")?;
                    conditions.push(StepCondition { field, name: &condition.name, value });
                }
            }
            entries.push(conditions);
        }
        Ok(StepMatches(entries))
    }

    /// The `match` of a rule's copy. Empty if no request can meet both the rule and the step.
    pub(super) fn and_rule(&self, rule: &Value) -> Result<Vec<Value>, RuleError> {
        let everything = [json!({})];
        let rule_entries = match rule["match"].items() {
            [] => &everything,
            entries => entries,
        };
        let mut joined = Vec::new();

        for rule_entry in rule_entries {
            for conditions in &self.0 {
                joined.extend(and_entry(rule_entry.clone(), conditions)?);
            }
        }
        Ok(joined.into_iter().unique().collect())
    }
}

/// An entry of a rule's `match` with the step's conditions added; `None` if they contradict it.
fn and_entry(mut entry: Value, conditions: &[StepCondition]) -> Result<Option<Value>, RuleError> {
    for &StepCondition { field, name, value } in conditions {
        if field == "uri" {
            // The flag would loosen the step's path too, so it is worked into the match.
            let ignores_case = entry.unset(&["ignoreUriCase"]).is_some_and(|flag| flag == true);
            let Some(both) = and_uri(StringMatch::read(&entry["uri"]), ignores_case, value)? else { return Ok(None) };
            entry.set(&["uri"], both);
            continue;
        }
        if field == "headers" && excludes_header(&entry, name, value)? {
            return Ok(None);
        }
        let key = if field == "headers" { header_key(&entry[field], name) } else { name.to_owned() };
        let Some(both) = StringMatch::read(&entry[field][&key]).and(value, &format!("{field}.{key}"))? else {
            return Ok(None);
        };
        entry.set(&[field, &key], both.json());
    }
    Ok(Some(entry))
}

/// The key under which a map holds a header, whose case does not count.
fn header_key(map: &Value, name: &str) -> String {
    let mut keys = map.fields().map(|(key, _)| key);
    keys.find(|key| key.eq_ignore_ascii_case(name)).cloned().unwrap_or_else(|| name.to_ascii_lowercase())
}

/// Whether the entry's `withoutHeaders` rules out every request that has such a header.
fn excludes_header(entry: &Value, name: &str, value: StringMatch) -> Result<bool, RuleError> {
    let without = &entry["withoutHeaders"];
    let Some(excluded) = without.get(header_key(without, name)) else { return Ok(false) };
    match (StringMatch::read(excluded), value) {
        (StringMatch::Present | StringMatch::Regex("*"), _) => Ok(true),
        (excluded, StringMatch::Exact(value)) => excluded.accepts(value),
        (excluded, value) => Ok(excluded == value),
    }
}

/// Like [`StringMatch::and`], for a rule whose own path may ignore case.
fn and_uri(rule: StringMatch, ignores_case: bool, step: StringMatch) -> Result<Option<Value>, RuleError> {
    let rule_is_prefix = matches!(rule, StringMatch::Prefix(_));
    let rule_is_literal = rule_is_prefix || matches!(rule, StringMatch::Exact(_));
    if !ignores_case || !rule_is_literal || rule.accepts_all("uri") {
        return Ok(rule.and(step, "uri")?.map(StringMatch::json));
    }
    let rule_path = rule.literal_prefix();
    let in_any_case = |text: &str| format!("(?i:{}){}", regex::escape(text), if rule_is_prefix { ".*" } else { "" });
    if let StringMatch::Prefix(prefix) = step
        && (prefix.len() < rule_path.len() || !rule_is_prefix)
    {
        // The step fixes the case of the path's beginning, and the rest may have any.
        let Some(rest) = strip_prefix_ignoring_case(rule_path, prefix) else { return Ok(None) };
        return Ok(Some(StringMatch::Regex(&(regex::escape(prefix) + &in_any_case(rest))).json()));
    }
    if rule_is_prefix && strip_prefix_ignoring_case(step.literal_prefix(), rule_path).is_some() {
        return Ok(Some(step.json()));
    }
    if let StringMatch::Prefix(_) = step {
        return Ok(None);
    }
    Ok(StringMatch::Regex(&in_any_case(rule_path)).and(step, "uri")?.map(StringMatch::json))
}

fn strip_prefix_ignoring_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// Joins the step's `requestHeaderModifier` with a rule's own headers. Where both set one, the step wins.
pub(crate) fn modify_headers(rule: &mut Value, modifier: &HeaderModifier) {
    for (verb, headers) in [("set", &modifier.set), ("add", &modifier.add)] {
        for header in headers {
            let existing = &rule["headers"]["request"][verb];
            let key = header_key(existing, &header.name);
            let value = match existing[&key].as_str() {
                Some(earlier) if verb == "add" => format!("{earlier},{}", header.value),
                _ => header.value.clone(),
            };
            rule.set(&["headers", "request", verb, &key], value);
        }
    }
    for name in &modifier.remove {
        let mut removed = rule["headers"]["request"]["remove"].items().to_vec();
        if !removed.iter().any(|existing| existing.text().eq_ignore_ascii_case(name)) {
            removed.push(name.as_str().into());
            rule.set(&["headers", "request", "remove"], removed);
        }
    }
}
