//! Findings on manifests, with no cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::context::CheckContext;
use super::excerpt::{Outline, Rests};
use super::{Finding, Findings, examine, spec};
use crate::analysis::traffic::Traffic;
use crate::api::keys;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::rollout::Rollout;
use crate::api::validate::{Fault, SubmittedRollout};
use crate::release::neighbours::Neighbours;
use crate::release::snapshot::Snapshot;

/// What `check` says of one Rollout.
pub(crate) struct CheckResult {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) findings: Vec<Finding>,
    /// What could not be looked at, and why.
    pub(crate) unchecked: Vec<String>,
}

impl CheckResult {
    fn new(rollout: &Value, findings: Vec<Finding>, unchecked: Vec<String>) -> CheckResult {
        CheckResult { namespace: rollout.namespace().to_owned(), name: rollout.name().to_owned(), findings, unchecked }
    }

    pub(crate) fn in_cluster(snapshot: &Snapshot, traffic: &Traffic) -> CheckResult {
        let mut unchecked: Vec<_> = snapshot.unread.iter().map(|(kind, why)| format!("{kind}s: {why}")).collect();
        if snapshot.neighbours.is_none() {
            unchecked.push("other VirtualServices and DestinationRules: they could not be listed".to_owned());
        }
        CheckResult::new(&snapshot.stored, Findings::of(snapshot).with(traffic), unchecked)
    }

    pub(crate) fn unreadable(rollout: &Value, fault: &Fault) -> CheckResult {
        CheckResult::new(rollout, vec![spec::refusal(format!("Rollout {}", rollout.name()), fault)], Vec::new())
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

    fn snapshot(&self, stored: &Value) -> Result<(Snapshot, Rests<'_>), Fault> {
        let rollout = SubmittedRollout::read(stored)?.rollout.in_effect();
        let get = |kind, name: &str| {
            self.objects.get(&(kind, stored.namespace().to_owned(), name.to_owned())).map(|object| &**object)
        };
        let (workload, routing, mut rests) = (&rollout.spec.workload_ref, rollout.traffic_routing(), Rests::new());
        let [virtual_services, destination_rules] = [Kind::VirtualService, Kind::DestinationRule].map(|kind| {
            let names: BTreeSet<_> = routing.iter().flat_map(|it| it.names(kind)).collect();
            let named = names.into_iter().filter_map(|name| get(kind, name));
            named.map(|object| self.excerpt(object, &rollout, &mut rests).unwrap_or_else(|| object.clone())).collect()
        });
        let neighbours = self.neighbours.of(&rollout).into_iter();
        let neighbours = neighbours.map(|object| self.excerpt(&object, &rollout, &mut rests).map_or(object, Arc::new));
        let snapshot = Snapshot {
            stored: stored.clone(),
            workload: workload.known_kind().and_then(|kind| get(kind, &workload.name)).cloned(),
            service: routing.and_then(|routing| get(Kind::Service, &routing.service)).cloned(),
            virtual_services,
            destination_rules,
            neighbours: Some(neighbours.collect()),
            rollout,
            ..Snapshot::default()
        };
        Ok((snapshot, rests))
    }

    pub(crate) fn check(&self, rollout: &Value, stock: bool) -> CheckResult {
        match self.snapshot(rollout) {
            Ok((snapshot, rests)) => {
                let absent = |(kind, name)| format!("{kind} {name}: it is not among the files");
                let unchecked = snapshot.lacking().into_iter().map(absent).collect();
                CheckResult::new(rollout, examine(&CheckContext::new(&snapshot, stock, Some(&rests))), unchecked)
            }
            Err(fault) => CheckResult::unreadable(rollout, &fault),
        }
    }
}
