//! The hold that keeps a workload's own controller from rolling out a new template.

use serde_json::{Value, json};

use crate::api::{Kind, Object, Rollout, keys, own_strategy, strategy_field};

/// A partition above every ordinal, as Kruise writes it.
pub(super) const HOLD_PARTITION: u32 = 32767;
/// A ReplicaSet without pods is deleted beyond `revisionHistoryLimit`, and stable's is needed until the end.
const HOLD_HISTORY_LIMIT: u64 = 32767;
const DEFAULT_HISTORY_LIMIT: u64 = 10;
const HISTORY_LIMIT: [&str; 2] = ["spec", "revisionHistoryLimit"];

/// Whether the Rollout is neither disabled nor being deleted. Only such a one holds a new template.
pub(crate) fn is_active(rollout: &Rollout) -> bool {
    !rollout.spec.disabled && rollout.metadata.deletion_timestamp.is_none()
}

/// Whether we hold the workload for this Rollout. A hold by stock Kruise saves no strategy.
pub(crate) fn is_held_by(workload: &Value, rollout: &Rollout) -> bool {
    let Some(holder) = workload.annotation(keys::IN_PROGRESSING) else { return false };
    let holder: Value = serde_json::from_str(holder).unwrap_or_default();
    holder["rolloutName"] == rollout.metadata.name.as_str() && workload.annotation(keys::STRATEGY).is_some()
}

/// Puts the workload under the webhook.
pub(crate) fn label(workload: &mut Value) {
    let kind = workload["kind"].text().to_lowercase();
    workload.set(&["metadata", "labels", keys::WORKLOAD_TYPE], kind);
}

pub(super) fn partition(partition: u32) -> Value {
    json!({"type": "RollingUpdate", "rollingUpdate": {"partition": partition}})
}

/// Holds the workload, and saves the user's own strategy for when the hold is lifted.
pub(crate) fn apply(workload: &mut Value, rollout: &Rollout, own_strategy: &Value) {
    workload.annotate(keys::IN_PROGRESSING, Some(&json!({"rolloutName": rollout.metadata.name}).to_string()));
    workload.annotate(keys::STRATEGY, Some(&own_strategy.to_string()));
    if workload.kind() == Some(Kind::StatefulSet) {
        workload.set(&["spec", "updateStrategy"], partition(HOLD_PARTITION));
    } else {
        // Under `RollingUpdate` even a paused Deployment spreads its replicas over its ReplicaSets.
        workload.set(&["spec", "paused"], true);
        workload.set(&["spec", "strategy"], json!({"type": "Recreate"}));
        if let Some(limit @ ..DEFAULT_HISTORY_LIMIT) = workload["spec"]["revisionHistoryLimit"].as_u64() {
            workload.annotate(keys::HISTORY_LIMIT, Some(&limit.to_string()));
            workload.set(&HISTORY_LIMIT, HOLD_HISTORY_LIMIT);
        }
    }
}

pub(super) fn remove_annotations(workload: &mut Value) {
    workload.annotate(keys::IN_PROGRESSING, None);
    workload.annotate(keys::STRATEGY, None);
    workload.annotate(keys::HISTORY_LIMIT, None);
}

/// A copy of the workload that the webhook will let through as it is.
pub(crate) fn own_write(workload: &Value) -> Value {
    let mut copy = workload.clone();
    copy.annotate(keys::OWN_WRITE, Some(workload["metadata"]["resourceVersion"].text()));
    copy
}

/// The workload without the hold, for its own controller to run again.
pub(crate) fn lift(workload: &Value) -> Value {
    let mut lifted = own_write(workload);
    lifted.set(&["spec", strategy_field(workload)], own_strategy(workload));
    lifted.unset(&["spec", "paused"]);
    if workload["spec"]["revisionHistoryLimit"] == HOLD_HISTORY_LIMIT
        && let Some(Ok(limit)) = workload.annotation(keys::HISTORY_LIMIT).map(str::parse::<u64>)
    {
        lifted.set(&HISTORY_LIMIT, limit);
    }
    remove_annotations(&mut lifted);
    lifted
}
