//! Columns that are as wide as their cells.

use ratatui::text::Line;

use super::text::{clip, gap};
use crate::tui::theme::{Role, Theme};

const GAP: usize = 2;

#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    title: &'a str,
    is_number: bool,
    width: usize,
}

impl<'a> Column<'a> {
    /// Aligned left, and shortened when room is short.
    pub(crate) fn text(title: &'a str) -> Column<'a> {
        Column { title, is_number: false, width: title.len() }
    }

    /// Aligned right, and never shortened.
    pub(crate) fn number(title: &'a str) -> Column<'a> {
        Column { is_number: true, ..Column::text(title) }
    }

    /// Keeps the columns still while their cells change.
    pub(crate) fn at_least(self, width: usize) -> Column<'a> {
        Column { width: self.width.max(width), ..self }
    }
}

/// The heading, then a line for each row. The widest text column shrinks until all fit in `width`.
pub(crate) fn table(
    theme: &Theme,
    columns: &[Column],
    rows: Vec<Vec<Line<'static>>>,
    width: u16,
) -> Vec<Line<'static>> {
    let mut columns = columns.to_vec();
    for (index, column) in columns.iter_mut().enumerate() {
        let widest = rows.iter().filter_map(|row| row.get(index)).map(Line::width).max();
        column.width = column.width.max(widest.unwrap_or(0)).min(width.into());
    }
    let wanted = columns.iter().map(|column| column.width + GAP).sum::<usize>();
    let excess = wanted.saturating_sub(usize::from(width) + GAP);
    for _ in 0..excess {
        if let Some(widest) = columns.iter_mut().filter(|column| !column.is_number).max_by_key(|column| column.width) {
            widest.width = widest.width.saturating_sub(1);
        }
    }
    let heading = columns.iter().map(|column| theme.line(Role::Muted, column.title)).collect();
    [heading].into_iter().chain(rows).map(|row| line(&columns, row)).collect()
}

fn line(columns: &[Column], cells: Vec<Line<'static>>) -> Line<'static> {
    let mut spans = Vec::new();
    for (column, cell) in columns.iter().zip(cells) {
        let cell = clip(cell, column.width);
        let spare = column.width.saturating_sub(cell.width());
        let before = if column.is_number { spare } else { 0 };
        spans.push(gap(before + if spans.is_empty() { 0 } else { GAP }));
        spans.extend(cell.spans);
        spans.push(gap(spare - before));
    }
    spans.into()
}
