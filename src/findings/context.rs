//! A release as the checks read it: its rules parsed once, and what is known apart from what is absent.

use serde_json::Value;

use super::excerpt::{Rest, Rests};
use crate::api::controller_kind::ControllerKind;
use crate::api::kind::Kind;
use crate::api::object::{Labels, Object};
use crate::api::rollout::Rollout;
use crate::api::workload;
use crate::problem::ObjectName;
use crate::release::routes::Routes;
use crate::release::snapshot::Snapshot;
use crate::routing::excerpt::ListPosition;
use crate::routing::read::{self, Destination, Rule};
use crate::routing::{RouteTarget, service_named};

pub(crate) struct CheckContext<'a> {
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) rollout: &'a Rollout,
    pub(crate) controller: ControllerKind,
    /// For files, what their VirtualServices hold beyond the excerpts in the snapshot. `None` for a cluster, where what
    /// is not there does not exist.
    files: Option<&'a Rests<'a>>,
    /// `None` unless Istio routes the release.
    pub(crate) target: Option<RouteTarget>,
    /// The rules of the VirtualServices that the Rollout names.
    pub(crate) own: Vec<LocatedRule<'a>>,
    /// Those of the others that have to do with its Service.
    pub(crate) foreign: Vec<LocatedRule<'a>>,
}

/// A rule, and where it is.
pub(crate) struct LocatedRule<'a> {
    pub(crate) object: &'a Value,
    pub(crate) json: &'a Value,
    pub(crate) rule: Rule,
}

impl LocatedRule<'_> {
    pub(crate) fn place(&self) -> ListPosition {
        (self.rule.protocol, self.rule.index)
    }

    pub(crate) fn position(&self) -> String {
        let name = self.rule.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        format!("{}[{}]{name}", self.rule.protocol, self.rule.index)
    }

    /// The destinations that get requests.
    pub(crate) fn used(&self) -> impl Iterator<Item = &Destination> {
        self.rule.destinations.iter().filter(|to| to.share > 0.0 && !self.rule.unreachable)
    }

    /// Whether a host, written in this rule, is the release's Service.
    pub(crate) fn leads_to(&self, host: &str, target: &RouteTarget) -> bool {
        is_service(self.object, host, target)
    }

    pub(crate) fn is_released(&self) -> bool {
        self.rule.destinations.iter().any(|to| to.side.is_some())
    }

    /// The mirrors that copy requests to the release's pods.
    pub(crate) fn mirrors_to(&self, target: &RouteTarget) -> bool {
        let lone = (&self.json["mirror"], &self.json["mirrorPercentage"]);
        let listed = self.json["mirrors"].items().iter().map(|mirror| (&mirror["destination"], &mirror["percentage"]));
        listed.chain([lone]).any(|(to, percentage)| {
            let host = to["host"].text();
            (self.leads_to(host, target) || host == target.canary_service())
                && (percentage.is_null() || percentage["value"].as_f64().is_some_and(|value| value > 0.0))
        })
    }

    /// The conditions in `retryOn` under which a reply that the application gave is tried again.
    pub(crate) fn retried_errors(&self) -> Vec<&str> {
        let retries = &self.json["retries"];
        let is_reply =
            |on: &&str| on.starts_with('5') || ["gateway-error", "internal", "deadline-exceeded"].contains(on);
        let tries = retries["attempts"].as_u64().is_some_and(|attempts| attempts > 0);
        retries["retryOn"].text().split(',').filter(|_| tries).filter(is_reply).collect()
    }
}

/// Whether a host, written in `object`, is the release's Service.
pub(crate) fn is_service(object: &Value, host: &str, target: &RouteTarget) -> bool {
    let namespace = Some(object.namespace()).filter(|own| !own.is_empty()).unwrap_or(&target.namespace);
    service_named(host, namespace) == Some((&target.namespace, &target.service))
}

/// The rules of a VirtualService, numbered as in the whole if it is an excerpt.
pub(crate) fn placed<'a>(object: &'a Value, target: &RouteTarget, rest: Option<&Rest>) -> Vec<LocatedRule<'a>> {
    let place = |mut rule: Rule| {
        let json = &object["spec"][rule.protocol][rule.index];
        rule.index = rest.and_then(|rest| rest.places.in_whole(rule.protocol, rule.index)).unwrap_or(rule.index);
        LocatedRule { object, json, rule }
    };
    read::rules(object, target).into_iter().map(place).collect()
}

impl<'a> CheckContext<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, files: Option<&'a Rests<'a>>) -> CheckContext<'a> {
        let rollout = &snapshot.rollout;
        let target = Routes::of(rollout).target(&snapshot.virtual_services).ok();
        let mut scene = CheckContext {
            snapshot,
            rollout,
            controller: rollout.controller(),
            files,
            target,
            own: Vec::new(),
            foreign: Vec::new(),
        };
        if let Some(target) = &scene.target {
            let rules = |object| placed(object, target, scene.rest_of(object));
            let own = snapshot.virtual_services.iter().flat_map(rules).collect();
            (scene.own, scene.foreign) = (own, scene.neighbours(Kind::VirtualService).flat_map(rules).collect());
        }
        scene
    }

    /// `None` if the VirtualService is whole.
    pub(crate) fn rest_of(&self, object: &'a Value) -> Option<&'a Rest> {
        self.files?.get(&(object.namespace(), object.name()))
    }

    pub(crate) fn rollout_name(&self) -> ObjectName {
        self.rollout.object_name()
    }

    pub(crate) fn workload_name(&self) -> ObjectName {
        self.rollout.spec.workload_ref.object_name()
    }

    /// Whether an object of this kind that is not in the snapshot does not exist.
    pub(crate) fn knows(&self, kind: Kind) -> bool {
        self.files.is_none() && !self.snapshot.unread.contains_key(&kind)
    }

    /// Whether every object of this kind that the Rollout names is at hand.
    pub(crate) fn has_all(&self, kind: Kind) -> bool {
        self.snapshot.lacking().iter().all(|(lacking, _)| *lacking != kind)
    }

    pub(crate) fn neighbours(&self, kind: Kind) -> impl Iterator<Item = &'a Value> + use<'a> {
        let all = self.snapshot.neighbours.iter().flatten().map(AsRef::as_ref);
        all.filter(move |object: &&Value| object.kind() == Some(kind))
    }

    /// Whether every DestinationRule that could define the Service's subsets has been seen.
    pub(crate) fn knows_subsets(&self, any_seen: bool) -> bool {
        self.snapshot.neighbours.is_some()
            && (self.knows(Kind::DestinationRule) || (any_seen && self.has_all(Kind::DestinationRule)))
    }

    pub(crate) fn released(&self) -> impl Iterator<Item = &LocatedRule<'a>> {
        self.own.iter().filter(|placed| placed.is_released())
    }

    pub(crate) fn has_weighted_step(&self) -> bool {
        self.rollout.steps().iter().any(|step| step.weight().is_some_and(|weight| weight < 100))
    }

    pub(crate) fn has_match_step(&self) -> bool {
        self.rollout.steps().iter().any(|step| !step.matches.is_empty())
    }

    /// The labels that the workload gives new pods.
    pub(crate) fn new_labels(&self) -> Option<Labels> {
        Some(workload::template(self.snapshot.workload.as_ref()?)["metadata"]["labels"].to_labels())
    }

    /// The same while they are the canary, when an extra Deployment may add some.
    pub(crate) fn canary_labels(&self) -> Option<Labels> {
        self.rollout.strategy()?;
        Some(self.new_labels()?.into_iter().chain(self.rollout.patched_labels()).collect())
    }

    /// In words, the entry of a selector that a template's labels fail. Those that pods gain later are not judged.
    pub(crate) fn unmet(&self, selector: &Labels, labels: &Labels) -> Option<String> {
        let is_gained = |key: &str| {
            let domain = key.split_once('/').map_or("", |(domain, _)| domain);
            key == self.rollout.revision_label()
                || (domain != "app.kubernetes.io" && ["kubernetes.io", "istio.io"].iter().any(|d| domain.ends_with(d)))
        };
        let (key, value) = selector.iter().find(|(key, value)| labels.get(*key) != Some(value) && !is_gained(key))?;
        let has = labels.get(key).map_or_else(|| format!("no label {key}"), |own| format!("{key}={own}"));
        Some(format!("selects {key}={value}, but new pods have {has}"))
    }
}
