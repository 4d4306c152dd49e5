//! What a terminal can show. Screens are drawn for the best terminal, and the finished frame is then reduced to this.

use std::env;

use ratatui::buffer::Buffer;
use ratatui::style::Color;
use unicode_width::UnicodeWidthStr;

use crate::tui::glyph;

/// The levels of each channel in the colour cube of the 256-colour palette.
const CUBE_LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];

#[derive(Clone, Copy)]
enum ColourDepth {
    None,
    Ansi16,
    Ansi256,
    TrueColour,
}

#[derive(Clone, Copy)]
pub(crate) struct TerminalCapabilities {
    colours: ColourDepth,
    ascii: bool,
}

impl TerminalCapabilities {
    pub(crate) fn of_terminal(ascii: bool) -> TerminalCapabilities {
        let variable = |name| env::var(name).unwrap_or_default();
        let colours = if !variable("NO_COLOR").is_empty() {
            ColourDepth::None
        } else if matches!(variable("COLORTERM").as_str(), "truecolor" | "24bit") {
            ColourDepth::TrueColour
        } else if variable("TERM").contains("256") {
            ColourDepth::Ansi256
        } else {
            ColourDepth::Ansi16
        };
        TerminalCapabilities { colours, ascii }
    }

    pub(crate) fn apply(self, frame: &mut Buffer) {
        // A wide character hides the cells after it, which must be filled when it is replaced.
        let mut hidden = 0;
        for cell in &mut frame.content {
            cell.fg = self.colours.nearest(cell.fg);
            cell.bg = self.colours.nearest(cell.bg);
            if self.ascii && (hidden > 0 || !cell.symbol().is_ascii()) {
                hidden = if hidden > 0 { hidden - 1 } else { cell.symbol().width().saturating_sub(1) };
                cell.set_char(glyph::ascii(cell.symbol()));
            }
        }
    }
}

impl ColourDepth {
    fn nearest(self, colour: Color) -> Color {
        match (self, colour) {
            (ColourDepth::None, _) => Color::Reset,
            (ColourDepth::Ansi256, Color::Rgb(r, g, b)) => nearest_of_256(r, g, b),
            (ColourDepth::Ansi16, Color::Rgb(r, g, b)) => nearest_of_16(r, g, b),
            (ColourDepth::Ansi16, Color::Indexed(index @ 232..)) => {
                let grey = 8 + 10 * (index - 232);
                nearest_of_16(grey, grey, grey)
            }
            (ColourDepth::Ansi16, Color::Indexed(index @ 16..)) => {
                let [r, g, b] = [36, 6, 1].map(|place| CUBE_LEVELS[usize::from((index - 16) / place % 6)]);
                nearest_of_16(r, g, b)
            }
            _ => colour,
        }
    }
}

fn nearest_of_256(r: u8, g: u8, b: u8) -> Color {
    let (least, most) = (r.min(g).min(b), r.max(g).max(b));
    if most - least < 32 {
        return Color::Indexed(232 + (least.midpoint(most).saturating_sub(3) / 10).min(23));
    }
    let level =
        |channel| (0..6).min_by_key(|level: &u8| CUBE_LEVELS[usize::from(*level)].abs_diff(channel)).unwrap_or(0);
    Color::Indexed(16 + 36 * level(r) + 6 * level(g) + level(b))
}

/// By hue, not by distance: pastels are all nearest to grey, and would no longer tell the sides apart.
fn nearest_of_16(r: u8, g: u8, b: u8) -> Color {
    let (least, most) = (r.min(g).min(b), r.max(g).max(b));
    if most - least < 40 {
        // Only what is nearly white becomes white, or a pale border would be lost in a light background.
        return Color::Indexed([0, 0, 8, 8, 7, 7, 7, 15][usize::from(most / 32)]);
    }
    let bit = |channel| u8::from(channel > least.midpoint(most));
    let bright = if most > 200 { 8 } else { 0 };
    Color::Indexed(bit(r) + 2 * bit(g) + 4 * bit(b) + bright)
}

#[cfg(test)]
mod tests {
    use ratatui::style::Style;

    use super::*;

    #[test]
    fn colours_keep_their_hue_on_a_lesser_terminal() {
        let (blue, dark) = (Color::Rgb(0x74, 0xaa, 0xff), Color::Rgb(0x14, 0x16, 0x1c));
        let shown =
            |colour| [ColourDepth::TrueColour, ColourDepth::Ansi256, ColourDepth::Ansi16].map(|it| it.nearest(colour));
        assert_eq!(shown(blue), [blue, Color::Indexed(111), Color::Indexed(12)]);
        assert_eq!(shown(dark), [dark, Color::Indexed(234), Color::Indexed(0)]);
        assert_eq!(shown(Color::Indexed(196))[2], Color::Indexed(9));
        assert_ne!(shown(Color::Rgb(0xb4, 0xb9, 0xc4))[2], shown(Color::Rgb(0xfb, 0xfa, 0xf7))[2]);
        assert_eq!(shown(Color::Green), [Color::Green; 3]);
    }

    #[test]
    fn the_plainest_terminal_gets_ascii_without_colour_and_in_the_same_columns() {
        let mut frame = Buffer::with_lines(["╭✓ 日x⣿▁→"]);
        frame.set_style(frame.area, Style::new().red().bold());
        TerminalCapabilities { colours: ColourDepth::None, ascii: true }.apply(&mut frame);
        let mut wanted = Buffer::with_lines(["++ ??x#_>"]);
        wanted.set_style(wanted.area, Style::new().bold());
        assert_eq!(frame, wanted);
    }
}
