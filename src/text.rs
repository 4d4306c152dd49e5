//! Text from a cluster or a user, made safe for a terminal.

use std::borrow::Cow;
use std::fmt::Display;

/// Controls, and the marks that reorder or break a line without being seen.
pub(crate) fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, hidden: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.chars().any(&hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if hidden(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// One line in which every control character is spelt out.
pub(crate) fn line(text: &str) -> Cow<'_, str> {
    escape(text, is_hidden)
}

/// Like [`line`], but line feeds stay.
pub(crate) fn lines(text: &str) -> Cow<'_, str> {
    escape(text, |c| c != '\n' && is_hidden(c))
}

/// JSON may hold characters that a terminal acts on. Escaped in JSON's own way, they read back the same.
pub(crate) fn escape_in_json(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    for c in line.chars() {
        if is_hidden(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// The start of what a server said, which may be a whole page.
pub(crate) fn clipped(said: impl Display) -> String {
    said.to_string().chars().take(200).collect()
}

/// A count with its noun: `1 pod`, `2 pods`.
pub(crate) fn count<N: Display + PartialEq + From<u8>>(n: N, noun: &str) -> String {
    format!("{n} {noun}{}", if n == N::from(1) { "" } else { "s" })
}

/// A count in whole numbers: `11,460`.
pub(crate) fn with_commas(count: f64) -> String {
    let digits = format!("{:.0}", count.max(0.0));
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_are_spelt_out() {
        assert_eq!(line("a\x1b[2J\u{9b}\u{202e}\n"), r"a\u{1b}[2J\u{9b}\u{202e}\n");
        assert_eq!(lines("é\r\nb"), "é\\r\nb");
    }
}
