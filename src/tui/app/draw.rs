//! The whole frame.
//!
//! ```text
//! header     context, namespace, connection
//! screen     the list or one release, with any dialog over it
//! messages   the outcome of the last action, while there is one
//! footer     keys
//! ```

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect, Size};

use super::state::Console;
use super::{footer, header};
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, Viewport, cells};
use crate::tui::{list, release};

const MIN_SIZE: Size = Size::new(50, 14);

pub(super) fn fits(size: Size) -> bool {
    size.width >= MIN_SIZE.width && size.height >= MIN_SIZE.height
}

/// Draws a frame, and remembers what was in sight, so that the next scroll or click starts from there.
pub(crate) fn frame(console: &mut Console) -> Buffer {
    let area = Rect::from(console.size);
    let mut canvas = Canvas { buffer: Buffer::empty(area), theme: &console.theme, click_targets: Vec::new() };
    let (screen_viewport, dialog_viewport) = draw(&mut canvas, area, console);
    match console.open {
        Some(_) => console.tabs.viewport = screen_viewport,
        None => console.list.viewport = screen_viewport,
    }
    if let Some(top) = console.dialogs.last_mut() {
        top.viewport = dialog_viewport;
    }
    console.click_targets = canvas.click_targets;
    console.needs_redraw = false;
    canvas.buffer
}

/// Returns the viewports of the screen and of the top dialog.
fn draw(canvas: &mut Canvas, area: Rect, console: &Console) -> (Viewport, Viewport) {
    canvas.clear(area);
    if !fits(console.size) {
        let advice = format!("rollscope needs {} columns and {} rows.", MIN_SIZE.width, MIN_SIZE.height);
        return (canvas.placeholder(area, Role::Warning, "The terminal is too small", &advice), Viewport::default());
    }
    let messages = footer::message_lines(console, area.width - 2);
    let rows = [Length(1), Fill(1), Length(cells(messages.len()).min(area.height / 4)), Length(1)];
    let [header_area, screen_area, messages_area, footer_area] = area.layout(&Layout::vertical(rows));
    header::draw(canvas, header_area, console);
    let screen_viewport = draw_screen(canvas, screen_area, console);
    let mut dialog_viewport = Viewport::default();
    for open in &console.dialogs {
        canvas.dim(screen_area);
        dialog_viewport = open.dialog.draw(canvas, screen_area, &console.dialog_context(), open.viewport.top);
    }
    canvas.lines(messages_area.inner(Margin::new(1, 0)), messages);
    canvas.lines(footer_area.inner(Margin::new(1, 0)), [footer::key_hints(console, area.width - 2)]);
    (screen_viewport, dialog_viewport)
}

fn draw_screen(canvas: &mut Canvas, area: Rect, console: &Console) -> Viewport {
    let (Some(key), Some(open)) = (&console.open, console.release()) else {
        return list::screen::draw(canvas, area, &console.list, console.listed_namespace(), console.now);
    };
    let Some(context) = console.release_context() else {
        return release::screen::draw_unavailable(canvas, area, key, open);
    };
    // A question is always asked with the traffic in sight.
    if console.tabs.is_zoomed && console.dialogs.is_empty() {
        return release::screen::draw_zoomed(canvas, area, &context, &console.tabs);
    }
    release::screen::draw(canvas, area, &context, &console.tabs)
}

pub(crate) fn text_rows(frame: &Buffer) -> Vec<String> {
    let row = |cells: &[Cell]| cells.iter().map(Cell::symbol).collect::<String>().trim_end().to_owned();
    frame.content.chunks(frame.area.width.max(1).into()).map(row).collect()
}
