//! The bottom rows: messages, and the keys that can act now.

use std::collections::BTreeSet;

use ratatui::text::Line;

use super::state::Console;
use crate::actions::Action;
use crate::cluster::WatchHealth;
use crate::release::ReleaseState;
use crate::tui::cluster_info::ClusterInfo;
use crate::tui::keys::{self, KeyBinding, KeyCommand};
use crate::tui::release::OpenRelease;
use crate::tui::theme::Role;
use crate::tui::widgets::{hints, note};

pub(super) fn message_lines(console: &Console, width: u16) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    let mut add = |role, text: &str| lines.extend(note(&console.theme, role, text, width));
    if let Some(notice) = &console.notice {
        add(notice.role, &notice.text);
    }
    if let WatchHealth::Stale { reason, .. } = console.health() {
        add(Role::Bad, &format!("{reason}; trying again"));
    }
    for (key, release) in console.releases.iter().filter(|(_, release)| release.is_writing()) {
        let stage = if release.unanswered_writes > 0 { "sending" } else { "sent; waiting for the controller" };
        add(Role::Busy, &format!("{}: {stage}", key.name));
    }
    let missing: BTreeSet<_> =
        keys::bindings(console.focus()).filter_map(|it| missing_permission(console, it.command)).collect();
    if lines.is_empty() && !missing.is_empty() {
        let text = format!("The grey keys need permission to {}", Vec::from_iter(missing).join(", "));
        return note(&console.theme, Role::Muted, &text, width);
    }
    lines
}

pub(super) fn key_hints(console: &Console, width: u16) -> Line<'static> {
    let mut shown = Vec::new();
    for binding in
        keys::bindings(console.focus()).filter(|it| !it.hint.is_empty() && console.cluster.offers(it.command))
    {
        let word = match console.release() {
            Some(release) => word_on_release(&console.cluster, release, binding),
            None => word_on_list(&console.cluster, console.list.selected_row().map(|row| row.state), binding),
        };
        if let Some(word) = word {
            shown.push(hints::hint(
                &console.theme,
                binding,
                word,
                missing_permission(console, binding.command).is_none(),
            ));
        }
    }
    hints::join(shown, width)
}

/// The permission that a key is grey for. The editor's key never is, since it can still preview.
fn missing_permission(console: &Console, command: KeyCommand) -> Option<String> {
    if !command.is_write() {
        return None;
    }
    console.cluster.missing_permission(command, &console.target()?, console.release().and_then(OpenRelease::snapshot))
}

/// A key's word in the footer, unless the key cannot act now.
fn word_on_release(cluster: &ClusterInfo, release: &OpenRelease, binding: &KeyBinding) -> Option<&'static str> {
    if binding.command == KeyCommand::EditParams && release.view.params.is_none() {
        return None;
    }
    if !binding.command.is_write() {
        return Some(binding.hint);
    }
    let snapshot = cluster.writable(release).ok()?;
    let action = match binding.command {
        KeyCommand::Jump => Action::Jump(release.view.step?),
        command => cluster.action(command, snapshot)?,
    };
    action.check(snapshot).ok()?;
    match action {
        Action::Resume => Some("resume"),
        Action::Uncut => Some("uncut"),
        _ => Some(binding.hint),
    }
}

/// A row tells too little to promise a cut, a rollback or a jump, so only a release's own screen offers those.
fn word_on_list(cluster: &ClusterInfo, selected: Option<ReleaseState>, binding: &KeyBinding) -> Option<&'static str> {
    if binding.command.is_write() && cluster.read_only {
        return None;
    }
    let can_act = match binding.command {
        KeyCommand::Approve => matches!(selected?, ReleaseState::WaitingForApproval | ReleaseState::TimedPause(_)),
        KeyCommand::TogglePause if selected? == ReleaseState::Paused => return Some("resume"),
        KeyCommand::TogglePause => !selected?.is_ending(),
        KeyCommand::Open | KeyCommand::EditParams | KeyCommand::NewRelease => selected.is_some(),
        command => !command.is_write(),
    };
    can_act.then_some(binding.hint)
}
