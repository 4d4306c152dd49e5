//! The frame that is being drawn: panels, labels on their borders, and lines that are clipped to fit.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Length;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};
use ratatui::text::Line;
use ratatui::widgets::{Block, Clear, Padding, Paragraph, Widget};

use super::text::{cells, clip, gap, wrap};
use super::viewport::Viewport;
use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};

/// Something that can be clicked, by its index.
#[derive(Clone, Copy)]
pub(crate) enum ClickTarget {
    Row(usize),
    Tab(usize),
}

pub(crate) struct Canvas<'a> {
    pub(crate) buffer: Buffer,
    pub(crate) theme: &'a Theme,
    pub(crate) click_targets: Vec<(Rect, ClickTarget)>,
}

impl Canvas<'_> {
    pub(crate) fn draw(&mut self, area: Rect, widget: impl Widget) {
        widget.render(area, &mut self.buffer);
    }

    pub(crate) fn clear(&mut self, area: Rect) {
        self.draw(area, Clear);
        self.buffer.set_style(area, self.theme.style(Role::Text));
    }

    /// One line for each row of `area`. A line that is too long ends in an ellipsis.
    pub(crate) fn lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line<'static>>) {
        for (row, line) in area.rows().zip(lines) {
            self.draw(row, clip(line, row.width.into()));
        }
    }

    /// Shows `lines` from `top` on.
    pub(crate) fn scrolled_lines(&mut self, area: Rect, lines: Vec<Line<'static>>, top: usize) -> Viewport {
        let viewport = Viewport::new(top, area.height, lines.len());
        self.lines(area, lines.into_iter().skip(viewport.top));
        viewport
    }

    /// A row with text at each end. If both do not fit, the left is clipped.
    pub(crate) fn left_and_right(&mut self, row: Rect, left: Line<'static>, right: Line<'static>) {
        let width = row.width.saturating_sub(cells(right.width() + 1));
        self.lines(Rect { width, ..row }, [left]);
        self.draw(row, right.right_aligned());
    }

    /// Draws a box and returns its inside.
    pub(crate) fn panel(&mut self, area: Rect, border: Role, title: impl Into<Line<'static>>) -> Rect {
        let block = Block::bordered().border_set(glyph::BORDER).border_style(self.theme.style(border));
        let block = block.padding(Padding::horizontal(1));
        let inside = block.inner(area);
        self.draw(area, block);
        self.border_label(area.rows().next(), title.into());
        inside
    }

    pub(crate) fn top_right(&mut self, panel: Rect, label: impl Into<Line<'static>>) {
        self.border_label(panel.rows().next(), label.into().right_aligned());
    }

    pub(crate) fn bottom_left(&mut self, panel: Rect, label: impl Into<Line<'static>>) {
        self.border_label(panel.rows().next_back(), label.into());
    }

    pub(crate) fn bottom_right(&mut self, panel: Rect, label: impl Into<Line<'static>>) {
        self.border_label(panel.rows().next_back(), label.into().right_aligned());
    }

    /// Says on a panel's border which rows are in sight, if not all are.
    pub(crate) fn scroll_position(&mut self, panel: Rect, viewport: Viewport) {
        if let Some(position) = viewport.position() {
            self.bottom_right(panel, self.theme.span(Role::Accent, position));
        }
    }

    fn border_label(&mut self, border: Option<Rect>, label: Line<'static>) {
        let Some(border) = border else { return };
        if label.width() == 0 {
            return;
        }
        let room = border.width.saturating_sub(4);
        let mut label = clip(label, room.saturating_sub(2).into());
        let width = cells(label.width() + 2).min(room);
        let indent = if label.alignment.is_some() { room - width } else { 0 };
        let area = Rect { x: border.x + 2 + indent, width, ..border }.intersection(border);
        label.spans.insert(0, gap(1));
        self.clear(area);
        self.draw(area, label.left_aligned());
    }

    /// Marks the selected row. Only its plain text turns bold. On blanks, gauges and dim words, bold hardly shows, and
    /// it would make each key send two whole rows to the terminal.
    pub(crate) fn highlight(&mut self, row: Rect) {
        let (selected, plain) = (self.theme.style(Role::Selected), self.theme.style(Role::Text));
        let not_bold = Style { add_modifier: selected.add_modifier - Modifier::BOLD, ..selected };
        for position in row.positions() {
            let Some(cell) = self.buffer.cell_mut(position) else { continue };
            let is_plain = cell.fg == plain.fg.unwrap_or_default() && cell.modifier == plain.add_modifier;
            cell.set_style(if is_plain && cell.symbol() != " " { selected } else { not_bold });
        }
    }

    /// Dims what has been drawn, to go behind a dialog.
    pub(crate) fn dim(&mut self, area: Rect) {
        self.buffer.set_style(area, self.theme.style(Role::Muted).remove_modifier(Modifier::BOLD));
    }

    /// Says in the middle of `area` why there is nothing to show, and what to do. The viewport is empty.
    pub(crate) fn placeholder(&mut self, area: Rect, role: Role, headline: &str, advice: &str) -> Viewport {
        let mut lines = wrap(self.theme, role, headline, area.width.min(72));
        lines.extend(wrap(self.theme, Role::Muted, advice, area.width.min(72)));
        let area = area.centered_vertically(Length(cells(lines.len())));
        self.draw(area, Paragraph::new(lines).centered());
        Viewport::default()
    }
}
