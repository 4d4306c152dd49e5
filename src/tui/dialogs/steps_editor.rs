//! The editor of the steps: YAML that is validated, and previewed as pods and traffic, as one types.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use serde_json::Value;
use tui_textarea::TextArea;

use super::confirm::ConfirmDialog;
use super::dialog::{Dialog, DialogContext, DialogOutcome};
use super::discard::DiscardDialog;
use super::popup;
use crate::actions::{Action, Proposal, Refusal, StepsEdit, refuse, stored_steps};
use crate::api::steps_text;
use crate::text;
use crate::tui::keys::{Focus, KeyCommand, TextInput};
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, Viewport, cells, icon, note, steps, text_area, wrap};
use crate::view::{ReleaseView, StepView};

const EXAMPLE: &str =
    "A step waits for approval, unless it has a time in seconds, as in {replicas: 1, pause: {duration: 300}}.";
const CHANGED_MEANWHILE: &str = "someone else changed the steps while you were editing; saving replaces their change";
/// The most errors and warnings that show at once.
const MAX_MESSAGES: usize = 3;

pub(super) struct StepsEditor {
    text: TextArea<'static>,
    /// What was stored when the editor opened, or last saved.
    original: Vec<Value>,
    /// `None` while the text is no list of steps.
    typed: Option<Vec<Value>>,
    errors: Vec<String>,
    warnings: Vec<String>,
    /// Of the last text that could be read, so that it does not flicker while a value is being typed.
    preview: Vec<StepView>,
}

fn stored<'a>(context: &DialogContext<'a>) -> &'a [Value] {
    context.release.snapshot().map_or(&[], stored_steps)
}

impl StepsEditor {
    pub(super) fn open(context: &DialogContext) -> Result<StepsEditor, Refusal> {
        let original = stored(context).to_vec();
        Action::SetSteps { from: original.clone(), to: original.clone() }.check(context.release.last_seen()?)?;
        // It has no line numbers, which would pass for those of the steps.
        let text = text_area::new(context.theme, steps_text::to_lines(&original));
        let (errors, warnings, preview) = Default::default();
        let mut editor = StepsEditor { text, original, typed: None, errors, warnings, preview };
        editor.refresh(context);
        Ok(editor)
    }

    fn is_saved(&self, context: &DialogContext) -> bool {
        self.typed.as_deref() == Some(stored(context))
    }

    fn is_changed_meanwhile(&self, context: &DialogContext) -> bool {
        stored(context) != self.original && !self.is_saved(context)
    }

    /// Always against what is stored now, so that the question shows what would really be replaced.
    fn save(&self, context: &DialogContext) -> Result<Proposal, Refusal> {
        let DialogContext { cluster, release, .. } = *context;
        let (Some(typed), []) = (&self.typed, self.errors.as_slice()) else { return refuse("fix the errors first") };
        if release.unanswered_writes > 0 {
            return refuse("your last change is still being sent");
        }
        cluster.check_permission(KeyCommand::EditSteps, release)?;
        let action = Action::SetSteps { from: stored(context).to_vec(), to: typed.clone() };
        let mut proposal = action.propose(cluster.writable(release)?)?;
        if self.is_changed_meanwhile(context) {
            proposal.warnings.insert(0, CHANGED_MEANWHILE.into());
        }
        Ok(proposal)
    }

    /// What is wrong, the worst first. If nothing is, what may be typed.
    fn message_lines(&self, context: &DialogContext, width: u16) -> Vec<Line<'static>> {
        let (theme, view) = (context.theme, &context.release.view);
        let errors = self.errors.iter().map(|error| (Role::Bad, error.as_str()));
        let conflict = self.is_changed_meanwhile(context).then_some(CHANGED_MEANWHILE);
        let warnings = conflict.into_iter().chain(self.warnings.iter().map(String::as_str));
        let messages = errors.chain(warnings.map(|warning| (Role::Warning, warning))).take(MAX_MESSAGES);
        let lines: Vec<_> = messages.flat_map(|(role, text)| note(theme, role, text, width)).collect();
        if !lines.is_empty() {
            return lines;
        }
        let Some(step) = view.step else { return wrap(theme, Role::Muted, EXAMPLE, width) };
        let pods = if view.controller().kruise_moves_pods() { " Its pods cannot become fewer." } else { "" };
        let rules =
            format!("No step can be added or removed during a release. A change to step {step} acts at once.{pods}");
        wrap(theme, Role::Muted, &rules, width)
    }

    fn step_at_cursor(&self) -> Option<usize> {
        steps_text::step_at_end(self.text.lines().get(..=self.text.cursor().0)?)
    }

    fn draw_text(&self, canvas: &mut Canvas, area: Rect, context: &DialogContext) {
        let title = format!("Steps of {}", context.release.view.name);
        let inside = popup::draw_frame(canvas, area, context, Role::Accent, &title);
        let lines = self.message_lines(context, inside.width);
        let height = cells(lines.len()).min(inside.height / 2);
        // The messages follow the text, so that they are near the cursor on a tall screen too.
        let text_height = cells(self.text.lines().len() + 1).min(inside.height - height);
        let [text, messages] = inside.layout(&Layout::vertical([Length(text_height), Fill(1)]));
        canvas.draw(text, &self.text);
        canvas.lines(messages, lines);
        let (role, status) = match self.errors.len() {
            0 if self.is_saved(context) => (Role::Muted, "unchanged".into()),
            0 => (Role::Good, "valid, not saved".into()),
            errors => (Role::Bad, text::count(errors, "error")),
        };
        if let Some(step) = self.step_at_cursor() {
            let line = self.text.cursor().0 + 1;
            canvas.bottom_left(area, context.theme.span(Role::Accent, format!("step {step}, line {line}")));
        }
        canvas.bottom_right(area, context.theme.span(role, format!("{} {status}", icon(role))));
    }

    fn draw_preview(&self, canvas: &mut Canvas, area: Rect, top: usize) -> Viewport {
        let theme = canvas.theme;
        let inside = canvas.panel(area, Role::Border, theme.span(Role::Strong, "Pods and traffic at each step"));
        let table = steps::table(theme, &self.preview, self.step_at_cursor(), inside.width);
        let viewport = canvas.scrolled_lines(inside, table, top);
        if !self.errors.is_empty() {
            canvas.dim(inside);
        }
        canvas.scroll_position(area, viewport);
        viewport
    }
}

impl Dialog for StepsEditor {
    fn focus(&self) -> Focus {
        Focus::StepsEditor
    }

    fn command(&mut self, command: KeyCommand, context: &DialogContext) -> DialogOutcome {
        match command {
            KeyCommand::Accept => match self.save(context) {
                Ok(proposal) => DialogOutcome::Open(ConfirmDialog::boxed(proposal)),
                Err(why) => DialogOutcome::Warn(format!("Not saved: {why}")),
            },
            _ if self.is_saved(context) || self.typed.as_ref() == Some(&self.original) => DialogOutcome::Close,
            _ => DialogOutcome::Open(Box::new(DiscardDialog)),
        }
    }

    fn input(&mut self, input: TextInput, context: &DialogContext) -> DialogOutcome {
        match text_area::input(&mut self.text, input) {
            Ok(()) => self.refresh(context),
            Err(error) => DialogOutcome::Warn(error.to_string()),
        }
    }

    fn refresh(&mut self, context: &DialogContext) -> DialogOutcome {
        let typed = steps_text::parse(&self.text.lines().join("\n"));
        let edit = match (&typed, context.release.last_seen()) {
            (Ok(steps), Ok(snapshot)) => StepsEdit::of(snapshot, steps),
            (Err(why), _) => StepsEdit { errors: vec![why.to_string()], ..StepsEdit::default() },
            (_, Err(why)) => StepsEdit { errors: vec![why.to_string()], ..StepsEdit::default() },
        };
        if let Some(after) = &edit.after {
            self.preview = ReleaseView::of(after).steps;
        }
        (self.typed, self.errors, self.warnings) = (typed.ok(), edit.errors, edit.warnings);
        DialogOutcome::Stay
    }

    fn write_stored(&mut self, action: &Action) -> DialogOutcome {
        let Action::SetSteps { to, .. } = action else { return DialogOutcome::Stay };
        self.original = to.clone();
        // What was typed while the write was on its way is still unsaved.
        if self.typed.as_ref() == Some(to) { DialogOutcome::Close } else { DialogOutcome::Stay }
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, context: &DialogContext, top: usize) -> Viewport {
        canvas.clear(area);
        let [text, preview] = if area.width >= 170 {
            area.layout(&Layout::horizontal([Fill(1), Fill(1)]))
        } else {
            let height = cells(self.preview.len().max(4) + 3).min(area.height * 2 / 5);
            area.layout(&Layout::vertical([Fill(1), Length(height)]))
        };
        self.draw_text(canvas, text, context);
        self.draw_preview(canvas, preview, top)
    }
}
