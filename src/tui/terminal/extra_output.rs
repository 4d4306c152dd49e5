//! What goes to the terminal besides a frame: the bell, and text for the clipboard.

use std::io::{self, Write};

use crossterm::clipboard::CopyToClipboard;
use crossterm::queue;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct ExtraOutput {
    pub(crate) ring: bool,
    pub(crate) clipboard: Option<String>,
}

impl ExtraOutput {
    /// A terminal that has fallen behind gets one ring, and the last copy.
    pub(super) fn merge(&mut self, later: ExtraOutput) {
        self.ring |= later.ring;
        if later.clipboard.is_some() {
            self.clipboard = later.clipboard;
        }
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
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_terminal_gets_bel_and_osc_52() {
        let mut out = Vec::new();
        ExtraOutput { ring: true, clipboard: Some("web".into()) }.write(&mut out).unwrap();
        assert_eq!(out, b"\x07\x1b]52;c;d2Vi\x1b\\");
    }
}
