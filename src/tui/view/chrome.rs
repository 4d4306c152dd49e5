//! What every screen has: the header, the messages and the footer.

use std::collections::BTreeSet;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::actions::action::Action;
use crate::cluster::feed::WatchHealth;
use crate::release::state::ReleaseState;
use crate::release::unresponsive::NOT_RESPONDING;
use crate::tui::console::Console;
use crate::tui::keys::{self, Binding, Command};
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, gap, mark, note, number};

fn health(console: &Console) -> &WatchHealth {
    console.subject().map_or(&console.list.listing.health, |subject| &subject.watched.health).overall()
}

/// The controller of the open release, or of the one selected in the list.
fn controller(console: &Console) -> Option<(Role, String)> {
    let (controller, is_silent) = match console.subject() {
        Some(subject) => (subject.view.controller, subject.silence.is_long(console.now)),
        None => console
            .list
            .shown
            .get(console.list.selected)
            .map(|row| (row.controller, row.state == ReleaseState::Unseen))?,
    };
    if is_silent {
        return Some((Role::Bad, NOT_RESPONDING.into()));
    }
    controller.filter(|_| !console.setting.simulated).map(|controller| (Role::Muted, format!("run by {controller}")))
}

pub(super) fn header(canvas: &mut Canvas, area: Rect, console: &Console) {
    let (theme, setting) = (canvas.theme, &console.setting);
    let namespace = console.open.as_ref().map(|key| &key.namespace).or(setting.namespace.as_ref());
    let place = vec![
        theme.span(Role::Brand, " rollscope "),
        gap(2),
        theme.span(Role::Strong, &setting.context),
        theme.span(Role::Muted, " / "),
        theme.span(Role::Text, namespace.map_or("all namespaces", String::as_str)),
    ];
    let (role, connection) = match health(console) {
        WatchHealth::Live => (Role::Good, "live".into()),
        WatchHealth::Loading => (Role::Muted, "loading".into()),
        WatchHealth::Absent(_) => (Role::Bad, "not installed".into()),
        WatchHealth::Forbidden(_) => (Role::Bad, "forbidden".into()),
        WatchHealth::Stale { since, .. } => {
            (Role::Bad, format!("stale for {}", number::age(console.now.duration_since(*since))))
        }
    };
    let mut status = Vec::new();
    for (_, badge) in [(setting.read_only, " read-only "), (setting.simulated, " simulated ")].iter().filter(|b| b.0) {
        status.extend([theme.span(Role::Badge, badge), gap(1)]);
    }
    // Simulated data is never called live.
    if !(setting.simulated && role == Role::Good) {
        status.push(theme.span(role, format!("{} {connection} ", mark(role))));
    }
    if let Some((role, controller)) = controller(console) {
        let named = [theme.span(role, controller), gap(2)];
        // Which cluster this is matters more than a controller that works.
        let width: usize = place.iter().chain(&named).chain(&status).map(Span::width).sum();
        if role == Role::Bad || width < usize::from(area.width) {
            status.splice(..0, named);
        }
    }
    canvas.ends(area, place.into(), status.into());
}

pub(super) fn messages(console: &Console, width: u16) -> Vec<Line<'static>> {
    let mut notes = Vec::from_iter(console.message.as_ref().map(|message| (message.role, message.text.clone())));
    if let WatchHealth::Stale { reason, .. } = health(console) {
        notes.push((Role::Bad, format!("{reason}; trying again")));
    }
    for (key, subject) in console.subjects.iter().filter(|(_, subject)| subject.is_writing()) {
        let stage = if subject.sending > 0 { "sending" } else { "stored; waiting for the controller" };
        notes.push((Role::Busy, format!("{}: {stage}", key.name)));
    }
    let lacks: BTreeSet<_> = keys::bindings(console.focus()).filter_map(|key| lack(console, key.command)).collect();
    if notes.is_empty() && !lacks.is_empty() {
        notes.push((Role::Muted, format!("Grey keys need: {}", Vec::from_iter(lacks).join(", "))));
    }
    notes.iter().flat_map(|(role, text)| note(&console.theme, *role, text, width)).collect()
}

/// The permission for want of which a key is greyed out.
fn lack(console: &Console, command: Command) -> Option<String> {
    let snapshot = console.subject().and_then(|subject| subject.snapshot());
    console.setting.lacks(command, &console.target().filter(|_| command.is_write())?, snapshot)
}

/// A key's word in the footer, unless the key cannot act now.
fn word(console: &Console, binding: &Binding) -> Option<&'static str> {
    let (setting, command) = (&console.setting, binding.command);
    let Some(subject) = console.subject() else { return word_on_list(console, binding) };
    if !command.is_write() {
        return (command != Command::EditParams || subject.view.params.is_some()).then_some(binding.hint);
    }
    let snapshot = setting.writable(subject).ok()?;
    let action = setting.action(command, snapshot).or(subject.view.step.map(Action::Jump))?;
    action.check(snapshot).ok()?;
    Some(match action {
        Action::Resume => "resume",
        Action::Uncut => "uncut",
        _ => binding.hint,
    })
}

/// A row tells too little to promise a cut, a rollback or a jump, so only a release's own screen offers those.
fn word_on_list(console: &Console, binding: &Binding) -> Option<&'static str> {
    let state = console.list.shown.get(console.list.selected).map(|row| row.state);
    let can_act = match binding.command {
        command if command.is_write() && console.setting.read_only => false,
        Command::Approve => matches!(state?, ReleaseState::WaitingForApproval | ReleaseState::TimedPause(_)),
        Command::TogglePause if state? == ReleaseState::Paused => return Some("resume"),
        Command::TogglePause => !state?.is_ending(),
        Command::Open | Command::EditParams | Command::NewRelease => state.is_some(),
        command => !command.is_write(),
    };
    can_act.then_some(binding.hint)
}

/// The keys of what has the keyboard. When room is short, help and quit are the last to go.
pub(in crate::tui) fn hints(console: &Console, width: u16) -> Line<'static> {
    const GAP: usize = 2;
    let theme = &console.theme;
    let hint = |binding: &Binding| {
        let is_grey = lack(console, binding.command).is_some();
        let word = theme.span(if is_grey { Role::Muted } else { Role::Text }, word(console, binding)?);
        Some(Line::from(vec![
            theme.span(if is_grey { Role::Muted } else { Role::Accent }, binding.keys.first()?),
            gap(1),
            word,
        ]))
    };
    let offered = keys::bindings(console.focus()).filter(|b| !b.hint.is_empty() && console.setting.offers(b.command));
    let mut hints: Vec<_> = offered.filter_map(hint).collect();
    while hints.len() > 2 && hints.iter().map(|hint| hint.width() + GAP).sum::<usize>() > usize::from(width) + GAP {
        hints.remove(hints.len() - 3);
    }
    hints.into_iter().flat_map(|hint| [gap(GAP)].into_iter().chain(hint.spans)).skip(1).collect()
}
