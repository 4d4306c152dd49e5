//! The question before every write: where, on what, and what will change.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{Above, Dialog, Outcome, Sheet};
use crate::actions::action::Proposal;
use crate::analysis::verdict::Verdict;
use crate::release::unresponsive::WILL_WAIT;
use crate::tui::console::Console;
use crate::tui::keys::{Command, Focus};
use crate::tui::setting::Setting;
use crate::tui::subject::Subject;
use crate::tui::theme::Role;
use crate::tui::view;
use crate::tui::widgets::{Canvas, Viewport, cells, diff_lines, gap, hanging, note};

pub(in crate::tui) struct Confirm(pub(in crate::tui) Proposal);

impl Dialog for Confirm {
    fn focus(&self) -> Focus {
        Focus::Question
    }

    fn command(&mut self, command: Command, _: &Setting, _: &Subject) -> Outcome {
        if command == Command::Accept { Outcome::Send(Box::new(self.0.clone())) } else { Outcome::Close }
    }

    fn follow(&mut self, subject: &Subject) -> Outcome {
        let holds = subject.live().and_then(|snapshot| self.0.still_holds(snapshot).map_err(|refusal| refusal.0));
        holds.map_or_else(Outcome::Withdraw, |()| Outcome::Stay)
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, console: &Console, top: usize) -> Viewport {
        let (theme, proposal) = (canvas.theme, &self.0);
        // Drawn afresh each time, since it can turn while the question is open.
        let verdict = console.subject().and_then(|it| it.view.verdict(console.now)).filter(|_| proposal.goes_on());
        let caution = verdict.as_ref().and_then(Verdict::caution);
        let waits = console.subject().filter(|it| it.silence.is_long(console.now)).map(|_| WILL_WAIT);
        let warnings: Vec<&str> =
            waits.into_iter().chain(caution).chain(proposal.warnings.iter().map(String::as_str)).collect();
        let border = if warnings.is_empty() { Role::Accent } else { Role::Warning };
        let above = if verdict.is_some() { Above::Shares } else { Above::SharesAndVerdict };
        let sheet = Sheet { title: &proposal.title, border, width: (area.width / 2).max(76), above };
        sheet.draw(canvas, area, console, top, |width| {
            let field = |name, role, text: &str| {
                hanging(theme, theme.span(Role::Muted, format!("{name:8}")), role, text, width)
            };
            let mut lines = field("context", Role::Strong, &console.setting.context);
            let rollout = field("Rollout", Role::Strong, &format!("{}/{}", proposal.namespace, proposal.name));
            match (lines.as_mut_slice(), rollout.as_slice()) {
                ([context], [rollout]) if context.width() + 4 + rollout.width() <= width.into() => {
                    context.extend([gap(4)].into_iter().chain(rollout.spans.clone()));
                }
                _ => lines.extend(rollout),
            }
            lines.push(Line::default());
            for (index, change) in proposal.changes.iter().enumerate() {
                lines.extend(field(if index == 0 { "changes" } else { "" }, Role::Text, change));
            }
            if verdict.is_some() || !warnings.is_empty() {
                lines.push(Line::default());
                lines.extend(verdict.iter().flat_map(|verdict| view::verdict(theme, verdict, width)));
                lines.extend(warnings.iter().flat_map(|warning| note(theme, Role::Warning, warning, width)));
            }
            if !proposal.diff.is_empty() {
                lines.push(Line::default());
                lines.extend(field("Istio", Role::Text, &proposal.diff_basis));
                lines.extend(diff_lines(theme, &proposal.diff, area.height.saturating_sub(cells(lines.len() + 3))));
            }
            lines
        })
    }
}
