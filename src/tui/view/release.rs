//! One release: its steps and the canary's share, which every tab has above it.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Line;

use super::{shares, steps};
use crate::cluster::feed::{ReleaseLookup, WatchHealth};
use crate::release::state::ReleaseState;
use crate::tui::console::Console;
use crate::tui::subject::{Key, Subject};
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, Viewport, cells, gap, note, number};
use crate::tui::{glyph, tabs};
use crate::view::release::ReleaseView;

pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console, key: &Key, subject: &Subject) -> Viewport {
    let (theme, view) = (canvas.theme, &subject.view);
    let Some(snapshot) = subject.snapshot() else {
        let inside = canvas.panel(area, Role::Border, theme.span(Role::Strong, &key.name));
        match (&subject.watched.release, subject.watched.health.overall()) {
            (ReleaseLookup::Loading, WatchHealth::Loading | WatchHealth::Live) => {
                canvas.empty(inside, Role::Muted, &format!("Reading {key}"), "");
            }
            _ => canvas.empty(
                inside,
                Role::Bad,
                &format!("Cannot show {key}"),
                &subject.live().err().unwrap_or_default(),
            ),
        }
        return Viewport::default();
    };
    // A question is always asked with the traffic in sight.
    if console.pane.zoomed && console.layers.is_empty() {
        let [name, tab] = area.layout(&Layout::vertical([Length(1), Fill(1)]));
        let paused = snapshot.rollout.spec.strategy.paused;
        let name = name.inner(Margin::new(1, 0));
        canvas.ends(name, theme.span(Role::Accent, &view.name).into(), state(console, view, paused));
        return tabs::draw(canvas, tab, console, view);
    }
    let (wide, tall) = (area.width >= 150, area.height >= 30);
    let width = if wide { area.width / 2 } else { area.width };
    let mut lines = vec![workload(theme, view)];
    lines.extend(tall.then(Line::default));
    lines.extend(steps::lines(theme, &view.steps, usize::from(width - 4), tall));
    lines.extend(tabs::findings::headline(theme, view));
    let trouble =
        matches!(view.state, ReleaseState::Stuck | ReleaseState::NotReady).then_some((Role::Bad, &view.message));
    let notices = trouble.into_iter().chain(view.notices.iter().map(|notice| (Role::Warning, notice)));
    lines.extend(notices.flat_map(|(role, text)| note(theme, role, text, width - 4)));
    let height = cells(lines.len() + 2).min(area.height / 2).max(4);

    let verdict = view.verdict(console.now).map(|it| super::verdict(theme, &it, width - 4)).unwrap_or_default();
    let shares_height = shares::HEIGHT + cells(verdict.len().min(2));

    let [summary, bars, tab] = if wide {
        let [top, tab] =
            area.layout(&Layout::vertical([Length(height.max(if tall { 9 } else { shares_height })), Fill(1)]));
        let [summary, bars] = top.layout(&Layout::horizontal([Length(width), Fill(1)]));
        [summary, bars, tab]
    } else {
        area.layout(&Layout::vertical([Length(height), Length(shares_height), Fill(1)]))
    };
    let inside = canvas.panel(summary, Role::Border, theme.span(Role::Accent, &view.name));
    canvas.corner(summary, state(console, view, snapshot.rollout.spec.strategy.paused));
    canvas.lines(inside, lines);
    shares::draw(canvas, bars, console, view, verdict);
    tabs::draw(canvas, tab, console, view)
}

fn state(console: &Console, view: &ReleaseView, paused: bool) -> Line<'static> {
    let time = match view.state {
        ReleaseState::TimedPause(Some(end)) => Some(format!(", {} left", number::age(end.duration_since(console.now)))),
        _ => view.since.map(|since| format!(", {}", number::age(console.now.duration_since(since)))),
    };
    let mut line = Line::from(super::state(&console.theme, view.state));
    line.extend(time.map(|time| console.theme.span(Role::Muted, time)));
    line.extend((paused && view.state != ReleaseState::Paused).then(|| console.theme.span(Role::Warning, ", paused")));
    line
}

/// `Deployment web  web:1 → web:2`, without the registry unless that is what changes.
fn workload(theme: &Theme, view: &ReleaseView) -> Line<'static> {
    fn short(image: &str) -> &str {
        image.rsplit('/').next().unwrap_or(image)
    }
    let mut spans =
        vec![theme.span(Role::Muted, view.workload.kind_label()), gap(1), theme.span(Role::Text, &view.workload.name)];
    if view.blue_green {
        spans.extend([gap(3), theme.span(Role::Accent, "blue-green")]);
    }
    for image in &view.images {
        spans.push(gap(3));
        let Some(from) = &image.from else {
            spans.push(theme.span(Role::Text, short(&image.to)));
            continue;
        };
        let [from, to] = [from, &image.to].map(|name| if short(from) == short(&image.to) { name } else { short(name) });
        let arrow = theme.span(Role::Muted, format!(" {} ", glyph::ARROW));
        spans.extend([theme.span(Role::Stable, from), arrow, theme.span(Role::Canary, to)]);
    }
    spans.into()
}
