//! How istiod joins the rules of a delegate with the rule that delegates to it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::match_conditions::match_entries;
use super::read::matches_all;
use super::string_match::StringMatch;
use super::virtual_service::is_copy;
use crate::api::Object;

/// The fields of a `match` entry that hold a test for each name.
const BY_NAME: [&str; 3] = ["headers", "withoutHeaders", "queryParams"];

pub(crate) fn is_delegate(vs: &Value) -> bool {
    vs["spec"]["hosts"].items().is_empty()
}

/// The namespace and name of the VirtualService that a rule of `parent` delegates to.
pub(crate) fn named_by<'a>(parent: &'a Value, rule: &'a Value) -> Option<(&'a str, &'a str)> {
    let to = &rule["delegate"];
    Some((to["namespace"].as_str().unwrap_or(parent.namespace()), to["name"].as_str()?))
}

/// The VirtualService among `known` that a rule of `parent` delegates to.
pub(crate) fn find<'a>(parent: &Value, rule: &Value, known: &[&'a Value]) -> Option<&'a Value> {
    let named = named_by(parent, rule)?;
    known.iter().copied().find(|vs| (vs.namespace(), vs.name()) == named)
}

/// Each rule among `known` that delegates to `vs`, after the VirtualService that it is in.
pub(crate) fn parents<'a>(vs: &Value, known: &[&'a Value]) -> Vec<(&'a Value, &'a Value)> {
    if !is_delegate(vs) {
        return Vec::new();
    }
    let rules = known.iter().flat_map(|parent| parent["spec"]["http"].items().iter().map(move |rule| (*parent, rule)));
    rules.filter(|(parent, rule)| named_by(parent, rule) == Some((vs.namespace(), vs.name()))).collect()
}

/// The `match` entries of the user's rules, each after its rule. Those of the `known` delegates stand for their parents'.
pub(crate) fn entries<'a>(vs: &'a Value, protocol: &str, known: &[&Value]) -> Vec<(&'a Value, Value)> {
    let mut entries = Vec::new();
    for rule in vs["spec"][protocol].items().iter().filter(|rule| !is_copy(rule)) {
        let Some(child) = find(vs, rule, known) else {
            entries.extend(match_entries(rule).iter().map(|entry| (rule, entry.clone())));
            if matches_all(rule) && !rule["delegate"].is_object() {
                break;
            }
            continue;
        };
        let own = child["spec"]["http"].items().iter().filter(|own| !is_copy(own));
        entries.extend(own.flat_map(|own| merged_match(rule, own)).map(|entry| (rule, entry)));
    }
    entries
}

/// The `match` that a delegate's rule has under a parent's. Empty if istiod drops the rule.
pub(crate) fn merged_match(parent: &Value, rule: &Value) -> Vec<Value> {
    match_entries(parent).iter().flat_map(|parent_entry| merged_under(parent_entry, parent, rule)).collect()
}

/// The part of [`merged_match`] that comes of one of the parent's entries.
pub(super) fn merged_under(parent_entry: &Value, parent: &Value, rule: &Value) -> Vec<Value> {
    let (parent_entries, entries) = (parent["match"].items(), rule["match"].items());
    if parent_entries.is_empty() {
        return match_entries(rule).to_vec();
    }
    if entries.is_empty() {
        return vec![parent_entry.clone()];
    }
    if !entries.iter().all(|entry| parent_entries.iter().any(|parent_entry| conflict(parent_entry, entry).is_none())) {
        return Vec::new();
    }
    let within = entries.iter().filter(|entry| conflict(parent_entry, entry).is_none());
    within.map(|entry| merge(parent_entry, entry)).collect()
}

fn merge(parent: &Value, entry: &Value) -> Value {
    let mut merged = parent.clone();
    for (field, value) in entry.fields() {
        if BY_NAME.contains(&field.as_str()) || field == "sourceLabels" {
            value.fields().for_each(|(name, test)| merged.set(&[field, name], test.clone()));
        } else {
            merged.set(&[field], value.clone());
        }
    }
    merged
}

/// The field for which istiod does not take a delegate's `match` entry to be within its parent's.
pub(crate) fn conflict(parent: &Value, entry: &Value) -> Option<&'static str> {
    let narrows = |parent: &Value, own: &Value| match (StringMatch::read(parent), StringMatch::read(own)) {
        _ if parent.is_null() || own.is_null() => true,
        (StringMatch::Prefix(prefix), StringMatch::Prefix(text) | StringMatch::Exact(text)) => {
            !prefix.is_empty() && text.starts_with(prefix)
        }
        (StringMatch::Exact(exact), StringMatch::Exact(text)) => !exact.is_empty() && text == exact,
        _ => false,
    };
    let agree = |parent: &Value, own: &Value| parent.is_null() || own.is_null() || parent == own;
    let is_within = |field: &&str| {
        let (parent, own) = (&parent[field], &entry[field]);
        match *field {
            "ignoreUriCase" => (*parent == true) == (*own == true),
            "port" => agree(parent, own) || *parent == 0 || *own == 0,
            "sourceNamespace" => parent.text().is_empty() || parent == own,
            "sourceLabels" => own.fields().all(|(key, value)| agree(&parent[key], value)),
            "gateways" => parent.items().is_empty() || gateway_names(own).is_subset(&gateway_names(parent)),
            _ if BY_NAME.contains(field) => own.fields().all(|(name, test)| narrows(&parent[name], test)),
            _ => narrows(parent, own),
        }
    };
    let others = ["uri", "scheme", "method", "authority", "port", "sourceNamespace", "sourceLabels", "gateways"];
    others.into_iter().chain(BY_NAME).chain(["ignoreUriCase"]).find(|field| !is_within(field))
}

/// Without their namespaces, which may be written in several ways or not at all.
fn gateway_names(list: &Value) -> BTreeSet<&str> {
    list.items().iter().filter_map(|gateway| gateway.text().rsplit('/').next()?.split('.').next()).collect()
}
