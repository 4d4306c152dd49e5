//! A Rollout's steps as the YAML that people type, and back.

use itertools::Itertools;
use serde_json::Value;

use super::object::Object;
use crate::text;

/// As they are best read.
const FIELD_ORDER: [&str; 8] = ["replicas", "weight", "traffic", "pause", "matches", "type", "name", "value"];
const ONE_LINE_WIDTH: usize = 70;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum StepsSyntaxError {
    #[error("{0}")]
    Yaml(String),
    #[error("write a list of steps, each such as - {{replicas: 20%, traffic: 20%}}")]
    NotSteps,
}

fn fields(value: &Value) -> Vec<String> {
    let rank = |key: &str| FIELD_ORDER.iter().position(|known| *known == key).unwrap_or(FIELD_ORDER.len());
    let fields = value.fields().sorted_by_key(|(key, _)| rank(key));
    fields.map(|(key, value)| format!("{}: {}", scalar(key), flow(value))).collect()
}

/// Quoted, unless it is a percentage or a word that YAML reads as itself.
fn scalar(word: &str) -> String {
    let is_simple = word.chars().all(|c| c.is_ascii_alphanumeric() || "%-_./".contains(c));
    let reads_back = serde_saphyr::from_str::<Value>(&format!("[{word}]")).is_ok_and(|read| read[0] == word);
    if is_simple && reads_back { word.to_owned() } else { text::escape_in_json(&Value::from(word).to_string()) }
}

/// On one line.
pub(crate) fn flow(value: &Value) -> String {
    match value {
        Value::Object(_) => format!("{{{}}}", fields(value).join(", ")),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Value::String(word) => scalar(word),
        other => other.to_string(),
    }
}

/// A line for each step, or for each field of a long one.
pub(crate) fn to_lines(steps: &[Value]) -> Vec<String> {
    let mut lines = Vec::new();
    for step in steps {
        if flow(step).len() <= ONE_LINE_WIDTH {
            lines.push(format!("- {}", flow(step)));
            continue;
        }
        for (index, field) in fields(step).iter().enumerate() {
            lines.push(format!("{} {field}", if index == 0 { "-" } else { " " }));
        }
    }
    lines
}

/// The number of the step that the last of these lines belongs to. `None` before the first step.
pub(crate) fn step_at_end(lines: &[String]) -> Option<usize> {
    // A dash that is further in begins an item of one of the step's own lists.
    let dashes = lines.iter().filter(|line| line.trim_start().starts_with('-')).filter_map(|line| line.find('-'));
    dashes.counts().into_iter().min().map(|(_, count)| count)
}

/// A list of steps, or one step. The `steps:` above a list that was copied from a manifest does no harm.
pub(crate) fn parse(yaml: &str) -> Result<Vec<Value>, StepsSyntaxError> {
    let mut read: Value =
        serde_saphyr::from_str(yaml).map_err(|error| StepsSyntaxError::Yaml(error.without_snippet().to_string()))?;
    let steps = match read.unset(&["steps"]).unwrap_or(read) {
        Value::Null => Vec::new(),
        Value::Array(steps) => steps,
        step => vec![step],
    };
    if steps.iter().all(Value::is_object) { Ok(steps) } else { Err(StepsSyntaxError::NotSteps) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_short_step_takes_one_line_and_a_manifests_list_reads_the_same() {
        let steps = [json!({"traffic": "20%", "pause": {"duration": 60}, "replicas": 1}), json!({"replicas": "100%"})];
        assert_eq!(to_lines(&steps), ["- {replicas: 1, traffic: 20%, pause: {duration: 60}}", "- {replicas: 100%}"]);
        let copied = "steps:\n  - replicas: 1\n    traffic: 20%\n    pause:\n      duration: 60\n  - replicas: 100%";
        assert_eq!(parse(copied).unwrap(), steps);
        assert_eq!(parse("- 20%"), Err(StepsSyntaxError::NotSteps));
    }

    #[test]
    fn a_line_belongs_to_the_step_whose_dash_came_last() {
        let lines =
            ["steps:", "- replicas: 1", "  matches:", "  - path: {value: /}", "- {replicas: 2}"].map(String::from);
        let steps: Vec<_> = (1..=lines.len()).map(|end| step_at_end(&lines[..end])).collect();
        assert_eq!(steps, [None, Some(1), Some(1), Some(1), Some(2)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]
        #[test]
        fn any_header_value_survives_the_editor(value in "(?s).{0,6}|yes|no|null|true|[0-9.]{1,3}|[-%/]") {
            let steps = [json!({"replicas": 1, "matches": [{"headers": [{"name": "x-canary", "value": value}]}]})];
            let lines = to_lines(&steps);
            prop_assert!(lines.iter().all(|line| text::line(line) == *line));
            prop_assert_eq!(parse(&lines.join("\n")).unwrap(), steps);
        }
    }
}
