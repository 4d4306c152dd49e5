//! One line of typed text, among the lines of a popup.

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::text::Line;
use tui_textarea::TextArea;
use unicode_width::UnicodeWidthStr;

use super::text_area::{self, PasteTooLarge};
use crate::text;
use crate::tui::glyph;
use crate::tui::keys::TextInput;
use crate::tui::theme::{Role, Theme};

pub(crate) struct LineInput(TextArea<'static>);

impl LineInput {
    pub(crate) fn new(theme: &Theme, text: &str) -> LineInput {
        LineInput(text_area::new(theme, vec![text::line(text).into_owned()]))
    }

    pub(crate) fn text(&self) -> &str {
        self.0.lines().first().map_or("", String::as_str)
    }

    pub(crate) fn input(&mut self, input: TextInput) -> Result<(), PasteTooLarge> {
        match input {
            TextInput::Paste(pasted) => {
                text_area::input(&mut self.0, TextInput::Paste(&pasted.trim().replace(['\r', '\n'], " ")))
            }
            TextInput::Key(key) => match (key.code, key.modifiers) {
                // As in a shell.
                (KeyCode::Char('u'), KeyModifiers::CONTROL) => {
                    self.0.delete_line_by_head();
                    Ok(())
                }
                (KeyCode::Enter | KeyCode::Tab, _) | (KeyCode::Char('m'), KeyModifiers::CONTROL) => Ok(()),
                _ => text_area::input(&mut self.0, input),
            },
        }
    }

    /// With the cursor, which stays in sight where the text is wider than `width`.
    pub(crate) fn line(&self, theme: &Theme, width: usize) -> Line<'static> {
        let text = self.text();
        let cursor = text.char_indices().nth(self.0.cursor().1).map_or(text.len(), |(at, _)| at);
        let (before, rest) = text.split_at(cursor);
        let (under, after) = rest.split_at(rest.ceil_char_boundary(1));
        let starts = before.char_indices().rev().map(|(at, _)| at);
        let start = starts.take_while(|at| before[*at..].width() + 3 <= width).last().unwrap_or(cursor);
        Line::from(vec![
            theme.span(Role::Muted, if start > 0 { glyph::ELLIPSIS } else { "" }),
            theme.span(Role::Text, &before[start..]),
            theme.span(Role::Cursor, if under.is_empty() { " " } else { under }),
            theme.span(Role::Text, after),
        ])
    }
}
