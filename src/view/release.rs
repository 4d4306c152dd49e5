//! One release as the console and `get` show it. Its strings are the cluster's: print them through `text::line`.

use jiff::Timestamp;

use super::row::Row;
use super::sides;
use crate::analysis::traffic::Traffic;
use crate::analysis::verdict::Verdict;
use crate::api::controller_kind::ControllerKind;
use crate::api::kind::Kind;
use crate::api::object::{Labels, Object};
use crate::api::rollout::ObjectRef;
use crate::api::status::Phase;
use crate::api::{keys, workload};
use crate::findings::Findings;
use crate::kruise::batch_release;
use crate::problem::Problem;
use crate::release::routes::Routes;
use crate::release::share::Share;
use crate::release::snapshot::Snapshot;
use crate::release::state::{self, ReleaseState};
use crate::release::step::{self, StepView};
pub(crate) use crate::routing::Side;
use crate::text;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ReleaseView {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) workload: ObjectRef,
    /// The strategy is blue-green, not canary.
    pub(crate) blue_green: bool,
    pub(crate) phase: Phase,
    pub(crate) state: ReleaseState,
    /// When `state` began.
    pub(crate) since: Option<Timestamp>,
    /// The controller's own words; may be empty.
    pub(crate) message: String,
    /// What the operator should know beyond the state: a cut, an object that may not be read.
    pub(crate) notices: Vec<String>,
    /// The images that the release changes; if it changes none, the main container's.
    pub(crate) images: Vec<Image>,
    /// The step under way, from 1.
    pub(crate) step: Option<usize>,
    pub(crate) steps: Vec<StepView>,
    pub(crate) planned: Share,
    pub(crate) routed: Share,
    /// Every pod, unless a release is under way.
    pub(crate) stable: SideView,
    /// Present while a release is under way.
    pub(crate) canary: Option<SideView>,
    /// Every rule of every VirtualService named, in order.
    pub(crate) rules: Vec<RuleView>,
    /// Canary first, then by name.
    pub(crate) pods: Vec<PodView>,
    /// `additionalParams`; `None` without a `trafficRoutings` entry to hold them.
    pub(crate) params: Option<Labels>,
    /// [`ReleaseView::findings`] gives them with those of the traffic.
    pub(crate) findings: Findings,
    pub(crate) controller: Option<ControllerKind>,
    /// [`ReleaseView::of`] leaves this unmeasured; whoever has a reading puts it here.
    pub(crate) traffic: Traffic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Image {
    pub(crate) container: String,
    /// Stable's image, if it is known to differ.
    pub(crate) from: Option<String>,
    pub(crate) to: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SideView {
    /// The subset's name or, with a generated Service, the Service's. `None` without traffic routing.
    pub(crate) subset: Option<String>,
    /// What that subset or Service really selects; `None` while it does not exist.
    pub(crate) selector: Option<Labels>,
    /// `selector`, short: the revision's hash if it names one, else its labels.
    pub(crate) selects: Option<String>,
    /// The revision label of this side's pods.
    pub(crate) revision: Option<String>,
    pub(crate) ready: Option<u32>,
    pub(crate) wanted: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RuleView {
    pub(crate) virtual_service: String,
    /// Where it is in the VirtualService: `http[0]`.
    pub(crate) position: String,
    pub(crate) name: Option<String>,
    /// Which requests it takes, in words.
    pub(crate) when: String,
    /// The release added it for a match step.
    pub(crate) added: bool,
    /// Empty for a rule that redirects, delegates or answers by itself.
    pub(crate) destinations: Vec<DestinationView>,
    /// What such a rule does, in words.
    pub(crate) action: Option<String>,
    /// In words; `None` leaves it to the mesh.
    pub(crate) retries: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DestinationView {
    pub(crate) host: String,
    pub(crate) subset: Option<String>,
    /// Of this rule's requests, 0 to 100.
    pub(crate) percent: f64,
    /// `None` if it is not the release's.
    pub(crate) side: Option<Side>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PodView {
    pub(crate) name: String,
    /// `None` for a pod of a third revision.
    pub(crate) side: Option<Side>,
    pub(crate) revision: String,
    pub(crate) ready: bool,
    /// `Ready`, `Starting`, `Terminating`, or the trouble: `CrashLoopBackOff`.
    pub(crate) status: String,
    pub(crate) troubled: bool,
    pub(crate) restarts: u32,
    pub(crate) created: Option<Timestamp>,
    pub(crate) node: String,
    pub(crate) sidecar: bool,
}

impl ReleaseView {
    pub(crate) fn of(snapshot: &Snapshot) -> ReleaseView {
        let rollout = &snapshot.rollout;
        let state = ReleaseState::of(rollout);
        let replicas = snapshot.workload.as_ref().map(workload::replicas);
        let routes = Routes::of(rollout);
        let stable = sides::side(snapshot, &routes, Side::Stable);
        let mut routed = routes.share_in(snapshot);
        let with_batch = |step: StepView| StepView { batch: batch_release::of_step(snapshot, step.index), ..step };
        if let (Some(_), Some(name), pods @ 1..) =
            (routed.percent, &stable.subset, sides::canary_pods_in(snapshot, &stable))
        {
            routed = routed.noting(format!("and more: {name} also selects {}", text::count(pods, "canary pod")));
        }
        ReleaseView {
            namespace: rollout.metadata.namespace.clone(),
            name: rollout.metadata.name.clone(),
            workload: rollout.spec.workload_ref.clone(),
            blue_green: rollout.spec.strategy.blue_green.is_some(),
            phase: rollout.status.phase,
            state,
            since: state.since(rollout),
            message: rollout.status.message.clone(),
            notices: notices(snapshot),
            images: sides::images(snapshot),
            step: state::step_index(rollout),
            steps: step::all(rollout, replicas).into_iter().map(with_batch).collect(),
            planned: step::planned_now(rollout, replicas),
            routed,
            stable,
            canary: rollout.is_releasing().then(|| sides::side(snapshot, &routes, Side::Canary)),
            rules: routes.rules(snapshot),
            pods: sides::pods(snapshot),
            params: rollout.traffic_routing().map(|routing| routing.additional_params.clone()),
            findings: Findings::of(snapshot),
            controller: rollout.has_status().then(|| rollout.controller()),
            traffic: Traffic::default(),
        }
    }

    /// `None` unless a release is under way. Figures that are old say nothing of the canary now.
    pub(crate) fn verdict(&self, now: Timestamp) -> Option<Verdict> {
        self.canary.as_ref()?;
        Some(self.traffic.verdict_at(now).unwrap_or_else(|| Verdict::no_data("this step has not been measured yet")))
    }

    /// The controller in charge, which is taken to be ours until one has written a status.
    pub(crate) fn controller(&self) -> ControllerKind {
        self.controller.unwrap_or_default()
    }

    /// The worst first.
    pub(crate) fn findings(&self) -> Vec<Problem> {
        self.findings.with(&self.traffic)
    }

    /// This release's line of the list.
    pub(crate) fn row(&self) -> Row {
        Row {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            workload: format!("{}/{}", self.workload.kind_label(), self.workload.name),
            controller: self.controller,
            phase: self.phase,
            state: self.state,
            since: self.since,
            step: self.step,
            steps: self.steps.len(),
            planned: self.planned.clone(),
            routed: self.routed.clone(),
            message: self.state.reason(&self.message),
        }
    }
}

fn notices(snapshot: &Snapshot) -> Vec<String> {
    let Snapshot { rollout, unread, .. } = snapshot;
    let plural = |kind: &Kind| if *kind == Kind::Ingress { "Ingresses".into() } else { format!("{kind}s") };
    let mut notices: Vec<_> =
        unread.iter().map(|(kind, why)| format!("{} are not shown: {why}", plural(kind))).collect();
    if rollout.spec.workload_ref.known_kind().and_then(Kind::history).is_none() {
        notices.push(format!("the pods of a {} are not shown", rollout.spec.workload_ref.kind));
    }
    if ReleaseState::of(rollout) == ReleaseState::Promoting {
        let how = if rollout.status.phase == Phase::Terminating { "deleting" } else { "disabling" };
        notices.push(format!("{how} the Rollout promotes: every pod gets the new revision, with no further step"));
    }
    if let Some(by) = snapshot.stored.annotation(keys::CUT) {
        notices.push(format!("cut by {by}"));
    }
    if rollout.spec.strategy.paused && !rollout.is_releasing() {
        notices.push("paused: the next release will wait until you resume".into());
    }
    notices
}
