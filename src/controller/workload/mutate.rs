//! The mutating webhook's rule: a new template puts the hold on, and nobody else's write takes it off.

use serde_json::{Value, json};

use super::hold::{self, is_held_by, label};
use crate::api::{
    Kind, Object, Rollout, is_held, keys, managed_fields, own_strategy, put, replicas, strategy_field, template,
};

/// The workload to store in place of `new`, if they differ.
pub(crate) fn admit(old: &Value, new: &Value, rollouts: &[Rollout]) -> Option<Value> {
    let mut admitted = new.clone();
    admitted.annotate(keys::OWN_WRITE, None);
    let is_own_write = new.annotation(keys::OWN_WRITE) == Some(old["metadata"]["resourceVersion"].text());
    if !is_own_write {
        mutate(old, &mut admitted, rollouts);
    }
    managed_fields::keep_owners(old, &mut admitted);
    (admitted != *new).then_some(admitted)
}

fn mutate(old: &Value, new: &mut Value, rollouts: &[Rollout]) {
    let rollouts: Vec<&Rollout> = rollouts.iter().filter(|rollout| refers_to(rollout, new)).collect();
    if let Some(rollout) = rollouts.iter().find(|rollout| is_held_by(old, rollout)) {
        keep_hold(old, new, rollout);
        return;
    }
    if is_held(old) {
        return;
    }
    // `kubectl rollout undo` brings back the annotations that a ReplicaSet copied during a release.
    hold::remove_annotations(new);
    let Some(rollout) = rollouts.iter().find(|rollout| hold::is_active(rollout)) else { return };
    label(new);
    if starts_release(old, new) {
        let own = new["spec"][strategy_field(new)].clone();
        hold::apply(new, rollout, &own);
    }
}

fn refers_to(rollout: &Rollout, workload: &Value) -> bool {
    let target = rollout.frozen_spec().map_or(&rollout.spec.workload_ref, |frozen| &frozen.workload_ref);
    target.name == workload.name() && target.known_kind() == workload.kind()
}

fn starts_release(old: &Value, new: &Value) -> bool {
    let rolls_by_itself = new["spec"]["updateStrategy"]["type"] != "OnDelete";
    template(old) != template(new) && replicas(old) > 0 && replicas(new) > 0 && rolls_by_itself
}

/// Keeps the hold through someone else's write. A strategy that they set is saved for the end of the release.
fn keep_hold(old: &Value, new: &mut Value, rollout: &Rollout) {
    let field = strategy_field(new);
    let (held, given) = (&old["spec"][field], &new["spec"][field]);
    let own = if given == held { own_strategy(old) } else { changed_strategy(own_strategy(old), held, given) };
    hold::apply(new, rollout, &own);
    label(new);
    // While the template stays the same, so does the partition that the release has reached.
    if new.kind() == Some(Kind::StatefulSet) && template(old) == template(new) {
        new.set(&["spec", field], held.clone());
    }
}

/// The user's strategy after they have written `given`. A patch arrives merged into the `held` one.
fn changed_strategy(mut own: Value, held: &Value, given: &Value) -> Value {
    if given["type"] == "Recreate" && given["rollingUpdate"].is_object() {
        json_patch::merge(&mut own, &json!({"type": "RollingUpdate", "rollingUpdate": given["rollingUpdate"]}));
        return own;
    }
    let mut changed = given.clone();
    let partition = &given["rollingUpdate"]["partition"];
    if !partition.is_null() && *partition == held["rollingUpdate"]["partition"] {
        put(&mut changed, &["rollingUpdate", "partition"], own["rollingUpdate"]["partition"].clone());
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::hold::{HOLD_PARTITION, lift, partition};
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
    fn a_patch_of_a_held_stateful_set_takes_nothing_of_the_hold_with_it() {
        let limit = json!({"rollingUpdate": {"maxUnavailable": 2}});
        let with_limit = json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 2}});
        for (patch, own) in [(json!({"type": "OnDelete"}), json!({"type": "OnDelete"})), (limit, with_limit)] {
            let (old, mut patched) = (held("StatefulSet"), held("StatefulSet"));
            json_patch::merge(&mut patched["spec"]["updateStrategy"], &patch);
            let admitted = admit(&old, &patched, &rollouts("StatefulSet")).unwrap();
            assert_eq!(admitted["spec"], old["spec"]);
            assert_eq!(lift(&admitted)["spec"]["updateStrategy"], own);
        }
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
