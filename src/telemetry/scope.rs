//! What measuring needs to know of a release: its pods, its two sides, and when its routes last changed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::analysis::traffic::NoData;
use crate::api::object::Object;
use crate::api::params::{Analysis, Params};
use crate::api::pod::Pod;
use crate::release::snapshot::Snapshot;

/// The time allowed for a change of routes to reach the callers' proxies.
const PROPAGATION: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Debug)]
pub(super) struct Scope {
    pub(super) namespace: String,
    /// The workload and its extra canary Deployments.
    pub(super) workloads: BTreeSet<String>,
    /// The Service and the canary's own.
    pub(super) services: Vec<String>,
    pub(super) targets: Vec<Target>,
    /// `None` while no release is under way.
    pub(super) sides: Option<Sides>,
    /// Since when requests follow the present routes, if we saw those change.
    pub(super) routed_at: Option<Timestamp>,
    routes: Routes,
    step: Step,
    pub(super) is_cut: bool,
    pub(super) analysis: Analysis,
}

/// What the Rollout's status says of when the step was routed.
#[derive(Clone, Copy, Debug)]
enum Step {
    /// Our controller records it.
    Recorded(Option<Timestamp>),
    /// Kruise only tells when the step's state last changed, which is no earlier.
    NoLaterThan(Timestamp),
}

/// A running pod.
#[derive(Clone, Debug)]
pub(super) struct Target {
    pub(super) name: String,
    /// A StatefulSet uses a name again for a pod of another revision.
    pub(super) uid: String,
    pub(super) revision: String,
    pub(super) created: Option<Timestamp>,
    pub(super) ready_since: Option<Timestamp>,
    /// Why it is no use to ask.
    pub(super) obstacle: Option<NoData>,
}

/// The values of the revision label. One that is not known yet is empty.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Sides {
    stable: String,
    canary: String,
}

/// Whatever decides the canary's share.
#[derive(Clone, Debug, PartialEq)]
struct Routes {
    specs: Vec<Value>,
    /// Without a VirtualService, the share follows each revision's Ready pods.
    ready: BTreeMap<String, usize>,
}

impl Scope {
    pub(super) fn of(snapshot: &Snapshot) -> Scope {
        let rollout = &snapshot.rollout;
        let running = snapshot.pods.iter().filter(|pod| pod.is_ready() || pod.status.phase == "Running");
        let targets: Vec<_> = running.map(|pod| Target::of(pod, rollout.revision_label())).collect();
        let sides = rollout.is_releasing().then(|| {
            let status = rollout.status.sub_status().cloned().unwrap_or_default();
            Sides { stable: status.stable_revision, canary: status.pod_template_hash }
        });

        let objects = snapshot.virtual_services.iter().chain(&snapshot.destination_rules).chain(&snapshot.service);
        let mut routes =
            Routes { specs: objects.map(|object| object["spec"].clone()).collect(), ready: BTreeMap::new() };
        if sides.is_some() && snapshot.virtual_services.is_empty() {
            for target in targets.iter().filter(|target| target.is_ready()) {
                *routes.ready.entry(target.revision.clone()).or_default() += 1;
            }
        }
        let changed = rollout.status.sub_status().and_then(|status| status.last_update_time);
        let step = match &rollout.status.rollscope {
            Some(memory) => Step::Recorded(memory.routed_at),
            None => Step::NoLaterThan(changed.unwrap_or_default()),
        };
        let params = rollout.traffic_routing().map(|routing| routing.additional_params.clone()).unwrap_or_default();
        let extra = snapshot.canary_workloads.iter().map(|workload| workload.name().to_owned());
        let routing = rollout.traffic_routing();
        Scope {
            namespace: rollout.metadata.namespace.clone(),
            workloads: extra.chain([rollout.spec.workload_ref.name.clone()]).collect(),
            services: routing.iter().flat_map(|routing| [routing.service.clone(), routing.canary_service()]).collect(),
            targets,
            sides,
            routed_at: None,
            routes,
            step,
            is_cut: rollout.is_cut(),
            analysis: Params::read(&params).analysis,
        }
    }

    pub(super) fn analysis_window(&self) -> SignedDuration {
        self.analysis.window.try_into().unwrap_or(SignedDuration::MAX)
    }

    pub(super) fn is_same_trial(&self, other: &Scope) -> bool {
        self.sides == other.sides && self.counts_from() == other.counts_from()
    }

    /// For a source with a past, whose counts are smeared over `lag`: all begins that much after the step was routed.
    pub(super) fn delayed_by(&self, lag: SignedDuration) -> Scope {
        let later = |time: Option<Timestamp>| time?.checked_add(lag).ok();
        let since = self.sides.as_ref().and(self.counts_from());
        Scope { routed_at: later(self.routed_at.max(since)), step: Step::Recorded(later(since)), ..self.clone() }
    }

    /// When the verdict begins to count. `None` while the step is not routed.
    pub(super) fn counts_from(&self) -> Option<Timestamp> {
        match self.step {
            Step::Recorded(time) => time,
            Step::NoLaterThan(time) => Some(self.routed_at.unwrap_or(time)),
        }
    }

    pub(super) fn follow(&mut self, snapshot: &Snapshot, now: Timestamp) {
        let next = Scope::of(snapshot);
        let same = next.routes == self.routes && next.sides == self.sides;
        let routed_at = if same { self.routed_at } else { now.checked_add(PROPAGATION).ok() };
        let step = match (self.step, next.step) {
            // A pause or an approval moves Kruise's time on, and routes nothing.
            (Step::NoLaterThan(_), Step::NoLaterThan(_)) if same => self.step,
            _ => next.step,
        };
        *self = Scope { routed_at, step, ..next };
    }

    /// A pod that left while it was being asked has not failed to answer.
    pub(super) fn excuse_departed(&mut self, later: &Scope) {
        for target in &mut self.targets {
            if !later.targets.iter().any(|other| other.uid == target.uid && other.is_ready()) {
                target.ready_since = None;
            }
        }
    }

    pub(super) fn is_canary(&self, revision: &str) -> bool {
        self.sides
            .as_ref()
            .is_some_and(|sides| !revision.is_empty() && revision == sides.canary && revision != sides.stable)
    }

    /// A superseded canary is on neither side.
    pub(super) fn is_stable(&self, revision: &str) -> bool {
        match &self.sides {
            Some(sides) if !sides.stable.is_empty() => revision == sides.stable,
            _ => !self.is_canary(revision),
        }
    }
}

impl Target {
    fn of(pod: &Pod, revision_label: &str) -> Target {
        Target {
            name: pod.metadata.name.clone(),
            uid: pod.metadata.uid.clone(),
            revision: pod.label(revision_label).unwrap_or_default().to_owned(),
            created: pod.metadata.creation_timestamp,
            ready_since: pod.ready_since(),
            obstacle: (!pod.has_sidecar()).then_some(if pod.is_ambient() {
                NoData::Ambient
            } else {
                NoData::NoSidecar
            }),
        }
    }

    pub(super) fn is_ready(&self) -> bool {
        self.ready_since.is_some()
    }
}
