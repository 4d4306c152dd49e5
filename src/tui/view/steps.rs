//! A release's steps on a track, from left to right.

use ratatui::text::{Line, Span};

use crate::release::step::{StepProgress, StepView, StepWait};
use crate::text;
use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{clip, gap, number};

/// One line or, if `detailed`, three.
pub(super) fn lines(theme: &Theme, steps: &[StepView], width: usize, detailed: bool) -> Vec<Line<'static>> {
    track(theme, steps.iter().map(|view| (view.stage, step(theme, view, detailed))).collect(), width)
}

/// Numbers alone, which is all that a row of the list knows.
pub(super) fn outline(theme: &Theme, current: Option<usize>, count: usize, width: usize) -> Vec<Line<'static>> {
    let step = |index| {
        let stage = StepProgress::of(index, current);
        (stage, vec![numbered(theme, index, stage).into()])
    };
    track(theme, (1..=count).map(step).collect(), width)
}

fn numbered(theme: &Theme, index: usize, stage: StepProgress) -> Span<'static> {
    let (mark, role) = match stage {
        StepProgress::Done => (glyph::DONE, Role::Good),
        StepProgress::Current => (glyph::CURRENT, Role::Accent),
        StepProgress::Ahead => (glyph::AHEAD, Role::Muted),
    };
    theme.span(role, format!("{mark} {index}"))
}

/// What ends a step, in a word or two.
pub(in crate::tui) fn gate(gate: StepWait) -> String {
    match gate {
        StepWait::Approval => "approval".into(),
        StepWait::Timer(wait) => format!("wait {}", number::age(wait.try_into().unwrap_or(jiff::SignedDuration::MAX))),
        StepWait::Nothing => String::new(),
    }
}

/// A step's lines: its name and, if `detailed`, its pods and what ends it.
fn step(theme: &Theme, step: &StepView, detailed: bool) -> Vec<Line<'static>> {
    let role = if step.stage == StepProgress::Current { Role::Accent } else { Role::Text };
    let name = vec![numbered(theme, step.index, step.stage), gap(1), theme.span(role, &step.label)];
    let mut name = clip(name.into(), 30);
    let under_way = step.batch.filter(|batch| batch.ready.is_some() && !detailed);
    name.extend(under_way.map(|batch| theme.span(Role::Muted, format!(" ({batch})"))));
    let mut lines = vec![name];
    if detailed {
        let pods = step.batch.map(|batch| batch.to_string()).or(step.pods.map(|pods| text::count(pods, "pod")));
        let details = [pods.unwrap_or_default(), gate(step.gate)];
        lines.extend(details.map(|detail| vec![gap(2), theme.span(Role::Muted, detail)].into()));
    }
    lines
}

/// The steps from left to right: as many as fit, around the current one.
fn track(theme: &Theme, steps: Vec<(StepProgress, Vec<Line<'static>>)>, width: usize) -> Vec<Line<'static>> {
    const JOINT: usize = 3;
    let (stages, blocks): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
    let block_width = |block: &Vec<Line>| block.iter().map(Line::width).max().unwrap_or(0);
    let needs = |range: std::ops::Range<usize>| {
        let elided = 2 * usize::from(range.start > 0) + 5 * usize::from(range.end < blocks.len());
        (blocks[range].iter().map(|block| block_width(block) + JOINT).sum::<usize>() + elided).saturating_sub(JOINT)
    };
    let current = stages.iter().position(|stage| *stage == StepProgress::Current).unwrap_or(0);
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
    let mut lines = vec![Line::default(); blocks.first().map_or(1, Vec::len)];
    let mut column = 0;
    if range.start > 0 {
        lines[0].push_span(theme.span(Role::Muted, glyph::ELLIPSIS));
        column = 2;
    }
    for (index, block) in blocks.iter().enumerate().take(range.end).skip(range.start) {
        for (row, (line, part)) in lines.iter_mut().zip(block).enumerate() {
            let room = column - line.width();
            let joins = row == 0 && index > range.start;
            line.push_span(if joins { joint(theme, stages[index], room) } else { gap(room) });
            line.extend(part.spans.clone());
        }
        column += block_width(block) + JOINT + stretch;
    }
    if range.end < blocks.len() {
        lines[0].push_span(theme.span(Role::Muted, format!(" {}+{}", glyph::ELLIPSIS, blocks.len() - range.end)));
    }
    lines
}

fn joint(theme: &Theme, to: StepProgress, width: usize) -> Span<'static> {
    let role = if to == StepProgress::Ahead { Role::Border } else { Role::Good };
    theme.span(role, format!(" {} ", glyph::RULE.repeat(width.saturating_sub(2))))
}
