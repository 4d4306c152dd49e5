//! One line of typed text that narrows a list.

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::text::Line;

use crate::tui::keys::TextInput;
use crate::tui::theme::{Role, Theme};

/// In characters. No Kubernetes name is longer.
const PASTE_LIMIT: usize = 253;

#[derive(Default)]
pub(crate) struct SearchBox {
    pub(crate) text: String,
    /// It has the keyboard.
    pub(crate) is_typing: bool,
}

impl SearchBox {
    pub(crate) fn is_active(&self) -> bool {
        self.is_typing || !self.text.is_empty()
    }

    pub(crate) fn input(&mut self, input: TextInput) {
        match input {
            TextInput::Paste(pasted) => self.text.extend(pasted.trim().chars().take(PASTE_LIMIT)),
            TextInput::Key(key) => match (key.code, key.modifiers - KeyModifiers::SHIFT) {
                (KeyCode::Char(c), KeyModifiers::NONE) => self.text.push(c),
                (KeyCode::Char('u'), KeyModifiers::CONTROL) => self.text.clear(),
                (KeyCode::Backspace, _) | (KeyCode::Char('h'), KeyModifiers::CONTROL) => _ = self.text.pop(),
                _ => {}
            },
        }
    }

    /// `/web` and the cursor, or nothing unless it is active.
    pub(crate) fn line(&self, theme: &Theme) -> Line<'static> {
        if !self.is_active() {
            return Line::default();
        }
        let cursor = if self.is_typing { " " } else { "" };
        vec![theme.span(Role::Accent, format!("/{}", self.text)), theme.span(Role::Cursor, cursor)].into()
    }
}
