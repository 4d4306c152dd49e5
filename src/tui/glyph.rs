//! Every character beyond ASCII that the console draws.

use std::ops::Range;

use ratatui::symbols::border;

pub(crate) const BORDER: border::Set = border::ROUNDED;
pub(crate) const RULE: &str = "─";
pub(crate) const ARROW: &str = "→";
pub(crate) const ELLIPSIS: &str = "…";
pub(crate) const POINTER: &str = "▌";
pub(crate) const BRANCH: &str = "├";
pub(crate) const LAST_BRANCH: &str = "└";
/// In place of a number that is not known.
pub(crate) const UNKNOWN: &str = "–";

pub(crate) const DONE: &str = "✓";
pub(crate) const FAILED: &str = "✗";
pub(crate) const CURRENT: &str = "●";
pub(crate) const AHEAD: &str = "○";
pub(crate) const WAITING: &str = "◆";
pub(crate) const WARNING: &str = "▲";

pub(crate) const GAUGE_FULL: &str = "━";
pub(crate) const GAUGE_HALF: &str = "╸";
pub(crate) const GAUGE_EMPTY: &str = "┄";
/// A column of a sparkline, by its height.
pub(crate) const LEVELS: [&str; 8] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

/// A mark on a chart: the line through the chart, and the arrow under it.
pub(crate) const MARK_LINE: &str = "┆";
pub(crate) const UP: &str = "↑";

const BRAILLE: Range<u32> = 0x2800..0x2900;
/// A cell of a chart is two columns of this many dots.
pub(crate) const DOTS: usize = 4;

/// The Braille pattern with its two columns filled this high.
pub(crate) fn braille(left: usize, right: usize) -> String {
    let bits = [0, 0x40, 0x44, 0x46, 0x47][left.min(DOTS)] | [0, 0x80, 0xa0, 0xb0, 0xb8][right.min(DOTS)];
    char::from_u32(BRAILLE.start + bits).into_iter().collect()
}

/// What stands in for a character on a terminal that has only ASCII.
pub(crate) fn ascii(symbol: &str) -> char {
    match symbol {
        DONE | BRANCH | "╭" | "╮" | "╰" | "╯" => '+',
        RULE | UNKNOWN | GAUGE_HALF => '-',
        ARROW | POINTER => '>',
        ELLIPSIS => '~',
        LAST_BRANCH => '`',
        FAILED => 'x',
        CURRENT => '*',
        AHEAD => 'o',
        WAITING => '@',
        WARNING => '!',
        GAUGE_FULL => '=',
        GAUGE_EMPTY => '.',
        UP => '^',
        MARK_LINE | "│" | "┃" => '|',
        // No full stop, which is a chart's grid and would pass for a reading.
        _ => match bar_height(symbol) {
            Some(0..2) => '_',
            Some(2..4) => ',',
            Some(4..6) => ':',
            Some(_) => '#',
            None => '?',
        },
    }
}

/// From 0 to 7, if `symbol` is a cell of a sparkline or a chart.
fn bar_height(symbol: &str) -> Option<usize> {
    let code = u32::from(symbol.chars().next()?);
    if BRAILLE.contains(&code) {
        return Some((code - BRAILLE.start).count_ones().saturating_sub(1) as usize);
    }
    LEVELS.iter().position(|level| *level == symbol)
}
