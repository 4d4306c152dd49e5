//! The keys of the tabs of text.

use crossterm::event::{KeyCode, KeyModifiers};

use crate::tui::console::Console;
use crate::tui::dialogs::Typed;
use crate::tui::keys::Command;
use crate::tui::tabs;
use crate::tui::theme::Role;
use crate::tui::widgets::Viewport;

/// In characters; that of a Kubernetes name.
const LONGEST_SEARCH: usize = 253;

/// Edits a filter or a search.
pub(in crate::tui) fn edit(text: &mut String, typed: Typed) {
    match typed {
        Typed::Paste(pasted) => text.extend(pasted.trim().chars().take(LONGEST_SEARCH)),
        Typed::Key(key) => match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (KeyCode::Char(c), KeyModifiers::NONE) => text.push(c),
            (KeyCode::Char('u'), KeyModifiers::CONTROL) => text.clear(),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), KeyModifiers::CONTROL) => _ = text.pop(),
            _ => {}
        },
    }
}

impl Console {
    /// Carries out a command if it is the open tab's.
    pub(in crate::tui) fn tab_command(&mut self, command: Command) -> bool {
        let is_page = tabs::is_page(self);
        match command {
            Command::Copy => self.copy(),
            Command::Zoom => self.pane.zoomed ^= true,
            Command::Switch if is_page => {
                (self.pane.turns, self.tab_viewport) = (self.pane.turns + 1, Viewport::default())
            }
            Command::Filter => self.pane.typing = is_page,
            Command::Accept => self.pane.typing = false,
            Command::Back if self.pane.typing || !self.pane.search.is_empty() => {
                (self.pane.typing, self.pane.search) = (false, String::new());
            }
            Command::Back if self.pane.zoomed => self.pane.zoomed = false,
            _ => return false,
        }
        true
    }

    fn copy(&mut self) {
        let (lines, stream) = tabs::text(self).unwrap_or_else(|| (crate::tui::view::rows(&self.frame()), false));
        match self.aside.copy(&lines, stream) {
            Ok(done) => self.say(Role::Good, done),
            Err(why) => self.say(Role::Warning, why),
        }
    }
}
