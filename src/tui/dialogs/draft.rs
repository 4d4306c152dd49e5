//! `additionalParams` as the `key: value` lines of the editor, and back.

use crate::api::object::Labels;
use crate::api::params::{self, KNOWN, KnownParam};
use crate::problem::{ObjectName, Problem};
use crate::text;

/// What the typed lines amount to.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Draft {
    pub(super) params: Labels,
    /// Any of these stops a save.
    pub(super) errors: Vec<Remark>,
    pub(super) warnings: Vec<Remark>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Remark {
    /// Counts from 0.
    pub(super) row: usize,
    pub(super) message: String,
}

/// Quoted only if it would not read back the same, or holds a character that the terminal must not get.
fn write_word(word: &str) -> String {
    if !word.is_empty() && word.trim() == word && !word.contains(['"', '\'', ':', '#']) && text::line(word) == word {
        return word.to_owned();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if text::line(&c.to_string()).chars().count() > 1 => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", word.chars().map(escape).collect::<String>())
}

pub(super) fn write(params: &Labels) -> Vec<String> {
    params.iter().map(|(key, value)| format!("{}: {}", write_word(key), write_word(value))).collect()
}

/// A word up to `end`, or a quoted one as a manifest has it, and what follows.
fn read_word<'a>(text: &'a str, end: &str) -> Option<(String, &'a str)> {
    let text = text.trim_start();
    if text.starts_with('"') {
        let mut words = serde_json::Deserializer::from_str(text).into_iter::<String>();
        return Some((words.next()?.ok()?, text.get(words.byte_offset()..)?.trim_start()));
    }
    let (word, rest) = match text.strip_prefix('\'') {
        Some(quoted) => quoted.split_once('\'')?,
        None => text.split_at(text.find(end).unwrap_or(text.len())),
    };
    Some((word.trim_end().to_owned(), rest.trim_start()))
}

fn read_line(line: &str) -> Result<(String, String), &'static str> {
    const FORM: &str = "write it as key: value";
    const QUOTES: &str = "close the quotes, and put nothing after them";
    let (key, rest) = read_word(line, ":").ok_or(QUOTES)?;
    let rest = rest.strip_prefix(':').filter(|_| !key.is_empty()).ok_or(FORM)?;
    let (value, rest) = read_word(rest, " #").ok_or(QUOTES)?;
    if rest.is_empty() || rest.starts_with('#') { Ok((key, value)) } else { Err(QUOTES) }
}

pub(super) fn read(lines: &[String]) -> Draft {
    let mut draft = Draft::default();
    let mut rows = std::collections::HashMap::new();
    let meant = |(_, line): &(usize, &String)| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    for (row, line) in lines.iter().enumerate().filter(meant) {
        match read_line(line) {
            Err(message) => draft.errors.push(Remark { row, message: message.into() }),
            Ok((key, value)) => {
                if let Some(first) = rows.insert(key.clone(), row) {
                    draft.errors.push(Remark { row, message: format!("{key} is already on line {}", first + 1) });
                }
                draft.params.insert(key, value);
            }
        }
    }
    // A clash of the two subset names is the canary's problem, even if only stable's is written.
    let row = |key: &str| rows.get(key).or(rows.get(params::STABLE_SUBSET)).copied().unwrap_or(0);
    let remark = |problem: Problem| {
        let key = problem.field.as_ref().map(ToString::to_string).unwrap_or_default();
        Remark { row: row(&key), message: problem.without_object() }
    };
    let rollout = ObjectName::default();
    draft.errors.extend(params::bad_values(&rollout, &draft.params).into_iter().map(remark));
    draft.errors.sort_by_key(|remark| remark.row);
    draft.warnings = params::unknown_keys(&rollout, &draft.params).into_iter().map(remark).collect();
    draft
}

/// The known key that a line sets.
pub(super) fn known(line: &str) -> Option<&'static KnownParam> {
    let (key, _) = read_line(line).ok()?;
    KNOWN.iter().find(|known| known.key == key)
}

/// The known keys that are not set yet and that `typed` could be a part of.
pub(super) fn completions<'a>(typed: &str, set: &'a Labels) -> impl Iterator<Item = &'static KnownParam> + use<'a> {
    let typed = typed.trim().to_lowercase();
    KNOWN.iter().filter(move |known| !set.contains_key(known.key) && known.key.to_lowercase().contains(&typed))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn draft(text: &str) -> Draft {
        read(&text.lines().map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn lines_copied_from_a_manifest_read_the_same() {
        let draft =
            draft("# ours\n    analysis.minRequests: \"50\" # low\n\n  analysis.window: '2m'\nurl: http://a/#b");
        assert_eq!(write(&draft.params), ["analysis.minRequests: 50", "analysis.window: 2m", "url: \"http://a/#b\""]);
        assert_eq!((draft.errors.len(), draft.warnings.len()), (0, 1));
    }

    #[test]
    fn each_mistake_is_put_on_its_line() {
        let errors = draft("a: 1\nno colon\na: 2\nanalysis.window: soon\nb: \"open").errors;
        assert_eq!(errors.iter().map(|error| error.row).collect::<Vec<_>>(), [1, 2, 3, 4]);
        assert_eq!(errors[1].message, "a is already on line 1");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn stored_parameters_survive_the_editor(params in prop::collection::btree_map("(?s).{1,6}", "(?s).{0,6}", 0..4)) {
            let lines = write(&params);
            prop_assert!(lines.iter().all(|line| text::line(line) == *line));
            prop_assert_eq!(read(&lines).params, params);
        }
    }
}
