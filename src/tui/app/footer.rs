//! The bottom rows: messages, and the keys that can act now.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use ratatui::text::Line;

use super::state::Console;
use crate::actions::{Action, check_can_start};
use crate::analysis::Grade;
use crate::cluster::WatchHealth;
use crate::release::ReleaseState;
use crate::tui::cluster_info::ClusterInfo;
use crate::tui::keys::{self, KeyCommand};
use crate::tui::release::OpenRelease;
use crate::tui::theme::Role;
use crate::tui::widgets::{clip, hints, icon, note, number};
use crate::view::Row;

/// A context is named if its list takes longer than this.
const SLOW_CONTEXT: SignedDuration = SignedDuration::from_secs(2);

pub(super) fn message_lines(console: &Console, width: u16) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    let mut add = |role, text: &str| lines.extend(note(&console.theme, role, text, width));
    if let Some(notice) = &console.notice {
        add(notice.role, &notice.text);
    }
    let is_of_several = console.clusters.len() > 1 && console.open.is_none();
    if let (WatchHealth::Stale { reason, .. }, false) = (console.health(), is_of_several) {
        add(Role::Bad, &format!("{reason}; trying again"));
    }
    for (key, release) in console.releases.iter().filter(|(_, release)| release.is_writing()) {
        let stage = if release.unanswered_writes > 0 { "sending" } else { "sent; waiting for the controller" };
        add(Role::Busy, &format!("{}: {stage}", console.name_of(key)));
    }
    if is_of_several {
        lines.extend(context_lines(console, width));
    }
    let missing: BTreeSet<_> =
        keys::bindings(console.focus()).filter_map(|it| missing_permission(console, it.command)).collect();
    if lines.is_empty() && !missing.is_empty() {
        let text = format!("The grey keys need permission to {}", Vec::from_iter(missing).join(", "));
        return note(&console.theme, Role::Muted, &text, width);
    }
    lines
}

/// A line for each context whose rows are missing or old.
fn context_lines(console: &Console, width: u16) -> Vec<Line<'static>> {
    let age = |since| number::age(console.now.duration_since(since));
    let line = |(context, health): (&str, &WatchHealth)| {
        let (role, why) = match health {
            WatchHealth::Loading if console.now.duration_since(console.opened_at) >= SLOW_CONTEXT => {
                (Role::Warning, format!("no whole list after {}", age(console.opened_at)))
            }
            WatchHealth::Absent(why) | WatchHealth::Forbidden(why) => (Role::Bad, why.clone()),
            WatchHealth::Stale { since, reason } => (Role::Bad, format!("stale for {}: {reason}", age(*since))),
            WatchHealth::Loading | WatchHealth::Live => return None,
        };
        Some(clip(console.theme.line(role, format!("{} {context}: {why}", icon(role))), width.into()))
    };
    console.list.contexts_not_live().filter_map(line).collect()
}

pub(super) fn key_hints(console: &Console, width: u16) -> Line<'static> {
    let mut shown = Vec::new();
    for binding in
        keys::bindings(console.focus()).filter(|it| !it.hint.is_empty() && console.cluster().offers(it.command))
    {
        let can_act = match console.release() {
            Some(release) => can_act_on_release(console, release, binding.command),
            None => can_act_on_list(console.cluster(), console.list.selected_row(), binding.command),
        };
        if can_act {
            let is_permitted = missing_permission(console, binding.command).is_none();
            shown.push(hints::hint(&console.theme, binding, binding.hint, is_permitted));
        }
    }
    hints::join(shown, width)
}

/// The permission that a key is grey for. The editor's key never is, since it can still preview.
fn missing_permission(console: &Console, command: KeyCommand) -> Option<String> {
    if !command.is_write() {
        return None;
    }
    console.cluster().missing_permission(command, &console.target()?, console.release().and_then(OpenRelease::snapshot))
}

fn can_act_on_release(console: &Console, release: &OpenRelease, command: KeyCommand) -> bool {
    let action = match command {
        KeyCommand::EditParams => return release.view.params.is_some(),
        KeyCommand::Why => {
            let verdict = release.verdict_before_cut().or_else(|| release.view.verdict(console.now));
            return verdict.is_some_and(|verdict| verdict.grade == Grade::Failing);
        }
        // These work during a release too, where the footer has no room for them.
        KeyCommand::NewRelease | KeyCommand::EditSteps if release.view.canary.is_some() => return false,
        KeyCommand::NewRelease => return console.cluster().writable(release).and_then(check_can_start).is_ok(),
        _ if !command.is_write() => return true,
        KeyCommand::Jump => release.view.step.map(Action::Jump),
        _ => console.cluster().action(command),
    };
    action
        .zip(console.cluster().writable(release).ok())
        .is_some_and(|(action, snapshot)| action.check(snapshot).is_ok())
}

/// A row tells too little to promise a cut, a rollback or a jump, so only a release's own screen offers those.
fn can_act_on_list(cluster: &ClusterInfo, selected: Option<&Row>, command: KeyCommand) -> bool {
    if command.is_write() && cluster.read_only {
        return false;
    }
    let is = |holds: fn(ReleaseState) -> bool| selected.is_some_and(|row| holds(row.state));
    match command {
        KeyCommand::Approve => {
            is(|state| matches!(state, ReleaseState::WaitingForApproval | ReleaseState::TimedPause(_)))
        }
        KeyCommand::Resume => is(|state| state == ReleaseState::Paused),
        KeyCommand::Pause => is(|state| state != ReleaseState::Paused && !state.is_ending()),
        KeyCommand::Why => selected.is_some_and(Row::is_failing),
        KeyCommand::NewRelease | KeyCommand::EditSteps => {
            is(|state| matches!(state, ReleaseState::Idle | ReleaseState::Released | ReleaseState::RolledBack))
        }
        KeyCommand::Undo => is(|state| state == ReleaseState::Released),
        KeyCommand::Open | KeyCommand::EditParams | KeyCommand::Trace => selected.is_some(),
        command => !command.is_write(),
    }
}
