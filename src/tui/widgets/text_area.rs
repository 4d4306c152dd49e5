//! Typing and pasting into a text area, so that it never holds a character that the terminal would act on.

use ratatui::style::Style;
use tui_textarea::{CursorMove, TextArea};

use crate::text;
use crate::tui::keys::TextInput;
use crate::tui::theme::{Role, Theme};

/// Far more than any real parameters or request, and little enough to parse again on each key.
const PASTE_LIMIT: usize = 16 * 1024;

#[derive(Debug, thiserror::Error)]
#[error("Not pasted: the text is larger than {} KiB", PASTE_LIMIT / 1024)]
pub(crate) struct PasteTooLarge;

/// With the cursor at the end of the first line.
pub(crate) fn new(theme: &Theme, lines: Vec<String>) -> TextArea<'static> {
    let mut area = TextArea::new(lines);
    area.set_cursor_line_style(Style::new());
    area.set_cursor_style(theme.style(Role::Cursor));
    area.set_selection_style(theme.style(Role::Cursor));
    area.move_cursor(CursorMove::End);
    area
}

pub(crate) fn input(area: &mut TextArea, input: TextInput) -> Result<(), PasteTooLarge> {
    match input {
        TextInput::Paste(pasted) if pasted.len() > PASTE_LIMIT => return Err(PasteTooLarge),
        // Terminals paste a line break as a carriage return.
        TextInput::Paste(pasted) => {
            area.insert_str(text::lines(&pasted.replace("\r\n", "\n").replace('\r', "\n").replace('\t', " ")))
        }
        TextInput::Key(key) => match key.code.as_char().map(String::from) {
            Some(typed) if text::line(&typed) != typed => area.insert_str(text::line(&typed)),
            _ => area.input(key),
        },
    };
    Ok(())
}
