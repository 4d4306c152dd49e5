//! What measuring needs to know of a release: its pods, its two sides, and when its routes last changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::analysis::{NoData, VerdictScope};
use crate::api::{Analysis, ControllerKind, Object, Pod, Progress};
use crate::release::Snapshot;

/// The time allowed for a change of routes to reach the callers' proxies.
const PROPAGATION: SignedDuration = SignedDuration::from_secs(1);
/// The most pods in a sample.
pub(super) const MAX_PODS: usize = 40;

#[derive(Clone, Debug)]
pub(super) struct MeasuredRelease {
    pub(super) namespace: String,
    /// The workload and its extra canary Deployments.
    pub(super) workloads: BTreeSet<String>,
    /// The Service and the canary's own.
    pub(super) services: Vec<String>,
    pub(super) pods: Vec<RunningPod>,
    /// `None` while no release is under way.
    pub(super) verdict_scope: Option<VerdictScope>,
    /// Requests count towards the verdict from this time. `None` unless a step is routed.
    pub(super) counts_from: Option<Timestamp>,
    /// Since when requests follow the present routes, if we saw those change. Rates start afresh then.
    pub(super) routes_changed_at: Option<Timestamp>,
    pub(super) is_cut: bool,
    pub(super) is_rolling_back: bool,
    pub(super) analysis: Analysis,
    controller: ControllerKind,
    share_inputs: ShareInputs,
}

#[derive(Clone, Debug)]
pub(super) struct RunningPod {
    pub(super) name: String,
    /// A StatefulSet uses a name again for a pod of another revision.
    pub(super) uid: String,
    pub(super) revision: String,
    pub(super) created: Option<Timestamp>,
    pub(super) ready_since: Option<Timestamp>,
    /// Why it has no metrics, if it has no sidecar.
    pub(super) no_metrics: Option<NoData>,
}

/// Everything that decides the canary's share of the requests.
#[derive(Clone, Debug, PartialEq)]
struct ShareInputs {
    /// Of the VirtualServices, the DestinationRules and the Service.
    specs: Vec<Value>,
    /// Stable's and the canary's.
    revisions: Option<[String; 2]>,
    /// By revision. They decide the share only if there is no VirtualService.
    ready_pods: BTreeMap<String, usize>,
}

impl MeasuredRelease {
    pub(super) fn of(snapshot: &Snapshot) -> MeasuredRelease {
        let rollout = &snapshot.rollout;
        let running = snapshot.pods.iter().filter(|pod| pod.is_ready() || pod.status.phase == "Running");
        let pods: Vec<_> = running.map(|pod| RunningPod::of(pod, rollout.revision_label())).collect();
        let verdict_scope = VerdictScope::of(rollout);
        let controller = rollout.controller();
        let counts_from = match &verdict_scope {
            None => None,
            // Kruise records only when the step's state last changed. The step was routed no later than that.
            Some(_) if controller.kruise_writes_routes() => {
                Some(rollout.status.sub_status().and_then(|status| status.last_update_time).unwrap_or_default())
            }
            Some(scope) => scope.routed_at,
        };
        let canary_workloads = snapshot.canary_workloads.iter().map(|workload| workload.name().to_owned());
        let services = rollout.traffic_routing().map(|routing| vec![routing.service.clone(), routing.canary_service()]);
        MeasuredRelease {
            namespace: rollout.metadata.namespace.clone(),
            workloads: canary_workloads.chain([rollout.spec.workload_ref.name.clone()]).collect(),
            services: services.unwrap_or_default(),
            share_inputs: ShareInputs::of(snapshot, verdict_scope.as_ref(), &pods),
            pods,
            verdict_scope,
            counts_from,
            routes_changed_at: None,
            is_cut: rollout.is_cut(),
            is_rolling_back: rollout.status.progress() == Some(Progress::Cancelling),
            analysis: rollout.params().analysis,
            controller,
        }
    }

    /// Takes in a newer snapshot, and notes the time if it routes differently.
    pub(super) fn update(&mut self, snapshot: &Snapshot, now: Timestamp) {
        let mut next = MeasuredRelease::of(snapshot);
        let propagated_at = now.checked_add(PROPAGATION).ok();
        let routes_changed = next.share_inputs != self.share_inputs;
        next.routes_changed_at = if routes_changed { propagated_at } else { self.routes_changed_at };
        if next.controller.kruise_writes_routes() && next.verdict_scope.is_some() {
            if routes_changed || next.verdict_scope != self.verdict_scope {
                next.counts_from = propagated_at;
            } else if self.counts_from.is_some() {
                // A pause or an approval moves Kruise's time on, but routes nothing.
                next.counts_from = self.counts_from;
            }
        }
        *self = next;
    }

    /// The same, with rates and counts that begin `delay` after the step was routed.
    pub(super) fn delayed_by(&self, delay: SignedDuration) -> MeasuredRelease {
        let later = |time: Option<Timestamp>| time?.checked_add(delay).ok();
        MeasuredRelease {
            routes_changed_at: later(self.routes_changed_at.max(self.counts_from)),
            counts_from: later(self.counts_from),
            ..self.clone()
        }
    }

    /// Marks the pods that `later` lacks as not Ready: a pod that left while it was being read has not failed to answer.
    pub(super) fn mark_departed_pods(&mut self, later: &MeasuredRelease) {
        for pod in &mut self.pods {
            if !later.pods.iter().any(|other| other.uid == pod.uid && other.is_ready()) {
                pod.ready_since = None;
            }
        }
    }

    /// At most [`MAX_PODS`] pods that have metrics.
    ///
    /// Revisions take turns, so that two canary pods among 500 are both read. Pods that are not Ready may still be
    /// draining, and get what room is left.
    pub(super) fn sample_pods(&self, is_preferred: impl Fn(&RunningPod) -> bool) -> Vec<&RunningPod> {
        let mut pods: Vec<_> = self.pods.iter().filter(|pod| pod.no_metrics.is_none()).collect();
        pods.sort_by_cached_key(|pod| (!pod.is_ready(), !is_preferred(pod), &pod.uid));
        let mut turns = HashMap::<&str, usize>::new();
        let mut queue = Vec::new();
        for pod in pods {
            let turn = turns.entry(&pod.revision).or_default();
            *turn += 1;
            queue.push((*turn, pod));
        }
        queue.sort_by_key(|(turn, pod)| (!pod.is_ready(), *turn));
        queue.into_iter().take(MAX_PODS).map(|(_, pod)| pod).collect()
    }

    pub(super) fn analysis_window(&self) -> SignedDuration {
        self.analysis.window.try_into().unwrap_or(SignedDuration::MAX)
    }

    pub(super) fn is_canary(&self, revision: &str) -> bool {
        let Some(scope) = &self.verdict_scope else { return false };
        !revision.is_empty() && revision == scope.canary_revision && revision != scope.stable_revision
    }

    /// A superseded canary is on neither side.
    pub(super) fn is_stable(&self, revision: &str) -> bool {
        match &self.verdict_scope {
            Some(scope) if !scope.stable_revision.is_empty() => revision == scope.stable_revision,
            _ => !self.is_canary(revision),
        }
    }
}

impl ShareInputs {
    fn of(snapshot: &Snapshot, scope: Option<&VerdictScope>, pods: &[RunningPod]) -> ShareInputs {
        let objects = snapshot.virtual_services.iter().chain(&snapshot.destination_rules).chain(&snapshot.service);
        let specs = objects.map(|object| object["spec"].clone()).collect();
        let revisions = scope.map(|scope| [scope.stable_revision.clone(), scope.canary_revision.clone()]);
        let mut ready_pods = BTreeMap::new();
        if scope.is_some() && snapshot.virtual_services.is_empty() {
            for pod in pods.iter().filter(|pod| pod.is_ready()) {
                *ready_pods.entry(pod.revision.clone()).or_default() += 1;
            }
        }
        ShareInputs { specs, revisions, ready_pods }
    }
}

impl RunningPod {
    fn of(pod: &Pod, revision_label: &str) -> RunningPod {
        let no_metrics = if pod.has_sidecar() {
            None
        } else if pod.is_ambient() {
            Some(NoData::Ambient)
        } else {
            Some(NoData::NoSidecar)
        };
        RunningPod {
            name: pod.metadata.name.clone(),
            uid: pod.metadata.uid.clone(),
            revision: pod.label(revision_label).unwrap_or_default().to_owned(),
            created: pod.metadata.creation_timestamp,
            ready_since: pod.ready_since(),
            no_metrics,
        }
    }

    pub(super) fn is_ready(&self) -> bool {
        self.ready_since.is_some()
    }
}

pub(super) fn by_revision<'a>(
    pods: impl IntoIterator<Item = &'a RunningPod>,
) -> BTreeMap<&'a str, Vec<&'a RunningPod>> {
    let mut groups = BTreeMap::<&str, Vec<_>>::new();
    for pod in pods {
        groups.entry(&pod.revision).or_default().push(pod);
    }
    groups
}
