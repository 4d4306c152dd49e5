//! A release as the checks read it: its rules parsed once, and what is unknown told from what does not exist.

use serde_json::Value;

use super::located_rule::{LocatedRule, OmittedRules, OmittedRulesByObject};
use crate::api::{ControllerKind, Kind, Labels, Object, Progress, Rollout, StepState, workload};
use crate::problem::ObjectName;
use crate::release::{Routes, Snapshot, sources, state};
use crate::routing::RouteTarget;

pub(crate) struct CheckContext<'a> {
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) rollout: &'a Rollout,
    pub(crate) controller: ControllerKind,
    /// For files, what the excerpts in the snapshot leave out. `None` for a cluster.
    files: Option<&'a OmittedRulesByObject<'a>>,
    /// `None` unless Istio routes the release.
    pub(crate) target: Option<RouteTarget>,
    /// The rules of the VirtualServices that the Rollout names.
    pub(crate) own_rules: Vec<LocatedRule<'a>>,
    /// Those of the others that have to do with its Service.
    pub(super) other_rules: Vec<LocatedRule<'a>>,
}

impl<'a> CheckContext<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, files: Option<&'a OmittedRulesByObject<'a>>) -> CheckContext<'a> {
        let rollout = &snapshot.rollout;
        let mut target = Routes::of(rollout).target(&snapshot.virtual_services).ok();
        if !rollout.controller().kruise_writes_routes() {
            target = target.map(|target| snapshot.with_extra_subsets(target));
        }
        let (mut own_rules, mut other_rules) = (Vec::new(), Vec::new());
        if let Some(target) = &target {
            let rules = |object| LocatedRule::all(object, target, omitted_from(files, object));
            own_rules.extend(snapshot.virtual_services.iter().flat_map(rules));
            other_rules.extend(snapshot.neighbours_of_kind(Kind::VirtualService).flat_map(rules));
        }
        CheckContext { snapshot, rollout, controller: rollout.controller(), files, target, own_rules, other_rules }
    }

    /// `None` if the VirtualService is whole.
    pub(super) fn omitted_from(&self, object: &'a Value) -> Option<&'a OmittedRules> {
        omitted_from(self.files, object)
    }

    pub(crate) fn workload_name(&self) -> ObjectName {
        self.rollout.spec.workload_ref.object_name()
    }

    /// Whether an object of this kind that is not in the snapshot does not exist.
    pub(super) fn knows(&self, kind: Kind) -> bool {
        self.files.is_none() && !self.snapshot.unread.contains_key(&kind)
    }

    /// Whether every object of this kind that the Rollout names is at hand.
    pub(crate) fn has_all(&self, kind: Kind) -> bool {
        self.snapshot.missing().iter().all(|(missing, _)| *missing != kind)
    }

    pub(super) fn all_rules(&self) -> impl Iterator<Item = &LocatedRule<'a>> {
        self.own_rules.iter().chain(&self.other_rules)
    }

    /// The rules whose requests the release divides.
    pub(super) fn released_rules(&self) -> impl Iterator<Item = &LocatedRule<'a>> {
        self.own_rules.iter().filter(|rule| rule.is_released())
    }

    /// Whether the controller says that the step is routed, so that a difference is not just work to come.
    pub(super) fn is_step_routed(&self) -> bool {
        let rollout = self.rollout;
        state::current(rollout).is_some_and(|sub| sub.current_step_state == StepState::StepPaused)
            && matches!(rollout.status.progress(), Some(Progress::InRolling | Progress::Paused))
            && rollout.status.observed_generation >= rollout.metadata.generation
            && !state::awaits_start(rollout)
            && self.has_all(Kind::VirtualService)
    }

    pub(crate) fn has_weighted_step(&self) -> bool {
        self.rollout.steps().iter().any(|step| step.weight().is_some_and(|weight| weight < 100))
    }

    pub(crate) fn has_match_step(&self) -> bool {
        sources::has_match_step(self.rollout)
    }

    /// The labels that the workload gives new pods.
    pub(super) fn new_labels(&self) -> Option<Labels> {
        Some(workload::template(self.snapshot.workload.as_ref()?)["metadata"]["labels"].to_labels())
    }

    /// The same while they are the canary, when an extra Deployment may add some.
    pub(crate) fn canary_labels(&self) -> Option<Labels> {
        Some(self.new_labels()?.into_iter().chain(self.rollout.patched_labels()).collect())
    }

    /// In words, the entry of a selector that a template's labels fail. Those that pods gain later are not judged.
    pub(super) fn unmet_selector(&self, selector: &Labels, labels: &Labels) -> Option<String> {
        let is_gained = |key: &str| {
            let domain = key.split_once('/').map_or("", |(domain, _)| domain);
            key == self.rollout.revision_label()
                || (domain != "app.kubernetes.io" && ["kubernetes.io", "istio.io"].iter().any(|d| domain.ends_with(d)))
        };
        let (key, value) = selector.iter().find(|(key, value)| labels.get(*key) != Some(value) && !is_gained(key))?;
        Some(match labels.get(key) {
            Some(own) => format!("selects {key}={value}, but new pods have {key}={own}"),
            None => format!("selects {key}={value}, but new pods have no label {key}"),
        })
    }
}

fn omitted_from<'a>(files: Option<&'a OmittedRulesByObject<'a>>, object: &'a Value) -> Option<&'a OmittedRules> {
    files?.get(&(object.namespace(), object.name()))
}
