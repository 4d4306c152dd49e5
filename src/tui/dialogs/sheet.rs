//! A box of text, with its keys on the border.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Flex, Layout, Margin, Rect};
use ratatui::text::Line;

use super::frame;
use crate::tui::console::Console;
use crate::tui::theme::Role;
use crate::tui::view::{self, hints, shares};
use crate::tui::widgets::{Canvas, Viewport, cells};

/// What stays in sight on top of a sheet, for the operator to decide by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Above {
    Nothing,
    Shares,
    SharesAndVerdict,
}

pub(super) struct Sheet<'a> {
    pub(super) title: &'a str,
    pub(super) border: Role,
    pub(super) width: u16,
    pub(super) above: Above,
}

impl Sheet<'_> {
    /// `lines` is given the width that it may fill.
    pub(super) fn draw(
        &self,
        canvas: &mut Canvas,
        area: Rect,
        console: &Console,
        top: usize,
        lines: impl FnOnce(u16) -> Vec<Line<'static>>,
    ) -> Viewport {
        let view = console.subject().map(|subject| &subject.view).filter(|_| self.above != Above::Nothing);
        let width = if area.width <= self.width + 8 { area.width } else { self.width };
        let lines = lines(width.saturating_sub(4));
        let padded = cells(lines.len() * 4) <= area.height;
        let height = cells(lines.len() + if padded { 4 } else { 2 });

        let verdict = view.filter(|_| self.above == Above::SharesAndVerdict).and_then(|it| it.verdict(console.now));
        let verdict = verdict.map(|it| view::verdict(canvas.theme, &it, width.saturating_sub(4))).unwrap_or_default();
        // The shares shrink before the text has to scroll, but never to nothing.
        let fits = |above: &u16| height.saturating_add(*above) <= area.height;
        let heights = [shares::HEIGHT + cells(verdict.len()), shares::HEIGHT];
        let above = view.map_or(0, |_| heights.into_iter().find(fits).unwrap_or(1));

        // Where it is as wide as the screen it sits at the bottom, and on a small screen a question takes all of that.
        let is_full = width == area.width;
        let whole =
            if is_full && view.is_some() && area.height < 30 { area.height } else { height.saturating_add(above) };
        let rows = Layout::vertical([whole]).flex(if is_full { Flex::End } else { Flex::Center });
        let [whole] = area.centered_horizontally(Length(width)).layout(&rows);
        let [above, area] = whole.layout(&Layout::vertical([Length(above), Fill(1)]));
        if let Some(view) = view {
            canvas.clear(above);
            shares::draw(canvas, above, console, view, verdict);
        }
        let inside = frame(canvas, area, console, self.border, self.title);
        let inside = if padded { inside.inner(Margin::new(0, 1)) } else { inside };
        canvas.label(area.rows().next_back().unwrap_or_default(), hints(console, width.saturating_sub(6)));
        canvas.scrolled(area, inside, lines, top)
    }
}
