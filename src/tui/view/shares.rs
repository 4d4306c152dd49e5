//! The canary's share as it is planned, routed and measured.

use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use crate::release::share::{Share, percent_text};
use crate::tui::console::Console;
use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, gap, meter, number};
use crate::view::release::ReleaseView;

/// Of the panel, without a verdict.
pub(in crate::tui) const HEIGHT: u16 = 5;

/// A share's name, the share, and the role of its note.
type Named<'a> = (&'a str, Share, Role);

fn measured(console: &Console, view: &ReleaseView) -> Share {
    let traffic = &view.traffic;
    match (traffic.canary_percent, traffic.stale_for(console.now)) {
        _ if view.canary.is_none() => Share::unknown("no release is under way"),
        (None, _) => Share::unknown(traffic.no_data.as_ref().map_or("no data", |why| why.label())),
        (Some(percent), Some(age)) => Share::of(percent).noting(format!("stale: {} old", number::age(age))),
        (Some(percent), None) if traffic.caveat().is_some() => Share::of(percent).noting("estimated"),
        (Some(percent), None) => Share::of(percent).noting(traffic.basis()),
    }
}

fn all(console: &Console, view: &ReleaseView) -> [Named<'static>; 3] {
    let role = if view.traffic.stale_for(console.now).is_some() { Role::Warning } else { Role::Muted };
    [
        ("planned", view.planned.clone(), Role::Muted),
        ("routed", view.routed.clone(), Role::Muted),
        ("measured", measured(console, view), role),
    ]
}

fn figure(theme: &Theme, share: &Share, width: usize) -> Span<'static> {
    theme.span(Role::Strong, format!("{:>width$}", share.percent.map_or_else(|| glyph::UNKNOWN.into(), percent_text)))
}

/// A line for each share, with bars of one length.
pub(super) fn bars(theme: &Theme, shares: &[Named], width: u16) -> Vec<Line<'static>> {
    const LEAD: usize = 16;
    let room = usize::from(width).saturating_sub(LEAD);
    let notes = shares.iter().filter_map(|(_, share, _)| share.percent.and(share.note.as_ref()));
    let bar = room.saturating_sub(notes.map(|note| note.len() + 2).max().unwrap_or(0).max(20)).max(room / 3);
    let line = |(name, share, role): &Named| {
        let mut line = Line::from(vec![theme.span(Role::Text, format!("{name:9}")), figure(theme, share, 5), gap(2)]);
        if let Some(percent) = share.percent {
            line.extend(meter(theme, Role::Canary, percent, bar));
            line.push_span(gap(2));
        }
        line.extend(share.note.as_ref().map(|note| theme.span(*role, note)));
        line
    };
    shares.iter().map(line).collect()
}

/// A panel or, where `area` is too low for one, a single row.
pub(in crate::tui) fn draw(
    canvas: &mut Canvas,
    area: Rect,
    console: &Console,
    view: &ReleaseView,
    verdict: Vec<Line<'static>>,
) {
    let (theme, shares) = (canvas.theme, all(console, view));
    if area.height < HEIGHT {
        return strip(canvas, area, &shares, &view.traffic.basis());
    }
    let inside = canvas.panel(area, Role::Border, theme.span(Role::Strong, "Canary share"));
    let pitch = if usize::from(inside.height) >= 6 + verdict.len() { 2 } else { 1 };
    canvas.lines(inside, super::spaced(bars(theme, &shares, inside.width), pitch).chain(verdict));
}

/// A note takes the place of the bar, unless it only names the `source` of the figures.
fn strip(canvas: &mut Canvas, area: Rect, shares: &[Named; 3], source: &str) {
    let theme = canvas.theme;
    let thirds: [Rect; 3] = area.inner(Margin::new(2, 0)).layout(&Layout::horizontal([Fill(1); 3]).spacing(2));
    for ((name, share, role), area) in shares.iter().zip(thirds) {
        let mut line = Line::from(vec![theme.span(Role::Text, name), gap(1), figure(theme, share, 0), gap(1)]);
        let room = usize::from(area.width).saturating_sub(line.width());
        match share.note.as_ref().filter(|note| *note != source) {
            Some(note) => line.push_span(theme.span(*role, note)),
            None => line.extend(share.percent.into_iter().flat_map(|it| meter(theme, Role::Canary, it, room.min(10)))),
        }
        canvas.lines(area, [line]);
    }
}
