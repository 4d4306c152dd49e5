//! The question before typed text is thrown away.

use ratatui::layout::Rect;

use super::{Above, Dialog, Outcome, Sheet};
use crate::tui::console::Console;
use crate::tui::keys::{Command, Focus};
use crate::tui::setting::Setting;
use crate::tui::subject::Subject;
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, Viewport, wrap};

pub(super) struct Discard;

impl Dialog for Discard {
    fn focus(&self) -> Focus {
        Focus::Question
    }

    fn command(&mut self, command: Command, _: &Setting, _: &Subject) -> Outcome {
        if command == Command::Accept { Outcome::CloseAll } else { Outcome::Close }
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, console: &Console, top: usize) -> Viewport {
        let text = |width| wrap(&console.theme, Role::Text, "What you typed has not been saved.", width);
        Sheet { title: "Discard your changes?", border: Role::Warning, width: 46, above: Above::Nothing }
            .draw(canvas, area, console, top, text)
    }
}
