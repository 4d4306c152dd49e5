//! A quantity over time, as a chart or a sparkline.

use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::canvas::Canvas;
use super::number;
use super::text::{cells, gap};
use crate::tui::glyph::{self, DOTS};
use crate::tui::theme::{Role, Theme};

/// A reading stands for this long. After that the chart has a gap, which is not a zero.
const READING_LIFETIME: SignedDuration = SignedDuration::from_secs(8);

/// Readings, oldest first, over the time `span` that ends at `end`.
pub(crate) struct ChartSeries {
    pub(crate) readings: Vec<(Timestamp, Option<f64>)>,
    pub(crate) end: Timestamp,
    pub(crate) span: SignedDuration,
    pub(crate) role: Role,
}

impl ChartSeries {
    pub(crate) fn peak(&self) -> f64 {
        self.readings.iter().filter_map(|(_, value)| *value).fold(0.0, f64::max)
    }

    /// Which of `width` columns a time falls in. It is negative before the first.
    fn column(&self, at: Timestamp, width: usize) -> f64 {
        let ago = self.end.duration_since(at).as_secs_f64() / self.span.as_secs_f64();
        ((1.0 - ago) * width as f64).ceil() - 1.0
    }

    /// For each of `width` columns, the highest reading that falls in it, so that no spike is lost.
    fn columns(&self, width: usize) -> Vec<Option<f64>> {
        let mut columns = vec![None; width];
        for (index, (at, value)) in self.readings.iter().enumerate() {
            let mut until = at.saturating_add(READING_LIFETIME).unwrap_or(*at);
            if let Some((next, _)) = self.readings.get(index + 1) {
                until = until.min(*next);
            }
            let first = self.column(*at, width);
            let end = self.column(until, width).max(first + 1.0);
            for highest in columns.iter_mut().take(end as usize).skip(first as usize) {
                if *highest < *value {
                    *highest = *value;
                }
            }
        }
        columns
    }

    /// Each column's height, from 1 for a zero to `steps` for `top`. A column with no reading has the height 0.
    fn heights(&self, width: usize, steps: usize, top: f64) -> Vec<usize> {
        let height = |value: f64| ((value / top * steps as f64).round() as usize).max(1).min(steps);
        self.columns(width).into_iter().map(|value| value.map_or(0, height)).collect()
    }

    pub(crate) fn sparkline(&self, theme: &Theme, width: usize, top: f64) -> Span<'static> {
        let cell = |height: usize| if height == 0 { " " } else { glyph::LEVELS[height - 1] };
        theme.span(self.role, self.heights(width, glyph::LEVELS.len(), top).into_iter().map(cell).collect::<String>())
    }

    /// Fills `area` with the chart and its axes. `label` writes a value, and `marks` are moments to point out.
    pub(crate) fn draw(
        &self,
        canvas: &mut Canvas,
        area: Rect,
        title: Line<'static>,
        top: f64,
        label: fn(f64) -> String,
        marks: &[(Timestamp, String)],
    ) {
        let theme = canvas.theme;
        let [head, body, time] = area.layout(&Layout::vertical([Length(1), Fill(1), Length(1)]));
        let across = Layout::horizontal([Length(6), Fill(1)]).spacing(1);
        let [[_, head], [scale, plot], [_, time]] = [head, body, time].map(|row| row.layout(&across));
        canvas.lines(head, [title]);
        let height = usize::from(plot.height);
        let heights = self.heights(usize::from(plot.width) * 2, height * DOTS, top);
        for (index, row) in plot.rows().enumerate() {
            let has_grid_line = index == 0 || (index * 2 == height && height >= 4);
            let floor = (height - 1 - index) * DOTS;
            let cell = |pair: &[usize; 2]| match pair.map(|height| height.saturating_sub(floor)) {
                [0, 0] if has_grid_line => theme.span(Role::Border, glyph::GAUGE_EMPTY),
                [0, 0] => gap(1),
                // The inside is faint, so that the edge reads as a line.
                [left, right] if left.min(right) > DOTS => theme.span(self.role, glyph::braille(DOTS, DOTS)).dim(),
                [left, right] => theme.span(self.role, glyph::braille(left, right)),
            };
            canvas.draw(row, Line::from_iter(heights.as_chunks().0.iter().map(cell)));
            if has_grid_line {
                let value = theme.span(Role::Muted, label(top * (height - index) as f64 / height as f64));
                canvas.draw(Rect { y: row.y, height: 1, ..scale }, value.into_right_aligned_line());
            }
        }
        self.draw_time_axis(canvas, plot, time, marks);
    }

    /// The marks, and their labels under `plot`. A label is left out if it would overlap that of a newer mark.
    fn draw_time_axis(&self, canvas: &mut Canvas, plot: Rect, axis: Rect, marks: &[(Timestamp, String)]) {
        let (theme, width) = (canvas.theme, usize::from(plot.width));
        let mut labels = Vec::new();
        for (at, label) in marks.iter().rev() {
            let column = self.column(*at, width);
            if !(0.0..width as f64).contains(&column) {
                continue;
            }
            let column = column as usize;
            for y in plot.top()..plot.bottom() {
                let Some(cell) = canvas.buffer.cell_mut((plot.x + cells(column), y)) else { continue };
                // The line never hides a reading.
                if [" ", glyph::GAUGE_EMPTY].contains(&cell.symbol()) {
                    cell.set_symbol(glyph::MARK_LINE);
                }
                cell.set_style(theme.style(Role::Accent).not_dim());
            }
            if column + label.len() >= width && column >= label.len() {
                labels.push((column - label.len(), theme.span(Role::Accent, format!("{label}{}", glyph::UP))));
            } else {
                labels.push((column, theme.span(Role::Accent, format!("{}{label}", glyph::UP))));
            }
            // Where the label has no room, the arrow alone may have.
            labels.push((column, theme.span(Role::Accent, glyph::UP)));
        }
        labels.push((0, theme.span(Role::Muted, format!("{} ago", number::age(self.span)))));
        labels.push((width.saturating_sub(3), theme.span(Role::Muted, "now")));
        let mut taken: Vec<Rect> = Vec::new();
        for (column, label) in labels {
            let with_gap = Rect { x: axis.x + cells(column), width: cells(label.width() + 1), ..axis };
            if !taken.iter().any(|other| other.intersects(with_gap)) {
                canvas.draw(with_gap.intersection(axis), label);
                taken.push(with_gap);
            }
        }
    }
}

/// The lowest round number that is at least `peak` and `least`, for the top of a scale.
pub(crate) fn scale_top(peak: f64, least: f64) -> f64 {
    let peak = peak.max(least);
    let unit = 10_f64.powf(peak.log10().floor());
    let tops = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0].map(|factor| factor * unit);
    tops.into_iter().find(|top| *top >= peak).unwrap_or(unit * 10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spark(readings: &[(i64, Option<f64>)], width: usize) -> String {
        let at = |second| Timestamp::from_second(second).unwrap();
        let readings = readings.iter().map(|(second, value)| (at(*second), *value)).collect();
        let series = ChartSeries { readings, end: at(60), span: SignedDuration::from_mins(1), role: Role::Text };
        series.sparkline(&Theme::load(None).unwrap(), width, 8.0).to_string()
    }

    #[test]
    fn a_gap_is_blank_and_a_zero_is_not() {
        assert_eq!(
            spark(&[(-30, Some(8.0)), (15, Some(0.0)), (25, None), (45, Some(4.0)), (60, Some(8.0))], 6),
            " ▁  ▄█"
        );
    }

    #[test]
    fn a_short_spike_survives_a_narrow_chart() {
        assert_eq!(spark(&[(50, Some(1.0)), (52, Some(8.0)), (54, Some(1.0))], 2), " █");
    }
}
