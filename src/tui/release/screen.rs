//! The layout of a release's screen: a summary with the steps, the canary's share, and the tabs under both.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Line;

use super::context::ReleaseContext;
use super::key::ReleaseKey;
use super::open_release::OpenRelease;
use super::tab_panel::TabPanel;
use crate::api::{Image, Side};
use crate::cluster::{ReleaseLookup, WatchHealth};
use crate::problem::ProblemId;
use crate::release::{Drain, ReleaseState};
use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, Viewport, cells, gap, icon, labels, note, number, shares, steps};
use crate::view::{ReleaseView, history};

/// Stands in for the screen while there is no snapshot of the release.
pub(crate) fn draw_unavailable(canvas: &mut Canvas, area: Rect, key: &ReleaseKey, release: &OpenRelease) -> Viewport {
    let inside = canvas.panel(area, Role::Border, canvas.theme.span(Role::Strong, &key.name));
    let is_loading = matches!(
        (&release.watched.release, release.watched.health.overall()),
        (ReleaseLookup::Loading, WatchHealth::Loading | WatchHealth::Live)
    );
    match release.live() {
        Err(why) if !is_loading => {
            canvas.placeholder(inside, Role::Bad, &format!("Cannot show {key}"), &why.to_string())
        }
        _ => canvas.placeholder(inside, Role::Muted, &format!("Reading {key}"), ""),
    }
}

pub(crate) fn draw_zoomed(canvas: &mut Canvas, area: Rect, context: &ReleaseContext, tabs: &TabPanel) -> Viewport {
    let [heading, tabs_area] = area.layout(&Layout::vertical([Length(1), Fill(1)]));
    let name = context.theme.line(Role::Accent, &context.view.name);
    canvas.left_and_right(heading.inner(Margin::new(1, 0)), name, state_line(context));
    tabs.draw(canvas, tabs_area, context)
}

pub(crate) fn draw(canvas: &mut Canvas, area: Rect, context: &ReleaseContext, tabs: &TabPanel) -> Viewport {
    let ReleaseContext { theme, view, now, .. } = *context;
    let is_wide = area.width >= 150;
    let is_tall = area.height >= 30;
    let width = if is_wide { area.width / 2 } else { area.width };
    let summary = summary_lines(context, width - 4, is_tall);
    let summary_height = cells(summary.len() + 2).min(area.height / 2).max(4);
    let verdict = labels::verdict(theme, view.verdict(now), width - 4);
    let shares_height = shares::HEIGHT + cells(verdict.len().min(4));

    let [summary_area, shares_area, tabs_area] = if is_wide {
        let height = summary_height.max(if is_tall { 9 } else { shares_height });
        let [top, bottom] = area.layout(&Layout::vertical([Length(height), Fill(1)]));
        let [left, right] = top.layout(&Layout::horizontal([Length(width), Fill(1)]));
        [left, right, bottom]
    } else {
        area.layout(&Layout::vertical([Length(summary_height), Length(shares_height), Fill(1)]))
    };
    let inside = canvas.panel(summary_area, Role::Border, theme.span(Role::Accent, &view.name));
    canvas.top_right(summary_area, state_line(context));
    canvas.lines(inside, summary);
    shares::draw(canvas, shares_area, view, now, verdict);
    tabs.draw(canvas, tabs_area, context)
}

fn summary_lines(context: &ReleaseContext, width: u16, is_tall: bool) -> Vec<Line<'static>> {
    let ReleaseContext { theme, snapshot, view, .. } = *context;
    let mut lines = vec![workload_line(theme, view)];
    if is_tall {
        lines.push(Line::default());
    }
    lines.extend(steps::lines(theme, &view.steps, width.into(), is_tall));
    let shows_message = view.state.is_blocked();
    // The worst error gets a line, unless the verdict or the controller's message reports it.
    let reported = snapshot.rollout.status.rollscope.as_ref().and_then(|status| Some(status.problem.as_ref()?.id));
    let repeats_message = |id| shows_message && (id == ProblemId::StuckStep || Some(id) == reported);
    let is_shown_elsewhere = |id| id == ProblemId::FailingCanary || repeats_message(id);
    if let Some(worst) = view.findings(context.now).iter().find(|it| it.is_error() && !is_shown_elsewhere(it.id)) {
        lines.push(theme.line(Role::Bad, format!("{} {}: {}", icon(Role::Bad), worst.object, worst.message())));
    }
    if shows_message {
        lines.extend(note(theme, Role::Bad, &view.message, width));
    } else if !view.row.message.is_empty() {
        lines.extend(note(theme, Role::Accent, &view.row.message, width));
    }
    // What the operator wants to know after a cut is whether it has worked.
    if let Some(drain) = Drain::after_cut(snapshot, &view.traffic, context.now) {
        let role = match drain {
            Drain::Drained => Role::Good,
            Drain::Requests(_) => Role::Bad,
            Drain::Measuring | Drain::TooQuiet | Drain::Unmeasured => Role::Muted,
        };
        lines.extend(note(theme, role, &drain.describe(Side::Canary), width));
    }
    if let Some(entry) = &view.last_reason {
        let age = number::age(context.now.duration_since(entry.at));
        lines.extend(
            note(theme, Role::Accent, &format!("{age} ago, {}", history::with_reason(entry)), width)
                .into_iter()
                .take(2),
        );
    }
    for notice in &view.notices {
        lines.extend(note(theme, Role::Warning, notice, width));
    }
    lines
}

/// `waiting for approval, 4m`.
fn state_line(context: &ReleaseContext) -> Line<'static> {
    let ReleaseContext { theme, view, now, .. } = *context;
    let mut line = labels::state(theme, view.state);
    if let ReleaseState::TimedPause(Some(end)) = view.state {
        line.push_span(theme.span(Role::Muted, format!(", {} left", number::age(end.duration_since(now)))));
    } else if let Some(since) = view.since {
        line.push_span(theme.span(Role::Muted, format!(", {}", number::age(now.duration_since(since)))));
    }
    if context.snapshot.rollout.spec.strategy.paused && view.state != ReleaseState::Paused {
        line.push_span(theme.span(Role::Warning, ", paused"));
    }
    line
}

/// `Deployment web  web:1 → web:2`.
fn workload_line(theme: &Theme, view: &ReleaseView) -> Line<'static> {
    let mut line = theme.line(Role::Muted, view.workload.kind_label());
    line.extend([gap(1), theme.span(Role::Text, &view.workload.name)]);
    if view.blue_green {
        line.extend([gap(3), theme.span(Role::Accent, "blue-green")]);
    }
    for Image { from, to, .. } in view.images.iter().map(Image::without_registry) {
        line.push_span(gap(3));
        let Some(from) = from else {
            line.push_span(theme.span(Role::Text, to));
            continue;
        };
        let arrow = theme.span(Role::Muted, format!(" {} ", glyph::ARROW));
        line.extend([theme.span(Role::Stable, from), arrow, theme.span(Role::Canary, to)]);
    }
    line
}
