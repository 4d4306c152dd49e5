//! What each event does to the state.

use std::mem;

use jiff::{SignedDuration, Timestamp};

use super::event::{ConsoleEvent, Effect};
use super::input;
use super::state::Console;
use crate::actions::PendingWrite;
use crate::cluster::{ClusterError, WatchedRelease};
use crate::tui::release::ReleaseKey;
use crate::tui::theme::Role;

/// How long the notice of a success stays. Others stay until a key is pressed.
const SUCCESS_NOTICE_TIME: SignedDuration = SignedDuration::from_secs(6);

pub(crate) fn update(console: &mut Console, event: ConsoleEvent, now: Timestamp) -> Vec<Effect> {
    console.now = now;
    console.needs_redraw |= !matches!(event, ConsoleEvent::Tick) || tick_needs_redraw(console);
    match event {
        ConsoleEvent::Terminal(event) => input::handle(console, event),
        ConsoleEvent::Tick => {
            console
                .notice
                .take_if(|notice| notice.role == Role::Good && now.duration_since(notice.since) > SUCCESS_NOTICE_TIME);
            // A verdict grows old without any event.
            if console.needs_redraw {
                list_changed(console);
            }
        }
        ConsoleEvent::Open(key) => console.open_release(key),
        ConsoleEvent::Connected(info) => {
            if let Some(cluster) = console.cluster_named(&info.context) {
                *cluster = *info;
            }
        }
        ConsoleEvent::Listed(context, listed) => {
            if let Some(list) = console.list.context(&context) {
                list.listed = listed;
            }
            list_changed(console);
        }
        ConsoleEvent::ListMeasured(context, traffic) => {
            if let Some(list) = console.list.context(&context) {
                list.traffic = traffic;
            }
            list_changed(console);
        }
        ConsoleEvent::ChecksTried(params, values) => {
            console.call_dialog(|dialog, context| dialog.checks_tried(&params, &values, context));
        }
        ConsoleEvent::Watched(key, watched) => release_changed(console, &key, watched),
        ConsoleEvent::Measured(key, traffic) => {
            if let Some(release) = console.releases.get_mut(&key) {
                release.view.traffic = *traffic;
            }
        }
        ConsoleEvent::TabData(data) => console.tabs.feed.latest = Some(data),
        ConsoleEvent::Written(key, result) => write_answered(console, &key, result),
        ConsoleEvent::RightsReviewed(key, rights) => {
            if let Some(cluster) = console.cluster_named(&key.context) {
                cluster.rights.insert(key.namespace, rights);
            }
        }
        ConsoleEvent::NamespacesListed(context, names) => {
            if let Some(cluster) = console.cluster_named(&context) {
                cluster.namespaces = Some(names);
            }
        }
        ConsoleEvent::Notice(role, text) => console.notify(role, text),
    }
    finish_writes(console);
    mem::take(&mut console.effects)
}

/// An idle list shows ages in minutes, for which a frame every ten seconds is enough.
fn tick_needs_redraw(console: &Console) -> bool {
    let shows_seconds = !console.releases.is_empty() || console.notice.is_some() || console.list.shows_seconds();
    shows_seconds || console.now.as_second() % 10 == 0
}

fn list_changed(console: &mut Console) {
    console.list.update(console.now);
    if let Some(bell) = &mut console.bell {
        console.extra_output.ring |= bell.rings_for(&console.list.all, &console.list.contexts);
    }
}

fn release_changed(console: &mut Console, key: &ReleaseKey, watched: WatchedRelease) {
    let Some(release) = console.releases.get_mut(key) else { return };
    release.update(watched);
    if console.open.as_ref() == Some(key) {
        console.call_dialog(|dialog, context| dialog.refresh(context));
        input::run_deferred_command(console);
    }
}

fn write_answered(console: &mut Console, key: &ReleaseKey, result: Result<Box<PendingWrite>, ClusterError>) {
    let Some(release) = console.releases.get_mut(key) else { return };
    release.unanswered_writes = release.unanswered_writes.saturating_sub(1);
    let write = match result {
        Ok(write) => write,
        Err(why) => return console.notify(Role::Bad, format!("{}: {why}", console.name_of(key))),
    };
    let action = write.proposal.action.clone();
    release.pending_writes.push((*write, console.now));
    if console.open.as_ref() == Some(key) {
        console.call_dialog(|dialog, _| dialog.write_stored(&action));
    }
}

/// Reports the writes that have finished, and stops watching the releases that are no longer needed.
fn finish_writes(console: &mut Console) {
    let mut notice = None;
    console.releases.retain(|key, release| {
        while let Some((role, text)) = release.take_finished_write(console.now) {
            notice = Some((key.clone(), role, text));
        }
        release.observe(console.now);
        let uid = release.view.releasing.as_ref().map(|rollout| &rollout.metadata.uid);
        release.view.listed_traffic = uid.and_then(|uid| console.list.context(&key.context)?.traffic.get(uid).cloned());
        let is_needed = release.is_writing() || console.open.as_ref() == Some(key);
        if !is_needed {
            console.effects.push(Effect::Unwatch(key.clone()));
        }
        is_needed
    });
    if let Some((key, role, text)) = notice {
        console.notify(role, format!("{}: {text}", console.name_of(&key)));
    }
}
