//! The Traffic tab: what each side selects and serves, now and over the last minutes.

use jiff::SignedDuration;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Line;

use crate::analysis::{HISTORY, MetricsSource, NoData, Point, Rates, Traffic, Unit};
use crate::api::{Side, selector_text};
use crate::release::percent_text;
use crate::tui::glyph;
use crate::tui::release::context::ReleaseContext;
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, ChartSeries, Column, Viewport, cells, chart, gap, labels, note, number, table};
use crate::view::SideView;

/// While the charts have less history than this, a note says why.
const SHORT_HISTORY: SignedDuration = SignedDuration::from_secs(50);
/// How far a chart's scale reaches over its peak.
const HEADROOM: f64 = 1.1;

/// One of the figures that is measured for each side.
struct ChartedMetric {
    title: fn(Unit) -> &'static str,
    read: fn(&Rates) -> Option<f64>,
    format: fn(f64) -> String,
    /// The scale reaches at least this high, so that noise does not look like an incident.
    min_top: f64,
    max_top: f64,
}

const RATE: ChartedMetric = ChartedMetric {
    title: Unit::per_second,
    read: |rates| rates.per_second,
    format: number::rate,
    min_top: 1.0,
    max_top: f64::MAX,
};
const ERRORS: ChartedMetric = ChartedMetric {
    title: |_| "errors",
    read: |rates| rates.error_percent,
    format: number::percent,
    min_top: 2.0,
    max_top: 100.0,
};
const P95: ChartedMetric = ChartedMetric {
    title: |_| "p95",
    read: |rates| rates.p95_millis,
    format: number::millis,
    min_top: 10.0,
    max_top: f64::MAX,
};
const METRICS: [ChartedMetric; 3] = [RATE, ERRORS, P95];

struct TrafficTab<'a> {
    context: &'a ReleaseContext<'a>,
    traffic: &'a Traffic,
    sides: Vec<(Side, &'a SideView)>,
    /// The time that the charts cover. It grows with the history, so that they are not nearly empty at first.
    span: SignedDuration,
}

pub(super) fn draw(canvas: &mut Canvas, area: Rect, context: &ReleaseContext, top: usize) -> Viewport {
    let (view, traffic) = (context.view, &context.view.traffic);
    let history = traffic.history.first().map_or(SignedDuration::ZERO, |first| context.now.duration_since(first.at));
    let spans = [15, 30, 60, 120, 180].map(SignedDuration::from_secs);
    let span = spans.into_iter().find(|span| history <= *span).unwrap_or(HISTORY);
    let mut sides = vec![(Side::Stable, &view.stable)];
    if let Some(canary) = &view.canary {
        sides.push((Side::Canary, canary));
    }
    let tab = TrafficTab { context, traffic, sides, span };

    let mut lines = if area.height >= 20 { vec![Line::default()] } else { Vec::new() };
    lines.extend(tab.table(area.width));
    lines.extend(tab.notes(area.width));
    let [_, charts] = area.layout(&Layout::vertical([Length(cells(lines.len())), Fill(1)]).spacing(1));
    let viewport = canvas.scrolled_lines(area, lines, top);
    if traffic.history.iter().any(|point| point.stable.per_second.is_some() || point.canary.per_second.is_some()) {
        tab.draw_charts(canvas, charts);
        if traffic.source == MetricsSource::Sidecars && history < SHORT_HISTORY && !viewport.is_scrollable() {
            let why = "charts start when you open a release: sidecars keep no history";
            canvas.bottom_left(area.outer(Margin::new(2, 1)), context.theme.span(Role::Muted, why));
        }
    }
    viewport
}

impl TrafficTab<'_> {
    /// Old figures are dimmed.
    fn figure(&self, value: Option<String>) -> Line<'static> {
        let role = if self.traffic.stale_for(self.context.now).is_some() { Role::Muted } else { Role::Strong };
        labels::or_unknown(self.context.theme, role, value)
    }

    fn current(&self, side: Side, metric: &ChartedMetric) -> Line<'static> {
        let rates = if side == Side::Stable { &self.traffic.stable.rates } else { &self.traffic.canary.rates };
        self.figure((metric.read)(rates).map(metric.format))
    }

    fn series(&self, side: Side, read: impl Fn(&Point) -> Option<f64>) -> ChartSeries {
        let readings = self.traffic.history.iter().map(|point| (point.at, read(point))).collect();
        ChartSeries { readings, end: self.context.now, span: self.span, role: labels::side_role(side) }
    }

    fn history(&self, side: Side, metric: &ChartedMetric) -> ChartSeries {
        self.series(side, |point| (metric.read)(if side == Side::Stable { &point.stable } else { &point.canary }))
    }

    /// Over both sides, so that they share a scale and are easy to compare.
    fn peak(&self, metric: &ChartedMetric) -> f64 {
        self.sides.iter().map(|(side, _)| self.history(*side, metric).peak()).fold(metric.min_top, f64::max)
    }

    fn table(&self, width: u16) -> Vec<Line<'static>> {
        let theme = self.context.theme;
        let padding = if width >= 100 { 3 } else { 0 };
        let mut columns = vec![
            Column::text(""),
            Column::text("subset").at_least(6 + padding),
            Column::text("selects"),
            Column::number("pods").at_least(5 + padding),
        ];
        columns.extend(METRICS.map(|metric| Column::number((metric.title)(self.traffic.unit)).at_least(6 + padding)));
        let rows = self.sides.iter().map(|(side, view)| self.row(*side, view, width)).collect();
        let mut lines = table(theme, &columns, rows, width);

        // The sparklines get what the figures leave, so that their newest end is never clipped.
        let room = usize::from(width).saturating_sub(lines[0].width() + 2).min(40);
        let heading = format!("last {}", number::age(self.span));
        if room >= heading.len() {
            lines[0].extend([gap(2), theme.span(Role::Muted, format!("{heading:>room$}"))]);
            let top = self.peak(&RATE) * 1.15;
            for (line, (side, _)) in lines[1..].iter_mut().zip(&self.sides) {
                line.extend([gap(2), self.history(*side, &RATE).sparkline(theme, room, top)]);
            }
        }
        lines
    }

    fn row(&self, side: Side, view: &SideView, width: u16) -> Vec<Line<'static>> {
        let theme = self.context.theme;
        let selects = match &view.selector {
            Some(labels) if width >= 140 && !labels.is_empty() => Some(selector_text(labels)),
            _ => view.selects.clone(),
        };
        let pods = view.ready.map(|ready| match view.wanted {
            Some(0) if ready == 0 => "none".into(),
            Some(0) => format!("{ready} left"),
            Some(wanted) if wanted < ready => format!("{ready} {} {wanted}", glyph::ARROW),
            Some(wanted) => format!("{ready}/{wanted}"),
            None => format!("{ready}/{}", glyph::UNKNOWN),
        });
        let mut row = vec![
            labels::side(theme, side).into(),
            labels::or_unknown(theme, Role::Text, view.subset.as_ref()),
            labels::or_unknown(theme, Role::Muted, selects),
            labels::or_unknown(theme, if view.ready < view.wanted { Role::Warning } else { Role::Text }, pods),
        ];
        row.extend(METRICS.map(|metric| self.current(side, &metric)));
        row
    }

    fn notes(&self, width: u16) -> Vec<Line<'static>> {
        let (theme, traffic) = (self.context.theme, self.traffic);
        let mut lines = Vec::new();
        if let Some(why) = &traffic.no_data {
            let role = if *why == NoData::Measuring { Role::Muted } else { Role::Warning };
            lines.extend(note(theme, role, &why.to_string(), width));
        }
        let stale =
            traffic.stale_for(self.context.now).map(|age| format!("these figures are {} old", number::age(age)));
        for warning in [stale, traffic.lost_requests(), traffic.caveat()].into_iter().flatten() {
            lines.extend(note(theme, Role::Warning, &warning, width));
        }
        lines
    }

    /// As many rows as there is room for: the canary's metrics, then stable's above them, then the share above all.
    /// Until the share has a row of its own it takes the place of the canary's rate, which the sparkline shows.
    fn draw_charts(&self, canvas: &mut Canvas, area: Rect) {
        const MIN_HEIGHT: u16 = 4;
        const ROW_HEIGHT: u16 = 7;
        if area.height < MIN_HEIGHT {
            return;
        }
        let room = usize::from(area.height / ROW_HEIGHT).max(1);
        let metrics = if self.traffic.unit == Unit::Connections { &METRICS[..1] } else { &METRICS[..] };
        let sides = &self.sides[self.sides.len().saturating_sub(room)..];
        let has_share_row = self.context.view.canary.is_some() && room > sides.len();
        let row_count = sides.len() + usize::from(has_share_row);
        let mut rows = area.layout_vec(&Layout::vertical(vec![Fill(1); row_count]).spacing(1));
        if has_share_row {
            self.draw_share_chart(canvas, rows.remove(0));
        }
        for (&(side, _), row) in sides.iter().zip(rows) {
            let areas = row.layout_vec(&Layout::horizontal(vec![Fill(1); metrics.len()]).spacing(2));
            for (index, (metric, area)) in metrics.iter().zip(areas).enumerate() {
                if index == 0 && side == Side::Canary && !has_share_row {
                    self.draw_share_chart(canvas, area);
                    continue;
                }
                let series = self.history(side, metric);
                let peak = if sides.len() > 1 { self.peak(metric) } else { series.peak() };
                let top = chart::scale_top(if peak > metric.min_top { peak * HEADROOM } else { peak }, metric.min_top);
                let title = self.chart_title(area, side, (metric.title)(self.traffic.unit), self.current(side, metric));
                series.draw(canvas, area, title, top.min(metric.max_top), metric.format, self.context.chart_marks);
            }
        }
    }

    fn draw_share_chart(&self, canvas: &mut Canvas, area: Rect) {
        let series = self.series(Side::Canary, |point| point.canary_percent);
        let routed = self.context.view.routed.percent.unwrap_or(0.0);
        let top = chart::scale_top(series.peak().max(routed) * HEADROOM, 10.0).min(100.0);
        let name = if area.width >= 48 { "share, measured" } else { "share" };
        let current = self.figure(self.traffic.canary_percent.map(percent_text));
        let title = self.chart_title(area, Side::Canary, name, current);
        series.draw(canvas, area, title, top, number::percent, self.context.chart_marks);
    }

    fn chart_title(&self, area: Rect, side: Side, name: &str, current: Line<'static>) -> Line<'static> {
        let theme = self.context.theme;
        let mut title = Line::from(vec![labels::side(theme, side), gap(1), theme.span(Role::Text, name)]);
        if area.width >= 32 {
            title.push_span(gap(2));
            title.extend(current);
        }
        title
    }
}
