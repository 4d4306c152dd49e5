//! A Deployment, whose ReplicaSets we scale while it is paused.
//!
//! With an extra canary Deployment, that one holds the canary during the steps. To promote, the workload gets a
//! ReplicaSet with the same revision label, so that the canary subset reaches the pods of both.

use serde_json::{Value, json};

use super::interface::{TemplateMatch, Workload};
use crate::api::{
    Kind, Object, Pod, Side, SubStatus, Write, count, keys, max_surge, replicas, revision, rolling_update_limit,
    set_owner, short_name, template, with_field,
};
use crate::controller::planner::PodBudget;
use crate::problem::{Problem, ProblemId};
use crate::release::Snapshot;

/// When a full ReplicaSet has this, the native controller scales all others to zero, whatever traffic they carry.
const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";

pub(super) struct Deployment<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) object: &'a Value,
    pub(super) sub: SubStatus,
    pub(super) promoting: bool,
}

fn scaled(object: &Value, count: u32) -> Write {
    Write::Replace(with_field(object, &["spec", "replicas"], count))
}

fn is_extra(pod: &Pod) -> bool {
    pod.label(keys::CANARY_DEPLOYMENT).is_some()
}

/// The pods that a ReplicaSet keeps. It removes its unready ones first.
fn staying(mut pods: Vec<&Pod>, replicas: u32) -> Vec<&Pod> {
    pods.sort_by_key(|pod| (!pod.is_ready(), pod.ready_since()));
    pods.truncate(replicas as usize);
    pods
}

impl<'a> Deployment<'a> {
    fn replica_set(&self, side: Side) -> Option<&'a Value> {
        self.snapshot.own_history().find(|set| revision(set) == self.sub.revision(side) && !set.is_deleting())
    }

    fn matching_replica_set(&self) -> Option<&'a Value> {
        let wanted = template(self.object);
        self.snapshot.own_history().find(|set| template(set) == wanted)
    }

    /// The replicas of the side's ReplicaSet, without those of an extra Deployment.
    fn own_replicas(&self, side: Side) -> u32 {
        self.replica_set(side).map_or(0, replicas)
    }

    fn extra_name(&self) -> String {
        format!("{}-{}", self.object.name(), self.sub.canary_revision)
    }

    fn extra_deployment(&self) -> Option<&'a Value> {
        self.snapshot.canary_workloads.iter().find(|extra| extra.name() == self.extra_name() && !extra.is_deleting())
    }

    fn new_replica_set(&self, count: u32) -> Value {
        let hash = self.sub.pod_template_hash.as_str();
        let mut template = template(self.object);
        let mut selector = self.object["spec"]["selector"].clone();
        template.set(&["metadata", "labels", keys::POD_TEMPLATE_HASH], hash);
        selector.set(&["matchLabels", keys::POD_TEMPLATE_HASH], hash);
        let name = format!("{}-{hash}", self.object.name());
        let mut set = self.manifest(Kind::ReplicaSet, &name, count, selector, template);
        set_owner(&mut set, self.object);
        set
    }

    fn new_extra_deployment(&self, count: u32) -> Value {
        let mut template = template(self.object);
        let mut selector = self.object["spec"]["selector"].clone();
        let strategy = self.snapshot.rollout.strategy();
        let mut patch = strategy.and_then(|s| s.patch_pod_template_metadata.clone()).unwrap_or_default();
        // This label gives its pods a selector and a revision of their own.
        patch.labels.insert(keys::CANARY_DEPLOYMENT.to_owned(), self.object.name().to_owned());
        for (key, value) in &patch.labels {
            template.set(&["metadata", "labels", key], value.as_str());
            selector.set(&["matchLabels", key], value.as_str());
        }
        for (key, value) in &patch.annotations {
            template.annotate(key, Some(value));
        }
        if let Some(Value::Array(expressions)) = selector.get_mut("matchExpressions") {
            expressions.retain(|expression| !patch.labels.contains_key(expression["key"].text()));
        }
        let mut extra = self.manifest(Kind::Deployment, &self.extra_name(), count, selector, template);
        // With the Rollout as its owner, a foreground deletion would take its pods away while they have traffic.
        set_owner(&mut extra, self.object);
        extra
    }

    fn manifest(&self, kind: Kind, name: &str, count: u32, selector: Value, template: Value) -> Value {
        let labels = &template["metadata"]["labels"];
        let min_ready = self.object["spec"]["minReadySeconds"].as_u64().unwrap_or(0);
        json!({
            "apiVersion": kind.api_version(), "kind": kind.to_string(),
            "metadata": {"name": name, "namespace": self.object.namespace(), "labels": labels},
            "spec": {"replicas": count, "minReadySeconds": min_ready, "selector": selector, "template": template},
        })
    }

    fn lost_replica_set(&self, side: Side) -> Problem {
        let (name, hash) = (self.object.name(), self.sub.revision(side));
        let cause = format!("its ReplicaSet {name}-{hash} is gone, so the pods of that revision cannot be made");
        Problem::new(ProblemId::StuckStep, self.object, cause, "apply a template to release, or go on to the last step")
    }

    fn scale_own(&self, side: Side, count: u32) -> Result<Write, Problem> {
        if let Some(set) = self.replica_set(side) {
            return Ok(scaled(set, count));
        }
        if side == Side::Stable || self.template_match() != TemplateMatch::Canary {
            return Err(self.lost_replica_set(side));
        }
        match self.matching_replica_set() {
            // The native controller would later roll on to an older set of the same template.
            Some(older) if replicas(older) == 0 => Ok(Write::Delete(older.clone())),
            _ => Ok(Write::Create(self.new_replica_set(count))),
        }
    }

    fn scale_extra(&self, count: u32) -> Write {
        match self.extra_deployment() {
            // Even at zero it stays until the end, so that its pods are seen to go.
            Some(extra) => scaled(extra, count),
            None => Write::Create(self.new_extra_deployment(count)),
        }
    }
}

impl Workload for Deployment<'_> {
    fn template_match(&self) -> TemplateMatch {
        let wanted = template(self.object);
        let is_of = |side| self.replica_set(side).is_some_and(|set| template(set) == wanted);
        if is_of(Side::Stable) {
            TemplateMatch::Stable
        } else if is_of(Side::Canary) || self.template_revision() == self.sub.canary_revision {
            TemplateMatch::Canary
        } else {
            TemplateMatch::Neither
        }
    }

    fn template_revision(&self) -> String {
        short_name(template(self.object))
    }

    fn template_hash(&self) -> String {
        if self.snapshot.rollout.uses_extra_workload() {
            let Some(extra) = self.extra_deployment() else { return String::new() };
            let set = self.snapshot.history.iter().find(|set| set.is_owned_by(extra.uid()));
            return set.map(revision).unwrap_or_default().to_owned();
        }
        match self.matching_replica_set() {
            Some(set) => revision(set).to_owned(),
            None => self.template_revision(),
        }
    }

    fn wanted(&self, side: Side) -> u32 {
        let extra = if side == Side::Canary { self.extra_replicas() } else { 0 };
        self.own_replicas(side).saturating_add(extra)
    }

    fn pods(&self, side: Side) -> Vec<&Pod> {
        let hash = self.sub.revision(side);
        let (extra, own) = self.snapshot.pods_of(hash).filter(|pod| !pod.is_leaving()).partition(|pod| is_extra(pod));
        [staying(own, self.own_replicas(side)), staying(extra, self.extra_replicas())].concat()
    }

    fn spare(&self, side: Side) -> u32 {
        // The workload's own set shrinks before the extra Deployment does.
        let own = self.own_replicas(side);
        let (wanted, in_extra) = if own > 0 { (own, false) } else { (self.wanted(side), true) };
        let ready = self.pods(side).into_iter().filter(|pod| pod.is_ready() && is_extra(pod) == in_extra);
        wanted.saturating_sub(count(ready))
    }

    fn budget(&self) -> PodBudget {
        let (total, surge) = (replicas(self.object), max_surge(self.object));
        let limit = rolling_update_limit(self.object, "maxUnavailable");
        let unavailable = match limit.percent() {
            // Unlike every other percentage, this one rounds down.
            Some(percent) => total.saturating_mul(percent) / 100,
            None => limit.of(total),
        };
        // With neither surge nor unavailability, no pod could ever move.
        let unavailable = if surge == 0 { unavailable.max(1) } else { unavailable };
        let extra_may_grow =
            self.snapshot.rollout.uses_extra_workload() && !self.promoting && self.own_replicas(Side::Canary) == 0;
        let beside = if extra_may_grow { total } else { self.extra_replicas() };
        PodBudget {
            max_pods: total.saturating_add(surge).saturating_add(beside),
            min_ready: total.saturating_sub(unavailable),
            grows_first: true,
        }
    }

    fn extra_replicas(&self) -> u32 {
        self.extra_deployment().map_or(0, replicas)
    }

    fn why_no_stable_pods(&self) -> Option<Problem> {
        self.replica_set(Side::Stable).is_none().then(|| self.lost_replica_set(Side::Stable))
    }

    fn scale(&self, side: Side, count: u32) -> Result<Write, Problem> {
        let has_own = self.own_replicas(side) > 0;
        let in_extra = self.extra_replicas() > 0 || self.snapshot.rollout.uses_extra_workload();
        match side {
            Side::Stable => self.scale_own(side, count),
            Side::Canary if in_extra && !has_own && !self.promoting => Ok(self.scale_extra(count)),
            Side::Canary if !has_own && count < self.extra_replicas() => Ok(self.scale_extra(count)),
            Side::Canary => self.scale_own(side, count.saturating_sub(self.extra_replicas())),
        }
    }

    fn repair(&self) -> Option<Write> {
        // The first version gave it the Rollout as its owner.
        if let Some(extra) = self.extra_deployment().filter(|extra| extra.is_owned_by(self.snapshot.stored.uid())) {
            let mut extra = extra.clone();
            set_owner(&mut extra, self.object);
            return Some(Write::Replace(extra));
        }
        let mut sets = Side::BOTH.into_iter().filter_map(|side| self.replica_set(side));
        let mut set = sets.find(|set| set.annotation(DESIRED_REPLICAS).is_some())?.clone();
        set.annotate(DESIRED_REPLICAS, None);
        Some(Write::Replace(set))
    }

    fn remove_other_revisions(&self) -> Option<Write> {
        let sides = [self.sub.stable_revision.as_str(), &self.sub.pod_template_hash];
        let other = self.snapshot.own_history().find(|set| replicas(set) > 0 && !sides.contains(&revision(set)));
        // Were it the only active set, the native controller would scale it up again.
        if let Some(set) = other
            && (self.wanted(Side::Stable) > 0 || self.wanted(Side::Canary) > 0)
        {
            return Some(scaled(set, 0));
        }
        let mut extras = self.snapshot.canary_workloads.iter();
        let other = extras.find(|extra| !extra.is_deleting() && extra.name() != self.extra_name())?;
        Some(Write::Delete(other.clone()))
    }
}
