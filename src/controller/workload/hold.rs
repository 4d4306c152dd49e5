//! The hold that keeps a workload's own controller from rolling out a new template.

use serde_json::{Value, json};

use crate::api::keys;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::rollout::Rollout;
use crate::api::workload::{is_held, own_strategy, replicas, strategy_field, template};

/// A partition above every ordinal, as Kruise writes it.
pub(crate) const HOLD_PARTITION: u32 = 32767;

/// The mutating webhook's rule: the workload to store in place of `new`, if they differ.
pub(crate) fn admit(old: &Value, new: &Value, rollouts: &[Rollout]) -> Option<Value> {
    let mut admitted = new.clone();
    admitted.annotate(keys::OWN_WRITE, None);
    let is_own = new.annotation(keys::OWN_WRITE) == Some(old["metadata"]["resourceVersion"].text());
    if !is_own {
        let ours = || rollouts.iter().filter(|rollout| runs(rollout, new));
        if let Some(rollout) = ours().find(|rollout| is_held_by(old, rollout)) {
            keep(old, &mut admitted, rollout);
        } else if !is_held(old) {
            // `kubectl rollout undo` brings back the annotations that a ReplicaSet copied during a release.
            unmark(&mut admitted);
            if let Some(rollout) = ours().find(|rollout| is_active(rollout)) {
                label(&mut admitted);
                if starts_release(old, new) {
                    start(&mut admitted, rollout);
                }
            }
        }
    }
    (admitted != *new).then_some(admitted)
}

fn runs(rollout: &Rollout, workload: &Value) -> bool {
    let began = rollout.status.rollscope.as_ref().and_then(|memory| memory.began.as_ref());
    let target = began.map_or(&rollout.spec.workload_ref, |began| &began.workload_ref);
    target.name == workload.name() && target.known_kind() == workload.kind()
}

pub(crate) fn is_active(rollout: &Rollout) -> bool {
    !rollout.spec.disabled && rollout.metadata.deletion_timestamp.is_none()
}

fn starts_release(old: &Value, new: &Value) -> bool {
    let rolls_by_itself = new["spec"]["updateStrategy"]["type"] != "OnDelete";
    template(old) != template(new) && replicas(old) > 0 && replicas(new) > 0 && rolls_by_itself
}

/// Whether we hold the workload for this Rollout. A hold by stock Kruise saves no strategy.
pub(crate) fn is_held_by(workload: &Value, rollout: &Rollout) -> bool {
    let holder = workload.annotation(keys::IN_PROGRESSING).and_then(|text| serde_json::from_str::<Value>(text).ok());
    holder.is_some_and(|holder| holder["rolloutName"] == rollout.metadata.name.as_str())
        && workload.annotation(keys::STRATEGY).is_some()
}

/// Puts the workload under the webhook.
pub(crate) fn label(workload: &mut Value) {
    let kind = workload["kind"].text().to_lowercase();
    workload.set(&["metadata", "labels", keys::WORKLOAD_TYPE], kind);
}

pub(crate) fn partition(partition: u32) -> Value {
    json!({"type": "RollingUpdate", "rollingUpdate": {"partition": partition}})
}

fn start(workload: &mut Value, rollout: &Rollout) {
    let own = workload["spec"][strategy_field(workload)].clone();
    mark(workload, rollout, &own);
    match workload.kind() {
        Some(Kind::StatefulSet) => workload.set(&["spec", "updateStrategy"], partition(HOLD_PARTITION)),
        _ => idle_deployment(workload),
    }
}

/// Keeps the hold through someone else's write, and keeps a strategy that they set for the end.
fn keep(old: &Value, new: &mut Value, rollout: &Rollout) {
    let field = strategy_field(new);
    let (held, given) = (&old["spec"][field], new["spec"][field].clone());
    let mut own = own_strategy(old);
    if given != *held {
        // A patch of `rollingUpdate` alone arrives with the type that we set.
        let patched = given["type"] == "Recreate" && given["rollingUpdate"].is_object();
        if patched {
            json_patch::merge(&mut own, &json!({"type": "RollingUpdate", "rollingUpdate": given["rollingUpdate"]}));
        } else {
            own = given;
        }
    }
    mark(new, rollout, &own);
    label(new);
    match new.kind() {
        Some(Kind::StatefulSet) if template(old) == template(new) => new.set(&["spec", field], held.clone()),
        Some(Kind::StatefulSet) => new.set(&["spec", field], partition(HOLD_PARTITION)),
        _ => idle_deployment(new),
    }
}

/// Under `RollingUpdate` even a paused Deployment spreads its replicas over its ReplicaSets.
fn idle_deployment(deployment: &mut Value) {
    deployment.set(&["spec", "paused"], true);
    deployment.set(&["spec", "strategy"], json!({"type": "Recreate"}));
}

fn mark(workload: &mut Value, rollout: &Rollout, own: &Value) {
    workload.annotate(keys::IN_PROGRESSING, Some(&json!({"rolloutName": rollout.metadata.name}).to_string()));
    workload.annotate(keys::STRATEGY, Some(&own.to_string()));
}

fn unmark(workload: &mut Value) {
    workload.annotate(keys::IN_PROGRESSING, None);
    workload.annotate(keys::STRATEGY, None);
}

/// A copy of the workload that the webhook will let through as it is.
pub(crate) fn own_write(workload: &Value) -> Value {
    let mut copy = workload.clone();
    copy.annotate(keys::OWN_WRITE, Some(workload["metadata"]["resourceVersion"].text()));
    copy
}

/// The workload given back to its own controller.
pub(crate) fn lift(workload: &Value) -> Value {
    let mut lifted = own_write(workload);
    lifted.set(&["spec", strategy_field(workload)], own_strategy(workload));
    lifted.unset(&["spec", "paused"]);
    unmark(&mut lifted);
    lifted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rollouts(kind: &str) -> Vec<Rollout> {
        let target = json!({"apiVersion": "apps/v1", "kind": kind, "name": "web"});
        vec![serde_json::from_value(json!({"metadata": {"name": "r"}, "spec": {"workloadRef": target}})).unwrap()]
    }

    fn workload(kind: &str, image: &str) -> Value {
        let mut workload = json!({
            "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web", "resourceVersion": "7"},
            "spec": {"replicas": 3, "template": {"spec": {"containers": [{"image": image}]}}},
        });
        let field = strategy_field(&workload);
        workload["spec"][field] = json!({"type": "RollingUpdate", "rollingUpdate": {}});
        label(&mut workload);
        workload
    }

    fn held(kind: &str) -> Value {
        admit(&workload(kind, "v1"), &workload(kind, "v2"), &rollouts(kind)).unwrap()
    }

    #[test]
    fn lifting_the_hold_gives_back_what_the_user_applied() {
        for kind in ["Deployment", "StatefulSet"] {
            assert!(is_held_by(&held(kind), &rollouts(kind)[0]));
            assert_eq!(admit(&held(kind), &lift(&held(kind)), &rollouts(kind)), Some(workload(kind, "v2")));
        }
    }

    #[test]
    fn replacing_the_manifest_keeps_the_hold_and_the_partition() {
        let mut stepped = held("StatefulSet");
        stepped["spec"]["updateStrategy"] = partition(2);
        for (kind, old) in [("Deployment", held("Deployment")), ("StatefulSet", stepped.clone())] {
            assert_eq!(admit(&old, &workload(kind, "v2"), &rollouts(kind)), Some(old));
        }
        let third = admit(&stepped, &workload("StatefulSet", "v3"), &rollouts("StatefulSet")).unwrap();
        assert_eq!(third["spec"]["updateStrategy"], partition(HOLD_PARTITION));
    }

    #[test]
    fn a_strategy_patched_in_mid_release_is_kept_for_the_end() {
        let mut patched = held("Deployment");
        patched["spec"]["strategy"]["rollingUpdate"] = json!({"maxSurge": 0});
        let admitted = admit(&held("Deployment"), &patched, &rollouts("Deployment")).unwrap();
        assert_eq!(admitted["spec"]["strategy"], json!({"type": "Recreate"}));
        assert_eq!(own_strategy(&admitted), json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0}}));
    }

    #[test]
    fn a_copied_mark_of_our_own_write_lifts_nothing() {
        let mut replay = lift(&held("Deployment"));
        replay.annotate(keys::OWN_WRITE, Some("6"));
        assert_eq!(admit(&held("Deployment"), &replay, &rollouts("Deployment")), Some(held("Deployment")));
    }

    #[test]
    fn a_disabled_or_unrelated_rollout_holds_nothing() {
        let (old, new) = (workload("Deployment", "v1"), workload("Deployment", "v2"));
        let mut disabled = rollouts("Deployment");
        disabled[0].spec.disabled = true;
        assert_eq!(admit(&old, &new, &disabled), None);
        assert_eq!(admit(&old, &new, &rollouts("StatefulSet")), None);
    }
}
