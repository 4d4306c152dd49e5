//! What `history -o json` prints. Scripts rely on it: a field may be added, but never changed. Unknown is `null`.

use serde_json::{Value, json};

use super::json::number;
use crate::api::RequestCounts;
use crate::history::{LastVerdict, ReleaseHistory, ReleaseRecord, TimelineEntry};

fn or_null(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

pub(crate) fn of_history(history: &ReleaseHistory, caveat: Option<String>) -> Value {
    json!({"source": history.source, "note": caveat, "items": Vec::from_iter(history.releases.iter().map(of_release))})
}

fn of_release(release: &ReleaseRecord) -> Value {
    json!({
        "number": release.number,
        "outcome": release.outcome,
        "images": release.images,
        "revision": or_null(&release.revisions.canary),
        "stableRevision": or_null(&release.revisions.stable),
        "startedAt": release.started_at,
        "endedAt": release.ended_at,
        "verdict": release.verdict.as_ref().map(of_verdict),
        "timeline": Vec::from_iter(release.timeline.iter().map(of_entry)),
        "omittedEntries": release.omitted,
    })
}

fn of_verdict(last: &LastVerdict) -> Value {
    let side = |it: &RequestCounts| json!({"requests": number(Some(it.requests)), "errors": number(Some(it.errors))});
    json!({
        "verdict": last.verdict,
        "reason": last.reason,
        "step": last.step,
        "measuredAt": last.measured_at,
        "canary": side(&last.counts.canary),
        "stable": side(&last.counts.stable),
    })
}

fn of_entry(entry: &TimelineEntry) -> Value {
    json!({
        "at": entry.at,
        "action": entry.action,
        "step": entry.step,
        "toStep": entry.to_step,
        "detail": or_null(&entry.detail),
        "by": or_null(&entry.by),
        "reason": or_null(&entry.reason),
    })
}
