//! One release as the console and `get` show it. Its strings are the cluster's: print them through `text::line`.

use std::sync::Arc;

use jiff::Timestamp;

use super::pods::{self, PodView};
use super::reading::Reading;
use super::row::Row;
use super::rules::{self, RuleView};
use super::sides::SideView;
use super::steps::{self, StepView};
use crate::analysis::{Grade, Traffic, Verdict};
use crate::api::{ControllerKind, Image, Kind, Labels, Object, ObjectRef, Phase, Side, keys, workload};
use crate::findings::Findings;
use crate::history::{OperatorAction, TimelineEntry};
use crate::kruise::gate;
use crate::problem::Problem;
use crate::release::{ReleaseState, Responder, Routes, Snapshot, attribution};
use crate::text;

#[derive(Clone, Debug, Default, PartialEq, derive_more::Deref, derive_more::DerefMut)]
pub(crate) struct ReleaseView {
    /// Its line of the list.
    #[deref]
    #[deref_mut]
    pub(crate) row: Row,
    pub(crate) workload: ObjectRef,
    /// The strategy is blue-green, not canary.
    pub(crate) blue_green: bool,

    pub(crate) responder: Responder,
    /// The controller's own words; may be empty.
    pub(crate) message: String,
    /// What the operator should know beyond the state: a cut, an object that may not be read.
    pub(crate) notices: Vec<String>,
    /// The last write of this release for which someone gave a reason.
    pub(crate) last_reason: Option<TimelineEntry>,
    /// The images that the release changes; if it changes none, the main container's.
    pub(crate) images: Vec<Image>,

    pub(crate) steps: Vec<StepView>,

    /// Every pod, unless a release is under way.
    pub(crate) stable: SideView,
    /// Present while a release is under way.
    pub(crate) canary: Option<SideView>,
    /// Every rule of every VirtualService named, in order.
    pub(crate) rules: Vec<RuleView>,
    /// Canary first, then by name.
    pub(crate) pods: Vec<PodView>,
    /// `additionalParams`; `None` where nothing could hold them.
    pub(crate) params: Option<Labels>,
    /// [`ReleaseView::findings`] gives them with those of the traffic.
    pub(crate) findings: Findings,

    /// [`ReleaseView::of`] leaves this unmeasured; whoever has a reading puts it here.
    pub(crate) traffic: Traffic,
    /// Likewise, the console's list's own reading.
    pub(crate) listed_traffic: Option<Arc<Traffic>>,
}

impl ReleaseView {
    pub(crate) fn of(snapshot: &Snapshot) -> ReleaseView {
        let rollout = &snapshot.rollout;

        let replicas = snapshot.workload.as_ref().map(workload::replicas);
        let routes = Routes::of(rollout);
        let stable = SideView::of(snapshot, &routes, Side::Stable);
        let mut routed = routes.share_in(snapshot);
        if routed.percent.is_some()
            && !rollout.is_unpinned()
            && let Some(name) = &stable.subset
            && let pods @ 1.. = stable.canary_pods_selected(snapshot)
        {
            routed = routed.noting(format!("and more: {name} also selects {}", text::count(pods, "canary pod")));
        }
        let [stable_template, canary_template] = snapshot.templates().map(Option::unwrap_or_default);
        ReleaseView {
            row: Row { routed, ..Row::of(rollout, replicas) },
            workload: rollout.spec.workload_ref.clone(),
            blue_green: rollout.spec.strategy.blue_green.is_some(),

            responder: Responder::of(rollout),
            message: rollout.status.message.clone(),
            notices: notices(snapshot),
            last_reason: OperatorAction::last_with_reason(snapshot).map(|action| action.entry),
            images: Image::changed(&stable_template, &canary_template),

            steps: steps::all(snapshot),

            stable,
            canary: rollout.is_releasing().then(|| SideView::of(snapshot, &routes, Side::Canary)),
            rules: rules::all(snapshot, &routes),
            pods: pods::all(snapshot),
            params: (rollout.traffic_routing().is_some() || rollout.has_params_in_annotation())
                .then(|| rollout.additional_params()),
            findings: Findings::of(snapshot),

            traffic: Traffic::default(),
            listed_traffic: None,
        }
    }

    /// `None` unless a release is under way.
    pub(crate) fn reading(&self, now: Timestamp) -> Option<Reading> {
        let rollout = self.releasing.as_deref()?;
        let own = Reading::of(rollout, &self.traffic, now);
        // The list has been counting for longer, so what it found stands until our own counts have caught up.
        let listed = self.listed_traffic.as_ref().map(|traffic| Reading::of(rollout, traffic, now));
        let has_more = |listed: &Reading| listed.verdict.counts.canary.requests > own.verdict.counts.canary.requests;
        match listed {
            Some(listed)
                if listed.verdict.grade == Grade::Failing
                    && own.verdict.grade != Grade::Failing
                    && has_more(&listed) =>
            {
                Some(Reading { verdict: listed.verdict, ..own })
            }
            _ => Some(own),
        }
    }

    pub(crate) fn verdict(&self, now: Timestamp) -> Option<Verdict> {
        self.reading(now).map(|reading| reading.verdict)
    }

    /// The controller in charge, which is taken to be ours until one has written a status.
    pub(crate) fn controller(&self) -> ControllerKind {
        self.controller.unwrap_or_default()
    }

    /// The worst first.
    pub(crate) fn findings(&self, now: Timestamp) -> Vec<Problem> {
        self.findings.with(&self.traffic, self.verdict(now).as_ref())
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
    if let Some(batch_move) = gate::refused_move(snapshot) {
        notices.push(format!("Kruise waits at the gate to {batch_move}"));
    }
    if let Some(by) = snapshot.cut_object().annotation(keys::CUT) {
        let at = attribution::cut_at(rollout).map(|at| format!(", at {} UTC", at.strftime("%T"))).unwrap_or_default();
        notices.push(format!("cut by {by}{at}"));
    }
    if rollout.spec.strategy.paused && !rollout.is_releasing() {
        notices.push("paused: the next release will wait until you resume".into());
    }
    notices
}
