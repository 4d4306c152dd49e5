//! What is laid over a screen and takes the keyboard. A dialog is one file that implements [`Dialog`].

mod confirm;
mod discard;
mod draft;
mod editor;
mod help;
mod places;
mod sheet;
mod steps;
mod text_area;
mod trace;

use crossterm::event::KeyEvent;
use ratatui::layout::Rect;

pub(super) use self::confirm::Confirm;
pub(super) use self::editor::Editor;
pub(super) use self::help::Help;
pub(super) use self::places::{Place, PlacePicker};
use self::sheet::{Above, Sheet};
pub(super) use self::steps::StepPicker;
pub(super) use self::trace::Tracer;
use super::console::Console;
use super::keys::{Command, Focus};
use super::setting::Setting;
use super::subject::Subject;
use super::theme::Role;
use super::widgets::{Canvas, Viewport};
use crate::actions::action::{Action, Proposal};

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

/// Clears `area` for a dialog, and returns the inside of its border.
fn frame(canvas: &mut Canvas, area: Rect, console: &Console, border: Role, title: &str) -> Rect {
    canvas.clear(area);
    let inside = canvas.panel(area, border, canvas.theme.span(Role::Strong, title));
    if console.setting.simulated {
        canvas.corner(area, canvas.theme.span(Role::Warning, "simulated"));
    }
    inside
}
