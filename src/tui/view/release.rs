//! One release: its steps and the canary's share, which every tab has above it.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use crate::cluster::feed::{Health, Release};
use crate::release::share::{Share, percent_text};
use crate::release::state::State;
use crate::release::step::{Gate, Stage, StepView};
use crate::release::view::View;
use crate::text;
use crate::tui::console::Console;
use crate::tui::subject::{Key, Subject};
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, Viewport, cells, clip, gap, meter, note, number};
use crate::tui::{glyph, tabs};

pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console, key: &Key, subject: &Subject) -> Viewport {
    let (theme, view) = (canvas.theme, &subject.view);
    let Some(snapshot) = subject.snapshot() else {
        let inside = canvas.panel(area, Role::Border, theme.span(Role::Strong, &key.name));
        match (&subject.watched.release, subject.watched.health.overall()) {
            (Release::Loading, Health::Loading | Health::Live) => {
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
    lines.extend(steps(theme, &view.steps, usize::from(width - 4), tall));
    lines.extend(tabs::findings::headline(theme, view));
    let trouble = matches!(view.state, State::Stuck | State::NotReady).then_some((Role::Bad, &view.message));
    let notices = trouble.into_iter().chain(view.notices.iter().map(|notice| (Role::Warning, notice)));
    lines.extend(notices.flat_map(|(role, text)| note(theme, role, text, width - 4)));
    let height = cells(lines.len() + 2).min(area.height / 2).max(4);

    let verdict = view.verdict(console.now).map(|it| super::verdict(theme, &it, width - 4)).unwrap_or_default();
    let verdict_height = cells(verdict.len().min(2));

    let [summary, shares, tab] = if wide {
        let [top, tab] =
            area.layout(&Layout::vertical([Length(height.max(if tall { 9 } else { 5 + verdict_height })), Fill(1)]));
        let [summary, shares] = top.layout(&Layout::horizontal([Length(width), Fill(1)]));
        [summary, shares, tab]
    } else {
        area.layout(&Layout::vertical([Length(height), Length(5 + verdict_height), Fill(1)]))
    };
    let inside = canvas.panel(summary, Role::Border, theme.span(Role::Accent, &view.name));
    canvas.corner(summary, state(console, view, snapshot.rollout.spec.strategy.paused));
    canvas.lines(inside, lines);
    draw_shares(canvas, shares, console, view, verdict);
    tabs::draw(canvas, tab, console, view)
}

fn state(console: &Console, view: &View, paused: bool) -> Line<'static> {
    let time = match view.state {
        State::TimedPause(Some(end)) => Some(format!(", {} left", number::age(end.duration_since(console.now)))),
        _ => view.since.map(|since| format!(", {}", number::age(console.now.duration_since(since)))),
    };
    let mut line = Line::from(super::state(&console.theme, view.state));
    line.extend(time.map(|time| console.theme.span(Role::Muted, time)));
    line.extend((paused && view.state != State::Paused).then(|| console.theme.span(Role::Warning, ", paused")));
    line
}

/// `Deployment web  web:1 → web:2`, without the registry unless that is what changes.
fn workload(theme: &Theme, view: &View) -> Line<'static> {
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

/// A step's lines: its name and, if `detailed`, its pods and what ends it.
fn step(theme: &Theme, step: &StepView, detailed: bool) -> Vec<Line<'static>> {
    let (mark, mark_role, role) = match step.stage {
        Stage::Done => (glyph::DONE, Role::Good, Role::Text),
        Stage::Current => (glyph::CURRENT, Role::Accent, Role::Accent),
        Stage::Ahead => (glyph::AHEAD, Role::Muted, Role::Text),
    };
    let name = vec![theme.span(mark_role, format!("{mark} {}", step.index)), gap(1), theme.span(role, &step.label)];
    let mut name = clip(name.into(), 30);
    let under_way = step.batch.filter(|batch| batch.ready.is_some() && !detailed);
    name.extend(under_way.map(|batch| theme.span(Role::Muted, format!(" ({batch})"))));
    let mut lines = vec![name];
    if detailed {
        let gate = match step.gate {
            Gate::Approval => "approval".into(),
            Gate::Timer(wait) => format!("wait {}", number::age(wait.try_into().unwrap_or(jiff::SignedDuration::MAX))),
            Gate::Nothing => String::new(),
        };
        let pods = step.batch.map(|batch| batch.to_string()).or(step.pods.map(|pods| text::count(pods, "pod")));
        let details = [pods.unwrap_or_default(), gate];
        lines.extend(details.map(|detail| vec![gap(2), theme.span(Role::Muted, detail)].into()));
    }
    lines
}

/// The steps from left to right: as many as fit, around the current one.
fn steps(theme: &Theme, steps: &[StepView], width: usize, detailed: bool) -> Vec<Line<'static>> {
    const JOINT: usize = 3;
    let blocks: Vec<_> = steps.iter().map(|view| step(theme, view, detailed)).collect();
    let block_width = |block: &Vec<Line>| block.iter().map(Line::width).max().unwrap_or(0);
    let needs = |range: std::ops::Range<usize>| {
        let elided = 2 * usize::from(range.start > 0) + 5 * usize::from(range.end < blocks.len());
        (blocks[range].iter().map(|block| block_width(block) + JOINT).sum::<usize>() + elided).saturating_sub(JOINT)
    };
    let current = steps.iter().position(|step| step.stage == Stage::Current).unwrap_or(0);
    let mut range = current..(current + 1).min(blocks.len());
    loop {
        let before = range.clone();
        range.end += usize::from(range.end < blocks.len() && needs(range.start..range.end + 1) <= width);
        range.start -= usize::from(range.start > 0 && needs(range.start - 1..range.end) <= width);
        if range == before {
            break;
        }
    }
    let stretch = (width.saturating_sub(needs(range.clone())) / range.len().saturating_sub(1).max(1)).min(10);
    let mut lines = vec![Line::default(); if detailed { 3 } else { 1 }];
    let mut column = 0;
    if range.start > 0 {
        lines[0].push_span(theme.span(Role::Muted, glyph::ELLIPSIS));
        column = 2;
    }
    for (index, block) in blocks.iter().enumerate().take(range.end).skip(range.start) {
        for (row, (line, part)) in lines.iter_mut().zip(block).enumerate() {
            let room = column - line.width();
            let joins = row == 0 && index > range.start;
            line.push_span(if joins { joint(theme, &steps[index], room) } else { gap(room) });
            line.extend(part.spans.clone());
        }
        column += block_width(block) + JOINT + stretch;
    }
    if range.end < blocks.len() {
        lines[0].push_span(theme.span(Role::Muted, format!(" {}+{}", glyph::ELLIPSIS, blocks.len() - range.end)));
    }
    lines
}

fn joint(theme: &Theme, to: &StepView, width: usize) -> Span<'static> {
    let role = if to.stage == Stage::Ahead { Role::Border } else { Role::Good };
    theme.span(role, format!(" {} ", glyph::RULE.repeat(width.saturating_sub(2))))
}

fn measured(console: &Console, view: &View) -> Share {
    let traffic = &view.traffic;
    match (traffic.canary_percent, traffic.stale_for(console.now)) {
        _ if view.canary.is_none() => Share::unknown("no release is under way"),
        (None, _) => Share::unknown(traffic.no_data.as_ref().map_or("no data", |why| why.label())),
        (Some(percent), Some(age)) => Share::of(percent).noting(format!("stale: {} old", number::age(age))),
        (Some(percent), None) if traffic.caveat().is_some() => Share::of(percent).noting("estimated"),
        (Some(percent), None) => Share::of(percent).noting(traffic.basis()),
    }
}

fn draw_shares(canvas: &mut Canvas, area: Rect, console: &Console, view: &View, verdict: Vec<Line<'static>>) {
    const LEAD: usize = 16;
    let theme = canvas.theme;
    let inside = canvas.panel(area, Role::Border, theme.span(Role::Strong, "Canary share"));
    let shares = [("planned", &view.planned), ("routed", &view.routed), ("measured", &measured(console, view))];
    let room = usize::from(inside.width).saturating_sub(LEAD);
    let notes = shares.iter().filter(|(_, share)| share.percent.is_some()).filter_map(|(_, share)| share.note.as_ref());
    let bar = room.saturating_sub(notes.map(|note| note.len() + 2).max().unwrap_or(0).max(20)).max(room / 3);
    let mut lines = Vec::new();
    for (name, share) in shares {
        let figure = share.percent.map_or_else(|| glyph::UNKNOWN.into(), percent_text);
        let mut spans =
            vec![theme.span(Role::Text, format!("{name:9}")), theme.span(Role::Strong, format!("{figure:>5}  "))];
        if let Some(percent) = share.percent {
            spans.extend(meter(theme, Role::Canary, percent, bar));
            spans.push(gap(2));
        }
        let stale = name == "measured" && view.traffic.stale_for(console.now).is_some();
        spans.extend(share.note.as_ref().map(|note| theme.span(if stale { Role::Warning } else { Role::Muted }, note)));
        lines.push(spans.into());
        lines.extend((usize::from(inside.height) >= 6 + verdict.len()).then(Line::default));
    }
    lines.extend(verdict);
    canvas.lines(inside, lines);
}
