//! Text made to fit: clipped, wrapped, behind a mark, or as a diff.

use std::iter;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{cells, gap};
use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};

/// The longest start of `text` that fits in `width` cells.
fn fitting(text: &str, width: usize) -> &str {
    let ends = text.char_indices().map(|(at, c)| &text[..at + c.len_utf8()]);
    ends.take_while(|start| start.width() <= width).last().unwrap_or_default()
}

pub(in crate::tui) fn clip(mut line: Line<'static>, width: usize) -> Line<'static> {
    if line.width() <= width {
        return line;
    }
    let (mut room, mut style) = (width.saturating_sub(1), Style::new());
    let mut spans = Vec::new();
    for span in line.spans {
        let kept = fitting(&span.content, room);
        (room, style) = (room - kept.width(), span.style);
        spans.push(Span::styled(kept.to_owned(), style));
        if kept.len() < span.content.len() {
            break;
        }
    }
    spans.extend((width > 0).then(|| Span::styled(glyph::ELLIPSIS, style)));
    line.spans = spans;
    line
}

/// Breaks text between words, and within a word that is longer than a line.
pub(in crate::tui) fn wrap(theme: &Theme, role: Role, text: &str, width: u16) -> Vec<Line<'static>> {
    let whole = theme.span(role, text);
    let (mut rest, mut lines) = (whole.content.as_ref(), Vec::new());
    while !rest.is_empty() {
        let mut end = fitting(rest, width.into()).len().max(rest.ceil_char_boundary(1));
        if end < rest.len() && !rest[end..].starts_with(' ') {
            end = rest[..end].rfind(' ').filter(|space| *space > 0).unwrap_or(end);
        }
        lines.push(Span::styled(rest[..end].to_owned(), whole.style).into());
        rest = rest[end..].trim_start();
    }
    lines
}

/// Wrapped text behind a lead, such as a mark or a label, that the later lines leave room for.
pub(in crate::tui) fn hanging(
    theme: &Theme,
    lead: Span<'static>,
    role: Role,
    text: &str,
    width: u16,
) -> Vec<Line<'static>> {
    let indent = lead.width() + 1;
    let leads = iter::once(vec![lead, gap(1)]).chain(iter::repeat(vec![gap(indent)]));
    let lines = wrap(theme, role, text, width.saturating_sub(cells(indent)));
    leads.zip(lines).map(|(lead, line)| lead.into_iter().chain(line.spans).collect()).collect()
}

/// A message behind the mark of its role, so that it reads the same without colour.
pub(in crate::tui) fn note(theme: &Theme, role: Role, text: &str, width: u16) -> Vec<Line<'static>> {
    hanging(theme, theme.span(role, mark(role)), role, text, width)
}

pub(in crate::tui) fn mark(role: Role) -> &'static str {
    match role {
        Role::Good => glyph::DONE,
        Role::Bad => glyph::FAILED,
        Role::Warning => glyph::WARNING,
        Role::Busy => glyph::CURRENT,
        _ => glyph::AHEAD,
    }
}

/// The lines of a unified diff, each in the role of its sign. Past `room` lines, context is cut to one line.
pub(in crate::tui) fn diff_lines(theme: &Theme, diff: &[String], room: u16) -> Vec<Line<'static>> {
    let role = |line: &str| match line.chars().next() {
        Some('+') => Role::Added,
        Some('-') => Role::Removed,
        Some(' ') => Role::Muted,
        _ => Role::Strong,
    };
    let is_change = |index: usize| diff.get(index).is_some_and(|line| line.starts_with(['+', '-']));
    let kept = |(index, line): &(usize, &String)| {
        let near = is_change(index + 1) || index.checked_sub(1).is_some_and(is_change);
        diff.len() <= room.into() || role(line) != Role::Muted || near
    };
    let mut lines: Vec<Line> = Vec::new();
    let mut next = 0;
    for (index, line) in diff.iter().enumerate().filter(kept) {
        let skips = index > next && next > 0 && role(line) == Role::Muted && role(&diff[next - 1]) == Role::Muted;
        lines.extend(skips.then(|| theme.span(Role::Muted, format!("  {}", glyph::ELLIPSIS)).into()));
        lines.push(theme.span(role(line), line).into());
        next = index + 1;
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn theme() -> Theme {
        Theme::load(None).unwrap()
    }

    #[test]
    fn clipping_counts_cells_and_says_that_it_cut() {
        assert_eq!(clip(Line::from("日本語のテキスト"), 6).to_string(), "日本…");
        assert_eq!(clip(Line::from("fits"), 4).to_string(), "fits");
        assert_eq!(clip(Line::from("none"), 0).to_string(), "");
    }

    #[test]
    fn wrapping_loses_nothing_and_spells_out_controls() {
        let lines = wrap(&theme(), Role::Text, "one two abcdefghij \x1b", 7);
        assert_eq!(lines.iter().map(Line::to_string).collect::<Vec<_>>(), ["one two", "abcdefg", "hij", r"\u{1b}"]);
        assert_eq!(wrap(&theme(), Role::Text, "日本", 0).len(), 2);
    }
}
