//! Drawing. It only reads the state.
//!
//! ```text
//! header     context, namespace, connection
//! screen     the list or one release, with any dialog over it
//! message    the outcome of the last action, while there is one
//! footer     keys
//! ```

mod chrome;
mod list;
mod release;
pub(super) mod shares;
mod steps;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect, Size};
use ratatui::text::{Line, Span};

pub(super) use self::chrome::hints;
pub(super) use self::list::Census;
pub(super) use self::steps::gate;
use super::console::Console;
use super::glyph;
use super::theme::{Role, Theme};
use super::widgets::{Canvas, Spot, Viewport, cells, mark};
use crate::analysis::verdict::{Grade, Verdict};
use crate::cluster::feed::WatchHealth;
use crate::release::state::ReleaseState;

const LEAST: Size = Size::new(50, 14);

/// What a frame has in sight of the screen and of the top dialog.
#[derive(Default)]
pub(super) struct Sight {
    pub(super) screen: Viewport,
    pub(super) dialog: Viewport,
    pub(super) spots: Vec<(Rect, Spot)>,
}

pub(super) fn fits(size: Size) -> bool {
    size.width >= LEAST.width && size.height >= LEAST.height
}

/// Whether the screen changes from one second to the next with no event.
pub(super) fn shows_seconds(console: &Console) -> bool {
    let list = &console.list;
    let mut in_sight = list.shown.iter().skip(list.viewport.top).take(list.viewport.page);
    !console.subjects.is_empty()
        || console.message.is_some()
        || matches!(list.listing.health.overall(), WatchHealth::Stale { .. })
        || in_sight.any(|row| matches!(row.state, ReleaseState::TimedPause(_)))
}

pub(super) fn draw(console: &Console) -> (Buffer, Sight) {
    let area = Rect::from(console.size);
    let (mut buffer, mut sight) = (Buffer::empty(area), Sight::default());
    let canvas = &mut Canvas { buffer: &mut buffer, theme: &console.theme, spots: Vec::new() };
    canvas.clear(area);
    if !fits(console.size) {
        let advice = format!("rollscope needs {} by {}", LEAST.width, LEAST.height);
        canvas.empty(area, Role::Warning, "The terminal is too small", &advice);
        return (buffer, sight);
    }
    let messages = chrome::messages(console, area.width - 2);
    let rows = [Length(1), Fill(1), Length(cells(messages.len()).min(area.height / 4)), Length(1)];
    let [header, screen, message, footer] = area.layout(&Layout::vertical(rows));
    chrome::header(canvas, header, console);
    sight.screen = match console.open.as_ref().zip(console.subject()) {
        Some((key, subject)) => release::draw(canvas, screen, console, key, subject),
        None => list::draw(canvas, screen, console),
    };
    for layer in &console.layers {
        canvas.fade(screen);
        sight.dialog = layer.dialog.draw(canvas, screen, console, layer.viewport.top);
    }
    let indented = |area: Rect| Rect { x: 1, width: area.width - 2, ..area };
    canvas.lines(indented(message), messages);
    canvas.lines(indented(footer), [hints(console, footer.width - 2)]);
    sight.spots = std::mem::take(&mut canvas.spots);
    (buffer, sight)
}

/// A frame as text.
pub(super) fn rows(frame: &Buffer) -> Vec<String> {
    let row = |cells: &[Cell]| cells.iter().map(Cell::symbol).collect::<String>().trim_end().to_owned();
    frame.content.chunks(frame.area.width.max(1).into()).map(row).collect()
}

/// With a `pitch` of 2, a blank line follows each.
fn spaced(lines: Vec<Line<'static>>, pitch: usize) -> impl Iterator<Item = Line<'static>> {
    lines.into_iter().flat_map(move |line| [line, Line::default()].into_iter().take(pitch))
}

fn state_role(state: ReleaseState) -> Role {
    match state {
        ReleaseState::Unreadable | ReleaseState::Stuck | ReleaseState::Cut | ReleaseState::RollingBack => Role::Bad,
        ReleaseState::NotReady | ReleaseState::RolledBack | ReleaseState::Promoting => Role::Warning,
        _ if state.needs_person() => Role::Warning,
        ReleaseState::Released => Role::Good,
        ReleaseState::Unseen | ReleaseState::Idle | ReleaseState::Disabled | ReleaseState::Deleting => Role::Muted,
        _ => Role::Busy,
    }
}

/// A state's words behind its mark.
fn state(theme: &Theme, state: ReleaseState) -> Span<'static> {
    let role = state_role(state);
    let mark = if role == Role::Warning && state.needs_person() { glyph::WAITING } else { mark(role) };
    theme.span(role, format!("{mark} {state}"))
}

/// The verdict behind its mark, wrapped to `width`.
pub(super) fn verdict(theme: &Theme, verdict: &Verdict, width: u16) -> Vec<Line<'static>> {
    let role = match verdict.grade {
        Grade::Healthy => Role::Good,
        Grade::Failing => Role::Bad,
        Grade::Inconclusive => Role::Warning,
        Grade::NoData => Role::Muted,
    };
    super::widgets::note(theme, role, &verdict.to_string(), width)
}
