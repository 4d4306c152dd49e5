//! Choosing the step to jump to.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::confirm::ConfirmDialog;
use super::dialog::{Dialog, DialogContext, DialogOutcome};
use super::popup::{Popup, PopupHeader};
use crate::actions::{Action, Proposal, Refusal};
use crate::text;
use crate::tui::keys::{Focus, KeyCommand, TextInput};
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, Column, Viewport, gauge, steps, table};
use crate::tui::{glyph, keys};
use crate::view::{StepProgress, StepView};

/// How many steps a page key moves by.
const PAGE: usize = 10;

pub(super) struct StepPicker {
    /// From 0.
    selected: usize,
}

impl StepPicker {
    /// Starts at the current step, so that a stray Enter moves no traffic.
    pub(super) fn open(context: &DialogContext) -> Result<StepPicker, Refusal> {
        let current = context.release.view.step.unwrap_or(1);
        Action::Jump(current).check(context.cluster.writable(context.release)?)?;
        Ok(StepPicker { selected: current - 1 })
    }

    fn propose(&self, context: &DialogContext) -> Result<Proposal, Refusal> {
        Action::Jump(self.selected + 1).propose(context.cluster.writable(context.release)?)
    }

    fn row(&self, theme: &Theme, step: &StepView, gauge_width: usize) -> Vec<Line<'static>> {
        let (pointer, role) =
            if step.index == self.selected + 1 { (glyph::POINTER, Role::Accent) } else { (" ", Role::Text) };
        // A step that matches requests has no weight. An empty gauge would say that it gets no traffic.
        let share = match step.planned.percent {
            Some(percent) if percent > 0.0 => gauge(theme, Role::Canary, percent, gauge_width).into(),
            _ => Line::default(),
        };
        vec![
            theme.line(role, pointer),
            theme.line(role, step.index.to_string()),
            theme.line(role, &step.label),
            theme.line(role, step.pods.map(|pods| text::count(pods, "pod")).unwrap_or_default()),
            share,
            theme.line(Role::Muted, steps::wait_text(step.gate)),
            theme.line(role, if step.stage == StepProgress::Current { "now" } else { "" }),
        ]
    }
}

impl Dialog for StepPicker {
    fn focus(&self) -> Focus {
        Focus::StepPicker
    }

    fn command(&mut self, command: KeyCommand, context: &DialogContext) -> DialogOutcome {
        match command {
            KeyCommand::Move(motion) => {
                self.selected = motion.apply(self.selected, context.release.view.steps.len().saturating_sub(1), PAGE);
                DialogOutcome::Stay
            }
            KeyCommand::Accept => match self.propose(context) {
                Ok(proposal) => DialogOutcome::Replace(Box::new(ConfirmDialog(proposal))),
                Err(why) => DialogOutcome::Warn(format!("Not possible: {why}")),
            },
            _ => DialogOutcome::Close,
        }
    }

    fn input(&mut self, input: TextInput, context: &DialogContext) -> DialogOutcome {
        if let TextInput::Key(key) = input
            && let Some(index) = keys::digit_index(key)
            && index < context.release.view.steps.len()
        {
            self.selected = index;
        }
        DialogOutcome::Stay
    }

    fn refresh(&mut self, context: &DialogContext) -> DialogOutcome {
        match context.release.view.step {
            Some(_) => DialogOutcome::Stay,
            None => DialogOutcome::Withdraw(Refusal("the release has ended".into())),
        }
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, context: &DialogContext, _: usize) -> Viewport {
        let popup = Popup { header: PopupHeader::SharesAndVerdict, ..Popup::new("Jump to a step", 76, self.focus()) };
        let mut columns = vec![Column::text(""), Column::number("step"), Column::text("to"), Column::number("canary")];
        columns.extend(["share", "then", ""].map(Column::text));
        let gauge_width = usize::from(area.width / 5).min(16);
        let rows = context.release.view.steps.iter().map(|step| self.row(context.theme, step, gauge_width)).collect();
        // The shares, the heading and the two borders take a line each.
        let top = (self.selected + 5).saturating_sub(area.height.into());
        popup.draw(canvas, area, context, table(context.theme, &columns, rows, popup.text_width(area)), top)
    }
}
