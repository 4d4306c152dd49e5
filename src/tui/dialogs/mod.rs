//! What is laid over a screen and takes the keyboard. A dialog is one file that implements [`Dialog`].

mod confirm;
mod discard;
mod draft;
mod editor;
mod help;
mod places;
mod steps;
mod text_area;
mod trace;

use crossterm::event::KeyEvent;
use ratatui::layout::{Constraint, Flex, Layout, Rect};
use ratatui::text::Line;

pub(super) use self::confirm::Confirm;
pub(super) use self::editor::Editor;
pub(super) use self::help::Help;
pub(super) use self::places::{Place, PlacePicker};
pub(super) use self::steps::StepPicker;
pub(super) use self::trace::Tracer;
use super::console::{Console, Setting};
use super::glyph;
use super::keys::{Command, Focus};
use super::subject::Subject;
use super::theme::{Role, Theme};
use super::view::hints;
use super::widgets::{Canvas, Viewport, cells};
use crate::release::action::{Action, Proposal};

/// Input that is no command.
#[derive(Clone, Copy)]
pub(super) enum Typed<'a> {
    Key(KeyEvent),
    Paste(&'a str),
}

/// What a dialog wants next.
pub(super) enum Outcome {
    Stay,
    /// Stay, and say why the key did nothing.
    Refuse(String),
    Open(Box<dyn Dialog>),
    /// Close, and open another.
    Replace(Box<dyn Dialog>),
    Close,
    CloseAll,
    /// Close, and say why the question no longer stands.
    Withdraw(String),
    /// Close, and write.
    Send(Box<Proposal>),
    /// Stay until the console starts afresh there.
    Go(Place),
}

/// Only the dialog on top is called. `subject` is the open release, and empty over the list.
pub(super) trait Dialog: Send {
    fn focus(&self) -> Focus;

    /// A key of the table for this focus, other than one that scrolls or quits.
    fn command(&mut self, command: Command, setting: &Setting, subject: &Subject) -> Outcome;

    fn typed(&mut self, _typed: Typed, _subject: &Subject) -> Outcome {
        Outcome::Stay
    }

    /// The release has changed, or may have while another dialog was on top.
    fn follow(&mut self, _subject: &Subject) -> Outcome {
        Outcome::Stay
    }

    /// The API server has stored a write to the release.
    fn stored(&mut self, _action: &Action) -> Outcome {
        Outcome::Stay
    }

    /// Draws somewhere in `area`, scrolled down to line `top`.
    fn draw(&self, canvas: &mut Canvas, area: Rect, console: &Console, top: usize) -> Viewport;
}

/// A box of text, with its keys on the border.
struct Sheet<'a> {
    title: &'a str,
    border: Role,
    width: u16,
}

impl Sheet<'_> {
    /// `lines` is given the width that it may fill.
    fn draw(
        &self,
        canvas: &mut Canvas,
        area: Rect,
        console: &Console,
        top: usize,
        lines: impl FnOnce(u16) -> Vec<Line<'static>>,
    ) -> Viewport {
        let width = if area.width <= self.width + 8 { area.width } else { self.width };
        let lines = lines(width.saturating_sub(4));
        let padded = cells(lines.len() * 4) <= area.height;
        let height = cells(lines.len() + if padded { 4 } else { 2 });
        // Where room is short it sits at the bottom, and leaves the release's figures in sight.
        let flex = if width == area.width { Flex::End } else { Flex::Center };
        let [area] =
            area.centered_horizontally(Constraint::Length(width)).layout(&Layout::vertical([height]).flex(flex));
        let inside = frame(canvas, area, console, self.border, self.title);
        let inside = if padded { inside.centered_vertically(Constraint::Length(cells(lines.len()))) } else { inside };
        canvas.label(area.rows().next_back().unwrap_or_default(), hints(console, width.saturating_sub(6)));
        canvas.scrolled(area, inside, lines, top)
    }
}

/// Clears `area` for a dialog, and returns the inside of its border.
fn frame(canvas: &mut Canvas, area: Rect, console: &Console, border: Role, title: &str) -> Rect {
    canvas.clear(area);
    let inside = canvas.panel(area, border, canvas.theme.span(Role::Strong, title));
    if console.setting.simulated {
        canvas.corner(area, canvas.theme.span(Role::Warning, "simulated"));
    }
    inside
}

/// The lines of a unified diff, each in the role of its sign. Past `room` lines, context is cut to one line.
pub(super) fn diff_lines(theme: &Theme, diff: &[String], room: u16) -> Vec<Line<'static>> {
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
