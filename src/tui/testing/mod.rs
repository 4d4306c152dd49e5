//! What the console's tests and the screenshots share.

mod session;
mod svg;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;

pub(crate) use self::session::Session;
use super::console::Event;
use super::keys::NAMED;

/// Fails if a generated file is out of date. With `UPDATE=1` it writes the file instead.
pub(crate) fn assert_generated(path: &str, wanted: &str) {
    let file = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&file, wanted).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == wanted, "{path} is out of date; run this test with UPDATE=1");
}

/// The keys of a script such as `/web<Enter>e<Ctrl-S>`.
pub(super) fn keys(script: &str) -> Vec<Event> {
    let mut keys = Vec::new();
    let mut chars = script.chars();
    while let Some(c) = chars.next() {
        let name: String = if c == '<' { chars.by_ref().take_while(|c| *c != '>').collect() } else { c.into() };
        let key = match (NAMED.iter().find(|(_, named)| *named == name), name.strip_prefix("Ctrl-")) {
            (Some((code, _)), _) => KeyEvent::from(*code),
            (_, Some(letter)) => {
                KeyEvent::new(KeyCode::Char(letter.to_lowercase().parse().unwrap()), KeyModifiers::CONTROL)
            }
            _ => KeyEvent::from(KeyCode::Char(name.parse().unwrap())),
        };
        keys.push(Event::Terminal(crossterm::event::Event::Key(key)));
    }
    keys
}

pub(super) fn text(frame: &Buffer) -> String {
    super::view::rows(frame).join("\n") + "\n"
}
