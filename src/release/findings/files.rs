//! Findings on manifests, with no cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::neighbours::Neighbours;
use super::scene::Scene;
use super::{Finding, Findings, examine, spec};
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::validate::{Fault, Written};
use crate::release::snapshot::Snapshot;
use crate::release::traffic::Traffic;

/// What `check` says of one Rollout.
pub(crate) struct Checked {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) findings: Vec<Finding>,
    /// What could not be looked at, and why.
    pub(crate) unchecked: Vec<String>,
}

impl Checked {
    fn new(rollout: &Value, findings: Vec<Finding>, unchecked: Vec<String>) -> Checked {
        Checked { namespace: rollout.namespace().to_owned(), name: rollout.name().to_owned(), findings, unchecked }
    }

    pub(crate) fn in_cluster(snapshot: &Snapshot, traffic: &Traffic) -> Checked {
        let mut unchecked: Vec<_> = snapshot.unread.iter().map(|(kind, why)| format!("{kind}s: {why}")).collect();
        if snapshot.neighbours.is_none() {
            unchecked.push("other VirtualServices and DestinationRules: they could not be listed".to_owned());
        }
        Checked::new(&snapshot.stored, Findings::of(snapshot).with(traffic), unchecked)
    }

    pub(crate) fn unreadable(rollout: &Value, fault: &Fault) -> Checked {
        Checked::new(rollout, vec![spec::refusal(format!("Rollout {}", rollout.name()), fault)], Vec::new())
    }
}

pub(crate) struct Files {
    objects: BTreeMap<(Kind, String, String), Arc<Value>>,
    neighbours: Neighbours,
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
        Files { neighbours: Neighbours::new(objects.values().cloned()), objects }
    }

    pub(crate) fn rollouts(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|((kind, ..), _)| *kind == Kind::Rollout).map(|(_, object)| object.as_ref())
    }

    fn snapshot(&self, stored: &Value) -> Result<Snapshot, Fault> {
        let rollout = Written::read(stored)?.rollout.in_effect();
        let get = |kind, name: &str| {
            self.objects.get(&(kind, stored.namespace().to_owned(), name.to_owned())).map(|it| Value::clone(it))
        };
        let (workload, routing) = (&rollout.spec.workload_ref, rollout.traffic_routing());
        let named = |kind| {
            let names: std::collections::BTreeSet<_> = routing.iter().flat_map(|it| it.names(kind)).collect();
            names.into_iter().filter_map(|name| get(kind, name)).collect()
        };
        Ok(Snapshot {
            stored: stored.clone(),
            workload: workload.known_kind().and_then(|kind| get(kind, &workload.name)),
            service: routing.and_then(|routing| get(Kind::Service, &routing.service)),
            virtual_services: named(Kind::VirtualService),
            destination_rules: named(Kind::DestinationRule),
            neighbours: Some(self.neighbours.of(&rollout)),
            rollout,
            ..Snapshot::default()
        })
    }

    pub(crate) fn check(&self, rollout: &Value, stock: bool) -> Checked {
        match self.snapshot(rollout) {
            Ok(snapshot) => {
                let absent = |(kind, name)| format!("{kind} {name}: it is not among the files");
                let unchecked = snapshot.lacking().into_iter().map(absent).collect();
                Checked::new(rollout, examine(&Scene::new(&snapshot, stock, false)), unchecked)
            }
            Err(fault) => Checked::unreadable(rollout, &fault),
        }
    }
}
