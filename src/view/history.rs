//! Past releases in words, for the History tab and `rollscope history`.

use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::events::TimelineEvent;
use crate::api::{Kind, Side};
use crate::history::{EntryKind, HistorySource, LastVerdict, ReleaseHistory, ReleaseRecord, TimelineEntry};
use crate::release::Snapshot;
use crate::text;

/// The reasons of the Events that rollscope's own writes leave begin so.
const OPERATOR_EVENTS: &str = "Operator";

/// With the Rollout's Events in the timelines, where there is no record to tell the same.
pub(crate) fn with_events(mut history: ReleaseHistory, events: &[Arc<TimelineEvent>]) -> ReleaseHistory {
    if history.source == HistorySource::Record {
        return history;
    }
    for event in events {
        // An Event's time is rounded down to the second.
        let has_begun = |start: Timestamp| start.as_second() <= event.at.as_second();
        let Some(release) = history.releases.iter_mut().find(|release| release.started_at.is_none_or(has_begun)) else {
            continue;
        };
        let is_there =
            |entry: &TimelineEntry| entry.action != EntryKind::Event && entry.at.as_second() == event.at.as_second();
        let is_told = event.reason.starts_with(OPERATOR_EVENTS) && release.timeline.iter().any(is_there);
        let is_within = release.started_at.is_some() && release.ended_at.is_none_or(|end| event.at <= end);
        if is_within && !is_told {
            let detail = event.message.clone();
            release.timeline.push(TimelineEntry {
                at: event.at,
                action: EntryKind::Event,
                detail,
                ..Default::default()
            });
        }
    }
    for release in &mut history.releases {
        release.timeline.sort_by_key(|entry| entry.at.as_second());
    }
    history
}

/// What the reader must know of where this comes from.
pub(crate) fn caveat(history: &ReleaseHistory, snapshot: &Snapshot) -> Option<String> {
    if let Some(why) = snapshot.why_unread(&[Kind::IstioRouting]) {
        return Some(format!("The companion's record cannot be read: {why}"));
    }
    let kind = snapshot.rollout.spec.workload_ref.known_kind().and_then(Kind::history).unwrap_or(Kind::ReplicaSet);
    let why = if snapshot.rollout.controller().kruise_writes_routes() {
        "Stock Kruise keeps no record"
    } else {
        "The controller has recorded no release yet"
    };
    match snapshot.why_unread(&[kind]) {
        _ if history.source == HistorySource::Record && !history.releases.is_empty() => None,
        Some(unread) => Some(format!("{why}, and the {kind}s cannot be read: {unread}")),
        None if history.source == HistorySource::Record => None,
        None => Some(format!("{why}, so this is what {kind}s and Events still tell. Some of it may be missing.")),
    }
}

pub(crate) fn images(release: &ReleaseRecord) -> String {
    let is_same = release.images.iter().all(|image| image.from.is_none()) && !release.revisions.stable.is_empty();
    release.images.iter().join(", ") + if is_same { " (no image changed)" } else { "" }
}

pub(crate) fn date_and_time(at: Timestamp) -> String {
    at.strftime("%F %T").to_string()
}

/// With its date, unless that is the day on which the release began.
pub(crate) fn time_in(release: &ReleaseRecord, at: Timestamp) -> String {
    let day = |at: Timestamp| at.strftime("%F").to_string();
    if release.started_at.map(day) == Some(day(at)) { at.strftime("%T").to_string() } else { date_and_time(at) }
}

/// `2026-03-01 03:12:45 to 03:20:02 UTC (7m 17s), revision 5d8f7c9b6`, or as much of that as is known.
pub(crate) fn times_and_revision(release: &ReleaseRecord) -> String {
    let times = match (release.started_at, release.ended_at) {
        (Some(start), Some(end)) => {
            let took = SignedDuration::from_secs(end.as_second() - start.as_second());
            format!("{} to {} UTC ({took:#})", date_and_time(start), time_in(release, end))
        }
        (Some(start), None) => format!("began {} UTC", date_and_time(start)),
        (None, Some(end)) => format!("ended {} UTC", date_and_time(end)),
        (None, None) => "time unknown".to_owned(),
    };
    match release.revisions.canary.as_str() {
        "" => times,
        revision => format!("{times}, revision {revision}"),
    }
}

/// Such as `failing at step 2: ...`.
pub(crate) fn verdict(last: &LastVerdict) -> String {
    format!("{} at step {}: {}", last.verdict, last.step, last.reason)
}

/// `None` if no request was counted.
pub(crate) fn counts(last: &LastVerdict) -> Option<String> {
    let of = |side: Side| {
        let counts = &last.counts[side];
        format!("{} of {}", text::with_commas(counts.errors), text::with_commas(counts.requests))
    };
    let has_requests = Side::BOTH.iter().any(|side| last.counts[*side].requests > 0.0);
    has_requests
        .then(|| format!("errors in {} requests to the canary, and {} to stable", of(Side::Canary), of(Side::Stable)))
}

/// What happened, with neither who did it nor why.
pub(crate) fn what(entry: &TimelineEntry) -> String {
    let step = entry.step.map_or("a step".to_owned(), |step| format!("step {step}"));
    let at = entry.step.map(|step| format!(" at step {step}")).unwrap_or_default();
    let happened = match entry.action {
        EntryKind::Start => "started".to_owned(),
        EntryKind::StepRouted => format!("reached {step}"),
        EntryKind::PauseEnded => format!("the pause of {step} ran out"),
        EntryKind::Failing => format!("failing{at}"),
        EntryKind::Approve => format!("approved {step}"),
        EntryKind::Jump => format!("jumped from {step} to step {}", entry.to_step.unwrap_or_default()),
        EntryKind::Pause => format!("paused{at}"),
        EntryKind::Resume => format!("resumed{at}"),
        EntryKind::Cut => format!("cut{at}"),
        EntryKind::Uncut => format!("uncut{at}"),
        EntryKind::Rollback => format!("rolled back{at}"),
        EntryKind::Promote => "began the promotion".to_owned(),
        EntryKind::SetParam => "changed additionalParams".to_owned(),
        EntryKind::SetSteps => "changed the steps".to_owned(),
        EntryKind::Adopt => "moved the routing".to_owned(),
        EntryKind::Event => "Event".to_owned(),
        EntryKind::Unknown => "an entry of a newer rollscope".to_owned(),
    };
    if entry.detail.is_empty() { happened } else { format!("{happened} ({})", entry.detail) }
}

/// `rolled back at step 2 by anna`.
pub(crate) fn what_and_who(entry: &TimelineEntry) -> String {
    if entry.by.is_empty() { what(entry) } else { format!("{} by {}", what(entry), entry.by) }
}

/// The same, and then the operator's reason.
pub(crate) fn with_reason(entry: &TimelineEntry) -> String {
    if entry.reason.is_empty() { what_and_who(entry) } else { format!("{}: {}", what_and_who(entry), entry.reason) }
}

pub(crate) fn omitted(release: &ReleaseRecord) -> Option<String> {
    (release.omitted > 0).then(|| format!("{} of the earliest entries were not kept", release.omitted))
}
