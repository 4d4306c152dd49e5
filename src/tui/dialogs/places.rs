//! Choosing another context or namespace.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{Above, Dialog, Outcome, Sheet, Typed};
use crate::tui::console::Console;
use crate::tui::glyph;
use crate::tui::keys::{Command, Focus};
use crate::tui::panes;
use crate::tui::setting::Setting;
use crate::tui::subject::Subject;
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, Viewport, gap, note};

const PAGE: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::tui) enum Place {
    Context(String),
    /// `None` is every namespace.
    Namespace(Option<String>),
}

impl Place {
    fn name(&self) -> &str {
        match self {
            Place::Context(name) | Place::Namespace(Some(name)) => name,
            Place::Namespace(None) => "all namespaces",
        }
    }
}

pub(in crate::tui) struct PlacePicker {
    here: Place,
    typed: String,
    selected: usize,
}

impl PlacePicker {
    pub(in crate::tui) fn new(here: Place) -> PlacePicker {
        PlacePicker { here, typed: String::new(), selected: 0 }
    }

    /// The present place comes first, so that a slip of the finger leads nowhere else; an exact match before it.
    fn choices(&self, setting: &Setting) -> Vec<Place> {
        let typed = self.typed.to_lowercase();
        let others: Vec<Place> = match self.here {
            Place::Context(_) => setting.contexts.iter().cloned().map(Place::Context).collect(),
            Place::Namespace(_) => {
                let listed = setting.namespaces.iter().flatten().flatten().cloned().map(Some);
                [None].into_iter().chain(listed).map(Place::Namespace).collect()
            }
        };
        let mut all = vec![self.here.clone()];
        all.extend(others.into_iter().filter(|place| *place != self.here));
        all.retain(|place| place.name().to_lowercase().contains(&typed));
        all.sort_by_key(|place| place.name() != self.typed);
        let is_name = !typed.is_empty() && typed.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let named = Place::Namespace(Some(typed));
        if matches!(self.here, Place::Namespace(_)) && is_name && !all.contains(&named) {
            // Without a list, what is typed is meant whole.
            all.insert(if matches!(setting.namespaces, Some(Ok(_))) { all.len() } else { 0 }, named);
        }
        all
    }
}

impl Dialog for PlacePicker {
    fn focus(&self) -> Focus {
        Focus::Places
    }

    fn command(&mut self, command: Command, setting: &Setting, _: &Subject) -> Outcome {
        let choices = self.choices(setting);
        match command {
            Command::Move(motion) => {
                self.selected = motion.apply(self.selected, choices.len().saturating_sub(1), PAGE);
                Outcome::Stay
            }
            Command::Accept => choices.into_iter().nth(self.selected).map_or(Outcome::Stay, Outcome::Go),
            _ => Outcome::Close,
        }
    }

    fn typed(&mut self, typed: Typed, _: &Subject) -> Outcome {
        panes::edit(&mut self.typed, typed);
        self.selected = 0;
        Outcome::Stay
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, console: &Console, _: usize) -> Viewport {
        let (theme, setting) = (canvas.theme, &console.setting);
        let (title, remark) = match (&self.here, &setting.namespaces) {
            (Place::Context(_), _) => ("Switch context", None),
            (_, Some(Ok(_))) => ("Switch namespace", None),
            (_, Some(Err(why))) => ("Switch namespace", Some(format!("Type its name: {why}"))),
            (_, None) => ("Switch namespace", Some("Type its name, or wait for the list".to_owned())),
        };
        Sheet { title, border: Role::Accent, width: 72, above: Above::Nothing }.draw(
            canvas,
            area,
            console,
            0,
            |width| {
                let typed = theme.span(Role::Accent, format!("/{}", self.typed));
                let mut lines = vec![Line::from(vec![typed, theme.span(Role::Cursor, " ")])];
                lines.extend(remark.iter().flat_map(|remark| note(theme, Role::Muted, remark, width)));
                lines.push(Line::default());
                let room = usize::from(area.height).saturating_sub(lines.len() + 2).max(1);
                let choices = self.choices(setting);
                lines.extend(choices.is_empty().then(|| theme.span(Role::Muted, "  Nothing matches").into()));
                for (index, place) in
                    choices.iter().enumerate().skip((self.selected + 1).saturating_sub(room)).take(room)
                {
                    let (cursor, role) =
                        if index == self.selected { (glyph::POINTER, Role::Accent) } else { (" ", Role::Text) };
                    let now = theme.span(Role::Muted, if *place == self.here { "now" } else { "" });
                    lines.push(vec![theme.span(role, format!("{cursor} {}", place.name())), gap(2), now].into());
                }
                lines
            },
        )
    }
}
