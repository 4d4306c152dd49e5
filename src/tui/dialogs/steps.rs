//! Choosing the step to jump to.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{Above, Confirm, Dialog, Outcome, Sheet, Typed};
use crate::actions::action::Action;
use crate::release::step::{StepProgress, StepView};
use crate::text;
use crate::tui::console::Console;
use crate::tui::keys::{Command, Focus};
use crate::tui::setting::Setting;
use crate::tui::subject::Subject;
use crate::tui::theme::Role;
use crate::tui::widgets::table::{Column, table};
use crate::tui::widgets::{Canvas, Viewport, meter};
use crate::tui::{glyph, view};

const PAGE: usize = 10;
const BAR: usize = 16;

pub(in crate::tui) struct StepPicker {
    /// From 0.
    selected: usize,
}

impl StepPicker {
    /// Starts at the current step, so that no slip of the finger moves traffic.
    pub(in crate::tui) fn open(setting: &Setting, subject: &Subject) -> Result<StepPicker, String> {
        let current = subject.view.step.unwrap_or(1);
        Action::Jump(current).check(setting.writable(subject)?).map_err(|refusal| refusal.0)?;
        Ok(StepPicker { selected: current - 1 })
    }

    fn ask(&self, setting: &Setting, subject: &Subject) -> Result<Outcome, String> {
        let proposal = Action::Jump(self.selected + 1).propose(setting.writable(subject)?);
        Ok(Outcome::Replace(Box::new(Confirm(proposal.map_err(|refusal| refusal.0)?))))
    }
}

impl Dialog for StepPicker {
    fn focus(&self) -> Focus {
        Focus::Steps
    }

    fn command(&mut self, command: Command, setting: &Setting, subject: &Subject) -> Outcome {
        match command {
            Command::Move(motion) => {
                self.selected = motion.apply(self.selected, subject.view.steps.len().saturating_sub(1), PAGE);
                Outcome::Stay
            }
            Command::Accept => {
                self.ask(setting, subject).unwrap_or_else(|why| Outcome::Refuse(format!("Not possible: {why}")))
            }
            _ => Outcome::Close,
        }
    }

    fn typed(&mut self, typed: Typed, subject: &Subject) -> Outcome {
        if let Typed::Key(key) = typed
            && let Some(digit) = key.code.as_char().and_then(|c| c.to_digit(10))
            && (1..=subject.view.steps.len()).contains(&(digit as usize))
        {
            self.selected = digit as usize - 1;
        }
        Outcome::Stay
    }

    fn follow(&mut self, subject: &Subject) -> Outcome {
        if subject.view.step.is_some() { Outcome::Stay } else { Outcome::Withdraw("the release has ended".into()) }
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, console: &Console, _: usize) -> Viewport {
        let theme = canvas.theme;
        let row = |step: &StepView| -> Vec<Line<'static>> {
            let (cursor, role) =
                if step.index == self.selected + 1 { (glyph::POINTER, Role::Accent) } else { (" ", Role::Text) };
            let pods = step.pods.map(|pods| text::count(pods, "pod")).unwrap_or_default();
            let stage = if step.stage == StepProgress::Current { "now" } else { "" };
            let mut cells = Vec::from(
                [cursor, &step.index.to_string(), &step.label, &pods].map(|cell| theme.span(role, cell).into()),
            );
            // A step that matches requests has no weight, which an empty bar would pass off as no traffic.
            let weight = step.planned.percent.filter(|percent| *percent > 0.0);
            let bar = weight
                .into_iter()
                .flat_map(|percent| meter(theme, Role::Canary, percent, BAR.min(usize::from(area.width / 5))));
            cells.extend([
                bar.collect(),
                theme.span(Role::Muted, view::gate(step.gate)).into(),
                theme.span(role, stage).into(),
            ]);
            cells
        };
        let rows = console.subject().iter().flat_map(|subject| &subject.view.steps).map(row).collect();
        let mut columns = vec![Column::text(""), Column::number("step"), Column::text("to"), Column::number("canary")];
        columns.extend(["share", "then", ""].map(Column::text));
        // The shares, the heading and the two borders take a line each.
        let top = (self.selected + 5).saturating_sub(area.height.into());
        Sheet { title: "Jump to a step", border: Role::Accent, width: 76, above: Above::SharesAndVerdict }.draw(
            canvas,
            area,
            console,
            top,
            |width| table(theme, &columns, rows, width),
        )
    }
}
