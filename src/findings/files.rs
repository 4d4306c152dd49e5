//! Findings on manifests, with no cluster.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::checks;
use super::context::CheckContext;
use super::excerpt::SharedVirtualService;
use super::located_rule::OmittedRulesByObject;
use super::result::CheckResult;
use crate::api::{ControllerKind, Kind, Object, Pod, Rollout, SubmittedRollout, keys};
use crate::release::{Found, Neighbours, ObjectStore, Query, Snapshot, Source, sources};

pub(crate) struct Files {
    /// By kind, namespace and name.
    objects: BTreeMap<(Kind, String, String), Arc<Value>>,
    neighbours: Neighbours,
    /// By namespace and name.
    virtual_services: HashMap<(String, String), SharedVirtualService>,
}

impl Files {
    /// As with kubectl apply, an object without a namespace goes to `namespace`, and of two alike the last counts.
    pub(crate) fn new(manifests: Vec<Value>, namespace: &str) -> Files {
        let mut objects = BTreeMap::new();
        for mut object in manifests {
            let Some(kind) = object.kind() else { continue };
            if object.namespace().is_empty() {
                object.set(&["metadata", "namespace"], namespace);
            }
            objects.insert((kind, object.namespace().to_owned(), object.name().to_owned()), Arc::new(object));
        }
        let mut virtual_services = HashMap::new();
        for ((_, namespace, name), object) in objects.iter().filter(|((kind, ..), _)| *kind == Kind::VirtualService) {
            virtual_services.insert((namespace.clone(), name.clone()), SharedVirtualService::new(object));
        }
        Files { neighbours: Neighbours::new(objects.values().cloned()), virtual_services, objects }
    }

    pub(crate) fn rollouts(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|((kind, ..), _)| *kind == Kind::Rollout).map(|(_, object)| object.as_ref())
    }

    /// Without excerpts, which must change no finding.
    #[cfg(test)]
    pub(super) fn whole(self) -> Files {
        Files { virtual_services: HashMap::new(), ..self }
    }

    pub(crate) fn check(&self, stored: &Value, controller: ControllerKind) -> CheckResult {
        let mut rollout = match SubmittedRollout::read(stored) {
            Ok(submitted) => submitted.rollout.in_effect(),
            Err(problem) => return CheckResult::unreadable(stored, problem),
        };
        rollout.assumed_controller = Some(controller);
        let mut store = FileStore { files: self, rollout: rollout.clone(), omitted: HashMap::new() };
        let mut snapshot =
            sources::build(Snapshot { rollout, stored: stored.clone(), ..Snapshot::default() }, &mut store);
        let neighbours = self.neighbours.of(&snapshot.rollout).into_iter();
        snapshot.neighbours = Some(neighbours.map(|object| store.excerpt(&object).map_or(object, Arc::new)).collect());

        let absent = |(kind, name)| format!("{kind} {name}: it is not among the files");
        let unchecked = snapshot.missing().into_iter().map(absent).collect();
        CheckResult::new(stored, checks::run(&CheckContext::new(&snapshot, Some(&store.omitted))), unchecked)
    }
}

/// The files as one Rollout sees them.
struct FileStore<'a> {
    files: &'a Files,
    rollout: Rollout,
    omitted: OmittedRulesByObject<'a>,
}

impl FileStore<'_> {
    /// The part of a VirtualService that concerns the Rollout; `None` if the whole object must be read.
    fn excerpt(&mut self, object: &Value) -> Option<Value> {
        // Whether the routes of a release under way have drifted is told by a digest of all the rules.
        let is_routed = self.rollout.is_releasing() && object.annotation(keys::ROUTES).is_some();
        if is_routed || object.kind() != Some(Kind::VirtualService) {
            return None;
        }
        let key = (object.namespace().to_owned(), object.name().to_owned());
        let ((namespace, name), whole) = self.files.virtual_services.get_key_value(&key)?;
        let (excerpt, omitted) =
            whole.excerpt(&self.rollout.metadata.namespace, &self.rollout.traffic_routing()?.service);
        self.omitted.insert((namespace, name), omitted);
        Some(excerpt)
    }
}

impl ObjectStore for FileStore<'_> {
    fn objects(&mut self, (kind, query): &Source) -> Found<Value> {
        // What is found by labels is made by controllers, and is not in anyone's manifests.
        let Query::Name(name) = query else { return Ok(Vec::new()) };
        let key = (*kind, self.rollout.metadata.namespace.clone(), name.clone());
        let Some(object) = self.files.objects.get(&key) else { return Ok(Vec::new()) };
        Ok(vec![self.excerpt(object).unwrap_or_else(|| Value::clone(object))])
    }

    fn pods(&mut self, _: &Source) -> Found<Pod> {
        Ok(Vec::new())
    }
}
