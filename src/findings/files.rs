//! Findings on manifests, with no cluster.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::context::CheckContext;
use super::excerpt::{Outline, Rests};
use super::{Findings, examine};
use crate::analysis::traffic::Traffic;
use crate::api::controller_kind::ControllerKind;
use crate::api::keys;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::pod::Pod;
use crate::api::rollout::Rollout;
use crate::api::validate::SubmittedRollout;
use crate::problem::Problem;
use crate::release::neighbours::Neighbours;
use crate::release::snapshot::Snapshot;
use crate::release::sources::{self, Found, ObjectStore, Query, Source};

/// What `check` says of one Rollout.
pub(crate) struct CheckResult {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) findings: Vec<Problem>,
    /// What could not be looked at, and why.
    pub(crate) unchecked: Vec<String>,
}

impl CheckResult {
    fn new(rollout: &Value, findings: Vec<Problem>, unchecked: Vec<String>) -> CheckResult {
        CheckResult { namespace: rollout.namespace().to_owned(), name: rollout.name().to_owned(), findings, unchecked }
    }

    pub(crate) fn in_cluster(snapshot: &Snapshot, traffic: &Traffic) -> CheckResult {
        let mut unchecked: Vec<_> = snapshot.unread.iter().map(|(kind, why)| format!("{kind}s: {why}")).collect();
        if snapshot.neighbours.is_none() {
            unchecked.push("other VirtualServices and DestinationRules: they could not be listed".to_owned());
        }
        CheckResult::new(&snapshot.stored, Findings::of(snapshot).with(traffic), unchecked)
    }

    pub(crate) fn unreadable(rollout: &Value, problem: Problem) -> CheckResult {
        CheckResult::new(rollout, vec![problem], Vec::new())
    }
}

pub(crate) struct Files {
    objects: BTreeMap<(Kind, String, String), Arc<Value>>,
    neighbours: Neighbours,
    /// Of each VirtualService, by namespace and name.
    outlines: HashMap<(String, String), Outline>,
}

impl Files {
    /// As with kubectl apply, an object without a namespace goes to `namespace`, and of two alike the last counts.
    pub(crate) fn new(manifests: Vec<Value>, namespace: &str) -> Files {
        let filed = |mut object: Value| {
            if object.namespace().is_empty() {
                object.set(&["metadata", "namespace"], namespace);
            }
            Some(((object.kind()?, object.namespace().to_owned(), object.name().to_owned()), Arc::new(object)))
        };
        let objects: BTreeMap<_, _> = manifests.into_iter().filter_map(filed).collect();
        let services = objects.iter().filter(|((kind, ..), _)| *kind == Kind::VirtualService);
        let outlines = services.map(|((_, namespace, name), it)| ((namespace.clone(), name.clone()), Outline::new(it)));
        Files { neighbours: Neighbours::new(objects.values().cloned()), outlines: outlines.collect(), objects }
    }

    pub(crate) fn rollouts(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|((kind, ..), _)| *kind == Kind::Rollout).map(|(_, object)| object.as_ref())
    }

    /// Without excerpts, which must change no finding.
    #[cfg(test)]
    pub(super) fn whole(self) -> Files {
        Files { outlines: HashMap::new(), ..self }
    }

    /// The part of a VirtualService that concerns a Rollout, with the rest noted; `None` if the whole must be read.
    fn excerpt<'a>(&'a self, object: &Value, rollout: &Rollout, rests: &mut Rests<'a>) -> Option<Value> {
        // Whether the routes of a release under way have drifted is told by a digest of all the rules.
        let is_routed = rollout.is_releasing() && object.annotation(keys::ROUTES).is_some();
        let routing =
            rollout.traffic_routing().filter(|_| object.kind() == Some(Kind::VirtualService) && !is_routed)?;
        let key = (object.namespace().to_owned(), object.name().to_owned());
        let ((namespace, name), outline) = self.outlines.get_key_value(&key)?;
        let (excerpt, rest) = outline.excerpt(&rollout.metadata.namespace, &routing.service);
        rests.insert((namespace, name), rest);
        Some(excerpt)
    }

    fn snapshot(&self, stored: &Value, controller: ControllerKind) -> Result<(Snapshot, Rests<'_>), Problem> {
        let mut rollout = SubmittedRollout::read(stored)?.rollout.in_effect();
        rollout.assumed_controller = Some(controller);
        let mut store = FileStore { files: self, rollout: rollout.clone(), rests: Rests::new() };
        let mut snapshot =
            sources::build(Snapshot { rollout, stored: stored.clone(), ..Snapshot::default() }, &mut store);
        let mut neighbours = self.neighbours.of(&snapshot.rollout);
        for object in &mut neighbours {
            if let Some(excerpt) = self.excerpt(object, &snapshot.rollout, &mut store.rests) {
                *object = Arc::new(excerpt);
            }
        }
        snapshot.neighbours = Some(neighbours);
        Ok((snapshot, store.rests))
    }

    pub(crate) fn check(&self, rollout: &Value, controller: ControllerKind) -> CheckResult {
        match self.snapshot(rollout, controller) {
            Ok((snapshot, rests)) => {
                let absent = |(kind, name)| format!("{kind} {name}: it is not among the files");
                let unchecked = snapshot.lacking().into_iter().map(absent).collect();
                CheckResult::new(rollout, examine(&CheckContext::new(&snapshot, Some(&rests))), unchecked)
            }
            Err(problem) => CheckResult::unreadable(rollout, problem),
        }
    }
}

/// The files as one Rollout sees them.
struct FileStore<'a> {
    files: &'a Files,
    rollout: Rollout,
    rests: Rests<'a>,
}

impl ObjectStore for FileStore<'_> {
    fn objects(&mut self, (kind, query): &Source) -> Found<Value> {
        // What is found by labels is made by controllers, and is not in anyone's manifests.
        let Query::Name(name) = query else { return Ok(Vec::new()) };
        let key = (*kind, self.rollout.metadata.namespace.clone(), name.clone());
        let Some(object) = self.files.objects.get(&key) else { return Ok(Vec::new()) };
        let excerpt = self.files.excerpt(object, &self.rollout, &mut self.rests);
        Ok(vec![excerpt.unwrap_or_else(|| Value::clone(object))])
    }

    fn pods(&mut self, _: &Source) -> Found<Pod> {
        Ok(Vec::new())
    }
}
