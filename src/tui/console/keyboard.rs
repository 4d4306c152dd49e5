//! What a key does.

use crossterm::event::KeyEvent;
use jiff::SignedDuration;

use super::{Console, Effect};
use crate::tui::dialogs::{Help, Outcome, Place, PlacePicker, Typed};
use crate::tui::keys::{self, Command, Focus, Motion};
use crate::tui::tabs::TABS;
use crate::tui::{panes, view};

/// Bad news stays until a key is pressed, but not less than this.
const GLANCE: SignedDuration = SignedDuration::from_secs(2);

impl Console {
    pub(super) fn press(&mut self, key: KeyEvent) {
        self.message.take_if(|message| self.now.duration_since(message.at) >= GLANCE);
        self.deferred = None;
        match keys::command(self.focus(), key).filter(|command| self.setting.offers(*command)) {
            Some(Command::Quit) => self.quit = true,
            Some(Command::Suspend) => self.effects.push(Effect::Suspend),
            // No question is answered unseen.
            _ if !view::fits(self.size) => {}
            Some(Command::Move(motion)) => self.travel(motion),
            Some(command) if !self.layers.is_empty() => self.consult(|d, setting, s| d.command(command, setting, s)),
            Some(Command::NumberedTab) => {
                let number = key.code.as_char().and_then(|c| c.to_digit(10)).unwrap_or(1);
                self.show_tab((number as usize).saturating_sub(1));
            }
            Some(command) => self.command(command),
            None => self.type_in(Typed::Key(key)),
        }
    }

    /// Moves the selection of what has the keyboard or, if it has none, scrolls it.
    pub(super) fn travel(&mut self, motion: Motion) {
        if self.focus().is_picker() {
            return self.consult(|dialog, setting, subject| dialog.command(Command::Move(motion), setting, subject));
        }
        match (self.layers.last_mut(), &self.open) {
            (Some(layer), _) => layer.viewport.scroll(motion),
            (None, Some(_)) => self.pane.scroll(&mut self.tab_viewport, motion),
            (None, None) => self.list.select(motion),
        }
    }

    pub(super) fn type_in(&mut self, typed: Typed) {
        match typed {
            _ if !self.layers.is_empty() => self.consult(|dialog, _, subject| dialog.typed(typed, subject)),
            _ if self.focus() != Focus::Filter => {}
            _ if self.open.is_some() => panes::edit(&mut self.pane.search, typed),
            _ => self.list.edit_filter(|filter| panes::edit(filter, typed)),
        }
    }

    pub(super) fn command(&mut self, command: Command) {
        if self.open.is_some() && self.tab_command(command) {
            return;
        }
        match (command, self.target()) {
            (Command::Context, _) => self.pick(Place::Context(self.setting.context.clone())),
            (Command::Namespace, _) => {
                self.effects.push(Effect::ListNamespaces);
                self.pick(Place::Namespace(self.setting.namespace.clone()));
            }
            (Command::Help, _) => self.carry_on(Outcome::Open(Box::new(Help))),
            (Command::Filter, _) => self.list.typing = true,
            (Command::Accept, _) => self.list.typing = false,
            (Command::Back, _) if self.open.is_some() => self.open = None,
            (Command::Back, _) => {
                self.list.typing = false;
                self.list.edit_filter(String::clear);
            }
            (Command::NextTab, _) => self.show_tab(self.tab + 1),
            (Command::PreviousTab, _) => self.show_tab(self.tab + TABS.len() - 1),
            (Command::Open, Some(key)) => self.open(key),
            (Command::NewRelease, Some(key)) => self.effects.push(Effect::NewRelease(key)),
            // From the list too, a release is driven from its own screen, with its traffic in sight.
            (_, Some(key)) if command.is_write() || matches!(command, Command::EditParams | Command::Trace) => {
                self.open(key);
                self.deferred = Some(command);
                self.drive();
            }
            _ => {}
        }
    }

    fn pick(&mut self, here: Place) {
        self.carry_on(Outcome::Open(Box::new(PlacePicker::new(here))));
    }
}
