//! A held workload as two sides of pods, whatever its kind.

mod deployment;
pub(crate) mod hold;
mod stateful_set;

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::planner::Budget;
use crate::api::hash::{NAME_LETTERS, hash};
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::pod::Pod;
use crate::api::status::SubStatus;
use crate::api::write::Write;
use crate::release::snapshot::Snapshot;
use crate::routing::Side;

pub(crate) const KINDS: [Kind; 2] = [Kind::Deployment, Kind::StatefulSet];

/// How the workload's template stands to the release.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Template {
    Canary,
    Stable,
    Another,
    /// The workload's controller has yet to see the last change.
    Unknown,
}

pub(crate) trait Workload {
    fn template(&self) -> Template;
    /// Identifies the template, for `canaryRevision`.
    fn template_revision(&self) -> String;
    /// The revision label of the pods that the template gives; empty until it is known.
    fn template_hash(&self) -> String;
    /// Pods that a side has or is about to have.
    fn wanted(&self, side: Side) -> u32;
    /// A side's pods that nothing is about to replace.
    fn pods(&self, side: Side) -> Vec<&Pod>;
    /// How many of a side's pods can go without losing a Ready one.
    fn spare(&self, side: Side) -> u32;
    fn budget(&self) -> Budget;
    /// Canary pods that run beside the workload's own replicas.
    fn extra(&self) -> u32;
    /// The next write towards `count` pods, or why there is none.
    fn scale(&self, side: Side, count: u32) -> Result<Write, String>;
    /// A write that keeps the workload's own controller from doing harm or getting stuck.
    fn tend(&self) -> Option<Write>;
    /// A write that removes pods of neither side.
    fn remove_stray(&self) -> Option<Write>;
}

/// `promoting` is set when the workload's own replicas are to take the new template.
pub(crate) fn read<'a>(snapshot: &'a Snapshot, sub: &SubStatus, promoting: bool) -> Option<Box<dyn Workload + 'a>> {
    let object = snapshot.workload.as_ref().filter(|workload| !workload.is_deleting())?;
    let sub = sub.clone();
    match object.kind()? {
        Kind::Deployment => Some(Box::new(deployment::Deployment { snapshot, object, sub, promoting })),
        Kind::StatefulSet => Some(Box::new(stateful_set::StatefulSet::read(snapshot, object, sub))),
        _ => None,
    }
}

/// The revisions that have pods, the one with most Ready pods first, and then the oldest.
pub(crate) fn running_revisions(snapshot: &Snapshot) -> Vec<&str> {
    let mut running: Vec<_> = (snapshot.own_history())
        .map(|entry| (crate::api::workload::revision(entry), entry["metadata"]["creationTimestamp"].text()))
        .filter(|(revision, _)| snapshot.pods_of(revision).any(|pod| !pod.is_leaving()))
        .collect();
    running.sort_by_key(|(revision, age)| (Reverse(snapshot.pods_of(revision).filter(|p| p.is_ready()).count()), *age));
    running.into_iter().map(|(revision, _)| revision).collect()
}

/// `ownerReferences` that make `owner` the controller of an object.
pub(crate) fn owned_by(owner: &Value) -> Value {
    json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner.uid(),
        "controller": true,
    }])
}

/// FNV-1a of a value, in the letters that Kubernetes uses for generated names. Stored, so it must never change.
pub(crate) fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    let hash = hash(&value.to_string());
    (0..10).map(|place| char::from(NAME_LETTERS[(hash / 27_u64.pow(place) % 27) as usize])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_what_clusters_have_stored() {
        assert_eq!(digest(json!({"b": [1, 2.5, "é", true, null], "a": {}, "c": null})), "hw4zgw6zhq");
    }
}
