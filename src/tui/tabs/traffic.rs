//! What each side selects and serves, now and over the last minutes.

use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Line;

use super::{cell, side_name, side_role};
use crate::analysis::traffic::{HISTORY, MetricsSource, NoData, Point, Rates, Unit};
use crate::api::object::selector_text;
use crate::release::share::percent_text;
use crate::tui::console::Console;
use crate::tui::glyph;
use crate::tui::theme::Role;
use crate::tui::widgets::chart::{Series, ceiling};
use crate::tui::widgets::table::{Column, table};
use crate::tui::widgets::{Canvas, Viewport, cells, gap, note, number};
use crate::view::release::{ReleaseView, Side, SideView};

/// Charts with less history than this say why they are not full.
const YOUNG: SignedDuration = SignedDuration::from_secs(50);
/// Of a chart's scale over its peak.
const HEADROOM: f64 = 1.1;

/// One of the figures that is measured for each side.
struct Figure {
    title: &'static str,
    read: fn(&Rates) -> Option<f64>,
    write: fn(f64) -> String,
    /// The lowest top of its scale, so that noise does not look like an incident.
    least: f64,
    most: f64,
}

const FIGURES: [Figure; 3] = [
    Figure { title: "", read: |rates| rates.per_second, write: number::rate, least: 1.0, most: f64::MAX },
    Figure { title: "errors", read: |rates| rates.error_percent, write: number::percent, least: 2.0, most: 100.0 },
    Figure { title: "p95", read: |rates| rates.p95_millis, write: number::millis, least: 10.0, most: f64::MAX },
];

struct Tab<'a> {
    console: &'a Console,
    view: &'a ReleaseView,
    sides: Vec<(Side, &'a SideView)>,
    /// Of the charts. It grows with the history, so that they are not nearly empty at first.
    span: SignedDuration,
}

pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console, view: &ReleaseView) -> Viewport {
    let known = view.traffic.history.first().map_or(SignedDuration::ZERO, |first| console.now.duration_since(first.at));
    let span = [15, 30, 60, 120, 180]
        .map(SignedDuration::from_secs)
        .into_iter()
        .find(|span| known <= *span)
        .unwrap_or(HISTORY);
    let sides = [(Side::Stable, &view.stable)].into_iter().chain(view.canary.iter().map(|side| (Side::Canary, side)));
    let tab = Tab { console, view, sides: sides.collect(), span };

    let mut lines = Vec::from_iter((area.height >= 20).then(Line::default));
    lines.extend(tab.table(area.width));
    lines.extend(tab.notes(area.width));
    let [_, charts] = area.layout(&Layout::vertical([Length(cells(lines.len())), Fill(1)]).spacing(1));
    let viewport = canvas.window(area, lines, console.tab_viewport.top);
    if view.traffic.history.iter().any(|point| point.stable.per_second.or(point.canary.per_second).is_some()) {
        tab.charts(canvas, charts);
        if view.traffic.source == MetricsSource::Sidecars && known < YOUNG && viewport.position().is_none() {
            let border = Rect { y: area.bottom(), height: 1, ..area }.outer(Margin::new(2, 0));
            let why = "sidecars keep no past: charts begin when a release is opened";
            canvas.label(border, canvas.theme.span(Role::Muted, why).into());
        }
    }
    viewport
}

impl Tab<'_> {
    fn title(&self, figure: &Figure) -> &'static str {
        if figure.title.is_empty() { self.view.traffic.unit.per_second() } else { figure.title }
    }

    fn now(&self, side: Side, figure: &Figure) -> Option<String> {
        let traffic = &self.view.traffic;
        (figure.read)(if side == Side::Stable { &traffic.stable.rates } else { &traffic.canary.rates })
            .map(figure.write)
    }

    fn series(&self, role: Role, read: impl Fn(&Point) -> Option<f64>) -> Series {
        let readings = self.view.traffic.history.iter().map(|point| (point.at, read(point))).collect();
        Series { readings, end: self.console.now, span: self.span, role }
    }

    fn history(&self, side: Side, figure: &Figure) -> Series {
        self.series(side_role(side), |point| {
            (figure.read)(if side == Side::Stable { &point.stable } else { &point.canary })
        })
    }

    /// Both sides share a scale, so that they compare at a glance.
    fn peak(&self, figure: &Figure) -> f64 {
        self.sides.iter().map(|(side, _)| self.history(*side, figure).peak()).fold(figure.least, f64::max)
    }

    fn table(&self, width: u16) -> Vec<Line<'static>> {
        let theme = &self.console.theme;
        let (wide, roomy) = (width >= 140, usize::from(width >= 100) * 3);
        let history = format!("last {}", number::age(self.span));
        let mut columns = vec![
            Column::text(""),
            Column::text("subset").at_least(6 + roomy),
            Column::text("selects"),
            Column::number("pods").at_least(5 + roomy),
        ];
        columns.extend(FIGURES.iter().map(|figure| Column::number(self.title(figure)).at_least(6 + roomy)));
        let row = |(side, view): &(Side, &SideView)| {
            let selector = view.selector.as_ref().filter(|labels| wide && !labels.is_empty());
            let selects = selector.map(selector_text).or_else(|| view.selects.clone());
            let wanted = view.wanted.map_or_else(|| glyph::UNKNOWN.into(), |wanted| wanted.to_string());
            let pods = view.ready.map(|ready| match (ready, view.wanted) {
                (0, Some(0)) => "none".into(),
                (_, Some(0)) => format!("{ready} left"),
                (_, Some(fewer)) if fewer < ready => format!("{ready} {} {fewer}", glyph::ARROW),
                _ => format!("{ready}/{wanted}"),
            });
            let short = view.ready < view.wanted;
            let mut row = vec![
                side_name(theme, *side).into(),
                cell(theme, Role::Text, view.subset.as_ref()),
                cell(theme, Role::Muted, selects),
                cell(theme, if short { Role::Warning } else { Role::Text }, pods),
            ];
            row.extend(FIGURES.iter().map(|figure| cell(theme, self.figure_role(), self.now(*side, figure))));
            row
        };
        let mut lines = table(theme, &columns, self.sides.iter().map(row).collect(), width);
        // The sparklines get what the figures leave, so that their newest end is never clipped.
        let spark = usize::from(width).saturating_sub(lines.first().map_or(0, Line::width) + 2).min(40);
        if spark >= history.len() {
            let top = self.peak(&FIGURES[0]) * 1.15;
            let sparks =
                self.sides.iter().map(|(side, _)| self.history(*side, &FIGURES[0]).sparkline(theme, spark, top));
            for (line, cell) in
                lines.iter_mut().zip([theme.span(Role::Muted, format!("{history:>spark$}"))].into_iter().chain(sparks))
            {
                line.extend([gap(2), cell]);
            }
        }
        lines
    }

    fn notes(&self, width: u16) -> Vec<Line<'static>> {
        let traffic = &self.view.traffic;
        let missing = traffic
            .no_data
            .as_ref()
            .map(|why| (if *why == NoData::Measuring { Role::Muted } else { Role::Warning }, why.to_string()));
        let stale =
            traffic.stale_for(self.console.now).map(|age| format!("these figures are {} old", number::age(age)));
        let warnings =
            stale.into_iter().chain(traffic.lost_requests()).chain(traffic.caveat()).map(|text| (Role::Warning, text));
        missing
            .into_iter()
            .chain(warnings)
            .flat_map(|(role, text)| note(&self.console.theme, role, &text, width))
            .collect()
    }

    /// As many as there is room for: the canary's figures, then stable's above them, then the share above all.
    /// Until the share has a row of its own it stands in for the canary's rate, which the sparkline shows.
    fn charts(&self, canvas: &mut Canvas, area: Rect) {
        const LEAST: u16 = 4;
        const ROOMY: u16 = 7;
        let figures = &FIGURES[..if self.view.traffic.unit == Unit::Connections { 1 } else { 3 }];
        let rows = if area.height < LEAST { 0 } else { usize::from(area.height / ROOMY).max(1) };
        let sides = &self.sides[self.sides.len().saturating_sub(rows)..];
        let share_row = self.view.canary.is_some() && rows > sides.len();
        let rows = area.layout_vec(&Layout::vertical(vec![Fill(1); sides.len() + usize::from(share_row)]).spacing(1));
        let mut rows = rows.into_iter();
        if let Some(row) = share_row.then(|| rows.next()).flatten() {
            self.share_chart(canvas, row);
        }
        for ((side, _), row) in sides.iter().zip(rows) {
            let areas = row.layout_vec(&Layout::horizontal(vec![Fill(1); figures.len()]).spacing(2));
            for (index, (figure, area)) in figures.iter().zip(areas).enumerate() {
                if index == 0 && *side == Side::Canary && !share_row {
                    self.share_chart(canvas, area);
                    continue;
                }
                let series = self.history(*side, figure);
                let peak = if sides.len() > 1 { self.peak(figure) } else { series.peak() };
                let top = ceiling(if peak > figure.least { peak * HEADROOM } else { peak }, figure.least);
                let title = self.chart_title(area, *side, self.title(figure), self.now(*side, figure));
                series.draw(canvas, area, title, top.min(figure.most), figure.write, self.marks());
            }
        }
    }

    fn share_chart(&self, canvas: &mut Canvas, area: Rect) {
        let series = self.series(Role::Canary, |point| point.canary_percent);
        let top = ceiling(series.peak().max(self.view.routed.percent.unwrap_or(0.0)) * HEADROOM, 10.0).min(100.0);
        let name = if area.width >= 48 { "share, measured" } else { "share" };
        let title = self.chart_title(area, Side::Canary, name, self.view.traffic.canary_percent.map(percent_text));
        series.draw(canvas, area, title, top, number::percent, self.marks());
    }

    fn chart_title(&self, area: Rect, side: Side, name: &str, now: Option<String>) -> Line<'static> {
        let theme = &self.console.theme;
        let mut title = Line::from(vec![side_name(theme, side), gap(1), theme.span(Role::Text, name)]);
        if area.width >= 32 {
            title.push_span(gap(2));
            title.extend(cell(theme, self.figure_role(), now).spans);
        }
        title
    }

    /// Old figures are set back.
    fn figure_role(&self) -> Role {
        if self.view.traffic.stale_for(self.console.now).is_some() { Role::Muted } else { Role::Strong }
    }

    fn marks(&self) -> &[(Timestamp, String)] {
        self.console.subject().map_or(&[], |subject| &subject.marks.all)
    }
}
