//! The key table, on screen.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::dialog::{Dialog, DialogContext, DialogOutcome};
use super::popup::Popup;
use crate::tui::keys::{Focus, KEY_TABLE, KeyBinding, KeyCommand, KeyGroup};
use crate::tui::release::TABS;
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, Viewport, gap, note};

const COLUMN_WIDTH: usize = 38;
const WARNING: &str = "Deleting or disabling a Rollout in mid-release promotes the new revision.";

pub(crate) struct HelpDialog;

fn group_lines(context: &DialogContext, group: &KeyGroup) -> Vec<Line<'static>> {
    let theme = context.theme;
    let keys = |binding: &KeyBinding| match binding.command {
        KeyCommand::NumberedTab => format!("1 to {}", TABS.len()),
        _ => binding.keys.join(" "),
    };
    let width = group.bindings.iter().map(|binding| keys(binding).len()).fold(7, usize::max);
    let mut lines = vec![theme.line(Role::Strong, group.title)];
    for binding in group.bindings.iter().filter(|binding| context.cluster.offers(binding.command)) {
        let keys = theme.span(Role::Accent, format!("  {:width$}  ", keys(binding)));
        lines.push(vec![keys, theme.span(Role::Text, binding.help)].into());
    }
    lines
}

impl Dialog for HelpDialog {
    fn focus(&self) -> Focus {
        Focus::Help
    }

    fn command(&mut self, _: KeyCommand, _: &DialogContext) -> DialogOutcome {
        DialogOutcome::Close
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, context: &DialogContext, top: usize) -> Viewport {
        let popup = Popup::new("Keys", 80, self.focus());
        let width = popup.text_width(area);
        let is_tall = area.height >= 28;
        let mut columns = vec![Vec::new(); (usize::from(width) / COLUMN_WIDTH).max(1)];
        // Dialogs are left out, since each shows all its keys in the footer.
        for group in KEY_TABLE.iter().filter(|it| it.works_in(Focus::List) || it.works_in(Focus::Release)) {
            let Some(shortest) = columns.iter_mut().min_by_key(|column| column.len()) else { break };
            if is_tall && !shortest.is_empty() {
                shortest.push(Line::default());
            }
            shortest.extend(group_lines(context, group));
        }
        let mut rows = vec![Line::default(); columns.iter().map(Vec::len).max().unwrap_or(0)];
        for (index, column) in columns.into_iter().enumerate() {
            for (row, cell) in rows.iter_mut().zip(column) {
                row.push_span(gap((index * COLUMN_WIDTH).saturating_sub(row.width())));
                row.extend(cell);
            }
        }
        let mut lines = note(context.theme, Role::Warning, WARNING, width);
        if is_tall {
            lines.push(Line::default());
        }
        lines.extend(rows);
        popup.draw(canvas, area, context, lines, top)
    }
}
