//! Choosing the step to jump to.

use ratatui::layout::Rect;

use super::confirm::ConfirmDialog;
use super::dialog::{Dialog, DialogContext, DialogOutcome};
use super::popup::{Popup, PopupHeader};
use crate::actions::{Action, Proposal, Refusal};
use crate::tui::keys::{self, Focus, KeyCommand, TextInput};
use crate::tui::widgets::{Canvas, Viewport, steps};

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
                Ok(proposal) => DialogOutcome::Replace(ConfirmDialog::boxed(proposal)),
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
        let lines =
            steps::table(context.theme, &context.release.view.steps, Some(self.selected + 1), popup.text_width(area));
        // The shares, the heading and the two borders take a line each.
        let top = (self.selected + 5).saturating_sub(area.height.into());
        popup.draw(canvas, area, context, lines, top)
    }
}
