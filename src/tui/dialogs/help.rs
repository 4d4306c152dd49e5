//! The key table, on screen.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{Above, Dialog, Outcome, Sheet};
use crate::tui::console::Console;
use crate::tui::keys::{Binding, Command, Focus, Group, TABLE};
use crate::tui::setting::Setting;
use crate::tui::subject::Subject;
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, Viewport, gap, note};

const COLUMN: usize = 38;
const PROMOTES: &str = "Deleting or disabling a Rollout in mid-release promotes the new revision.";

pub(in crate::tui) struct Help;

fn section(console: &Console, group: &Group) -> Vec<Line<'static>> {
    let theme = &console.theme;
    let keys = |binding: &Binding| match binding.keys {
        [first, .., last] if binding.command == Command::NumberedTab => format!("{first} to {last}"),
        keys => keys.join(" "),
    };
    let width = group.bindings.iter().map(|binding| keys(binding).len()).max().unwrap_or(0).max(7);
    let rows = group.bindings.iter().filter(|binding| console.setting.offers(binding.command)).map(|binding| {
        let keys = theme.span(Role::Accent, format!("  {:width$}  ", keys(binding)));
        Line::from(vec![keys, theme.span(Role::Text, binding.help)])
    });
    [theme.span(Role::Strong, group.title).into()].into_iter().chain(rows).collect()
}

impl Dialog for Help {
    fn focus(&self) -> Focus {
        Focus::Help
    }

    fn command(&mut self, _: Command, _: &Setting, _: &Subject) -> Outcome {
        Outcome::Close
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, console: &Console, top: usize) -> Viewport {
        Sheet { title: "Keys", border: Role::Accent, width: 80, above: Above::Nothing }.draw(
            canvas,
            area,
            console,
            top,
            |width| {
                // The other focuses show all their keys in the footer.
                let wanted = |group: &&Group| group.focus.iter().any(|f| matches!(f, Focus::List | Focus::Release));
                let roomy = area.height >= 28;
                let mut columns = vec![Vec::new(); (usize::from(width) / COLUMN).max(1)];
                for group in TABLE.iter().filter(wanted) {
                    if let Some(shortest) = columns.iter_mut().min_by_key(|column| column.len()) {
                        shortest.extend((roomy && !shortest.is_empty()).then(Line::default));
                        shortest.extend(section(console, group));
                    }
                }
                let mut lines = vec![Line::default(); columns.iter().map(Vec::len).max().unwrap_or(0)];
                for (index, column) in columns.into_iter().enumerate() {
                    for (line, cell) in lines.iter_mut().zip(column) {
                        line.push_span(gap((index * COLUMN).saturating_sub(line.width())));
                        line.extend(cell.spans);
                    }
                }
                [note(&console.theme, Role::Warning, PROMOTES, width), vec![Line::default(); roomy.into()], lines]
                    .concat()
            },
        )
    }
}
