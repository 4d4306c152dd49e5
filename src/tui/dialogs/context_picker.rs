//! Choosing another context or namespace.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::dialog::{Dialog, DialogContext, DialogOutcome, SwitchTarget};
use super::popup::Popup;
use crate::tui::cluster_info::ClusterInfo;
use crate::tui::glyph;
use crate::tui::keys::{Focus, KeyCommand, TextInput};
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, SearchBox, Viewport, note};

pub(crate) struct ContextPicker {
    current: SwitchTarget,
    search: SearchBox,
    selected: usize,
}

fn name(target: &SwitchTarget) -> &str {
    match target {
        SwitchTarget::Context(name) | SwitchTarget::Namespace(Some(name)) => name,
        SwitchTarget::Namespace(None) => "all namespaces",
    }
}

impl ContextPicker {
    pub(crate) fn new(current: SwitchTarget) -> ContextPicker {
        ContextPicker { current, search: SearchBox { text: String::new(), is_typing: true }, selected: 0 }
    }

    /// An exact match comes first. The current one comes next, so that a stray Enter changes nothing.
    fn choices(&self, cluster: &ClusterInfo) -> Vec<SwitchTarget> {
        let is_namespace = matches!(self.current, SwitchTarget::Namespace(_));
        let mut choices = Vec::new();
        if is_namespace {
            choices.push(SwitchTarget::Namespace(None));
            if let Some(Ok(names)) = &cluster.namespaces {
                choices.extend(names.iter().map(|name| SwitchTarget::Namespace(Some(name.clone()))));
            }
        } else {
            choices.extend(cluster.contexts.iter().cloned().map(SwitchTarget::Context));
        }
        choices.retain(|choice| *choice != self.current);
        choices.insert(0, self.current.clone());
        let typed = self.search.text.to_lowercase();
        choices.retain(|choice| name(choice).to_lowercase().contains(&typed));
        choices.sort_by_key(|choice| name(choice) != self.search.text);

        let is_valid_name = !typed.is_empty() && typed.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let typed = SwitchTarget::Namespace(Some(typed));
        if is_namespace && is_valid_name && !choices.contains(&typed) {
            // Without a list of namespaces, what is typed is meant as a whole name.
            choices.insert(if matches!(cluster.namespaces, Some(Ok(_))) { choices.len() } else { 0 }, typed);
        }
        choices
    }
}

impl Dialog for ContextPicker {
    fn focus(&self) -> Focus {
        Focus::ContextPicker
    }

    fn command(&mut self, command: KeyCommand, context: &DialogContext) -> DialogOutcome {
        let choices = self.choices(context.cluster);
        match (command, choices.get(self.selected)) {
            (KeyCommand::Move(motion), _) => {
                self.selected = motion.apply(self.selected, choices.len().saturating_sub(1), 1)
            }
            (KeyCommand::Accept, Some(choice)) => return DialogOutcome::Switch(choice.clone()),
            (KeyCommand::Accept, None) => {}
            _ => return DialogOutcome::Close,
        }
        DialogOutcome::Stay
    }

    fn input(&mut self, input: TextInput, _: &DialogContext) -> DialogOutcome {
        self.search.input(input);
        self.selected = 0;
        DialogOutcome::Stay
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, context: &DialogContext, _: usize) -> Viewport {
        let theme = context.theme;
        let (title, advice) = match (&self.current, &context.cluster.namespaces) {
            (SwitchTarget::Context(_), _) => ("Switch context", String::new()),
            (_, Some(Ok(_))) => ("Switch namespace", String::new()),
            (_, Some(Err(why))) => ("Switch namespace", format!("Type its name: {why}")),
            (_, None) => ("Switch namespace", "Type its name, or wait for the list".into()),
        };
        let popup = Popup::new(title, 72, self.focus());
        let mut lines = vec![self.search.line(theme)];
        lines.extend(note(theme, Role::Muted, &advice, popup.text_width(area)));
        lines.push(Line::default());
        let room = usize::from(area.height).saturating_sub(lines.len() + 2).max(1);
        let choices = self.choices(context.cluster);
        if choices.is_empty() {
            lines.push(theme.line(Role::Muted, "  Nothing matches"));
        }
        for (index, choice) in choices.iter().enumerate().skip((self.selected + 1).saturating_sub(room)).take(room) {
            let (pointer, role) =
                if index == self.selected { (glyph::POINTER, Role::Accent) } else { (" ", Role::Text) };
            let status = theme.span(Role::Muted, if *choice == self.current { "  current" } else { "" });
            lines.push(vec![theme.span(role, format!("{pointer} {}", name(choice))), status].into());
        }
        popup.draw(canvas, area, context, lines, 0)
    }
}
