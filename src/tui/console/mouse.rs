//! What the mouse does: it scrolls, selects and opens. It never reaches a dialog's keys, so it cannot cause a write.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::Console;
use crate::tui::keys::{Command, Focus, Motion};
use crate::tui::widgets::Spot;

/// Lines for one notch of the wheel.
const NOTCH: usize = 3;

impl Console {
    pub(super) fn point(&mut self, mouse: MouseEvent) {
        match mouse.kind {
            MouseEventKind::ScrollUp => self.roll(Motion::Up),
            MouseEventKind::ScrollDown => self.roll(Motion::Down),
            MouseEventKind::Down(MouseButton::Left) if self.layers.is_empty() => {
                self.click(Position::new(mouse.column, mouse.row));
            }
            _ => {}
        }
    }

    fn roll(&mut self, motion: Motion) {
        let is_short_list = self.focus() == Focus::List && self.list.viewport.position().is_none();
        for _ in 0..if is_short_list || self.focus().is_picker() { 1 } else { NOTCH } {
            self.travel(motion);
        }
    }

    fn click(&mut self, at: Position) {
        match self.spots.iter().find(|(area, _)| area.contains(at)).map(|(_, spot)| *spot) {
            Some(Spot::Tab(tab)) if self.open.is_some() && tab != self.tab => self.show_tab(tab),
            Some(Spot::Row(row)) if self.open.is_none() && row == self.list.selected => {
                self.list.typing = false;
                self.command(Command::Open);
            }
            Some(Spot::Row(row)) if self.open.is_none() => self.list.select(Motion::To(row)),
            _ => {}
        }
    }
}
