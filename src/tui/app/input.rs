//! What keys, pasted text and the mouse do. The mouse never reaches a dialog's keys, so it cannot cause a write.

use crossterm::event::{Event, KeyEvent, KeyEventKind, MouseButton, MouseEventKind};
use jiff::SignedDuration;
use ratatui::layout::{Position, Size};
use ratatui::text::Line;

use super::event::Effect;
use super::state::Console;
use super::{clipboard, draw};
use crate::cluster::ReleaseLookup;
use crate::tui::dialogs::{ContextPicker, HelpDialog, SwitchTarget};
use crate::tui::keys::{Focus, KeyCommand, Motion, TextInput};
use crate::tui::theme::Role;
use crate::tui::widgets::ClickTarget;
use crate::tui::{dialogs, keys};

/// A key clears the notice, but only once there has been time to read it.
const MIN_NOTICE_TIME: SignedDuration = SignedDuration::from_secs(2);
const LINES_PER_WHEEL_NOTCH: usize = 3;

pub(super) fn handle(console: &mut Console, event: Event) {
    match event {
        Event::Key(key) if key.kind == KeyEventKind::Press => press(console, key),
        Event::Paste(text) => type_text(console, TextInput::Paste(&text)),
        Event::Resize(width, height) => console.size = Size::new(width, height),
        Event::Mouse(mouse) => match mouse.kind {
            MouseEventKind::ScrollUp => turn_wheel(console, Motion::Up),
            MouseEventKind::ScrollDown => turn_wheel(console, Motion::Down),
            MouseEventKind::Down(MouseButton::Left) => click(console, Position::new(mouse.column, mouse.row)),
            _ => {}
        },
        _ => {}
    }
}

fn press(console: &mut Console, key: KeyEvent) {
    console.notice.take_if(|notice| console.now.duration_since(notice.since) >= MIN_NOTICE_TIME);
    console.deferred_command = None;
    console.list.is_in_use = true;
    match keys::command(console.focus(), key).filter(|command| console.cluster().offers(*command)) {
        Some(KeyCommand::Quit) => console.wants_quit = true,
        Some(KeyCommand::Suspend) => console.wants_suspend = true,
        // A question that cannot be seen cannot be answered.
        _ if !draw::fits(console.size) => {}
        Some(KeyCommand::Move(motion)) => move_or_scroll(console, motion),
        Some(KeyCommand::NumberedTab) => console.tabs.open(keys::digit_index(key).unwrap_or(0)),
        Some(command) => run_command(console, command),
        None => type_text(console, TextInput::Key(key)),
    }
}

fn move_or_scroll(console: &mut Console, motion: Motion) {
    if console.focus().is_picker() {
        console.call_dialog(|dialog, context| dialog.command(KeyCommand::Move(motion), context));
    } else if let Some(top) = console.dialogs.last_mut() {
        top.viewport.scroll(motion);
    } else if console.open.is_some() {
        console.tabs.scroll(motion);
    } else {
        console.list.select(motion);
    }
}

fn type_text(console: &mut Console, input: TextInput) {
    match console.focus() {
        Focus::Filter if console.open.is_some() => console.tabs.search.input(input),
        Focus::Filter => console.list.type_filter(input),
        _ => console.call_dialog(|dialog, context| dialog.input(input, context)),
    }
}

/// A command goes to the top dialog, or else to the tabs, or else to the screen.
fn run_command(console: &mut Console, command: KeyCommand) {
    if !console.dialogs.is_empty() {
        return console.call_dialog(|dialog, context| dialog.command(command, context));
    }
    if console.open.is_some() && console.tabs.command(command) {
        return;
    }
    match command {
        KeyCommand::Help => console.open_dialog(Box::new(HelpDialog)),
        KeyCommand::SwitchContext => {
            let current = SwitchTarget::Context(console.cluster().context.clone());
            console.open_dialog(Box::new(ContextPicker::new(current)));
        }
        KeyCommand::SwitchNamespace => {
            let current = SwitchTarget::Namespace(console.cluster().namespace.clone());
            console.open_dialog(Box::new(ContextPicker::new(current)));
            console.effects.push(Effect::ListNamespaces(console.cluster().context.clone()));
        }
        KeyCommand::Copy => copy(console),
        KeyCommand::Filter => console.list.filter.is_typing = true,
        KeyCommand::Accept => console.list.filter.is_typing = false,
        KeyCommand::Back if console.open.is_some() => console.close_release(),
        KeyCommand::Back => console.list.clear_filter(),
        _ => run_release_command(console, command),
    }
}

fn run_release_command(console: &mut Console, command: KeyCommand) {
    let Some(key) = console.target() else { return };
    if command == KeyCommand::Open {
        console.open_release(key);
    } else if command.is_write()
        || matches!(command, KeyCommand::EditParams | KeyCommand::EditSteps | KeyCommand::Trace | KeyCommand::Why)
    {
        // From the list too, the dialog opens over the release's own screen, with its traffic in sight.
        console.open_release(key);
        console.deferred_command = Some(command);
        run_deferred_command(console);
    }
}

/// Opens the dialog of the deferred key, once the release has been read.
pub(super) fn run_deferred_command(console: &mut Console) {
    let context = console.dialog_context();
    let Some(command) = console.deferred_command else { return };
    if matches!(context.release.watched.release, ReleaseLookup::Loading) {
        return;
    }
    if command.is_write()
        && let Err(why) = console.cluster().check_permission(command, context.release)
    {
        // Rights are often granted in the middle of an incident.
        console.effects.extend(console.open.clone().map(Effect::ReviewRights));
        console.notify(Role::Warning, format!("Not possible: {why}"));
    } else {
        match dialogs::for_release(command, &context) {
            Ok(dialog) => console.open_dialog(dialog),
            Err(why) => console.notify(Role::Warning, format!("Not possible: {why}")),
        }
    }
    console.deferred_command = None;
}

/// Copies the text of a tab of text, and otherwise the screen.
fn copy(console: &mut Console) {
    let (lines, is_stream) = match console.release_context().and_then(|context| console.tabs.page(&context)) {
        Some(page) => (page.entries.iter().map(Line::to_string).collect(), page.is_stream),
        None => (draw::text_rows(&draw::frame(console)), false),
    };
    match clipboard::copy(&mut console.extra_output, &lines, is_stream) {
        Ok(done) => console.notify(Role::Good, done),
        Err(why) => console.notify(Role::Warning, why.to_string()),
    }
}

fn turn_wheel(console: &mut Console, motion: Motion) {
    let is_short_list = console.focus() == Focus::List && !console.list.viewport.is_scrollable();
    let lines = if is_short_list || console.focus().is_picker() { 1 } else { LINES_PER_WHEEL_NOTCH };
    for _ in 0..lines {
        move_or_scroll(console, motion);
    }
}

fn click(console: &mut Console, at: Position) {
    let Some(&(_, target)) = console.click_targets.iter().find(|(area, _)| area.contains(at)) else { return };
    if !console.dialogs.is_empty() {
        return;
    }
    // The targets are those of the last frame, which may have been of the other screen.
    match (target, &console.open) {
        (ClickTarget::Tab(index), Some(_)) if index != console.tabs.index => console.tabs.open(index),
        (ClickTarget::Row(index), None) if index == console.list.selected => {
            console.list.filter.is_typing = false;
            run_release_command(console, KeyCommand::Open);
        }
        (ClickTarget::Row(index), None) => console.list.select(Motion::To(index)),
        _ => {}
    }
}
