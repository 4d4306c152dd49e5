//! Text made to fit: clipped, wrapped, or behind an icon.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};

/// A count of rows or columns, as ratatui takes it.
pub(crate) fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}

pub(crate) fn gap(width: usize) -> Span<'static> {
    Span::raw(" ".repeat(width))
}

/// With a `line_height` of 2, a blank line follows each.
pub(crate) fn spaced(lines: Vec<Line<'static>>, line_height: usize) -> impl Iterator<Item = Line<'static>> {
    lines.into_iter().flat_map(move |line| [line, Line::default()].into_iter().take(line_height))
}

/// The longest start of `text` that fits in `width` cells.
fn fitting_prefix(text: &str, width: usize) -> &str {
    let prefixes = text.char_indices().map(|(at, c)| &text[..at + c.len_utf8()]);
    prefixes.take_while(|prefix| prefix.width() <= width).last().unwrap_or_default()
}

pub(crate) fn clip(mut line: Line<'static>, width: usize) -> Line<'static> {
    if line.width() <= width {
        return line;
    }
    let mut room = width.saturating_sub(1);
    for span in std::mem::take(&mut line.spans) {
        let kept = fitting_prefix(&span.content, room);
        room -= kept.width();
        line.push_span(Span::styled(kept.to_owned(), span.style));
        if kept.len() < span.content.len() {
            if width > 0 {
                line.push_span(Span::styled(glyph::ELLIPSIS, span.style));
            }
            break;
        }
    }
    line
}

/// Breaks text between words, and within a word that is longer than a line.
pub(crate) fn wrap(theme: &Theme, role: Role, text: &str, width: u16) -> Vec<Line<'static>> {
    let whole = theme.span(role, text);
    let mut rest = whole.content.as_ref();
    let mut lines = Vec::new();
    while !rest.is_empty() {
        let mut end = fitting_prefix(rest, width.into()).len().max(rest.ceil_char_boundary(1));
        let splits_word = end < rest.len() && !rest[end..].starts_with(' ');
        if splits_word && let Some(space @ 1..) = rest[..end].rfind(' ') {
            end = space;
        }
        lines.push(Span::styled(rest[..end].to_owned(), whole.style).into());
        rest = rest[end..].trim_start();
    }
    lines
}

/// Wrapped text with a hanging indent: `label` stands before the first line, and the others leave room for it.
pub(crate) fn hanging(theme: &Theme, label: Span<'static>, role: Role, text: &str, width: u16) -> Vec<Line<'static>> {
    let mut lines = wrap(theme, role, text, width.saturating_sub(cells(label.width() + 1)));
    for (index, line) in lines.iter_mut().enumerate() {
        let start = if index == 0 { label.clone() } else { gap(label.width()) };
        line.spans.splice(..0, [start, gap(1)]);
    }
    lines
}

/// A message behind the icon of its role, so that it reads the same without colour.
pub(crate) fn note(theme: &Theme, role: Role, text: &str, width: u16) -> Vec<Line<'static>> {
    hanging(theme, theme.span(role, icon(role)), role, text, width)
}

pub(crate) fn icon(role: Role) -> &'static str {
    match role {
        Role::Good => glyph::DONE,
        Role::Bad => glyph::FAILED,
        Role::Warning => glyph::WARNING,
        Role::Busy => glyph::CURRENT,
        _ => glyph::AHEAD,
    }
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
