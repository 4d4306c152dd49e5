//! The question before typed text is thrown away.

use ratatui::layout::Rect;

use super::dialog::{Dialog, DialogContext, DialogOutcome};
use super::popup::Popup;
use crate::tui::keys::{Focus, KeyCommand};
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, Viewport, wrap};

pub(super) struct DiscardDialog;

impl Dialog for DiscardDialog {
    fn focus(&self) -> Focus {
        Focus::Question
    }

    fn command(&mut self, command: KeyCommand, _: &DialogContext) -> DialogOutcome {
        if command == KeyCommand::Accept { DialogOutcome::CloseAll } else { DialogOutcome::Close }
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, context: &DialogContext, top: usize) -> Viewport {
        let popup = Popup { border: Role::Warning, ..Popup::new("Discard your changes?", 46, self.focus()) };
        let lines = wrap(context.theme, Role::Text, "What you typed has not been saved.", popup.text_width(area));
        popup.draw(canvas, area, context, lines, top)
    }
}
