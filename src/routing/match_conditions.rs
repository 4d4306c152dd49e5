//! ANDing a step's `matches` with the conditions of an `http` rule.

use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::{Value, json};

use super::string_match::{PATH_HEADER, StringMatch};
use super::target::RuleError;
use crate::api::{Match, Object};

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
    ///
    /// With `keeps_uri`, each entry's `uri` stays as it is, and the step's path is tested as a header.
    pub(super) fn and_entries(&self, rule_entries: &[Value], keeps_uri: bool) -> Result<Vec<Value>, RuleError> {
        let mut joined = Vec::new();
        for rule_entry in rule_entries {
            for conditions in &self.0 {
                joined.extend(and_entry(rule_entry.clone(), conditions, keeps_uri)?);
            }
        }
        Ok(joined.into_iter().unique().collect())
    }
}

/// The entries of a rule's `match`. A rule without any is like one with an empty entry.
pub(crate) fn match_entries(rule: &Value) -> &[Value] {
    static EVERYTHING: LazyLock<[Value; 1]> = LazyLock::new(|| [json!({})]);
    match rule["match"].items() {
        [] => &*EVERYTHING,
        entries => entries,
    }
}

/// An entry of a rule's `match` with the step's conditions added; `None` if they contradict it.
fn and_entry(mut entry: Value, conditions: &[StepCondition], keeps_uri: bool) -> Result<Option<Value>, RuleError> {
    for &StepCondition { field, name, value } in conditions {
        if field == "uri" {
            let Some(narrowed) = and_path(entry, value, keeps_uri)? else { return Ok(None) };
            entry = narrowed;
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

fn and_path(mut entry: Value, path: StringMatch, keeps_uri: bool) -> Result<Option<Value>, RuleError> {
    match and_uri(StringMatch::read(&entry["uri"]), entry["ignoreUriCase"] == true, path) {
        Ok(None) => return Ok(None),
        both if !keeps_uri => {
            // The flag would loosen the step's path too, so it was worked into the match.
            entry.unset(&["ignoreUriCase"]);
            entry.set(&["uri"], both?);
        }
        Ok(Some(both)) if both == entry["uri"] && entry["ignoreUriCase"] != true => {}
        _ if path.accepts_all("uri") => {}
        _ => {
            let (own, step) = (&entry["headers"][PATH_HEADER], path.on_path_header(false)?);
            let Some(both) = StringMatch::read(own).and(StringMatch::read(&step), PATH_HEADER)? else {
                return Ok(None);
            };
            let both = both.json();
            entry.set(&["headers", PATH_HEADER], both);
        }
    }
    Ok(Some(entry))
}

/// The key under which a map holds a header, whose case does not count.
pub(super) fn header_key(map: &Value, name: &str) -> String {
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
