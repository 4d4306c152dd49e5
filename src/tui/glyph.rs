//! Every character beyond ASCII that the console draws.

use ratatui::symbols::border;

pub(super) const BORDER: border::Set = border::ROUNDED;
pub(super) const RULE: &str = "─";
pub(super) const ARROW: &str = "→";
pub(super) const ELLIPSIS: &str = "…";
pub(super) const POINTER: &str = "▌";
pub(super) const BRANCH: &str = "├";
pub(super) const LAST_BRANCH: &str = "└";
/// In place of a number that is not known.
pub(super) const UNKNOWN: &str = "–";

pub(super) const DONE: &str = "✓";
pub(super) const FAILED: &str = "✗";
pub(super) const CURRENT: &str = "●";
pub(super) const AHEAD: &str = "○";
pub(super) const WAITING: &str = "◆";
pub(super) const WARNING: &str = "▲";

pub(super) const METER_FULL: &str = "━";
pub(super) const METER_HALF: &str = "╸";
pub(super) const METER_EMPTY: &str = "┄";
/// A column of a sparkline, by its height.
pub(super) const LEVELS: [&str; 8] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

/// A moment on a chart: the line through it, and the arrow under that.
pub(super) const MOMENT: &str = "┆";
pub(super) const UP: &str = "↑";

/// A cell of a chart is two columns of this many dots.
pub(super) const DOTS: usize = 4;

/// The Braille pattern with its two columns filled this high.
pub(super) fn dots(left: usize, right: usize) -> String {
    let bits = [0, 0x40, 0x44, 0x46, 0x47][left.min(DOTS)] | [0, 0x80, 0xa0, 0xb0, 0xb8][right.min(DOTS)];
    char::from_u32(0x2800 + bits).into_iter().collect()
}

/// What stands in for a character on a terminal that has only ASCII.
pub(super) fn ascii(symbol: &str) -> char {
    match symbol {
        DONE | BRANCH | "╭" | "╮" | "╰" | "╯" => '+',
        RULE | UNKNOWN | METER_HALF => '-',
        ARROW | POINTER => '>',
        ELLIPSIS => '~',
        LAST_BRANCH => '`',
        FAILED => 'x',
        CURRENT => '*',
        AHEAD => 'o',
        WAITING => '@',
        WARNING => '!',
        METER_FULL => '=',
        METER_EMPTY => '.',
        UP => '^',
        MOMENT | "│" | "┃" => '|',
        _ => {
            let dots = symbol.chars().next().and_then(|c| u32::from(c).checked_sub(0x2800)).filter(|bits| *bits < 256);
            let level = LEVELS.iter().position(|level| *level == symbol);
            let height = level.or(dots.map(|bits| bits.count_ones().saturating_sub(1) as usize));
            // No full stop, which is a chart's grid and would pass for a reading.
            height.and_then(|height| "__,,::##".chars().nth(height)).unwrap_or('?')
        }
    }
}
