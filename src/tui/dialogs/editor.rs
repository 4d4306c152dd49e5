//! The `additionalParams` editor: a text area that is validated, and previewed on the Istio objects, as one types.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use tui_textarea::{CursorMove, TextArea};

use super::confirm::ConfirmDialog;
use super::dialog::{Dialog, DialogContext, DialogOutcome};
use super::discard::DiscardDialog;
use super::params_draft::{self, LineMessage, ParamsDraft};
use super::popup;
use crate::actions::{Action, Proposal, Refusal, refuse};
use crate::api::{CheckValue, KNOWN, KnownParam, Labels, OnFailure, Params, params};
use crate::kruise;
use crate::text;
use crate::tui::keys::{Focus, KeyCommand, TextInput};
use crate::tui::release::OpenRelease;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, Column, Viewport, cells, diff_lines, icon, note, table, text_area, wrap};
use crate::view::ReleaseView;

/// The most errors and warnings that show at once.
const MAX_MESSAGES: usize = 4;

pub(super) struct ParamsEditor {
    text: TextArea<'static>,
    /// What was stored when the editor opened, or last saved.
    original: Labels,
    draft: ParamsDraft,
    /// What saving would do, or why it cannot be done. `None` while the draft has errors or changes nothing.
    preview: Option<Result<Proposal, Refusal>>,
    /// The parameters whose checks are being tried. Typing on drops the question that would follow.
    trying: Option<Labels>,
}

impl ParamsEditor {
    pub(super) fn open(context: &DialogContext) -> Result<ParamsEditor, Refusal> {
        let original = context.release.view.params.clone().unwrap_or_default();
        Action::SetParams { from: original.clone(), to: original.clone() }.check(context.release.last_seen()?)?;
        let mut text = text_area::new(context.theme, params_draft::to_lines(&original));
        text.set_line_number_style(context.theme.style(Role::Muted));
        Ok(ParamsEditor { draft: ParamsDraft::parse(text.lines()), text, original, preview: None, trying: None })
    }

    fn current_line(&self) -> &str {
        self.text.lines().get(self.text.cursor().0).map_or("", String::as_str)
    }

    /// Completes the key being typed, or adds the next known key below a line that has one.
    fn complete(&mut self) {
        let has_key = self.current_line().contains(':');
        let typed = if has_key { "" } else { self.current_line() };
        let text = match self.draft.completion(typed) {
            Some(known) => format!("{}: {}", known.key, known.default),
            None if params_draft::begins_check(typed) => params_draft::CHECK_EXAMPLE.to_owned(),
            None => return,
        };
        self.text.cancel_selection();
        self.text.move_cursor(CursorMove::End);
        if has_key {
            self.text.insert_newline();
        } else if !self.current_line().is_empty() {
            self.text.delete_line_by_head();
        }
        self.text.insert_str(text);
    }

    /// Always against what is stored now, so that the question shows what would really be replaced.
    fn propose(&self, release: &OpenRelease) -> Result<Proposal, Refusal> {
        let from = release.view.params.clone().unwrap_or_default();
        let mut proposal = Action::SetParams { from, to: self.draft.params.clone() }.propose(release.last_seen()?)?;
        if let Some(warning) = self.conflict_warning(&release.view) {
            proposal.warnings.insert(0, warning);
        }
        Ok(proposal)
    }

    /// Names the keys that someone else has changed since the editor opened.
    fn conflict_warning(&self, view: &ReleaseView) -> Option<String> {
        let stored = view.params.as_ref()?;
        if *stored == self.original || *stored == self.draft.params {
            return None;
        }
        let changed = self.original.keys().filter(|key| self.original.get(*key) != stored.get(*key));
        let added = stored.keys().filter(|key| !self.original.contains_key(*key));
        let keys: Vec<_> = changed.chain(added).map(String::as_str).collect();
        Some(format!("someone else changed {} while you were editing; saving replaces their change", keys.join(", ")))
    }

    fn is_saved(&self, view: &ReleaseView) -> bool {
        self.draft.errors.is_empty() && view.params.as_ref() == Some(&self.draft.params)
    }

    fn is_untouched(&self) -> bool {
        self.text.lines() == params_draft::to_lines(&self.original)
            || (self.original.is_empty() && self.text.is_empty())
    }

    fn save(&self, context: &DialogContext) -> Result<Proposal, Refusal> {
        let DialogContext { cluster, release, .. } = *context;
        if let Some(error) = self.draft.errors.first() {
            return refuse(format!("fix line {} first", error.line));
        }
        if release.unanswered_writes > 0 {
            return refuse("your last change is still being sent");
        }
        if self.is_saved(&release.view) {
            return refuse("nothing has changed");
        }
        cluster.check_permission(KeyCommand::EditParams, release)?;
        let snapshot = cluster.writable(release)?;
        let proposal = self.propose(release)?;
        proposal.still_holds(snapshot)?;
        Ok(proposal)
    }

    /// What is wrong or worth knowing, the worst first, and then what the key under the cursor means.
    fn message_lines(&self, theme: &Theme, view: &ReleaseView, width: u16) -> Vec<Line<'static>> {
        let numbered = |it: &LineMessage| format!("line {}: {}", it.line, it.message);
        let mut messages: Vec<_> = self.draft.errors.iter().map(|error| (Role::Bad, numbered(error))).collect();
        if let Some(Err(why)) = &self.preview {
            messages.push((Role::Bad, why.to_string()));
        }
        if let Some(warning) = self.conflict_warning(view) {
            messages.push((Role::Warning, warning));
        }
        messages.extend(self.draft.warnings.iter().map(|warning| (Role::Warning, numbered(warning))));
        if view.controller().kruise_writes_routes() {
            if Params::read(&self.draft.params).analysis.on_failure != OnFailure::Ignore {
                messages.push((Role::Warning, kruise::steering::NO_ON_FAILURE.into()));
            }
            let role =
                if params::changes_routing(&self.original, &self.draft.params) { Role::Warning } else { Role::Muted };
            messages.push((role, kruise::steering::NO_PARAMS.into()));
        }
        messages.truncate(MAX_MESSAGES);
        let mut lines: Vec<_> = messages.iter().flat_map(|(role, text)| note(theme, *role, text, width)).collect();
        if let Some(meaning) = params_draft::meaning(self.current_line()) {
            lines.extend(wrap(theme, Role::Muted, &meaning, width));
        }
        lines
    }

    fn draw_text(&self, canvas: &mut Canvas, area: Rect, context: &DialogContext) {
        let (theme, view) = (context.theme, &context.release.view);
        let inside =
            popup::draw_frame(canvas, area, context, Role::Accent, &format!("additionalParams of {}", view.name));
        let lines = self.message_lines(theme, view, inside.width);
        let height = cells(lines.len()).min(inside.height / 2);
        let [text, messages] = inside.layout(&Layout::vertical([Fill(1), Length(height)]));
        canvas.draw(text, &self.text);
        canvas.lines(messages, lines);
        let (role, status) = match &self.preview {
            Some(Ok(_)) if self.trying.is_some() => (Role::Busy, "trying the checks".into()),
            Some(Ok(_)) => (Role::Good, "valid, not saved".into()),
            Some(Err(_)) => (Role::Bad, "cannot be saved".into()),
            None if self.draft.errors.is_empty() => (Role::Muted, "unchanged".into()),
            None => (Role::Bad, text::count(self.draft.errors.len(), "error")),
        };
        canvas.bottom_right(area, theme.span(role, format!("{} {status}", icon(role))));
    }

    fn draw_known_keys(&self, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let inside = canvas.panel(area, Role::Border, theme.span(Role::Strong, "Known keys"));
        let completion = self.draft.completion(self.current_line()).map(|known| known.key);
        let row = |known: &KnownParam| {
            let (role, status) = if completion == Some(known.key) {
                (Role::Accent, theme.line(Role::Accent, "Tab adds it"))
            } else {
                (
                    Role::Text,
                    theme.line(Role::Muted, if self.draft.params.contains_key(known.key) { "set" } else { "" }),
                )
            };
            vec![theme.line(role, known.key), theme.line(Role::Text, known.default), status]
        };
        let mut lines =
            table(theme, &["key", "default", ""].map(Column::text), KNOWN.iter().map(row).collect(), inside.width);
        let lines_per_key = usize::from(inside.height.saturating_sub(1)) / KNOWN.len();
        for (row, known) in lines.split_off(1).into_iter().zip(&KNOWN) {
            if lines_per_key >= 3 {
                lines.push(Line::default());
            }
            lines.push(row);
            if lines_per_key >= 2 {
                lines.push(theme.line(Role::Muted, format!("  {}", known.meaning)));
            }
        }
        canvas.lines(inside, lines);
        canvas.bottom_left(area, theme.span(Role::Muted, "for a PromQL check of your own, type check and press Tab"));
    }

    fn draw_preview(&self, canvas: &mut Canvas, area: Rect, top: usize) -> Viewport {
        let theme = canvas.theme;
        let inside = canvas.panel(area, Role::Border, theme.span(Role::Strong, "Change to Istio"));
        let Some(Ok(proposal)) = &self.preview else {
            return canvas.placeholder(
                inside,
                Role::Text,
                "Nothing to preview",
                "A valid change shows here as you type.",
            );
        };
        if proposal.diff.is_empty() {
            return canvas.placeholder(inside, Role::Text, "This changes no Istio object", "");
        }
        canvas.top_right(area, theme.span(Role::Muted, &proposal.diff_basis));
        let viewport = canvas.scrolled_lines(inside, diff_lines(theme, &proposal.diff, inside.height), top);
        canvas.scroll_position(area, viewport);
        viewport
    }
}

impl Dialog for ParamsEditor {
    fn focus(&self) -> Focus {
        Focus::Editor
    }

    fn command(&mut self, command: KeyCommand, context: &DialogContext) -> DialogOutcome {
        match command {
            KeyCommand::Accept => match self.save(context) {
                Ok(proposal) => match context.release.snapshot().and_then(|it| proposal.with_new_checks(it)) {
                    Some(changed) => {
                        self.trying = Some(self.draft.params.clone());
                        DialogOutcome::TryChecks(Box::new(changed))
                    }
                    None => DialogOutcome::Open(ConfirmDialog::boxed(proposal)),
                },
                Err(why) => DialogOutcome::Warn(format!("Not saved: {why}")),
            },
            KeyCommand::Complete => {
                self.complete();
                self.refresh(context)
            }
            _ if self.is_saved(&context.release.view) || self.is_untouched() => DialogOutcome::Close,
            _ => {
                self.trying = None;
                DialogOutcome::Open(Box::new(DiscardDialog))
            }
        }
    }

    fn input(&mut self, input: TextInput, context: &DialogContext) -> DialogOutcome {
        match text_area::input(&mut self.text, input) {
            Ok(()) => self.refresh(context),
            Err(error) => DialogOutcome::Warn(error.to_string()),
        }
    }

    fn refresh(&mut self, context: &DialogContext) -> DialogOutcome {
        self.draft = ParamsDraft::parse(self.text.lines());
        self.trying.take_if(|params| *params != self.draft.params);
        let is_valid_change = self.draft.errors.is_empty() && !self.is_saved(&context.release.view);
        self.preview = is_valid_change.then(|| self.propose(context.release));
        DialogOutcome::Stay
    }

    fn checks_tried(&mut self, params: &Labels, values: &[CheckValue], context: &DialogContext) -> DialogOutcome {
        if self.trying.take_if(|trying| trying == params).is_none() {
            return DialogOutcome::Stay;
        }
        match self.save(context) {
            Ok(mut proposal) => {
                proposal.add_tried_checks(values);
                DialogOutcome::Open(ConfirmDialog::boxed(proposal))
            }
            Err(why) => DialogOutcome::Warn(format!("Not saved: {why}")),
        }
    }

    fn write_stored(&mut self, action: &Action) -> DialogOutcome {
        let Action::SetParams { to, .. } = action else { return DialogOutcome::Stay };
        self.original = to.clone();
        // What was typed while the write was on its way is still unsaved.
        if self.draft.errors.is_empty() && self.draft.params == *to {
            DialogOutcome::Close
        } else {
            DialogOutcome::Stay
        }
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, context: &DialogContext, top: usize) -> Viewport {
        canvas.clear(area);
        let [text, known_keys, preview] = if area.width >= 150 {
            let [left, right] = area.layout(&Layout::horizontal([Length(80), Fill(1)]));
            let [upper, lower] = left.layout(&Layout::vertical([Length((area.height / 3).max(10)), Fill(1)]));
            [upper, lower, right]
        } else if area.height >= 36 {
            area.layout(&Layout::vertical([Length(11), Length(11), Fill(1)]))
        } else {
            // There is room for one panel under the text: the keys, until there is a change to show.
            let height = cells(self.text.lines().len() + 5).clamp(8, 11);
            let [upper, lower] = area.layout(&Layout::vertical([Length(height), Fill(1)]));
            let has_diff = matches!(&self.preview, Some(Ok(proposal)) if !proposal.diff.is_empty());
            if has_diff && self.current_line().contains(':') {
                [upper, Rect::ZERO, lower]
            } else {
                [upper, lower, Rect::ZERO]
            }
        };
        self.draw_text(canvas, text, context);
        if !known_keys.is_empty() {
            self.draw_known_keys(canvas, known_keys);
        }
        if preview.is_empty() { Viewport::default() } else { self.draw_preview(canvas, preview, top) }
    }
}
