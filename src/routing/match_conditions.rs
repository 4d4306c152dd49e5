//! ANDing a step's `matches` with the conditions of an `http` rule.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use regex::Regex;
use serde_json::{Value, json};

use super::target::Fault;
use crate::api::object::Object;
use crate::api::rollout::{HeaderModifier, Match, MatchCondition};

/// Istio's `StringMatch`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Test<'a> {
    Present,
    Exact(&'a str),
    Prefix(&'a str),
    Regex(&'a str),
}

impl<'a> Test<'a> {
    pub(crate) fn read(test: &'a Value) -> Test<'a> {
        let field = |key| test.get(key).and_then(Value::as_str);
        let found = field("exact").map(Test::Exact).or(field("prefix").map(Test::Prefix));
        found.or(field("regex").map(Test::Regex)).unwrap_or(Test::Present)
    }

    fn of_step(condition: &'a MatchCondition, is_path: bool) -> Result<Test<'a>, Fault> {
        let value = condition.value.as_str();
        match condition.r#type.as_str() {
            "" | "PathPrefix" if is_path => Ok(Test::Prefix(if value.is_empty() { "/" } else { value })),
            "" | "Exact" => Ok(Test::Exact(value)),
            "RegularExpression" => compile(value).map(|_| Test::Regex(value)),
            other => Err((
                format!("the step's match type {other:?} is unknown"),
                "use Exact, RegularExpression or, for a path, PathPrefix",
            )),
        }
    }

    fn json(self) -> Value {
        match self {
            Test::Present => json!({}),
            Test::Exact(value) => json!({"exact": value}),
            Test::Prefix(value) => json!({"prefix": value}),
            Test::Regex(value) => json!({"regex": value}),
        }
    }

    pub(crate) fn accepts(self, value: &str) -> Result<bool, Fault> {
        Ok(match self {
            Test::Present => true,
            Test::Exact(exact) => value == exact,
            Test::Prefix(prefix) => value.starts_with(prefix),
            Test::Regex(pattern) => compile(pattern)?.is_match(value),
        })
    }

    /// Whether every value of the field passes.
    pub(crate) fn takes_all(self, field: &str) -> bool {
        matches!(self, Test::Present | Test::Prefix("") | Test::Regex(".*"))
            || (field == "uri" && matches!(self, Test::Prefix("/")))
    }

    /// One test for both; `None` if no value passes both.
    fn and(self, other: Test<'a>, field: &str) -> Result<Option<Test<'a>>, Fault> {
        let inexpressible = |a: Test, b: Test| {
            let cause = format!("Istio cannot test {field} for both {} and {}", a.json(), b.json());
            Err((cause, "make one of them exact, or let the step match on another field"))
        };
        match (self, other) {
            (a, b) if a == b || b.takes_all(field) => Ok(Some(a)),
            (a, b) if a.takes_all(field) => Ok(Some(b)),
            (Test::Exact(value), test) | (test, Test::Exact(value)) => {
                Ok(test.accepts(value)?.then_some(Test::Exact(value)))
            }
            (a, b) if !a.start().starts_with(b.start()) && !b.start().starts_with(a.start()) => Ok(None),
            (Test::Prefix(prefix), test) if test.start().starts_with(prefix) => Ok(Some(test)),
            (test, Test::Prefix(prefix)) if test.start().starts_with(prefix) => Ok(Some(test)),
            (a, b) => inexpressible(a, b),
        }
    }

    /// What every value that passes is known to start with.
    fn start(self) -> &'a str {
        match self {
            Test::Exact(text) | Test::Prefix(text) => text,
            Test::Regex(pattern) if !pattern.contains('|') => {
                let pattern = pattern.strip_prefix('^').unwrap_or(pattern);
                let plain = |c: char| c.is_ascii_alphanumeric() || "/-_".contains(c);
                let (literal, rest) = pattern.split_at(pattern.find(|c| !plain(c)).unwrap_or(pattern.len()));
                let optional = rest.starts_with(['?', '*', '{']);
                &literal[..literal.len().saturating_sub(usize::from(optional))]
            }
            Test::Present | Test::Regex(_) => "",
        }
    }
}

/// Envoy matches the whole value.
fn compile(pattern: &str) -> Result<Rc<Regex>, Fault> {
    /// Enough for the patterns of a step, which meet every rule and cost far more to compile than to run.
    const REMEMBERED: usize = 16;
    thread_local!(static RECENT: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default());
    RECENT.with_borrow_mut(|recent| {
        if let Some(regex) = recent.get(pattern) {
            return Ok(regex.clone());
        }
        let regex = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$"))).map(Rc::new);
        let regex =
            regex.map_err(|_| (format!("{pattern:?} is not a regular expression"), "write it in RE2 syntax"))?;
        if recent.len() == REMEMBERED {
            recent.clear();
        }
        recent.insert(pattern.to_owned(), regex.clone());
        Ok(regex)
    })
}

/// A step's `matches`, checked once for all the rules that they are joined with.
pub(crate) struct Wanted<'a>(Vec<Vec<(&'static str, &'a str, Test<'a>)>>);

impl<'a> Wanted<'a> {
    pub(crate) fn new(matches: &'a [Match]) -> Result<Wanted<'a>, Fault> {
        let tests = |wanted: &'a Match| {
            let groups = [
                ("uri", wanted.path.as_slice()),
                ("headers", wanted.headers.as_slice()),
                ("queryParams", wanted.query_params.as_slice()),
            ];
            let all = groups.into_iter().flat_map(|(group, conditions)| conditions.iter().map(move |c| (group, c)));
            all.map(|(group, c)| Ok((group, c.name.as_str(), Test::of_step(c, group == "uri")?))).collect()
        };
        matches.iter().map(tests).collect::<Result<_, Fault>>().map(Wanted)
    }

    /// The `match` of a rule's copy. Empty if no request can meet both the rule and the step.
    pub(crate) fn within(&self, rule: &Value) -> Result<Vec<Value>, Fault> {
        let everything = [json!({})];
        let entries = Some(rule["match"].items()).filter(|entries| !entries.is_empty()).unwrap_or(&everything);
        let (mut joined, mut seen) = (Vec::new(), HashSet::new());
        for entry in entries {
            'pairs: for tests in &self.0 {
                let mut entry = entry.clone();
                for (group, name, test) in tests {
                    let met = match *group {
                        "uri" => narrow_uri(&mut entry, *test)?,
                        _ => narrow_named(&mut entry, group, name, *test)?,
                    };
                    if !met {
                        continue 'pairs;
                    }
                }
                if seen.insert(entry.clone()) {
                    joined.push(entry);
                }
            }
        }
        Ok(joined)
    }
}

/// The key under which a map holds a header, whose case does not count.
fn header_key(map: &Value, name: &str) -> String {
    let mut keys = map.as_object().into_iter().flat_map(|map| map.keys());
    keys.find(|key| key.eq_ignore_ascii_case(name)).cloned().unwrap_or_else(|| name.to_ascii_lowercase())
}

fn narrow_named(entry: &mut Value, group: &str, name: &str, test: Test) -> Result<bool, Fault> {
    let is_header = group == "headers";
    if let Some(banned) = entry["withoutHeaders"].get(header_key(&entry["withoutHeaders"], name)).filter(|_| is_header)
    {
        let excluded = match (Test::read(banned), test) {
            (Test::Present | Test::Regex("*"), _) => true,
            (banned, Test::Exact(value)) => banned.accepts(value)?,
            (banned, test) => banned == test,
        };
        if excluded {
            return Ok(false);
        }
    }
    let key = if is_header { header_key(&entry[group], name) } else { name.to_owned() };
    let both = Test::read(&entry[group][&key]).and(test, &format!("{group}.{key}"))?.map(Test::json);
    Ok(both.map(|both| entry.set(&[group, &key], both)).is_some())
}

fn narrow_uri(entry: &mut Value, test: Test) -> Result<bool, Fault> {
    // The flag would loosen the step's path too, so it is worked into the test.
    let any_case = entry.unset(&["ignoreUriCase"]).is_some_and(|flag| flag == true);
    let both = match Test::read(&entry["uri"]) {
        own @ (Test::Exact(_) | Test::Prefix(_)) if any_case && !own.takes_all("uri") => and_any_case(own, test)?,
        own => own.and(test, "uri")?.map(Test::json),
    };
    Ok(both.map(|both| entry.set(&["uri"], both)).is_some())
}

/// Like [`Test::and`], where the case of the rule's own path does not count.
fn and_any_case(own: Test, step: Test) -> Result<Option<Value>, Fault> {
    let tail = if matches!(own, Test::Prefix(_)) { ".*" } else { "" };
    let loose = |text: &str| format!("(?i:{}){tail}", regex::escape(text));
    let begins = |text: &str, start: &str| text.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start));
    Ok(match step {
        Test::Prefix(prefix) if prefix.len() < own.start().len() || tail.is_empty() => {
            let rest = own.start().get(prefix.len()..).filter(|_| begins(own.start(), prefix));
            rest.map(|rest| Test::Regex(&format!("{}{}", regex::escape(prefix), loose(rest))).json())
        }
        _ if !tail.is_empty() && begins(step.start(), own.start()) => Some(step.json()),
        Test::Prefix(_) => None,
        _ => Test::Regex(&loose(own.start())).and(step, "uri")?.map(Test::json),
    })
}

/// Joins the step's `requestHeaderModifier` with a rule's own headers. Where both set one, the step wins.
pub(crate) fn modify_headers(rule: &mut Value, modifier: &HeaderModifier) {
    for (verb, headers) in [("set", &modifier.set), ("add", &modifier.add)] {
        for header in headers {
            let own = &rule["headers"]["request"][verb];
            let key = header_key(own, &header.name);
            let earlier = own[&key].as_str().filter(|_| verb == "add");
            let value = earlier.map_or(header.value.clone(), |earlier| format!("{earlier},{}", header.value));
            rule.set(&["headers", "request", verb, &key], value);
        }
    }
    for name in &modifier.remove {
        let mut removed = rule["headers"]["request"]["remove"].items().to_vec();
        if !removed.iter().any(|own| own.text().eq_ignore_ascii_case(name)) {
            removed.push(name.as_str().into());
            rule.set(&["headers", "request", "remove"], removed);
        }
    }
}
