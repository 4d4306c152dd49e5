//! A dialog's box: a border with its title and keys, under the canary's share if the user decides by that.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Flex, Layout, Margin, Rect};
use ratatui::text::Line;

use super::dialog::DialogContext;
use crate::tui::keys::{self, Focus};
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, Viewport, cells, hints, labels, shares};

/// What stays in sight on top of a popup.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PopupHeader {
    Nothing,
    Shares,
    SharesAndVerdict,
}

pub(super) struct Popup<'a> {
    pub(super) title: &'a str,
    pub(super) border: Role,
    /// The width that it prefers. It takes the whole screen's if that is little more.
    pub(super) width: u16,
    pub(super) header: PopupHeader,
    /// Whose keys go on the border.
    pub(super) focus: Focus,
}

impl Popup<'_> {
    pub(super) fn new(title: &str, width: u16, focus: Focus) -> Popup<'_> {
        Popup { title, border: Role::Accent, width, header: PopupHeader::Nothing, focus }
    }

    fn outer_width(&self, screen: Rect) -> u16 {
        if screen.width <= self.width + 8 { screen.width } else { self.width }
    }

    /// The width that its lines may fill.
    pub(super) fn text_width(&self, screen: Rect) -> u16 {
        self.outer_width(screen).saturating_sub(4)
    }

    pub(super) fn draw(
        &self,
        canvas: &mut Canvas,
        screen: Rect,
        context: &DialogContext,
        lines: Vec<Line<'static>>,
        top: usize,
    ) -> Viewport {
        let (theme, view) = (context.theme, &context.release.view);
        let width = self.outer_width(screen);
        let padding = u16::from(cells(lines.len() * 4) <= screen.height);
        let height = cells(lines.len() + 2).saturating_add(2 * padding);
        let has_header = self.header != PopupHeader::Nothing;
        let verdict = if self.header == PopupHeader::SharesAndVerdict { view.verdict(context.now) } else { None };
        let verdict = labels::verdict(theme, verdict, self.text_width(screen));
        // The shares shrink before the text has to scroll, but never to nothing.
        let room = screen.height.saturating_sub(height);
        let header_heights = [shares::HEIGHT + cells(verdict.len()), shares::HEIGHT];
        let header_height = if has_header { header_heights.into_iter().find(|it| *it <= room).unwrap_or(1) } else { 0 };

        // As wide as the screen, it sits at the bottom. On a small screen a question takes all of it.
        let is_full_width = width == screen.width;
        let fills_screen = is_full_width && has_header && screen.height < 30;
        let whole_height = if fills_screen { screen.height } else { height.saturating_add(header_height) };
        let placement = Layout::vertical([whole_height]).flex(if is_full_width { Flex::End } else { Flex::Center });
        let [whole] = screen.centered_horizontally(Length(width)).layout(&placement);
        let [header, body] = whole.layout(&Layout::vertical([Length(header_height), Fill(1)]));
        if has_header {
            canvas.clear(header);
            shares::draw(canvas, header, view, context.now, verdict);
        }
        let inside = draw_frame(canvas, body, context, self.border, self.title).inner(Margin::new(0, padding));
        let shown = keys::bindings(self.focus).filter(|binding| !binding.hint.is_empty());
        let shown = shown.map(|binding| hints::hint(theme, binding, binding.hint, true)).collect();
        canvas.bottom_left(body, hints::join(shown, width.saturating_sub(6)));
        let viewport = canvas.scrolled_lines(inside, lines, top);
        canvas.scroll_position(body, viewport);
        viewport
    }
}

/// Clears `area` for a dialog, and returns the inside of its border.
pub(super) fn draw_frame(canvas: &mut Canvas, area: Rect, context: &DialogContext, border: Role, title: &str) -> Rect {
    canvas.clear(area);
    let inside = canvas.panel(area, border, context.theme.span(Role::Strong, title));
    if context.cluster.simulated {
        canvas.top_right(area, context.theme.span(Role::Warning, "simulated"));
    }
    inside
}
