//! What a terminal can show. Views draw for the best one, and a finished frame is brought down to this.

use std::env;

use ratatui::buffer::Buffer;
use ratatui::style::Color;
use unicode_width::UnicodeWidthStr;

use super::glyph;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Colours {
    None,
    Sixteen,
    Palette,
    #[default]
    Full,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fidelity {
    colours: Colours,
    ascii: bool,
}

impl Fidelity {
    pub(crate) fn of_terminal(ascii: bool) -> Fidelity {
        let [no_color, colorterm, term] =
            ["NO_COLOR", "COLORTERM", "TERM"].map(|name| env::var(name).unwrap_or_default());
        let colours = match colorterm.as_str() {
            _ if !no_color.is_empty() => Colours::None,
            "truecolor" | "24bit" => Colours::Full,
            _ if term.contains("256") => Colours::Palette,
            _ => Colours::Sixteen,
        };
        Fidelity { colours, ascii }
    }

    pub(super) fn apply(self, frame: &mut Buffer) {
        let mut covered = 0;
        for cell in &mut frame.content {
            (cell.fg, cell.bg) = (self.colours.nearest(cell.fg), self.colours.nearest(cell.bg));
            if self.ascii && (covered > 0 || !cell.symbol().is_ascii()) {
                // A wide character hides the cell after it, which must now be filled too.
                covered = if covered > 0 { covered - 1 } else { cell.symbol().width().saturating_sub(1) };
                cell.set_char(glyph::ascii(cell.symbol()));
            }
        }
    }
}

impl Colours {
    fn nearest(self, colour: Color) -> Color {
        match (self, colour) {
            (Colours::None, _) => Color::Reset,
            (Colours::Palette, Color::Rgb(r, g, b)) => in_palette([r, g, b]),
            (Colours::Sixteen, Color::Rgb(r, g, b)) => by_hue([r, g, b]),
            (Colours::Sixteen, Color::Indexed(grey @ 232..)) => by_hue([8 + 10 * (grey - 232); 3]),
            (Colours::Sixteen, Color::Indexed(cube @ 16..)) => {
                by_hue([36, 6, 1].map(|place| CUBE[usize::from((cube - 16) / place % 6)]))
            }
            _ => colour,
        }
    }
}

/// The levels of each channel in the 256-colour palette's cube.
const CUBE: [u8; 6] = [0, 95, 135, 175, 215, 255];

/// The weakest and the strongest channel.
fn extremes([r, g, b]: [u8; 3]) -> (u8, u8) {
    (r.min(g).min(b), r.max(g).max(b))
}

fn in_palette(channels: [u8; 3]) -> Color {
    let (least, most) = extremes(channels);
    if most - least < 32 {
        return Color::Indexed(232 + (least.midpoint(most).saturating_sub(3) / 10).min(23));
    }
    let level = |channel: u8| (0..6).min_by_key(|level: &u8| CUBE[usize::from(*level)].abs_diff(channel)).unwrap_or(0);
    Color::Indexed(16 + channels.into_iter().fold(0, |index, channel| index * 6 + level(channel)))
}

/// By hue, not by distance: pastels are all nearest to grey, and would no longer tell the sides apart.
fn by_hue(channels: [u8; 3]) -> Color {
    let (least, most) = extremes(channels);
    if most - least < 40 {
        // Only what is nearly white becomes white, or a pale border would be lost in a light background.
        return Color::Indexed([0, 0, 8, 8, 7, 7, 7, 15][usize::from(most / 32)]);
    }
    let hue = channels.into_iter().rev().fold(0, |bits, channel| bits * 2 + u8::from(channel > least.midpoint(most)));
    Color::Indexed(hue + if most > 200 { 8 } else { 0 })
}

#[cfg(test)]
mod tests {
    use ratatui::style::Style;

    use super::*;

    #[test]
    fn colours_keep_their_hue_on_a_lesser_terminal() {
        let (blue, dark) = (Color::Rgb(0x74, 0xaa, 0xff), Color::Rgb(0x14, 0x16, 0x1c));
        let shown = |colour| [Colours::Full, Colours::Palette, Colours::Sixteen].map(|it| it.nearest(colour));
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
        Fidelity { colours: Colours::None, ascii: true }.apply(&mut frame);
        let mut wanted = Buffer::with_lines(["++ ??x#_>"]);
        wanted.set_style(wanted.area, Style::new().bold());
        assert_eq!(frame, wanted);
    }
}
