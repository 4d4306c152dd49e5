//! A release's steps from left to right, joined by a rule, or as a table.

use std::ops::Range;

use jiff::SignedDuration;
use ratatui::text::{Line, Span};

use super::gauge::gauge;
use super::table::Column;
use super::text::{clip, gap};
use super::{labels, number};
use crate::release::percent_text;
use crate::text;
use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};
use crate::view::{StepProgress, StepView, StepWait};

/// The least width of the rule between two steps, with its spaces.
const RULE_WIDTH: usize = 3;

/// The lines of one step.
struct StepBlock {
    progress: StepProgress,
    lines: Vec<Line<'static>>,
}

impl StepBlock {
    fn width(&self) -> usize {
        self.lines.iter().map(Line::width).max().unwrap_or(0)
    }
}

/// One line or, if `detailed`, three.
pub(crate) fn lines(theme: &Theme, steps: &[StepView], width: usize, detailed: bool) -> Vec<Line<'static>> {
    let blocks: Vec<_> = steps.iter().map(|step| block(theme, step, detailed)).collect();
    join(theme, &blocks, width)
}

/// Only the numbers, which is all that a row of the list knows.
pub(crate) fn numbers(theme: &Theme, current: Option<usize>, count: usize, width: usize) -> Vec<Line<'static>> {
    let mut blocks = Vec::new();
    for index in 1..=count {
        let progress = StepProgress::of(index, current);
        blocks.push(StepBlock { progress, lines: vec![step_number(theme, index, progress).into()] });
    }
    join(theme, &blocks, width)
}

/// A row for each step, with its pods and its share. `selected` counts from 1.
pub(crate) fn table(theme: &Theme, steps: &[StepView], selected: Option<usize>, width: u16) -> Vec<Line<'static>> {
    let gauge_width = usize::from(width / 7).min(16);
    let row = |step: &StepView| {
        let (pointer, role) =
            if Some(step.index) == selected { (glyph::POINTER, Role::Accent) } else { (" ", Role::Text) };
        // A step that matches requests has no weight. An empty gauge would say that it gets no traffic.
        let weight = step.planned.percent.filter(|percent| *percent > 0.0);
        let [canary, stable] = [step.pods, step.stable_pods].map(|pods| pods.map(|pods| pods.to_string()));
        vec![
            theme.line(role, format!("{pointer}{:>3}", step.index)),
            theme.line(role, &step.label),
            labels::or_unknown(theme, role, canary),
            labels::or_unknown(theme, role, stable),
            theme.line(role, weight.map(percent_text).unwrap_or_default()),
            weight.map(|percent| gauge(theme, Role::Canary, percent, gauge_width).into()).unwrap_or_default(),
            theme.line(Role::Muted, wait_text(step.gate)),
            theme.line(role, if step.stage == StepProgress::Current { "now" } else { "" }),
        ]
    };
    let mut columns = vec![Column::number("step"), Column::text("to")];
    columns.extend(["new pods", "old", "traffic"].map(Column::number));
    columns.extend(["", "then", ""].map(Column::text));
    super::table::table(theme, &columns, steps.iter().map(row).collect(), width)
}

/// What ends a step, in a word or two.
fn wait_text(wait: StepWait) -> String {
    match wait {
        StepWait::Approval => "approval".into(),
        StepWait::Timer(time) => format!("wait {}", number::age(time.try_into().unwrap_or(SignedDuration::MAX))),
        StepWait::Nothing => String::new(),
    }
}

fn step_number(theme: &Theme, index: usize, progress: StepProgress) -> Span<'static> {
    let (icon, role) = match progress {
        StepProgress::Done => (glyph::DONE, Role::Good),
        StepProgress::Current => (glyph::CURRENT, Role::Accent),
        StepProgress::Ahead => (glyph::AHEAD, Role::Muted),
    };
    theme.span(role, format!("{icon} {index}"))
}

/// A step's name and, if `detailed`, its pods and what ends it.
fn block(theme: &Theme, step: &StepView, detailed: bool) -> StepBlock {
    let role = if step.stage == StepProgress::Current { Role::Accent } else { Role::Text };
    let name = vec![step_number(theme, step.index, step.stage), gap(1), theme.span(role, &step.label)];
    let mut lines = vec![clip(name.into(), 30)];
    if detailed {
        let pods = match (step.batch, step.pods) {
            (Some(batch), _) => batch.to_string(),
            (None, Some(pods)) => text::count(pods, "pod"),
            (None, None) => String::new(),
        };
        lines.extend([pods, wait_text(step.gate)].map(|detail| vec![gap(2), theme.span(Role::Muted, detail)].into()));
    } else if let Some(batch) = step.batch
        && batch.ready.is_some()
    {
        lines[0].push_span(theme.span(Role::Muted, format!(" ({batch})")));
    }
    StepBlock { progress: step.stage, lines }
}

/// The width of some of the steps, with an ellipsis at each end where others are left out.
fn width_of(blocks: &[StepBlock], shown: Range<usize>) -> usize {
    let ellipses = 2 * usize::from(shown.start > 0) + 5 * usize::from(shown.end < blocks.len());
    let steps: usize = blocks[shown].iter().map(|block| block.width() + RULE_WIDTH).sum();
    (steps + ellipses).saturating_sub(RULE_WIDTH)
}

/// As many steps as fit, around the current one.
fn fitting_steps(blocks: &[StepBlock], width: usize) -> Range<usize> {
    let current = blocks.iter().position(|block| block.progress == StepProgress::Current).unwrap_or(0);
    let mut shown = current..(current + 1).min(blocks.len());
    loop {
        let count = shown.len();
        if shown.end < blocks.len() && width_of(blocks, shown.start..shown.end + 1) <= width {
            shown.end += 1;
        }
        if shown.start > 0 && width_of(blocks, shown.start - 1..shown.end) <= width {
            shown.start -= 1;
        }
        if shown.len() == count {
            return shown;
        }
    }
}

fn join(theme: &Theme, blocks: &[StepBlock], width: usize) -> Vec<Line<'static>> {
    let shown = fitting_steps(blocks, width);
    let spare = width.saturating_sub(width_of(blocks, shown.clone()));
    let stretch = (spare / shown.len().saturating_sub(1).max(1)).min(10);
    let mut lines = vec![Line::default(); blocks.first().map_or(1, |block| block.lines.len())];
    let mut column = 0;
    if shown.start > 0 {
        lines[0].push_span(theme.span(Role::Muted, glyph::ELLIPSIS));
        column = 2;
    }
    for (index, block) in blocks[shown.clone()].iter().enumerate() {
        if index > 0 {
            let role = if block.progress == StepProgress::Ahead { Role::Border } else { Role::Good };
            let rule = glyph::RULE.repeat((column - lines[0].width()).saturating_sub(2));
            lines[0].push_span(theme.span(role, format!(" {rule} ")));
        }
        for (line, part) in lines.iter_mut().zip(&block.lines) {
            line.push_span(gap(column.saturating_sub(line.width())));
            line.extend(part.spans.clone());
        }
        column += block.width() + RULE_WIDTH + stretch;
    }
    if shown.end < blocks.len() {
        lines[0].push_span(theme.span(Role::Muted, format!(" {}+{}", glyph::ELLIPSIS, blocks.len() - shown.end)));
    }
    lines
}
