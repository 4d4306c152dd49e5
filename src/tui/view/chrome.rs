//! What every screen has: the header, the messages and the footer.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::cluster::feed::Health;
use crate::tui::console::Console;
use crate::tui::keys::{self, Binding, Command};
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, gap, mark, note, number};

fn health(console: &Console) -> &Health {
    console.subject().map_or(&console.list.listing.health, |subject| &subject.watched.health).overall()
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
        Health::Live => (Role::Good, "live".into()),
        Health::Loading => (Role::Muted, "loading".into()),
        Health::Absent(_) => (Role::Bad, "not installed".into()),
        Health::Forbidden(_) => (Role::Bad, "forbidden".into()),
        Health::Stale { since, .. } => {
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
    canvas.ends(area, place.into(), status.into());
}

pub(super) fn messages(console: &Console, width: u16) -> Vec<Line<'static>> {
    let mut notes = Vec::from_iter(console.message.as_ref().map(|message| (message.role, message.text.clone())));
    if let Health::Stale { reason, .. } = health(console) {
        notes.push((Role::Bad, format!("{reason}; trying again")));
    }
    for (key, subject) in console.subjects.iter().filter(|(_, subject)| subject.is_writing()) {
        let stage = if subject.sending > 0 { "sending" } else { "stored; waiting for the controller" };
        notes.push((Role::Busy, format!("{}: {stage}", key.name)));
    }
    notes.iter().flat_map(|(role, text)| note(&console.theme, *role, text, width)).collect()
}

/// The keys of what has the keyboard. When room is short, help and quit are the last to go.
pub(in crate::tui) fn hints(console: &Console, width: u16) -> Line<'static> {
    const GAP: usize = 2;
    let theme = &console.theme;
    let paused = console.subject().and_then(|s| s.snapshot()).is_some_and(|s| s.rollout.spec.strategy.paused);
    let hint = |binding: &Binding| {
        let word = if binding.command == Command::TogglePause && paused { "resume" } else { binding.hint };
        let roles = if console.allows(binding.command) { [Role::Accent, Role::Text] } else { [Role::Muted; 2] };
        let key = binding.keys.first().copied().unwrap_or_default();
        Line::from(vec![theme.span(roles[0], key), gap(1), theme.span(roles[1], word)])
    };
    let offered = keys::bindings(console.focus()).filter(|b| !b.hint.is_empty() && console.setting.offers(b.command));
    let mut hints: Vec<_> = offered.map(hint).collect();
    while hints.len() > 2 && hints.iter().map(|hint| hint.width() + GAP).sum::<usize>() > usize::from(width) + GAP {
        hints.remove(hints.len() - 3);
    }
    hints.into_iter().flat_map(|hint| [gap(GAP)].into_iter().chain(hint.spans)).skip(1).collect()
}
