//! Reads `interface.txt`. The real-cluster tests use this too.

use serde_json::Value;

/// The words of every line that is not a comment.
pub(crate) fn lines() -> impl Iterator<Item = Vec<&'static str>> {
    let lines = include_str!("interface.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.split_whitespace().collect())
}

/// The entries of one kind, each without its first word.
pub(crate) fn entries(kind: &str) -> Vec<Vec<&'static str>> {
    let entries: Vec<_> = lines().filter(|words| words[0] == kind).map(|words| words[1..].to_vec()).collect();
    assert!(!entries.is_empty(), "the list has no entry of kind {kind}");
    entries
}

/// Checks that some of the documents have a key, such as `.findings[].id`.
///
/// `expected` is either a type that every value has unless it is `null`, or a JSON value that one of them equals.
#[track_caller]
pub(crate) fn assert_has_key(output: &str, documents: &[Value], path: &str, expected: &str) {
    let found = values_at(documents, path);
    assert!(!found.is_empty(), "{output} no longer has the key {path}");
    let is_as_expected = match serde_json::from_str::<Value>(expected) {
        Ok(value) => found.contains(&&value),
        Err(_) => found.iter().all(|value| value.is_null() || type_of(value) == expected),
    };
    assert!(is_as_expected, "{output}: {path} should be {expected}, and is {found:?}");
}

fn values_at<'a>(documents: &'a [Value], path: &str) -> Vec<&'a Value> {
    let mut values: Vec<_> = documents.iter().collect();
    for segment in path.split('.').skip(1) {
        let key = segment.trim_end_matches("[]");
        values = values.into_iter().filter_map(|value| value.get(key)).collect();
        if segment.ends_with("[]") {
            values = values.into_iter().filter_map(Value::as_array).flatten().collect();
        }
    }
    values
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
