//! What goes to the terminal besides the picture: the bell and the clipboard.

use std::collections::HashMap;
use std::io::{self, Write};

use crossterm::clipboard::CopyToClipboard;
use crossterm::queue;

use super::subject::Key;
use crate::cluster::feed::{ReleaseList, WatchHealth};
use crate::release::state::ReleaseState;
use crate::text;

/// In base64 this is below the 100,000 bytes at which some terminals drop the sequence.
const MOST_COPIED: usize = 64 * 1024;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Aside {
    pub(super) ring: bool,
    pub(super) clipboard: Option<String>,
}

impl Aside {
    /// For a terminal that is behind: one ring, and the last copy.
    pub(super) fn add(&mut self, later: Aside) {
        self.ring |= later.ring;
        self.clipboard = later.clipboard.or(self.clipboard.take());
    }

    pub(super) fn write(self, out: &mut impl Write) -> io::Result<()> {
        if self.ring {
            out.write_all(b"\x07")?;
        }
        if let Some(text) = self.clipboard {
            queue!(out, CopyToClipboard::to_clipboard_from(text))?;
        }
        out.flush()
    }

    /// Copies all of `lines` or, if they are a `stream`, as many of the last as fit. Either way it gives a sentence.
    pub(super) fn copy(&mut self, lines: &[String], stream: bool) -> Result<String, String> {
        let mut size = 0;
        let fitting = lines.iter().rev().take_while(|line| {
            size += line.len() + 1;
            size <= MOST_COPIED
        });
        let (left_out, copied) = lines.split_at(lines.len() - fitting.count());
        let limit = format!("the limit is {} KiB", MOST_COPIED / 1024);
        let count = text::count(copied.len(), "line");
        let what = match left_out {
            [] if copied.is_empty() => return Err("There is nothing to copy".into()),
            [] => count,
            _ if stream => format!("the last {count} ({limit})"),
            _ => return Err(format!("Too large to copy: {limit}")),
        };
        self.clipboard = Some(copied.join("\n") + "\n");
        // A terminal does not say whether it took them.
        Ok(format!("Sent {what} to the terminal's clipboard"))
    }
}

/// Notices when a release comes to need a person.
#[derive(Default)]
pub(super) struct Bell {
    /// Those that need one, and where; `None` until the list is whole.
    waiting: Option<HashMap<Key, (ReleaseState, Option<usize>)>>,
}

impl Bell {
    pub(super) fn rings_for(&mut self, listing: &ReleaseList) -> bool {
        match listing.health.overall() {
            WatchHealth::Live => {}
            WatchHealth::Loading => {
                self.waiting = None;
                return false;
            }
            _ => return false,
        }
        let rows = listing.rows.iter().filter(|row| row.state.needs_person());
        let now: HashMap<_, _> = rows.map(|row| (Key::new(&row.namespace, &row.name), (row.state, row.step))).collect();
        let rings = self.waiting.as_ref().is_some_and(|old| now.iter().any(|(key, at)| old.get(key) != Some(at)));
        self.waiting = Some(now);
        rings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_a_stream_loses_its_start_and_a_document_is_refused() {
        let (mut aside, lines) = (Aside::default(), Vec::from_iter((0..100).map(|n| format!("{n:01023}"))));
        assert_eq!(aside.copy(&lines, false), Err("Too large to copy: the limit is 64 KiB".into()));
        assert_eq!(aside.clipboard, None);
        assert!(aside.copy(&lines, true).unwrap().contains("the last 64 lines"));
        assert!(aside.clipboard.unwrap().ends_with("099\n"));
    }

    #[test]
    fn the_terminal_gets_bel_and_osc_52() {
        let mut out = Vec::new();
        Aside { ring: true, clipboard: Some("web".into()) }.write(&mut out).unwrap();
        assert_eq!(out, b"\x07\x1b]52;c;d2Vi\x1b\\");
    }
}
