//! Controllers with one fault each, to show that the simulation can fail.

use jiff::Timestamp;

use super::app::{App, percent_steps};
use super::{Controller, play};
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::status::Progress;
use crate::api::workload::{replicas, revision};
use crate::api::write::Write;
use crate::controller::decision::Decision;
use crate::controller::reconcile::decide::decide;
use crate::release::snapshot::Snapshot;

fn is_caught(controller: Controller, as_what: &str) -> bool {
    let app = || App::new(Kind::Deployment, 8, true, percent_steps(&[25]));
    let mut faults = (0..30).filter_map(|seed| play(app(), seed, controller).err());
    faults.any(|fault| fault.lines().next().unwrap().contains(as_what))
}

fn writes(decision: &Decision, kind: Kind) -> bool {
    matches!(decision, Decision::Write(Write::Replace(object), _) if object.kind() == Some(kind))
}

/// A write that gives the ReplicaSet of one revision at most `most` pods.
fn shrink(snapshot: &Snapshot, hash: &str, most: u32) -> Option<Decision> {
    let is_it = |set: &&serde_json::Value| set.kind() == Some(Kind::ReplicaSet) && revision(set) == hash;
    let mut set = snapshot.own_history().find(is_it).filter(|set| replicas(set) > most)?.clone();
    set["spec"]["replicas"] = most.into();
    Some(Decision::Write(Write::Replace(set), None))
}

#[test]
fn removing_the_canarys_pods_before_its_traffic_is_caught() {
    fn swapped(snapshot: &Snapshot, now: Timestamp) -> Decision {
        let (decision, status) = (decide(snapshot, now), &snapshot.rollout.status);
        let is_due = writes(&decision, Kind::VirtualService) && status.progress() == Some(Progress::Cancelling);
        let early = status.sub_status().filter(|_| is_due).and_then(|sub| shrink(snapshot, &sub.pod_template_hash, 0));
        early.unwrap_or(decision)
    }
    assert!(is_caught(swapped, "black hole"));
}

#[test]
fn never_pinning_stable_is_caught() {
    fn unpinned(snapshot: &Snapshot, now: Timestamp) -> Decision {
        let mut decision = decide(snapshot, now);
        if let Decision::Write(Write::Replace(routes), _) = &mut decision {
            let route = routes.pointer_mut("/spec/http/0/route").and_then(|route| route.as_array_mut());
            if let Some(entry) = route.and_then(|route| route.last_mut()).filter(|entry| entry["weight"].is_u64()) {
                entry["destination"].unset(&["subset"]);
            }
        }
        decision
    }
    assert!(is_caught(unpinned, "early traffic"));
}

#[test]
fn shrinking_stable_ahead_of_its_traffic_is_caught() {
    fn hasty(snapshot: &Snapshot, now: Timestamp) -> Decision {
        let (decision, status) = (decide(snapshot, now), &snapshot.rollout.status);
        let is_due = writes(&decision, Kind::ReplicaSet) && status.progress() == Some(Progress::Finalising);
        let has_canary = |sub: &&crate::api::status::SubStatus| is_due && sub.canary_ready_replicas > 0;
        let early = status.sub_status().filter(has_canary).and_then(|sub| shrink(snapshot, &sub.stable_revision, 2));
        early.unwrap_or(decision)
    }
    assert!(is_caught(hasty, "swamped"));
}
