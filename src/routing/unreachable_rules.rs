//! Rules that no request can reach, because earlier ones take all that they match.
//!
//! Only what is certain is reported: an earlier entry has some of the same conditions, and a path at least as wide.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::match_conditions::Test;
use super::virtual_service::{PROTOCOLS, is_copy};
use crate::api::object::Object;

/// An entry with more conditions than this is compared by its first few, and as a whole.
const COMBINED: usize = 4;
/// The longest prefix that is looked up.
const PREFIX_BYTES: usize = 128;

/// One entry of a `match`.
struct Entry<'a> {
    /// All but the path, each as text, sorted.
    conditions: Vec<String>,
    path: Test<'a>,
    any_case: bool,
}

impl<'a> Entry<'a> {
    fn read(entry: &'a Value) -> Entry<'a> {
        let mut conditions = Vec::new();
        for (field, value) in entry.as_object().into_iter().flatten() {
            match (field.as_str(), value) {
                ("name" | "statPrefix" | "uri" | "ignoreUriCase", _) => {}
                (_, Value::Object(tests)) => conditions.extend(tests.iter().map(|it| json!([field, it]).to_string())),
                _ => conditions.push(json!([field, value]).to_string()),
            }
        }
        conditions.sort();
        Entry { conditions, path: Test::read(&entry["uri"]), any_case: entry["ignoreUriCase"] == true }
    }

    fn key(&self, path: Test<'a>) -> Path<'a> {
        match path {
            _ if path.takes_all("uri") => Path::Any,
            Test::Exact(text) => Path::Exact(text, self.any_case),
            Test::Prefix(text) => Path::Prefix(text, self.any_case),
            Test::Regex(text) => Path::Regex(text),
            Test::Present => Path::Any,
        }
    }

    /// The tests that take every path that this entry takes.
    fn wider_paths(&self) -> Vec<Path<'a>> {
        let mut paths = vec![Path::Any, self.key(self.path)];
        if let Test::Exact(text) | Test::Prefix(text) = self.path {
            let starts = (1..=text.len().min(PREFIX_BYTES)).filter_map(|end| text.get(..end));
            paths.extend(starts.map(|start| self.key(Test::Prefix(start))));
        }
        paths
    }

    fn fewer_conditions(&self) -> impl Iterator<Item = Vec<String>> {
        let few = self.conditions.len().min(COMBINED);
        let pick = move |mask: usize| {
            let picked = self.conditions.iter().take(few).enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
            picked.map(|(_, condition)| condition.clone()).collect()
        };
        (0..1 << few).map(pick).chain([self.conditions.clone()])
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Path<'a> {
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
        let mut earlier: HashMap<Vec<String>, HashMap<Path, usize>> = HashMap::new();
        for (index, rule) in vs["spec"][protocol].items().iter().enumerate().filter(|(_, rule)| !is_copy(rule)) {
            let mut entries: Vec<_> = rule["match"].items().iter().map(Entry::read).collect();
            if entries.is_empty() {
                entries.push(Entry::read(&Value::Null));
            }
            let taker = |entry: &Entry| {
                let paths = entry.wider_paths();
                let alike = entry.fewer_conditions().filter_map(|conditions| earlier.get(&conditions));
                alike.flat_map(|taken| paths.iter().filter_map(|path| taken.get(path))).min().copied()
            };
            let takers: Option<Vec<usize>> = entries.iter().map(taker).collect();
            found.extend(takers.and_then(|takers| takers.into_iter().max()).map(|by| ((protocol, index), by)));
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
