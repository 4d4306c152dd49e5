//! A frame as a picture. Blocks and box lines are drawn as shapes, so that they join up in any font.

use std::fmt::Write;

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Modifier};

use crate::tui::glyph;

const WIDTH: f64 = 9.0;
const HEIGHT: f64 = 19.0;
const MARGIN: f64 = 14.0;
/// The stroke that is drawn as dots.
const DOTTED: u8 = 2;
const BACKGROUND: &str = "#14161c";

/// A dark terminal's palette.
fn colour(colour: Color) -> String {
    match colour {
        Color::Red => "#f2737f",
        Color::Green => "#8fd18a",
        Color::Yellow => "#ebc26f",
        Color::Blue | Color::LightBlue => "#6ba6f5",
        Color::Magenta => "#cf8cf0",
        Color::Cyan => "#62cdd6",
        Color::DarkGray => "#4d5466",
        Color::Rgb(..) => return colour.to_string(),
        _ => "#d9dde6",
    }
    .into()
}

/// The outline of a glyph within its cell, and the width of its stroke; 0 is a filled shape.
fn shape(symbol: &str) -> Option<(String, u8)> {
    if let Some(level) = glyph::LEVELS.iter().position(|level| *level == symbol) {
        return Some((format!("m0 19h9v-{}h-9z", HEIGHT * (level + 1) as f64 / 8.0), 0));
    }
    let pattern = symbol.chars().next().and_then(|c| u8::try_from(u32::from(c).checked_sub(0x2800)?).ok());
    if let Some(bits) = pattern {
        let column = |mask: u8| 4.75 * f64::from((bits & mask).count_ones());
        let (left, right) = (column(0x47), column(0xb8));
        return Some((format!("m2 18v-{left}m4.5 {left}v-{right}"), DOTTED));
    }
    let (path, stroke) = match symbol {
        "─" => ("m0 9.5h9", 1),
        "│" => ("m4.5 0v19", 1),
        "╭" => ("m9 9.5q-4.5 0-4.5 4.5v5", 1),
        "╮" => ("m0 9.5q4.5 0 4.5 4.5v5", 1),
        "╰" => ("m9 9.5q-4.5 0-4.5-4.5v-5", 1),
        "╯" => ("m0 9.5q4.5 0 4.5-4.5v-5", 1),
        glyph::BRANCH => ("m4.5 0v19m0-9.5h4.5", 1),
        glyph::LAST_BRANCH => ("m4.5 0v9.5h4.5", 1),
        glyph::GAUGE_FULL => ("m0 9.5h9", 3),
        glyph::GAUGE_HALF => ("m0 9.5h4.5", 3),
        glyph::GAUGE_EMPTY => ("m0 9.5h2m2.5 0h2", 1),
        glyph::MARK_LINE => ("m4.5 1v4m0 2.3v4m0 2.3v4", 1),
        glyph::POINTER => ("m0 0h4v19h-4z", 0),
        _ => return None,
    };
    Some((path.into(), stroke))
}

/// Draws neighbouring cells of one style, the first at `x`, `y`.
fn run(svg: &mut String, cells: &[Cell], x: f64, y: f64) -> std::fmt::Result {
    let Some(first) = cells.first() else { return Ok(()) };
    let has = |modifier| first.modifier.contains(modifier);
    let (mut ink, mut paper) = (colour(first.fg), (first.bg != Color::Reset).then(|| colour(first.bg)));
    if has(Modifier::REVERSED) {
        ink = paper.replace(ink).unwrap_or(BACKGROUND.into());
    }
    if let Some(paper) = paper {
        let width = cells.len() as f64 * WIDTH;
        writeln!(svg, r#"<rect x="{x}" y="{y}" width="{width}" height="{HEIGHT}" fill="{paper}"/>"#)?;
    }
    let dim = if has(Modifier::DIM) { r#" opacity=".58""# } else { "" };
    let (mut letters, mut paths) = (String::new(), std::collections::BTreeMap::<u8, String>::new());
    for (cell, x) in cells.iter().zip((0..).map(|n| x + f64::from(n) * WIDTH)) {
        if let Some((path, stroke)) = shape(cell.symbol()) {
            write!(paths.entry(stroke).or_default(), "M{x} {y}{path}")?;
        } else if cell.symbol() != " " {
            write!(letters, r#"<tspan x="{x}">{}</tspan>"#, cell.symbol().replace('&', "&amp;").replace('<', "&lt;"))?;
        }
    }
    for (stroke, path) in paths {
        let fill = if stroke == 0 { &ink } else { "none" };
        let dash = if stroke == DOTTED { r#" stroke-dasharray="2.2 2.55""# } else { "" };
        writeln!(svg, r#"<path d="{path}" fill="{fill}" stroke="{ink}" stroke-width="{stroke}"{dash}{dim}/>"#)?;
    }
    if !letters.is_empty() {
        let bold = if has(Modifier::BOLD) { r#" font-weight="bold""# } else { "" };
        writeln!(svg, r#"<text y="{}" fill="{ink}"{bold}{dim}>{letters}</text>"#, y + 14.0)?;
    }
    Ok(())
}

pub(super) fn svg(frame: &Buffer) -> String {
    let width = f64::from(frame.area.width) * WIDTH + 2.0 * MARGIN;
    let height = f64::from(frame.area.height) * HEIGHT + 2.0 * MARGIN;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"'DejaVu Sans Mono',Menlo,Consolas,monospace\" font-size=\"15\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"{BACKGROUND}\"/>\n"
    );
    for (row, cells) in frame.content.chunks(frame.area.width.into()).enumerate() {
        let mut x = MARGIN;
        for cells in cells.chunk_by(|a, b| a.style() == b.style()) {
            run(&mut svg, cells, x, MARGIN + row as f64 * HEIGHT).unwrap();
            x += cells.len() as f64 * WIDTH;
        }
    }
    svg + "</svg>\n"
}
