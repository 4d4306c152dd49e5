//! One release as the console and `get` show it. Its strings are the cluster's: print them through `text::line`.

use jiff::Timestamp;

use super::share::Share;
use super::state::State;
use super::step::StepView;
use super::traffic::Traffic;
use crate::api::object::Labels;
use crate::api::rollout::ObjectRef;
use crate::api::status::Phase;
use crate::release::snapshot::Snapshot;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct View {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) workload: ObjectRef,
    pub(crate) phase: Phase,
    pub(crate) state: State,
    /// When `state` began.
    pub(crate) since: Option<Timestamp>,
    /// The controller's own words; may be empty.
    pub(crate) message: String,
    /// What the operator should know beyond the state: a missing object, one that may not be read.
    pub(crate) notices: Vec<String>,
    /// The images that the release changes; if it changes none, all of them.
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
    /// Our controller is in charge, not the stock one.
    pub(crate) ours: bool,
    /// [`View::of`] leaves this unmeasured; whoever has a reading puts it here.
    pub(crate) traffic: Traffic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Image {
    pub(crate) container: String,
    /// Stable's image, if it is known to differ.
    pub(crate) from: Option<String>,
    pub(crate) to: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Side {
    Canary,
    Stable,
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

impl View {
    pub(crate) fn of(snapshot: &Snapshot) -> View {
        let rollout = &snapshot.rollout;
        let state = State::of(rollout);
        View {
            namespace: rollout.metadata.namespace.clone(),
            name: rollout.metadata.name.clone(),
            workload: rollout.spec.workload_ref.clone(),
            phase: rollout.status.phase,
            state,
            since: state.since(rollout),
            ..View::default()
        }
    }
}
