//! Keeping a match step's copy from the requests of other VirtualServices on the same gateway.
//!
//! A gateway joins the rules of all VirtualServices for a host, the oldest first, and moves those that take everything
//! to the end. The copy of such a rule has conditions and is not moved. So it must leave out, with `withoutHeaders`,
//! whatever the rules that come between the two would take.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::{Value, json};

use super::delegate;
use super::gateways::{self, MESH};
use super::match_conditions::{header_key, match_entries};
use super::string_match::{PATH_HEADER, StringMatch};
use super::target::RuleError;
use crate::api::{Object, re2};

/// The most entries that one entry of a copy may become.
const MOST_ENTRIES: usize = 32;

/// A header, and as JSON the test that it must fail.
type Exclusion = (String, String);

/// Whether a gateway moves a `match` entry to the end.
pub(crate) fn is_catch_all(entry: &Value) -> bool {
    let uri = StringMatch::read(&entry["uri"]);
    let tests = ["headers", "withoutHeaders", "queryParams", "method", "scheme", "authority"];
    matches!(uri, StringMatch::Present | StringMatch::Prefix("/") | StringMatch::Regex(".*"))
        && tests.iter().all(|field| entry[field].fields().next().is_none())
}

/// Sorts VirtualServices as a gateway does. One that is not created yet will be the newest.
pub(crate) fn merge_order(vs: &Value) -> (bool, bool, Option<&str>, &str, &str) {
    let created = vs["metadata"]["creationTimestamp"].as_str();
    (is_exported_to_all(vs), created.is_none(), created, vs.name(), vs.namespace())
}

fn is_exported_to_all(vs: &Value) -> bool {
    let exported_to = vs["spec"]["exportTo"].items();
    exported_to.is_empty() || exported_to.contains(&json!("*"))
}

/// The other VirtualServices whose rules a gateway merges with those of `vs`.
pub(crate) fn merged_with<'a>(vs: &Value, gateway: &str, known: &[&'a Value]) -> Vec<&'a Value> {
    let is_on_gateway = |other: &Value| {
        let mut entries = other["spec"]["http"].items().iter().flat_map(match_entries);
        entries.any(|entry| gateways::of_entry(other, entry).iter().any(|it| it == gateway))
    };
    let is_merged = |other: &&Value| {
        (other.namespace(), other.name()) != (vs.namespace(), vs.name())
            && gateways::share_a_host(vs, other)
            && is_on_gateway(other)
    };
    known.iter().copied().filter(|_| gateway != MESH).filter(is_merged).collect()
}

/// A `match` entry that a gateway tries after a copy, but before the rule that the copy was made from.
#[derive(Clone)]
struct EntryBetween<'a> {
    entry: Value,
    /// The VirtualService that has the entry.
    vs: &'a Value,
    /// The one that has the copy.
    root: &'a Value,
}

/// What becomes of `entries` of a copy.
///
/// `bound` has every gateway that they apply to, each with the VirtualServices in which the original takes everything:
/// its own, or the parents of a delegate.
pub(super) fn leave_out_others(
    entries: Vec<Value>,
    bound: &BTreeMap<String, Vec<&Value>>,
    known: &[&Value],
) -> Result<Vec<Value>, RuleError> {
    let mut taken = Vec::new();
    for (gateway, roots) in bound {
        taken.push(roots.iter().flat_map(|root| entries_between(root, gateway, known)).collect_vec());
    }
    if taken.iter().all(Vec::is_empty) {
        return Ok(entries);
    }
    let mut narrowed = Vec::new();
    for entry in entries {
        // Naming gateways would turn off the conditions on the caller.
        if gateways::tests_caller(&entry) {
            narrowed.extend(without(&entry, &taken.concat())?);
            continue;
        }
        let by_gateway: Vec<_> = taken.iter().map(|taken| without(&entry, taken)).try_collect()?;
        for variant in by_gateway.iter().flatten().unique() {
            let applies_to = bound.keys().zip(&by_gateway).filter(|(_, variants)| variants.contains(variant));
            let applies_to = applies_to.map(|(gateway, _)| gateway.as_str()).collect_vec();
            let mut variant = variant.clone();
            if applies_to.len() < bound.len() {
                variant.set(&["gateways"], applies_to);
            }
            narrowed.push(variant);
        }
    }
    Ok(narrowed)
}

fn entries_between<'a>(root: &'a Value, gateway: &str, known: &[&'a Value]) -> Vec<EntryBetween<'a>> {
    let mut taken = Vec::new();
    for other in merged_with(root, gateway, known) {
        let is_earlier = merge_order(other) < merge_order(root);
        // Manifests do not say which will be created first.
        let is_surely_earlier = is_earlier && other["metadata"]["creationTimestamp"].is_string();
        // What a delegate takes is not known from a rule that hands it everything.
        let hides_delegate =
            |rule: &Value| rule["delegate"].is_object() && delegate::find(other, rule, known).is_none();
        for (rule, entry) in delegate::entries(other, "http", known) {
            if (is_catch_all(&entry) && hides_delegate(rule))
                || !gateways::of_entry(other, &entry).iter().any(|it| it == gateway)
            {
                continue;
            }
            // An earlier VirtualService's other rules come before the copy, and a later one's catch-all after all.
            if is_catch_all(&entry) == is_surely_earlier {
                taken.push(EntryBetween { entry, vs: other, root });
            }
        }
    }
    taken
}

/// Entries for the requests that meet `entry` and none of `taken`.
fn without(entry: &Value, taken: &[EntryBetween]) -> Result<Vec<Value>, RuleError> {
    let taken = taken.iter().filter(|other| may_overlap(entry, &other.entry)).collect_vec();
    let Some(first) = taken.first() else { return Ok(vec![entry.clone()]) };
    let refused = |other: &EntryBetween| RuleError {
        cause: format!(
            "a gateway merges it with VirtualService {}/{}, whose requests the step's copy of it would take",
            other.vs.namespace(),
            other.vs.name()
        ),
        remedy: "let the step match on a path that only this rule serves, or put both in one VirtualService",
    };
    // A request escapes an entry by failing any one of its conditions, so there is a choice for each.
    let mut choices = vec![BTreeSet::<Exclusion>::new()];
    for other in &taken {
        let conditions = conditions(other).ok_or_else(|| refused(other))?;
        let extended = choices.iter().cartesian_product(&conditions).map(|(choice, it)| choice | &[it.clone()].into());
        let extended = extended.unique().collect_vec();
        let is_needed = |choice: &&BTreeSet<_>| !extended.iter().any(|it| it != *choice && it.is_subset(choice));
        choices = extended.iter().filter(is_needed).cloned().collect();
        if choices.len() > MOST_ENTRIES {
            return Err(refused(other));
        }
    }
    choices.iter().map(|choice| excluding(entry, choice).ok_or_else(|| refused(first))).collect()
}

/// False only if the ports or the paths show that no request meets both.
fn may_overlap(entry: &Value, other: &Value) -> bool {
    if entry["port"].as_u64().zip(other["port"].as_u64()).is_some_and(|(one, other)| one != other) {
        return false;
    }
    let paths = [&entry["uri"], &entry["headers"][PATH_HEADER]].map(|test| StringMatch::read(test).literal_prefix());
    let other_path = StringMatch::read(&other["uri"]).literal_prefix().to_ascii_lowercase();
    paths.map(str::to_ascii_lowercase).iter().all(|path| path.starts_with(&other_path) || other_path.starts_with(path))
}

/// The entry's conditions, each as a test of a header. `None` if it has conditions, but none that can be put so.
fn conditions(EntryBetween { entry, vs, root }: &EntryBetween) -> Option<Vec<Exclusion>> {
    let mut tests = Vec::new();
    for (field, test) in entry.fields() {
        match field.as_str() {
            "uri" if StringMatch::read(test).accepts_all("uri") => {}
            "uri" => {
                let ignores_case = entry["ignoreUriCase"] == true;
                tests.push((PATH_HEADER.to_owned(), StringMatch::read(test).on_path_header(ignores_case).ok()?));
            }
            "method" | "scheme" | "authority" => tests.push((format!(":{field}"), test.clone())),
            "headers" => {
                for (name, test) in test.fields().filter(|(name, _)| !name.starts_with('@')) {
                    // `withoutHeaders` tests a missing header as an empty one, unless it tests for presence.
                    let test = if StringMatch::read(test).accepts_all(name) { json!({}) } else { test.clone() };
                    tests.push((name.to_ascii_lowercase(), test));
                }
            }
            // Without these, more is left out than need be. Those requests stay on stable, which does no harm.
            _ => {}
        }
    }
    let is_for_some = !entry["port"].is_null() || gateways::tests_caller(entry);
    if tests.is_empty() && (is_for_some || !is_catch_all(entry)) {
        return None;
    }
    let hosts = gateways::hosts(vs);
    if !gateways::hosts(root).iter().all(|own| hosts.iter().any(|host| gateways::covers(host, own))) {
        let hosts = hosts.iter().map(|host| regex::escape(host).replace(r"\*", ".*")).join("|");
        tests.push((":authority".to_owned(), json!({"regex": format!("(?i:{hosts})(?::[0-9]+)?")})));
    }
    Some(tests.into_iter().map(|(name, test)| (name, test.to_string())).collect())
}

/// The entry with the exclusions in its `withoutHeaders`, which has room for one test of each header.
fn excluding(entry: &Value, exclusions: &BTreeSet<Exclusion>) -> Option<Value> {
    let mut by_header = BTreeMap::<_, Vec<Value>>::new();
    for (name, test) in exclusions {
        by_header.entry(name).or_default().push(test.parse().ok()?);
    }
    let mut entry = entry.clone();
    for (name, tests) in by_header {
        let key = header_key(&entry["withoutHeaders"], name);
        let test = if let Some(any) = tests.iter().find(|test| StringMatch::read(test) == StringMatch::Present) {
            any.clone()
        } else if let [only] = tests.as_slice() {
            only.clone()
        } else {
            let pattern = any_of(&tests);
            re2::compile(&pattern).ok()?;
            json!({"regex": pattern})
        };
        entry.set(&["withoutHeaders", &key], test);
    }
    Some(entry)
}

fn any_of(tests: &[Value]) -> String {
    let (mut prefixes, mut patterns) = (Vec::new(), Vec::new());
    for test in tests.iter().map(StringMatch::read) {
        match test {
            StringMatch::Prefix(prefix) => prefixes.push(regex::escape(prefix)),
            other => patterns.push(format!("(?:{})", other.pattern())),
        }
    }
    if !prefixes.is_empty() {
        patterns.push(format!("(?:{}).*", prefixes.join("|")));
    }
    patterns.join("|")
}
