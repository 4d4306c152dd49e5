//! Keeps the record of the releases in step with the status. The transitions add the entries of its timeline.

use jiff::Timestamp;

use crate::api::{Image, Object, PROGRESSING, Progress, Side, Status, short_name, template};
use crate::history::{RecordedReleases, ReleaseOutcome, ReleaseRecord};
use crate::release::Snapshot;

/// `status` is about to be written.
pub(super) fn follow(history: &mut RecordedReleases, snapshot: &Snapshot, status: &Status, now: Timestamp) {
    follow_release(history, snapshot, status, now);
    history.add_operator_actions(&snapshot.rollout, snapshot.status_object().uid());
}

fn follow_release(history: &mut RecordedReleases, snapshot: &Snapshot, status: &Status, now: Timestamp) {
    let Some(sub) = status.sub_status().filter(|_| status.has_release()) else {
        return history.end(ReleaseOutcome::Abandoned, now);
    };
    let is_starting = status.progress() == Some(Progress::Initializing);
    if history.under_way().is_none() || is_starting {
        let stable = snapshot.template_of(&sub.stable_revision).unwrap_or_default();
        // A rollback that was under way before there was a record has the stable template back already.
        let new = if is_starting { snapshot.workload.as_ref().map(template) } else { snapshot.templates()[1].take() };
        let new = new.unwrap_or_default();
        let digest = short_name(new.clone());
        let began_at = status.condition(PROGRESSING).and_then(|condition| condition.last_transition_time);
        let (is_new, started_at) = match history.under_way() {
            Some(release) => (release.template != digest && new != stable, Some(now)),
            None => (true, began_at),
        };
        if is_new {
            let images = Image::changed(&stable, &new);
            history.begin(ReleaseRecord { template: digest, images, started_at, ..ReleaseRecord::default() }, now);
        }
    }
    let Some(release) = history.under_way() else { return };
    // While a release starts, the canary's label is still that of the revision before.
    let has_own_label =
        !is_starting && (status.progress() != Some(Progress::Cancelling) || release.timeline.len() == 1);
    for side in Side::BOTH.into_iter().filter(|side| *side == Side::Stable || has_own_label) {
        if !sub.revision(side).is_empty() {
            release.revisions[side] = sub.revision(side).to_owned();
        }
    }
}
