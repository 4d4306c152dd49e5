//! Pieces that screens are made of. They know themes and glyphs, and nothing about releases.

pub(super) mod chart;
pub(super) mod number;
pub(super) mod table;

use std::iter;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Padding, Paragraph, Widget, Wrap};
use unicode_width::UnicodeWidthStr;

use super::glyph;
use super::keys::Motion;
use super::theme::{Role, Theme};

/// Which rows of something long are in sight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Viewport {
    pub(super) top: usize,
    pub(super) page: usize,
    pub(super) total: usize,
}

impl Viewport {
    pub(super) fn new(top: usize, height: u16, total: usize) -> Viewport {
        let viewport = Viewport { top, page: height.into(), total };
        Viewport { top: top.min(viewport.last_top()), ..viewport }
    }

    fn last_top(self) -> usize {
        self.total.saturating_sub(self.page)
    }

    pub(super) fn scroll(&mut self, motion: Motion) {
        self.top = motion.apply(self.top, self.last_top(), self.page);
    }

    /// `11-30 of 42`, unless everything is in sight.
    pub(super) fn position(self) -> Option<String> {
        (self.total > self.page).then(|| format!("{}-{} of {}", self.top + 1, self.top + self.page, self.total))
    }
}

/// A part of the frame being drawn, with the theme to draw it in.
pub(super) struct Canvas<'a> {
    pub(super) buffer: &'a mut Buffer,
    pub(super) theme: &'a Theme,
}

impl Canvas<'_> {
    pub(super) fn draw(&mut self, area: Rect, widget: impl Widget) {
        widget.render(area, self.buffer);
    }

    /// One line for each row of `area`; a line that is too long ends in an ellipsis.
    pub(super) fn lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line<'static>>) {
        for (row, line) in area.rows().zip(lines) {
            self.draw(row, clip(line, row.width.into()));
        }
    }

    /// A row with text at each end. The left gives way.
    pub(super) fn ends(&mut self, row: Rect, left: Line<'static>, right: Line<'static>) {
        let width = row.width.saturating_sub(cells(right.width() + 1));
        self.lines(Rect { width, ..row }, [left]);
        self.draw(row, right.right_aligned());
    }

    /// Draws a box and returns its inside.
    pub(super) fn panel(&mut self, area: Rect, border: Role, title: impl Into<Line<'static>>) -> Rect {
        let block = Block::bordered().border_set(glyph::BORDER).border_style(self.theme.style(border));
        let block = block.padding(Padding::horizontal(1));
        let inside = block.inner(area);
        self.draw(area, block);
        self.label(Rect { height: area.height.min(1), ..area }, title.into());
        inside
    }

    /// A note at the right end of a panel's top border.
    pub(super) fn corner(&mut self, panel: Rect, note: impl Into<Line<'static>>) {
        self.label(Rect { height: panel.height.min(1), ..panel }, note.into().right_aligned());
    }

    /// A note at the right end of a panel's bottom border.
    pub(super) fn footnote(&mut self, panel: Rect, note: impl Into<Line<'static>>) {
        self.label(panel.rows().next_back().unwrap_or_default(), note.into().right_aligned());
    }

    /// Writes on a row of border.
    pub(super) fn label(&mut self, border: Rect, label: Line<'static>) {
        if label.width() == 0 {
            return;
        }
        let room = border.width.saturating_sub(4);
        let label = clip(label, room.saturating_sub(2).into());
        let width = cells(label.width() + 2).min(room);
        let indent = if label.alignment.is_some() { room - width } else { 0 };
        let area = Rect { x: border.x + 2 + indent, width, ..border }.intersection(border);
        self.clear(area);
        self.draw(area, Line::from_iter(iter::once(gap(1)).chain(label.spans)));
    }

    pub(super) fn clear(&mut self, area: Rect) {
        self.draw(area, ratatui::widgets::Clear);
        self.buffer.set_style(area, self.theme.style(Role::Text));
    }

    /// Sets what has been drawn back, behind a dialog.
    pub(super) fn fade(&mut self, area: Rect) {
        self.buffer.set_style(area, self.theme.style(Role::Muted).remove_modifier(Modifier::BOLD));
    }

    /// Shows `lines` from `top` on, and notes on the panel's border when there are more.
    pub(super) fn scrolled(&mut self, panel: Rect, area: Rect, lines: Vec<Line<'static>>, top: usize) -> Viewport {
        let viewport = Viewport::new(top, area.height, lines.len());
        self.lines(area, lines.into_iter().skip(viewport.top));
        self.position(panel, viewport);
        viewport
    }

    pub(super) fn position(&mut self, panel: Rect, viewport: Viewport) {
        self.footnote(panel, self.theme.span(Role::Accent, viewport.position().unwrap_or_default()));
    }

    /// Says in the middle of `area` why there is nothing to show, and what to do.
    pub(super) fn empty(&mut self, area: Rect, role: Role, headline: &str, advice: &str) {
        let mut lines = wrap(self.theme, role, headline, area.width.min(72));
        lines.extend(wrap(self.theme, Role::Muted, advice, area.width.min(72)));
        let area = area.centered_vertically(Constraint::Length(cells(lines.len())));
        self.draw(area, Paragraph::new(lines).centered().wrap(Wrap { trim: true }));
    }
}

pub(super) fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}

pub(super) fn gap(width: usize) -> Span<'static> {
    Span::raw(" ".repeat(width))
}

/// The longest start of `text` that fits in `width` cells.
fn fitting(text: &str, width: usize) -> &str {
    let ends = text.char_indices().map(|(at, c)| &text[..at + c.len_utf8()]);
    ends.take_while(|start| start.width() <= width).last().unwrap_or_default()
}

pub(super) fn clip(mut line: Line<'static>, width: usize) -> Line<'static> {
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
pub(super) fn wrap(theme: &Theme, role: Role, text: &str, width: u16) -> Vec<Line<'static>> {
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
pub(super) fn hanging(theme: &Theme, lead: Span<'static>, role: Role, text: &str, width: u16) -> Vec<Line<'static>> {
    let indent = lead.width() + 1;
    let leads = iter::once(vec![lead, gap(1)]).chain(iter::repeat(vec![gap(indent)]));
    let lines = wrap(theme, role, text, width.saturating_sub(cells(indent)));
    leads.zip(lines).map(|(lead, line)| lead.into_iter().chain(line.spans).collect()).collect()
}

/// A message behind the mark of its role, so that it reads the same without colour.
pub(super) fn note(theme: &Theme, role: Role, text: &str, width: u16) -> Vec<Line<'static>> {
    hanging(theme, theme.span(role, mark(role)), role, text, width)
}

pub(super) fn mark(role: Role) -> &'static str {
    match role {
        Role::Good => glyph::DONE,
        Role::Bad => glyph::FAILED,
        Role::Warning => glyph::WARNING,
        Role::Busy => glyph::CURRENT,
        _ => glyph::AHEAD,
    }
}

/// A bar for a percentage. Only 0 is empty and only 100 is full.
pub(super) fn meter(theme: &Theme, role: Role, percent: f64, width: usize) -> [Span<'static>; 2] {
    let all = width * 2;
    let (least, most) = (usize::from(percent > 0.0), all.saturating_sub(usize::from(percent < 100.0)));
    let halves = ((percent / 100.0 * all as f64).round() as usize).max(least).min(most);
    let filled = glyph::METER_FULL.repeat(halves / 2) + &glyph::METER_HALF.repeat(halves % 2);
    [theme.span(role, filled), theme.span(Role::Border, glyph::METER_EMPTY.repeat(width - halves.div_ceil(2)))]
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

    #[test]
    fn a_meter_is_empty_only_at_0_and_full_only_at_100() {
        let bar = |percent| Line::from_iter(meter(&theme(), Role::Text, percent, 4)).to_string();
        assert_eq!([0.0, 0.1, 50.0, 99.9, 100.0].map(bar), ["┄┄┄┄", "╸┄┄┄", "━━┄┄", "━━━╸", "━━━━"]);
    }
}
