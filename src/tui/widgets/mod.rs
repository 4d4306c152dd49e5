//! Pieces that screens are made of. They know themes and glyphs, and nothing about releases.

pub(super) mod chart;
pub(super) mod number;
pub(super) mod table;
mod text;

use std::iter;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Padding, Paragraph, Widget, Wrap};

pub(super) use self::text::{clip, diff_lines, hanging, mark, note, wrap};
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

/// Something that can be clicked, by its index.
#[derive(Clone, Copy)]
pub(super) enum Spot {
    Row(usize),
    Tab(usize),
}

/// A part of the frame being drawn, with the theme to draw it in.
pub(super) struct Canvas<'a> {
    pub(super) buffer: &'a mut Buffer,
    pub(super) theme: &'a Theme,
    pub(super) spots: Vec<(Rect, Spot)>,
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

    /// Marks the selected row. Only its plain text turns bold: on blanks, meters and dim words that hardly shows, and
    /// would have two whole rows sent again for each key.
    pub(super) fn highlight(&mut self, row: Rect) {
        let (selected, plain) = (self.theme.style(Role::Selected), self.theme.style(Role::Text));
        let unbolded = Style { add_modifier: selected.add_modifier - Modifier::BOLD, ..selected };
        for position in row.positions() {
            let Some(cell) = self.buffer.cell_mut(position) else { continue };
            let is_plain = (cell.fg, cell.modifier) == (plain.fg.unwrap_or_default(), plain.add_modifier);
            cell.set_style(if is_plain && cell.symbol() != " " { selected } else { unbolded });
        }
    }

    /// Sets what has been drawn back, behind a dialog.
    pub(super) fn fade(&mut self, area: Rect) {
        self.buffer.set_style(area, self.theme.style(Role::Muted).remove_modifier(Modifier::BOLD));
    }

    /// Shows `lines` from `top` on.
    pub(super) fn window(&mut self, area: Rect, lines: Vec<Line<'static>>, top: usize) -> Viewport {
        let viewport = Viewport::new(top, area.height, lines.len());
        self.lines(area, lines.into_iter().skip(viewport.top));
        viewport
    }

    /// As [`Canvas::window`], and notes on the panel's border when there are more.
    pub(super) fn scrolled(&mut self, panel: Rect, area: Rect, lines: Vec<Line<'static>>, top: usize) -> Viewport {
        let viewport = self.window(area, lines, top);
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

    #[test]
    fn a_meter_is_empty_only_at_0_and_full_only_at_100() {
        let theme = Theme::load(None).unwrap();
        let bar = |percent| Line::from_iter(meter(&theme, Role::Text, percent, 4)).to_string();
        assert_eq!([0.0, 0.1, 50.0, 99.9, 100.0].map(bar), ["┄┄┄┄", "╸┄┄┄", "━━┄┄", "━━━╸", "━━━━"]);
    }
}
