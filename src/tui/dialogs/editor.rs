//! The `additionalParams` editor: a text area that is validated, and previewed on the Istio objects, as one types.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use tui_textarea::{CursorMove, TextArea};

use super::discard::Discard;
use super::draft::{self, Draft};
use super::{Confirm, Dialog, Outcome, Typed, frame, text_area};
use crate::actions::action::{Action, Proposal};
use crate::api::object::Labels;
use crate::api::params::KNOWN;
use crate::release::snapshot::Snapshot;
use crate::text;
use crate::tui::console::Console;
use crate::tui::keys::{Command, Focus};
use crate::tui::setting::Setting;
use crate::tui::subject::Subject;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::table::{Column, table};
use crate::tui::widgets::{Canvas, Viewport, cells, diff_lines, gap, mark, note, wrap};

pub(in crate::tui) struct Editor {
    text: TextArea<'static>,
    /// What was stored when the editor opened.
    began: Labels,
    draft: Draft,
    /// What saving would do, or why it cannot be done. `None` while the draft has errors or changes nothing.
    preview: Option<Result<Proposal, String>>,
}

impl Editor {
    pub(in crate::tui) fn open(subject: &Subject, theme: &Theme) -> Result<Editor, String> {
        let snapshot = subject.last_seen()?;
        let began = subject.view.params.clone().unwrap_or_default();
        Action::SetParams { from: began.clone(), to: began.clone() }.check(snapshot).map_err(|refusal| refusal.0)?;
        let mut text = text_area::new(theme, draft::write(&began));
        text.set_line_number_style(theme.style(Role::Muted));
        Ok(Editor { draft: draft::read(text.lines()), text, began, preview: None })
    }

    fn line(&self) -> &str {
        self.text.lines().get(self.text.cursor().0).map_or("", String::as_str)
    }

    /// Completes the key being typed, or adds the next known key below a line that has one.
    fn complete(&mut self) {
        let has_key = self.line().contains(':');
        let Some(known) = draft::completions(if has_key { "" } else { self.line() }, &self.draft.params).next() else {
            return;
        };
        self.text.cancel_selection();
        self.text.move_cursor(CursorMove::End);
        if has_key {
            self.text.insert_newline();
        } else if !self.line().is_empty() {
            self.text.delete_line_by_head();
        }
        self.text.insert_str(format!("{}: {}", known.key, known.default));
    }

    /// Always against what is stored now, so that the question shows what would really be replaced.
    fn propose(&self, subject: &Subject, snapshot: &Snapshot) -> Result<Proposal, String> {
        let action =
            Action::SetParams { from: subject.view.params.clone().unwrap_or_default(), to: self.draft.params.clone() };
        let mut proposal = action.propose(snapshot).map_err(|refusal| refusal.0)?;
        proposal.warnings.splice(..0, self.overtaken(subject));
        Ok(proposal)
    }

    fn overtaken(&self, subject: &Subject) -> Option<String> {
        let stored =
            subject.view.params.as_ref().filter(|stored| **stored != self.began && **stored != self.draft.params)?;
        let added = stored.keys().filter(|key| !self.began.contains_key(*key));
        let keys = self.began.keys().filter(|key| self.began.get(*key) != stored.get(*key)).chain(added);
        let keys = keys.map(String::as_str).collect::<Vec<_>>().join(", ");
        Some(format!("someone else changed {keys} meanwhile; saving replaces their change"))
    }

    fn is_saved(&self, subject: &Subject) -> bool {
        self.draft.errors.is_empty() && subject.view.params.as_ref() == Some(&self.draft.params)
    }

    fn save(&self, setting: &Setting, subject: &Subject) -> Result<Proposal, String> {
        match self.draft.errors.first() {
            Some(error) => Err(format!("mend line {} first", error.row + 1)),
            None if subject.sending > 0 => Err("the last write has not been answered yet".into()),
            None if self.is_saved(subject) => Err("nothing has changed".into()),
            None => {
                let snapshot = setting.permit(Command::EditParams, subject).and(setting.writable(subject))?;
                let proposal = self.propose(subject, snapshot)?;
                proposal.still_holds(snapshot).map(|()| proposal).map_err(|refusal| refusal.0)
            }
        }
    }

    /// What is wrong or worth knowing, the worst first; else what the key under the cursor means.
    fn remarks(&self, theme: &Theme, subject: &Subject, width: u16) -> Vec<Line<'static>> {
        let on_line =
            |role| move |remark: &draft::Remark| (role, format!("line {}: {}", remark.row + 1, remark.message));
        let mut remarks: Vec<_> = self.draft.errors.iter().map(on_line(Role::Bad)).collect();
        remarks.extend(self.preview.iter().filter_map(|p| p.as_ref().err()).map(|why| (Role::Bad, why.clone())));
        remarks.extend(self.overtaken(subject).map(|warning| (Role::Warning, warning)));
        remarks.extend(self.draft.warnings.iter().map(on_line(Role::Warning)));
        if subject.view.controller().kruise_writes_routes() {
            remarks.push((Role::Warning, "preview only: saving needs rollscope's CRD and controller".into()));
        }
        let mut lines: Vec<_> =
            remarks.iter().take(4).flat_map(|(role, text)| note(theme, *role, text, width)).collect();
        if let Some(known) = draft::known(self.line()) {
            lines.extend(wrap(theme, Role::Muted, &format!("{}. Default: {}", known.meaning, known.default), width));
        }
        lines
    }

    fn draw_text(&self, canvas: &mut Canvas, area: Rect, console: &Console, subject: &Subject) {
        let theme = canvas.theme;
        let inside = frame(canvas, area, console, Role::Accent, &format!("additionalParams of {}", subject.view.name));
        let lines = self.remarks(theme, subject, inside.width);
        let height = cells(lines.len()).min(inside.height / 2);
        let [text, remarks] = inside.layout(&Layout::vertical([Fill(1), Length(height)]));
        canvas.draw(text, &self.text);
        canvas.lines(remarks, lines);
        let (role, state) = match &self.preview {
            _ if !self.draft.errors.is_empty() => (Role::Bad, text::count(self.draft.errors.len(), "error")),
            Some(Err(_)) => (Role::Bad, "cannot be saved".into()),
            Some(Ok(_)) => (Role::Good, "valid, not saved".into()),
            None => (Role::Muted, "unchanged".into()),
        };
        canvas.footnote(area, theme.span(role, format!("{} {state}", mark(role))));
    }

    fn draw_known(&self, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let inside = canvas.panel(area, Role::Border, theme.span(Role::Strong, "Known keys"));
        let next = draft::completions(self.line(), &self.draft.params).next().map(|known| known.key);
        let rows_each = usize::from(inside.height.saturating_sub(1)) / KNOWN.len();
        let rows = KNOWN.iter().map(|known| {
            let role = if next == Some(known.key) { Role::Accent } else { Role::Text };
            let state = match self.draft.params.contains_key(known.key) {
                true => theme.span(Role::Muted, "set"),
                false => theme.span(Role::Accent, if next == Some(known.key) { "Tab adds it" } else { "" }),
            };
            vec![theme.span(role, known.key).into(), theme.span(Role::Text, known.default).into(), state.into()]
        });
        let mut rows =
            table(theme, &["key", "default", ""].map(Column::text), rows.collect(), inside.width).into_iter();
        let mut lines = Vec::from_iter(rows.next());
        for (row, known) in rows.zip(&KNOWN) {
            lines.extend((rows_each >= 3).then(Line::default));
            lines.push(row);
            lines.extend((rows_each >= 2).then(|| vec![gap(2), theme.span(Role::Muted, known.meaning)].into()));
        }
        canvas.lines(inside, lines);
    }

    fn draw_preview(&self, canvas: &mut Canvas, area: Rect, top: usize) -> Viewport {
        let theme = canvas.theme;
        let inside = canvas.panel(area, Role::Border, theme.span(Role::Strong, "Change to Istio"));
        match &self.preview {
            Some(Ok(proposal)) if !proposal.diff.is_empty() => {
                canvas.corner(area, theme.span(Role::Muted, &proposal.diff_basis));
                return canvas.scrolled(area, inside, diff_lines(theme, &proposal.diff, inside.height), top);
            }
            Some(Ok(_)) => canvas.empty(inside, Role::Text, "No Istio object changes", ""),
            _ => canvas.empty(inside, Role::Text, "Nothing to preview", "A valid change shows here as you type."),
        }
        Viewport::default()
    }
}

impl Dialog for Editor {
    fn focus(&self) -> Focus {
        Focus::Editor
    }

    fn command(&mut self, command: Command, setting: &Setting, subject: &Subject) -> Outcome {
        match command {
            Command::Accept => match self.save(setting, subject) {
                Ok(proposal) => Outcome::Open(Box::new(Confirm(proposal))),
                Err(why) => Outcome::Refuse(format!("Not saved: {why}")),
            },
            Command::Complete => {
                self.complete();
                self.follow(subject)
            }
            _ if self.is_saved(subject) || self.text.lines() == draft::write(&self.began) => Outcome::Close,
            _ if self.began.is_empty() && self.text.is_empty() => Outcome::Close,
            _ => Outcome::Open(Box::new(Discard)),
        }
    }

    fn typed(&mut self, typed: Typed, subject: &Subject) -> Outcome {
        text_area::type_in(&mut self.text, typed).map_or_else(Outcome::Refuse, |()| self.follow(subject))
    }

    fn follow(&mut self, subject: &Subject) -> Outcome {
        self.draft = draft::read(self.text.lines());
        self.preview = (self.draft.errors.is_empty() && !self.is_saved(subject))
            .then(|| subject.last_seen().and_then(|snapshot| self.propose(subject, snapshot)));
        Outcome::Stay
    }

    fn stored(&mut self, action: &Action) -> Outcome {
        let Action::SetParams { to, .. } = action else { return Outcome::Stay };
        self.began = to.clone();
        // What was typed while the write was on its way is still unsaved.
        if self.draft.errors.is_empty() && self.draft.params == *to { Outcome::Close } else { Outcome::Stay }
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, console: &Console, top: usize) -> Viewport {
        let Some(subject) = console.subject() else { return Viewport::default() };
        canvas.clear(area);
        let (text, known, preview) = if area.width >= 150 {
            let [left, preview] = area.layout(&Layout::horizontal([Length(80), Fill(1)]));
            let [text, known] = left.layout(&Layout::vertical([Length((area.height / 3).max(10)), Fill(1)]));
            (text, Some(known), Some(preview))
        } else if area.height >= 36 {
            let [text, known, preview] = area.layout(&Layout::vertical([Length(11), Length(11), Fill(1)]));
            (text, Some(known), Some(preview))
        } else {
            // There is room for one: the keys, until there is a change to show.
            let height = cells(self.text.lines().len() + 5).clamp(8, 11);
            let [text, below] = area.layout(&Layout::vertical([Length(height), Fill(1)]));
            let previews = self.line().contains(':') && matches!(&self.preview, Some(Ok(p)) if !p.diff.is_empty());
            (text, (!previews).then_some(below), previews.then_some(below))
        };
        self.draw_text(canvas, text, console, subject);
        if let Some(area) = known {
            self.draw_known(canvas, area);
        }
        preview.map(|area| self.draw_preview(canvas, area, top)).unwrap_or_default()
    }
}
