//! A change to the pod template that the webhook did not hold, such as one applied just before its Rollout.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::status::StatusBuilder;
use crate::api::{Kind, Object, Phase, SkippedRelease, Write, own_strategy, replicas, revision, template};
use crate::controller::decision::{PlannedWrite, RolloutEvent};
use crate::controller::workload::{self, hold};
use crate::release::Snapshot;

/// Objects that are made this close together are taken to come from one `kubectl apply`.
const APPLIED_TOGETHER: SignedDuration = SignedDuration::from_secs(5);

fn is_first_look(snapshot: &Snapshot) -> bool {
    matches!(snapshot.rollout.status.phase, Phase::Unknown | Phase::Initial)
}

/// Whether a StatefulSet may have begun to roll, and has yet to say so.
pub(super) fn is_too_early_to_tell(snapshot: &Snapshot, object: &Value) -> bool {
    let is_unobserved = object.kind() == Some(Kind::StatefulSet) && snapshot.template_revision().is_none();
    is_unobserved && is_first_look(snapshot) && !snapshot.pods.is_empty()
}

/// Holds a rolling update that has only just begun, so that it goes through the steps after all.
pub(super) fn hold_late(snapshot: &Snapshot, object: &Value, status: &StatusBuilder) -> Option<PlannedWrite> {
    let (wanted, seen) = (snapshot.template_revision(), status.rollscope.idle_revision.as_str());
    // A workload that a release has handed over rolls by itself, and is left to.
    let is_new = if seen.is_empty() { is_first_look(snapshot) } else { wanted != Some(seen) };
    if !is_new || !rolls_by_itself(object) || (wanted.is_none() && object.kind() == Some(Kind::StatefulSet)) {
        return None;
    }
    let most_pods = *workload::running_revisions(snapshot).first()?;
    if wanted == Some(most_pods) || snapshot.template_of(most_pods) == Some(template(object)) {
        return None;
    }
    let mut held = hold::own_write(object);
    hold::label(&mut held);
    hold::apply(&mut held, &snapshot.rollout, &own_strategy(object));
    let message = "A rolling update had begun without a release, so it was stopped and starts again at step 1";
    Some(PlannedWrite::with_event(Write::Replace(held), RolloutEvent::warning("HeldLate", message)))
}

fn rolls_by_itself(object: &Value) -> bool {
    let strategy = own_strategy(object);
    let has_partition = strategy["rollingUpdate"]["partition"].as_u64() > Some(0);
    replicas(object) > 0 && object["spec"]["paused"] != true && strategy["type"] != "OnDelete" && !has_partition
}

/// Notes the template's revision, and reports one that has come without a release.
pub(super) fn note_revision(snapshot: &Snapshot, object: &Value, status: &mut StatusBuilder) {
    let Some(wanted) = snapshot.template_revision() else { return };
    let seen = std::mem::replace(&mut status.rollscope.idle_revision, wanted.to_owned());
    let has_changed = if seen.is_empty() {
        is_first_look(snapshot) && came_with_rollout(snapshot, wanted)
    } else {
        seen != wanted && snapshot.template_of(&seen) != Some(template(object))
    };
    if !has_changed {
        return;
    }
    let has_pods = replicas(object) > 0 && snapshot.pods.iter().any(|pod| pod.is_ready());
    status.rollscope.skipped = Some(if has_pods { SkippedRelease::NotHeld } else { SkippedRelease::NoPods });
    if let Some(problem) = status.rollscope.skipped_release(&snapshot.rollout.spec.workload_ref) {
        status.event = Some(RolloutEvent::warning("ReleaseSkipped", problem.to_string()));
    }
}

/// Whether the revision replaced an older one as the Rollout was made, or after that.
fn came_with_rollout(snapshot: &Snapshot, wanted: &str) -> bool {
    let Some(rollout_made) = snapshot.rollout.metadata.creation_timestamp else { return false };
    let is_recent = |entry: &Value| {
        let made = entry["metadata"]["creationTimestamp"].text().parse::<Timestamp>();
        made.is_ok_and(|made| rollout_made.duration_since(made) <= APPLIED_TOGETHER)
    };
    let (new, older): (Vec<_>, Vec<_>) = snapshot.own_history().partition(|entry| revision(entry) == wanted);
    new.into_iter().any(is_recent) && !older.is_empty()
}
