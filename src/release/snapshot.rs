//! A Rollout and the objects around it, as last seen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::state::{self, ReleaseState};
use crate::analysis::{Activity, Verdict};
use crate::api::{Image, Kind, Object, Pod, Rollout, Side, Sides, keys, workload};
use crate::problem::{ObjectName, Problem, ProblemId};

/// What the console shows and the controller decides on. An object that does not exist is left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Snapshot {
    /// As [`Rollout::in_effect`] gives it.
    pub(crate) rollout: Rollout,
    /// The same Rollout as stored, for writing it back.
    pub(crate) stored: Value,
    /// The IstioRouting of its name, as stored. `rollout` is joined with it, unless that has a routing of its own.
    pub(crate) istio_routing: Option<Value>,
    /// `None` where it was not read, as in the console's watches, or may not be.
    pub(crate) gate: Option<GateState>,
    pub(crate) workload: Option<Value>,
    /// Extra canary Deployments of the workload.
    pub(crate) canary_workloads: Vec<Value>,
    /// The ReplicaSets or ControllerRevisions of the workload and of its extra canary Deployments.
    pub(crate) history: Vec<Value>,
    pub(crate) pods: Vec<Pod>,
    /// Pods of other workloads that the Service selects too.
    pub(crate) other_pods: Vec<Pod>,
    pub(crate) service: Option<Value>,
    pub(crate) canary_service: Option<Value>,
    /// Those that `customNetworkRefs` name, in their order.
    pub(crate) virtual_services: Vec<Value>,
    pub(crate) destination_rules: Vec<Value>,
    /// The Ingresses or the HTTPRoute of a release that Istio does not route.
    pub(crate) ingress_routes: Vec<Value>,
    /// The stock controller's plan for the pods. It exists only during a release.
    pub(crate) batch_release: Option<Value>,
    /// Objects that the Rollout does not name, but that bear on it; `None` if not read.
    pub(crate) neighbours: Option<Vec<Arc<Value>>>,
    /// Kinds that could not be read, and why. Their objects are unknown, not absent. The controller never sees any.
    pub(crate) unread: BTreeMap<Kind, String>,
    /// Kinds that the cluster does not have at all.
    pub(crate) unserved: BTreeSet<Kind>,
    /// On the step as it is routed now. Only the controller's runtime sets it, for a release that it measures.
    pub(crate) verdict: Option<Verdict>,
    /// Likewise, the measured share from 0 to 100.
    pub(crate) canary_percent: Option<f64>,
    /// Likewise.
    pub(crate) activity: Sides<Activity>,
}

/// Whether the cluster has the admission policy that makes Kruise wait for the companion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GateState {
    Installed,
    /// This part of it does not exist.
    Missing(Kind),
    /// The cluster is too old to have one.
    Unsupported,
}

fn absent<'a>(
    kind: Kind,
    names: impl IntoIterator<Item = &'a str>,
    found: &'a [Value],
) -> impl Iterator<Item = (Kind, &'a str)> {
    let found: BTreeSet<_> = found.iter().map(Value::name).collect();
    names.into_iter().filter(move |name| !name.is_empty() && !found.contains(name)).map(move |name| (kind, name))
}

impl Snapshot {
    /// The object in which our controller or the companion keeps the release's status.
    pub(crate) fn status_object(&self) -> &Value {
        self.istio_routing.as_ref().unwrap_or(&self.stored)
    }

    /// The object that has the annotation of a cut, or is to get it.
    pub(crate) fn cut_object(&self) -> &Value {
        match &self.istio_routing {
            Some(routing) if self.rollout.companion.is_some() && self.stored.annotation(keys::CUT).is_none() => routing,
            _ => &self.stored,
        }
    }

    /// The workload and its extra canary Deployments.
    pub(crate) fn workloads(&self) -> impl Iterator<Item = &Value> {
        self.workload.iter().chain(&self.canary_workloads)
    }

    /// Whether a pod of the workload that is not in `pods` does not exist.
    pub(crate) fn knows_pods(&self) -> bool {
        self.workload.is_some() && !self.unread.contains_key(&Kind::Pod)
    }

    /// Why one of these kinds could not be read.
    pub(crate) fn why_unread(&self, kinds: &[Kind]) -> Option<&str> {
        kinds.iter().find_map(|kind| self.unread.get(kind)).map(String::as_str)
    }

    pub(crate) fn neighbours_of_kind(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.neighbours.iter().flatten().map(AsRef::as_ref).filter(move |object: &&Value| object.kind() == Some(kind))
    }

    /// Every VirtualService that was read, those that the Rollout names first.
    pub(crate) fn known_virtual_services(&self) -> Vec<&Value> {
        self.virtual_services.iter().chain(self.neighbours_of_kind(Kind::VirtualService)).collect()
    }

    /// The workload's own ReplicaSets or ControllerRevisions.
    pub(crate) fn own_history(&self) -> impl Iterator<Item = &Value> {
        let uid = self.workload.as_ref().map_or("", Value::uid);
        self.history.iter().filter(move |entry| entry.is_owned_by(uid))
    }

    /// The pod template of one of the workload's revisions.
    pub(crate) fn template_of(&self, revision: &str) -> Option<Value> {
        self.own_history().find(|entry| workload::revision(entry) == revision).map(workload::template)
    }

    /// Whether the workload or one of its stored revisions has a container of this image.
    pub(crate) fn has_had_image(&self, image: &str) -> bool {
        let templates = self.workload.iter().chain(&self.history).map(workload::template);
        templates.flat_map(|template| Image::all(&template)).any(|had| had.to == image)
    }

    /// The revision label that the workload's template gives, once the workload's own controller has seen it.
    pub(crate) fn template_revision(&self) -> Option<&str> {
        let workload = self.workload.as_ref()?;
        let status = &workload["status"];
        let is_observed = status["observedGeneration"] == workload["metadata"]["generation"];
        let update_revision = status["updateRevision"].as_str().filter(|_| is_observed);
        match workload.kind()? {
            Kind::StatefulSet | Kind::AdvancedStatefulSet => return update_revision,
            Kind::CloneSet => return update_revision?.rsplit('-').next(),
            _ => {}
        }
        let template = workload::template(workload);
        self.own_history().find(|entry| workload::template(entry) == template).map(workload::revision)
    }

    /// What the Rollout names and the snapshot does not have, whether it is absent or unread.
    pub(crate) fn missing(&self) -> Vec<(Kind, &str)> {
        let mut missing = Vec::new();
        let workload = &self.rollout.spec.workload_ref;
        if let Some(kind) = workload.known_kind().filter(|kind| kind.history().is_some()) {
            missing.extend(absent(kind, [&*workload.name], self.workload.as_slice()));
        }
        if let Some(routing) = self.rollout.traffic_routing() {
            missing.extend(absent(Kind::Service, [&*routing.service], self.service.as_slice()));
            for (kind, found) in
                [(Kind::VirtualService, &self.virtual_services), (Kind::DestinationRule, &self.destination_rules)]
            {
                missing.extend(absent(kind, routing.names(kind), found));
            }
        }
        missing
    }

    pub(crate) fn ready_pods(&self, side: Side) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(move |pod| pod.is_ready() && state::side_of(&self.rollout, pod) == Some(side))
    }

    /// Stable's pod template and the canary's, where they are known.
    pub(crate) fn templates(&self) -> [Option<Value>; 2] {
        let mut canary = None;
        // In a rollback the workload has the stable template again.
        if ReleaseState::of(&self.rollout) == ReleaseState::RollingBack {
            canary = self.template_in_history(Side::Canary);
        }
        [self.template_in_history(Side::Stable), canary.or_else(|| self.workload.as_ref().map(workload::template))]
    }

    fn template_in_history(&self, side: Side) -> Option<Value> {
        state::current(&self.rollout)?;
        let revision = match state::revision(&self.rollout, side) {
            Some(revision) => revision,
            None => self.ready_pods(side).next()?.label(self.rollout.revision_label())?,
        };
        self.history.iter().find(|entry| workload::revision(entry) == revision).map(workload::template)
    }

    /// Why a ReplicaSet has fewer pods than it wants, as a quota makes it.
    pub(crate) fn creation_failure(&self) -> Option<Problem> {
        self.history.iter().filter(|set| workload::replicas(set) > 0).find_map(|set| {
            let mut conditions = set["status"]["conditions"].items().iter();
            let failure = conditions.find(|c| c["type"] == "ReplicaFailure" && c["status"] == "True")?;
            let object = ObjectName::new(Kind::ReplicaSet, set.name());
            let cause = format!("it cannot make its pods: {}", failure["message"].text());
            Some(Problem::new(ProblemId::StuckStep, object, cause, "fix that, or roll back"))
        })
    }

    pub(crate) fn pods_of<'a>(&'a self, revision: &'a str) -> impl Iterator<Item = &'a Pod> {
        let label = self.rollout.revision_label();
        self.pods.iter().filter(move |pod| pod.label(label) == Some(revision))
    }
}
