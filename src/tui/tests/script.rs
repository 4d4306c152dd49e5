//! Keys from a script, and a frame as text.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;

use crate::tui::app::draw;
use crate::tui::app::event::ConsoleEvent;
use crate::tui::keys::KEY_NAMES;

/// The keys of a script such as `/web<Enter>e<Ctrl-S>`.
pub(super) fn keys(script: &str) -> Vec<ConsoleEvent> {
    let mut keys = Vec::new();
    let mut chars = script.chars();
    while let Some(c) = chars.next() {
        let name: String = if c == '<' { chars.by_ref().take_while(|c| *c != '>').collect() } else { c.into() };
        let key = match (KEY_NAMES.iter().find(|(_, named)| *named == name), name.strip_prefix("Ctrl-")) {
            (Some((code, _)), _) => KeyEvent::from(*code),
            (_, Some(letter)) => {
                KeyEvent::new(KeyCode::Char(letter.to_lowercase().parse().unwrap()), KeyModifiers::CONTROL)
            }
            _ => KeyEvent::from(KeyCode::Char(name.parse().unwrap())),
        };
        keys.push(ConsoleEvent::Terminal(crossterm::event::Event::Key(key)));
    }
    keys
}

pub(super) fn text(frame: &Buffer) -> String {
    draw::text_rows(frame).join("\n") + "\n"
}
