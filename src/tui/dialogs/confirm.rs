//! The question before every write: where, on what, and what will change.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::dialog::{Dialog, DialogContext, DialogOutcome};
use super::popup::{Popup, PopupHeader};
use crate::actions::Proposal;
use crate::analysis::Verdict;
use crate::history::OperatorAction;
use crate::tui::keys::{Focus, KeyCommand, TextInput};
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, LineInput, Viewport, cells, diff_lines, gap, hanging, labels, note};

pub(super) struct ConfirmDialog {
    proposal: Proposal,
    /// Present while the reason is being typed.
    reason: Option<LineInput>,
}

impl ConfirmDialog {
    pub(super) fn boxed(proposal: Proposal) -> Box<ConfirmDialog> {
        Box::new(ConfirmDialog { proposal, reason: None })
    }
}

impl Dialog for ConfirmDialog {
    fn focus(&self) -> Focus {
        if self.reason.is_some() { Focus::Reason } else { Focus::Confirm }
    }

    fn command(&mut self, command: KeyCommand, context: &DialogContext) -> DialogOutcome {
        match (command, &self.reason) {
            (KeyCommand::Accept, None) => return DialogOutcome::Send(Box::new(self.proposal.clone())),
            (KeyCommand::Reason, None) => self.reason = Some(LineInput::new(context.theme, &self.proposal.reason)),
            (_, None) => return DialogOutcome::Close,
            (KeyCommand::Accept, Some(typed)) => match OperatorAction::parse_reason(typed.text()) {
                Ok(reason) => (self.proposal.reason, self.reason) = (reason, None),
                Err(why) => return DialogOutcome::Warn(format!("Not kept: {why}")),
            },
            (_, Some(_)) => (self.proposal.reason, self.reason) = (String::new(), None),
        }
        self.refresh(context)
    }

    fn input(&mut self, input: TextInput, _: &DialogContext) -> DialogOutcome {
        match self.reason.as_mut().map(|reason| reason.input(input)) {
            Some(Err(why)) => DialogOutcome::Warn(why.to_string()),
            _ => DialogOutcome::Stay,
        }
    }

    fn refresh(&mut self, context: &DialogContext) -> DialogOutcome {
        match context.release.live().and_then(|snapshot| self.proposal.still_holds(snapshot)) {
            Ok(()) => DialogOutcome::Stay,
            // If it closed now, the rest of the reason would act as keys. It is withdrawn once the typing ends.
            Err(_) if self.reason.is_some() => DialogOutcome::Stay,
            Err(why) => DialogOutcome::Withdraw(why),
        }
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, context: &DialogContext, top: usize) -> Viewport {
        let (theme, proposal) = (context.theme, &self.proposal);
        // The verdict is read on each frame, since it can change while the question is open.
        let verdict = if proposal.goes_on() { context.release.view.verdict(context.now) } else { None };
        let mut warnings = Vec::new();
        if context.release.response_timer.is_long(context.now) {
            warnings.push(context.release.view.responder.will_wait());
        }
        warnings.extend(verdict.as_ref().and_then(Verdict::caution));
        warnings.extend(proposal.warnings.iter().map(String::as_str));
        let popup = Popup {
            border: if warnings.is_empty() { Role::Accent } else { Role::Warning },
            header: match verdict {
                _ if context.release.view.canary.is_none() => PopupHeader::Nothing,
                Some(_) => PopupHeader::Shares,
                None => PopupHeader::SharesAndVerdict,
            },
            ..Popup::new(&proposal.title, (area.width / 2).max(76), self.focus())
        };
        let width = popup.text_width(area);
        let field =
            |name, role, text: &str| hanging(theme, theme.span(Role::Muted, format!("{name:8}")), role, text, width);

        let mut lines = field("context", Role::Strong, &context.cluster.context);
        let rollout = field("Rollout", Role::Strong, &format!("{}/{}", proposal.namespace, proposal.name));
        match (lines.as_mut_slice(), rollout.as_slice()) {
            ([first], [second]) if first.width() + 4 + second.width() <= width.into() => {
                first.push_span(gap(4));
                first.extend(second.clone());
            }
            _ => lines.extend(rollout),
        }
        match &self.reason {
            Some(typed) => {
                let mut line = typed.line(theme, usize::from(width).saturating_sub(9));
                line.spans.insert(0, theme.span(Role::Accent, "reason   "));
                lines.push(line);
            }
            None => lines.extend(field("reason", Role::Text, &proposal.reason)),
        }
        lines.push(Line::default());
        for (index, change) in proposal.changes.iter().chain(&proposal.next_stop).enumerate() {
            lines.extend(field(if index == 0 { "changes" } else { "" }, Role::Text, change));
        }
        if verdict.is_some() || !warnings.is_empty() || !proposal.notes.is_empty() {
            lines.push(Line::default());
            lines.extend(proposal.notes.iter().flat_map(|text| note(theme, Role::Good, text, width)));
            lines.extend(labels::verdict(theme, verdict, width));
            lines.extend(warnings.iter().flat_map(|warning| note(theme, Role::Warning, warning, width)));
        }
        let diffs =
            [("template", "as it changes", &proposal.template_diff), ("Istio", &proposal.diff_basis, &proposal.diff)];
        for (name, basis, diff) in diffs.into_iter().filter(|(.., diff)| !diff.is_empty()) {
            lines.push(Line::default());
            lines.extend(field(name, Role::Text, basis));
            lines.extend(diff_lines(theme, diff, area.height.saturating_sub(cells(lines.len() + 3))));
        }
        popup.draw(canvas, area, context, lines, if self.reason.is_some() { 0 } else { top })
    }
}
