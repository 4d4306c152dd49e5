//! What the commands print, safe for a terminal.

use std::io::{self, Write};

use color_eyre::Result;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::problem::Problem;
use crate::text;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Json,
}

/// Writes lines that are safe for a terminal. A reader that leaves early, as `head` does, is no failure.
pub(super) fn write_lines(out: impl Write, lines: &[impl AsRef<str>]) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    let written = lines.iter().try_for_each(|line| writeln!(out, "{}", text::line(line.as_ref())));
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

pub(super) fn print(lines: &[impl AsRef<str>]) -> Result<()> {
    Ok(write_lines(io::stdout().lock(), lines)?)
}

/// YAML documents, for `kubectl apply`.
pub(super) fn print_manifests(objects: &[Value]) -> Result<()> {
    let documents = objects.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?;
    print(&documents.join("---\n").lines().collect::<Vec<_>>())
}

pub(super) fn json_lines(value: &Value) -> Vec<String> {
    format!("{value:#}").lines().map(text::escape_in_json).collect()
}

pub(super) fn finding_lines(finding: &Problem) -> [String; 3] {
    let (Problem { id, object, remedy, .. }, message) = (finding, finding.message());
    [format!("{} {}: {object}", id.severity(), id.name()), format!("  {message}"), format!("  fix: {remedy}")]
}

/// Aligns columns, as kubectl does.
pub(super) fn table(rows: Vec<Vec<String>>) -> Vec<String> {
    let mut widths = vec![0; rows.first().map_or(0, Vec::len)];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = text::line(cell).width().max(*width);
        }
    }
    let pad = |(cell, width): (&String, &usize)| {
        let cell = text::line(cell);
        format!("{cell}{}", " ".repeat(width - cell.width() + 3))
    };
    rows.iter().map(|row| row.iter().zip(&widths).map(pad).collect::<String>().trim_end().to_owned()).collect()
}
