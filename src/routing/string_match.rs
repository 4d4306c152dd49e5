//! Istio's `StringMatch`: the test of one path, header or query parameter.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::Regex;
use serde_json::{Value, json};

use super::target::RuleError;
use crate::api::{MatchCondition, re2};

/// The path with its query, as a header.
pub(super) const PATH_HEADER: &str = ":path";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StringMatch<'a> {
    Present,
    Exact(&'a str),
    Prefix(&'a str),
    Regex(&'a str),
}

impl<'a> StringMatch<'a> {
    pub(crate) fn read(json: &'a Value) -> Self {
        if let Some(exact) = json["exact"].as_str() {
            Self::Exact(exact)
        } else if let Some(prefix) = json["prefix"].as_str() {
            Self::Prefix(prefix)
        } else if let Some(pattern) = json["regex"].as_str() {
            Self::Regex(pattern)
        } else {
            Self::Present
        }
    }

    pub(super) fn of_step(condition: &'a MatchCondition, is_path: bool) -> Result<Self, RuleError> {
        let value = condition.value.as_str();
        match condition.r#type.as_str() {
            "" | "PathPrefix" if is_path => Ok(Self::Prefix(if value.is_empty() { "/" } else { value })),
            "" | "Exact" => Ok(Self::Exact(value)),
            "RegularExpression" => compile(value).map(|_| Self::Regex(value)),
            other => Err(RuleError {
                cause: format!("the step's match type {other:?} is unknown"),
                remedy: "use Exact, RegularExpression or, for a path, PathPrefix",
            }),
        }
    }

    pub(super) fn json(self) -> Value {
        match self {
            Self::Present => json!({}),
            Self::Exact(value) => json!({"exact": value}),
            Self::Prefix(value) => json!({"prefix": value}),
            Self::Regex(value) => json!({"regex": value}),
        }
    }

    /// In words, such as `path=/api*`.
    pub(crate) fn describe(self, field: &str) -> String {
        match self {
            Self::Present => field.to_owned(),
            Self::Exact(value) => format!("{field}={value}"),
            Self::Prefix(value) => format!("{field}={value}*"),
            Self::Regex(value) => format!("{field}~{value}"),
        }
    }

    pub(crate) fn accepts(self, value: &str) -> Result<bool, RuleError> {
        Ok(match self {
            Self::Present => true,
            Self::Exact(exact) => value == exact,
            Self::Prefix(prefix) => value.starts_with(prefix),
            Self::Regex(pattern) => compile(pattern)?.is_match(value),
        })
    }

    pub(super) fn accepts_all(self, field: &str) -> bool {
        matches!(self, Self::Present | Self::Prefix("") | Self::Regex(".*"))
            || (field == "uri" && self == Self::Prefix("/"))
    }

    /// One match for the values that both accept; `None` if there are none.
    pub(super) fn and(self, other: Self, field: &str) -> Result<Option<Self>, RuleError> {
        if self == other || other.accepts_all(field) {
            return Ok(Some(self));
        }
        if self.accepts_all(field) {
            return Ok(Some(other));
        }
        if let (Self::Exact(value), second) | (second, Self::Exact(value)) = (self, other) {
            return Ok(second.accepts(value)?.then_some(Self::Exact(value)));
        }
        let self_starts_within = self.literal_prefix().starts_with(other.literal_prefix());
        let other_starts_within = other.literal_prefix().starts_with(self.literal_prefix());
        if !self_starts_within && !other_starts_within {
            return Ok(None);
        }
        if matches!(self, Self::Prefix(_)) && other_starts_within {
            return Ok(Some(other));
        }
        if matches!(other, Self::Prefix(_)) && self_starts_within {
            return Ok(Some(self));
        }
        Err(RuleError {
            cause: format!("Istio cannot test {field} for both {} and {}", self.json(), other.json()),
            remedy: "make one of them exact, or let the step match on another field",
        })
    }

    /// A regular expression for the same values.
    pub(super) fn pattern(self) -> String {
        match self {
            Self::Present => ".*".to_owned(),
            Self::Exact(text) => regex::escape(text),
            Self::Prefix(text) => regex::escape(text) + ".*",
            Self::Regex(pattern) => pattern.to_owned(),
        }
    }

    /// The test of the [`PATH_HEADER`] that takes the same requests as this one does as a `uri`.
    pub(super) fn on_path_header(self, ignores_case: bool) -> Result<Value, RuleError> {
        let flag = if ignores_case && !matches!(self, Self::Regex(_)) { "(?i)" } else { "" };
        let pattern = format!("{flag}{}", self.pattern());
        match self {
            Self::Prefix(_) if !ignores_case => Ok(self.json()),
            Self::Prefix(_) => Ok(json!({"regex": pattern})),
            _ => Ok(json!({"regex": re2::with_any_query(&pattern).map_err(|why| invalid(&pattern, why))?})),
        }
    }

    /// What every accepted value is known to start with.
    pub(super) fn literal_prefix(self) -> &'a str {
        match self {
            Self::Exact(text) | Self::Prefix(text) => text,
            Self::Regex(pattern) if !pattern.contains('|') => {
                let pattern = pattern.strip_prefix('^').unwrap_or(pattern);
                let is_literal = |c: char| c.is_ascii_alphanumeric() || "/-_".contains(c);
                let (literal, rest) = pattern.split_at(pattern.find(|c| !is_literal(c)).unwrap_or(pattern.len()));
                let last_is_optional = rest.starts_with(['?', '*', '{']);
                if last_is_optional { &literal[..literal.len().saturating_sub(1)] } else { literal }
            }
            Self::Present | Self::Regex(_) => "",
        }
    }
}

fn invalid(pattern: &str, why: &str) -> RuleError {
    RuleError {
        cause: format!("RE2 does not take the expression {pattern:?}: {why}"),
        remedy: "write it in RE2 syntax",
    }
}

/// A step's patterns are tried against every rule, and cost far more to compile than to run, so they are cached.
fn compile(pattern: &str) -> Result<Rc<Regex>, RuleError> {
    const CACHE_SIZE: usize = 16;
    thread_local!(static CACHE: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default());
    CACHE.with_borrow_mut(|cache| {
        if let Some(regex) = cache.get(pattern) {
            return Ok(regex.clone());
        }
        let regex = Rc::new(re2::compile(pattern).map_err(|why| invalid(pattern, why))?);
        if cache.len() == CACHE_SIZE {
            cache.clear();
        }
        cache.insert(pattern.to_owned(), regex.clone());
        Ok(regex)
    })
}
