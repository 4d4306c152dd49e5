//! Rules that no request can reach, because earlier ones take all that they match.
//!
//! Only what is certain is reported: an earlier entry has some of the same conditions, and a path at least as wide.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::{Value, json};

use super::string_match::StringMatch;
use super::virtual_service::{PROTOCOLS, is_copy};
use crate::api::Object;

/// An entry with more conditions than this is compared by its first few, and as a whole.
const MAX_COMBINED: usize = 4;
/// The longest prefix that is looked up.
const MAX_PREFIX_BYTES: usize = 128;

/// One entry of a `match`.
struct MatchEntry<'a> {
    /// All but the path, each as text, sorted.
    conditions: Vec<String>,
    path: StringMatch<'a>,
    ignores_case: bool,
}

impl<'a> MatchEntry<'a> {
    fn read(entry: &'a Value) -> MatchEntry<'a> {
        let mut conditions = Vec::new();
        for (field, value) in entry.fields() {
            match (field.as_str(), value) {
                ("name" | "statPrefix" | "uri" | "ignoreUriCase", _) => {}
                (_, Value::Object(tests)) => conditions.extend(tests.iter().map(|it| json!([field, it]).to_string())),
                _ => conditions.push(json!([field, value]).to_string()),
            }
        }
        conditions.sort();
        MatchEntry { conditions, path: StringMatch::read(&entry["uri"]), ignores_case: entry["ignoreUriCase"] == true }
    }

    fn key(&self, path: StringMatch<'a>) -> PathKey<'a> {
        match path {
            _ if path.accepts_all("uri") => PathKey::Any,
            StringMatch::Exact(text) => PathKey::Exact(text, self.ignores_case),
            StringMatch::Prefix(text) => PathKey::Prefix(text, self.ignores_case),
            StringMatch::Regex(text) => PathKey::Regex(text),
            StringMatch::Present => PathKey::Any,
        }
    }

    /// The keys of the matches that take every path that this entry takes.
    fn wider_paths(&self) -> Vec<PathKey<'a>> {
        let mut paths = vec![PathKey::Any, self.key(self.path)];
        if let StringMatch::Exact(text) | StringMatch::Prefix(text) = self.path {
            let starts = (1..=text.len().min(MAX_PREFIX_BYTES)).filter_map(|end| text.get(..end));
            paths.extend(starts.map(|start| self.key(StringMatch::Prefix(start))));
        }
        paths
    }

    /// Every combination of its first few conditions, and all of them together.
    fn fewer_conditions(&self) -> Vec<Vec<String>> {
        self.conditions.iter().take(MAX_COMBINED).cloned().powerset().chain([self.conditions.clone()]).collect()
    }

    /// The first of the earlier rules that takes every request that this entry matches.
    fn first_covering_rule(&self, earlier: &EarlierRules<'a>) -> Option<usize> {
        let paths = self.wider_paths();
        let by_path = self.fewer_conditions().into_iter().filter_map(|conditions| earlier.get(&conditions));
        by_path.flat_map(|rules| paths.iter().filter_map(|path| rules.get(path))).min().copied()
    }
}

/// The index of the first rule with such an entry, by its conditions and then its path.
type EarlierRules<'a> = HashMap<Vec<String>, HashMap<PathKey<'a>, usize>>;

#[derive(PartialEq, Eq, Hash)]
enum PathKey<'a> {
    Any,
    /// With `ignoreUriCase`.
    Exact(&'a str, bool),
    Prefix(&'a str, bool),
    Regex(&'a str),
}

/// The protocol and index of each such rule, with the index of an earlier one. A match step's copies are left out.
pub(crate) fn shadowed(vs: &Value) -> Vec<((&'static str, usize), usize)> {
    let mut found = Vec::new();
    for protocol in PROTOCOLS {
        let mut earlier = EarlierRules::new();
        for (index, rule) in vs["spec"][protocol].items().iter().enumerate().filter(|(_, rule)| !is_copy(rule)) {
            let mut entries: Vec<_> = rule["match"].items().iter().map(MatchEntry::read).collect();
            if entries.is_empty() {
                entries.push(MatchEntry::read(&Value::Null));
            }
            let covering: Option<Vec<usize>> =
                entries.iter().map(|entry| entry.first_covering_rule(&earlier)).collect();
            if let Some(last) = covering.unwrap_or_default().into_iter().max() {
                found.push(((protocol, index), last));
            }
            for entry in entries {
                let path = entry.key(entry.path);
                earlier.entry(entry.conditions).or_default().entry(path).or_insert(index);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_shadowed_only_if_all_that_it_matches_is_taken() {
        let (api, user) = (json!({"prefix": "/api"}), json!({"user": {"exact": "a"}}));
        let cases = [
            (json!([]), json!([{"uri": api}]), true),
            (json!([{"uri": {"regex": ".*"}}]), json!(null), true),
            (json!([{"uri": api}]), json!([{"uri": {"exact": "/apiary"}, "headers": user}]), true),
            (json!([{"headers": user}]), json!([{"headers": {"a": {}, "user": {"exact": "a"}}}]), true),
            (json!([{"uri": api}]), json!([{"uri": api}, {"uri": {"prefix": "/b"}}]), false),
            (json!([{"uri": api, "headers": user}]), json!([{"uri": api}]), false),
            (json!([{"uri": {"exact": "/api"}}]), json!([{"uri": api}]), false),
            (json!([{"uri": api}]), json!([{"uri": api, "ignoreUriCase": true}]), false),
            (json!([{"sourceLabels": {"app": "a"}}]), json!(null), false),
        ];
        for (first, second, hidden) in cases {
            let vs = json!({"spec": {"http": [{"match": first}, {"match": second}]}});
            assert_eq!(shadowed(&vs), Vec::from_iter(hidden.then_some((("http", 1), 0))), "{vs}");
        }
    }
}
