//! Typing the images of a new release, one for each container.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::confirm::ConfirmDialog;
use super::dialog::{Dialog, DialogContext, DialogOutcome};
use super::popup::Popup;
use crate::actions::{Action, Proposal, Refusal, check_can_start, refuse};
use crate::api::{Image, template};
use crate::tui::keys::{Focus, KeyCommand, TextInput};
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, LineInput, Viewport, gap, wrap};

struct ContainerInput {
    /// As the workload had it when the dialog opened.
    stored: Image,
    typed: LineInput,
}

pub(super) struct ImagesDialog {
    containers: Vec<ContainerInput>,
    selected: usize,
}

impl ImagesDialog {
    pub(super) fn open(context: &DialogContext) -> Result<ImagesDialog, Refusal> {
        let snapshot = context.cluster.writable(context.release)?;
        let builds = context.cluster.demo_images.get(&snapshot.rollout.metadata.name).into_iter().flatten();
        let mut suggested = builds.into_iter().find(|image| !snapshot.has_had_image(image));
        let input = |stored: Image| ContainerInput {
            typed: LineInput::new(context.theme, suggested.take().unwrap_or(&stored.to)),
            stored,
        };
        let containers = Image::all(&template(check_can_start(snapshot)?)).into_iter().map(input).collect();
        Ok(ImagesDialog { containers, selected: 0 })
    }

    /// Only what was edited is sent, so that someone else's change to another container stays.
    fn propose(&self, context: &DialogContext) -> Result<Proposal, Refusal> {
        if context.release.unanswered_writes > 0 {
            return refuse("your last change is still being sent");
        }
        let edited = self.containers.iter().filter(|it| it.typed.text().trim() != it.stored.to);
        let images = edited.map(|it| (it.stored.container.clone(), it.typed.text().trim().to_owned())).collect();
        Action::SetImages(images).propose(context.cluster.writable(context.release)?)
    }
}

impl Dialog for ImagesDialog {
    fn focus(&self) -> Focus {
        Focus::Images
    }

    fn command(&mut self, command: KeyCommand, context: &DialogContext) -> DialogOutcome {
        match command {
            KeyCommand::Move(motion) => {
                self.selected = motion.apply(self.selected, self.containers.len().saturating_sub(1), 1);
                DialogOutcome::Stay
            }
            KeyCommand::Accept => match self.propose(context) {
                Ok(proposal) => DialogOutcome::Open(ConfirmDialog::boxed(proposal)),
                Err(why) => DialogOutcome::Warn(format!("Not possible: {why}")),
            },
            _ => DialogOutcome::Close,
        }
    }

    fn input(&mut self, input: TextInput, _: &DialogContext) -> DialogOutcome {
        match self.containers.get_mut(self.selected).map(|container| container.typed.input(input)) {
            Some(Err(why)) => DialogOutcome::Warn(why.to_string()),
            _ => DialogOutcome::Stay,
        }
    }

    fn write_stored(&mut self, action: &Action) -> DialogOutcome {
        if action.starts_release() { DialogOutcome::Close } else { DialogOutcome::Stay }
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, context: &DialogContext, _: usize) -> Viewport {
        let (theme, title) = (context.theme, format!("New images for {}", context.release.view.workload.object_name()));
        let popup = Popup::new(&title, (area.width / 2).max(76), self.focus());
        let width = popup.text_width(area);
        let name_width = self.containers.iter().map(|it| it.stored.container.len()).max().unwrap_or(0).min(24);
        let others = if self.containers.len() > 1 { " Up and Down pick the container." } else { "" };
        let mut lines = wrap(theme, Role::Muted, &format!("Edit the image, or clear it with Ctrl-U.{others}"), width);
        lines.push(Line::default());
        let top = (lines.len() + self.selected + 3).saturating_sub(area.height.into());
        for (index, ContainerInput { stored, typed }) in self.containers.iter().enumerate() {
            let is_selected = index == self.selected;
            let role = if is_selected { Role::Accent } else { Role::Muted };
            let mut line = Line::from(vec![theme.span(role, format!("{:name_width$}", stored.container)), gap(2)]);
            if is_selected {
                line.extend(typed.line(theme, usize::from(width).saturating_sub(line.width())));
            } else {
                line.push_span(
                    theme.span(if typed.text() == stored.to { Role::Muted } else { Role::Text }, typed.text()),
                );
            }
            lines.push(line);
        }
        popup.draw(canvas, area, context, lines, top)
    }
}
