//! The Rollout and the objects around it, as the controller in charge needs them.

use serde_json::{Value, json};

use super::routes::{self, ProposedRouting, ServiceChoiceError, manifest, reference};
use super::steps;
use crate::api::{ControllerKind, Kind, Object, Rollout, replicas};
use crate::findings::Files;
use crate::problem::Problem;
use crate::release::sources;

pub(crate) struct InitInput<'a> {
    pub(crate) workload: &'a Value,
    /// The namespace's Services, Istio objects, Rollouts, IstioRoutings and other workloads.
    pub(crate) objects: &'a [Value],
    pub(crate) controller: ControllerKind,
    pub(crate) has_istio: bool,
    /// The Service that the user has picked.
    pub(crate) service: Option<&'a str>,
}

#[derive(Debug, Default)]
pub(crate) struct MissingManifests {
    /// The name of the workload's Rollout.
    pub(crate) rollout: String,
    /// In the order to apply them.
    pub(crate) manifests: Vec<Value>,
    /// What was chosen, and why.
    pub(crate) notes: Vec<String>,
    /// What `check` will say once they are applied.
    pub(crate) findings: Vec<Problem>,
}

impl MissingManifests {
    pub(crate) fn first_error(&self) -> Option<&Problem> {
        self.findings.iter().find(|finding| finding.is_error())
    }
}

pub(crate) fn manifests(input: &InitInput) -> Result<MissingManifests, ServiceChoiceError> {
    let existing = input.existing_rollout();
    if let Some((stored, rollout)) = &existing
        && (rollout.traffic_routing().is_some() || input.controller != ControllerKind::Companion)
    {
        return Ok(input.complete(stored, rollout));
    }
    let stored = existing.map(|(stored, _)| stored);
    let service = routes::pick_service(input.workload, input.objects, input.service)?;
    let why_unrouted = match service {
        _ if input.is_single_stateful_pod() => "A StatefulSet of one pod has no room for a canary beside it.",
        _ if !input.has_istio => "This cluster has no Istio, so the traffic follows the pods.",
        None => "No Service with a cluster IP selects its pods, so the traffic follows the pods.",
        Some(service) => return Ok(input.best_routed(service, stored)),
    };
    Ok(input.unrouted(why_unrouted, stored))
}

impl InitInput<'_> {
    fn find(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.objects.iter().find(|object| object.kind() == Some(kind) && object.name() == name)
    }

    fn is_single_stateful_pod(&self) -> bool {
        replicas(self.workload) == 1 && self.workload.kind() != Some(Kind::Deployment)
    }

    /// As it is stored, and joined with its IstioRouting.
    fn existing_rollout(&self) -> Option<(&Value, Rollout)> {
        self.objects.iter().filter(|object| object.kind() == Some(Kind::Rollout)).find_map(|stored| {
            let mut snapshot = sources::begin(stored.clone()).ok()?;
            sources::join(&mut snapshot, Ok(Vec::from_iter(self.find(Kind::IstioRouting, stored.name()).cloned())));
            let named = &snapshot.rollout.spec.workload_ref;
            let is_its = named.name == self.workload.name() && named.known_kind() == self.workload.kind();
            is_its.then_some((stored, snapshot.rollout))
        })
    }

    /// The Istio objects that a Rollout names, and that do not exist.
    fn complete(&self, stored: &Value, rollout: &Rollout) -> MissingManifests {
        let mut manifests = Vec::new();
        if let Some(routing) = rollout.traffic_routing()
            && let Some(service) = self.find(Kind::Service, &routing.service)
        {
            let absent = |kind| routing.names(kind).find(|name| self.find(kind, name).is_none());
            manifests.extend(absent(Kind::VirtualService).map(|name| routes::new_virtual_service(service, name)));
            manifests.extend(absent(Kind::DestinationRule).map(|name| routes::new_destination_rule(service, name)));
        }
        self.checked(
            stored,
            manifests,
            vec![format!("It has Rollout {} already, which stays as it is.", stored.name())],
        )
    }

    /// Subsets where they work, since they need no second Service. Stock Kruise cannot make them by revision.
    fn best_routed(&self, service: &Value, stored: Option<&Value>) -> MissingManifests {
        let with = |uses_subsets| {
            self.with_routing(Some(routes::propose(self.workload, service, self.objects, uses_subsets)), stored)
        };
        if !self.controller.kruise_writes_routes() {
            let with_subsets = with(true);
            if with_subsets.first_error().is_none() {
                return with_subsets;
            }
            return Some(with(false)).filter(|second| second.first_error().is_none()).unwrap_or(with_subsets);
        }
        let routed = with(false);
        // Some Services are beyond stock Kruise, such as one with several ports. Its steps can still move the pods.
        let Some(error) = routed.first_error() else { return routed };
        let why = format!("Stock Kruise cannot divide the requests, so the traffic follows the pods. {error}.");
        self.unrouted(&why, stored)
    }

    fn unrouted(&self, why: &str, stored: Option<&Value>) -> MissingManifests {
        let mut missing = self.with_routing(None, stored);
        missing.notes.push(why.to_owned());
        missing
    }

    /// `stored` is the workload's Rollout, if it has one.
    fn with_routing(&self, routing: Option<ProposedRouting>, stored: Option<&Value>) -> MissingManifests {
        let (workload, count) = (self.workload, replicas(self.workload));
        let mut canary = json!({});
        let (mut manifests, mut notes) = (Vec::new(), Vec::new());
        let name = match stored {
            Some(stored) => stored.name().to_owned(),
            None if self.find(Kind::Rollout, workload.name()).is_none() => workload.name().to_owned(),
            None => format!("{}-{}", workload.name(), workload["kind"].text().to_lowercase()),
        };
        if count == 1 && workload.kind() == Some(Kind::Deployment) && stored.is_none() {
            canary.set(&["enableExtraWorkloadForCanary"], true);
            notes.push("It has one pod, so the canary runs in a Deployment of its own.".to_owned());
        }
        let steps = if self.is_single_stateful_pod() {
            vec![steps::all_pods()]
        } else {
            steps::for_replicas(count, routing.is_some())
        };
        canary.set(&["steps"], steps);
        if let Some(ProposedRouting { mut spec, uses_subsets, new_objects }) = routing {
            notes.push(format!("A release divides the requests to Service {}.", spec["service"].text()));
            for named in spec["customNetworkRefs"]
                .items()
                .iter()
                .filter(|it| new_objects.iter().all(|new| reference(new) != **it))
            {
                notes.push(format!("{} {} stays as it is.", named["kind"].text(), named["name"].text()));
            }
            manifests.extend(new_objects);
            if self.controller.kruise_writes_routes() {
                spec.unset(&["additionalParams"]);
            }
            if self.controller != ControllerKind::Companion {
                canary.set(&["trafficRoutings"], [spec]);
                if uses_subsets {
                    canary.set(&["disableGenerateCanaryService"], true);
                }
            } else if self.find(Kind::IstioRouting, &name).is_none() {
                manifests.push(manifest(Kind::IstioRouting, workload.namespace(), &name, spec));
            }
        }
        let spec = json!({"workloadRef": reference(workload), "strategy": {"canary": canary}});
        let new = manifest(Kind::Rollout, workload.namespace(), &name, spec);
        if stored.is_none() {
            manifests.push(new.clone());
        }
        self.checked(stored.unwrap_or(&new), manifests, notes)
    }

    fn checked(&self, rollout: &Value, manifests: Vec<Value>, notes: Vec<String>) -> MissingManifests {
        let all = self.objects.iter().chain([self.workload]).chain(&manifests).cloned().collect();
        let findings = Files::new(all, self.workload.namespace()).check(rollout, self.controller).findings;
        MissingManifests { rollout: rollout.name().to_owned(), manifests, notes, findings }
    }
}
