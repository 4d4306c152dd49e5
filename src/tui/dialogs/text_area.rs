//! Typing and pasting into a text area, so that it never holds a character that the terminal would act on.

use ratatui::style::Style;
use tui_textarea::{CursorMove, TextArea};

use super::Typed;
use crate::text;
use crate::tui::theme::{Role, Theme};

/// Far more than any real parameters or request, and little enough to read again on each key.
const PASTE_LIMIT: usize = 16 * 1024;

/// With the cursor at the end of the first line.
pub(super) fn new(theme: &Theme, lines: Vec<String>) -> TextArea<'static> {
    let mut area = TextArea::new(lines);
    area.set_cursor_line_style(Style::new());
    area.set_cursor_style(theme.style(Role::Cursor));
    area.set_selection_style(theme.style(Role::Cursor));
    area.move_cursor(CursorMove::End);
    area
}

/// The error says why nothing was put in.
pub(super) fn type_in(area: &mut TextArea, typed: Typed) -> Result<(), String> {
    match typed {
        Typed::Paste(pasted) if pasted.len() > PASTE_LIMIT => {
            return Err(format!("Not pasted: that is more than {} KiB", PASTE_LIMIT / 1024));
        }
        // Terminals paste a line break as a carriage return.
        Typed::Paste(pasted) => {
            area.insert_str(text::lines(&pasted.replace("\r\n", "\n").replace('\r', "\n").replace('\t', " ")))
        }
        Typed::Key(key) => match key.code.as_char().map(String::from) {
            Some(typed) if text::line(&typed) != typed => area.insert_str(text::line(&typed)),
            _ => area.input(key),
        },
    };
    Ok(())
}
