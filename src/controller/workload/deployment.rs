//! A Deployment, whose ReplicaSets we scale while it is paused.
//!
//! With an extra canary Deployment, that one holds the canary during the steps. To promote, the workload gets a
//! ReplicaSet with the same revision label, so that the canary subset reaches the pods of both.

use serde_json::{Value, json};

use super::{Template, Workload, digest, owned_by};
use crate::api::keys;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::pod::{Pod, count};
use crate::api::status::SubStatus;
use crate::api::workload::{max_surge, replicas, revision, rolling_update_limit, template};
use crate::api::write::Write;
use crate::controller::planner::Budget;
use crate::release::snapshot::Snapshot;
use crate::routing::Side;

/// When a full ReplicaSet has this, the native controller scales all others to zero, whatever traffic they carry.
const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";

pub(super) struct Deployment<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) object: &'a Value,
    pub(super) sub: SubStatus,
    pub(super) promoting: bool,
}

fn scaled(object: &Value, count: u32) -> Write {
    let mut object = object.clone();
    object.set(&["spec", "replicas"], count);
    Write::Replace(object)
}

impl<'a> Deployment<'a> {
    fn replica_set(&self, side: Side) -> Option<&'a Value> {
        self.snapshot.own_history().find(|set| revision(set) == side.revision(&self.sub) && !set.is_deleting())
    }

    fn matching_replica_set(&self) -> Option<&'a Value> {
        let wanted = template(self.object);
        self.snapshot.own_history().find(|set| template(set) == wanted)
    }

    fn extra_name(&self) -> String {
        format!("{}-{}", self.object.name(), self.sub.canary_revision)
    }

    fn extra_deployment(&self) -> Option<&'a Value> {
        self.snapshot.canary_workloads.iter().find(|extra| extra.name() == self.extra_name() && !extra.is_deleting())
    }

    fn new_replica_set(&self, count: u32) -> Value {
        let hash = self.sub.pod_template_hash.as_str();
        let (mut template, mut selector) = (template(self.object), self.object["spec"]["selector"].clone());
        template.set(&["metadata", "labels", keys::POD_TEMPLATE_HASH], hash);
        selector.set(&["matchLabels", keys::POD_TEMPLATE_HASH], hash);
        let name = format!("{}-{hash}", self.object.name());
        let mut set = self.runner(Kind::ReplicaSet, &name, count, selector, template);
        set.set(&["metadata", "ownerReferences"], owned_by(self.object));
        set
    }

    fn new_extra_deployment(&self, count: u32) -> Value {
        let (mut template, mut selector) = (template(self.object), self.object["spec"]["selector"].clone());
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
        let mut extra = self.runner(Kind::Deployment, &self.extra_name(), count, selector, template);
        extra.set(&["metadata", "ownerReferences"], owned_by(&self.snapshot.stored));
        extra
    }

    fn runner(&self, kind: Kind, name: &str, count: u32, selector: Value, template: Value) -> Value {
        let labels = &template["metadata"]["labels"];
        let min_ready = self.object["spec"]["minReadySeconds"].as_u64().unwrap_or(0);
        json!({
            "apiVersion": kind.api_version(), "kind": kind.to_string(),
            "metadata": {"name": name, "namespace": self.object.namespace(), "labels": labels},
            "spec": {"replicas": count, "minReadySeconds": min_ready, "selector": selector, "template": template},
        })
    }

    fn scale_own(&self, side: Side, count: u32) -> Result<Write, String> {
        if let Some(set) = self.replica_set(side) {
            return Ok(scaled(set, count));
        }
        if side == Side::Stable || self.template() != Template::Canary {
            let (name, hash) = (self.object.name(), side.revision(&self.sub));
            return Err(format!(
                "ReplicaSet {name}-{hash} is gone, so its pods cannot be made; apply a template to release, \
                 and keep the Deployment's revisionHistoryLimit above 0"
            ));
        }
        // The native controller would later roll on to an older set of the same template.
        let twin = self.matching_replica_set().filter(|twin| replicas(twin) == 0);
        Ok(twin.map_or_else(|| Write::Create(self.new_replica_set(count)), |twin| Write::Delete(twin.clone())))
    }

    fn scale_extra(&self, count: u32) -> Write {
        match self.extra_deployment() {
            // Even at zero it stays until the end, so that its pods are seen to go.
            Some(extra) => scaled(extra, count),
            None => Write::Create(self.new_extra_deployment(count)),
        }
    }
}

impl<'a> Workload for Deployment<'a> {
    fn template(&self) -> Template {
        let wanted = template(self.object);
        let is_of = |side| self.replica_set(side).is_some_and(|set| template(set) == wanted);
        if is_of(Side::Stable) {
            Template::Stable
        } else if is_of(Side::Canary) || self.template_revision() == self.sub.canary_revision {
            Template::Canary
        } else {
            Template::Another
        }
    }

    fn template_revision(&self) -> String {
        digest(template(self.object))
    }

    fn template_hash(&self) -> String {
        if self.snapshot.rollout.uses_extra_workload() {
            let owned = |extra: &Value| self.snapshot.history.iter().find(|set| set.is_owned_by(extra.uid()));
            return self.extra_deployment().and_then(owned).map(revision).unwrap_or_default().to_owned();
        }
        self.matching_replica_set().map_or_else(|| self.template_revision(), |set| revision(set).to_owned())
    }

    fn wanted(&self, side: Side) -> u32 {
        let extra = if side == Side::Canary { self.extra() } else { 0 };
        self.replica_set(side).map_or(0, replicas).saturating_add(extra)
    }

    fn pods(&self, side: Side) -> Vec<&Pod> {
        let (label, hash) = (keys::POD_TEMPLATE_HASH, side.revision(&self.sub));
        let running = |pod: &&Pod| pod.label(label) == Some(hash) && !pod.is_leaving();
        let in_extra = |pod: &&Pod| pod.label(keys::CANARY_DEPLOYMENT).is_some();
        let (extra, own): (Vec<&Pod>, Vec<&Pod>) = self.snapshot.pods.iter().filter(running).partition(in_extra);
        // A ReplicaSet removes its unready pods first.
        let staying = |mut pods: Vec<&'a Pod>, wanted: u32| {
            pods.sort_by_key(|pod| (!pod.is_ready(), pod.ready_since()));
            pods.into_iter().take(wanted as usize)
        };
        staying(own, self.replica_set(side).map_or(0, replicas)).chain(staying(extra, self.extra())).collect()
    }

    fn spare(&self, side: Side) -> u32 {
        // The workload's own set shrinks before the extra Deployment does.
        let own = self.replica_set(side).map_or(0, replicas);
        let is_next = |pod: &&Pod| pod.label(keys::CANARY_DEPLOYMENT).is_some() == (own == 0);
        let ready = count(self.pods(side).into_iter().filter(is_next).filter(|pod| pod.is_ready()));
        (if own > 0 { own } else { self.wanted(side) }).saturating_sub(ready)
    }

    fn budget(&self) -> Budget {
        let (total, surge) = (replicas(self.object), max_surge(self.object));
        let unavailable = rolling_update_limit(self.object, "maxUnavailable");
        // Unlike every other percentage, this one rounds down.
        let rounded_down = unavailable.percent().map(|percent| total.saturating_mul(percent) / 100);
        let unavailable = rounded_down.unwrap_or_else(|| unavailable.of(total)).max(u32::from(surge == 0));
        let beside = match self.snapshot.rollout.uses_extra_workload() {
            true if !self.promoting && self.replica_set(Side::Canary).is_none_or(|set| replicas(set) == 0) => total,
            _ => self.extra(),
        };
        Budget {
            most: total.saturating_add(surge).saturating_add(beside),
            least_ready: total.saturating_sub(unavailable),
            grows_first: true,
        }
    }

    fn extra(&self) -> u32 {
        self.extra_deployment().map_or(0, replicas)
    }

    fn scale(&self, side: Side, count: u32) -> Result<Write, String> {
        let has_own = self.replica_set(side).is_some_and(|set| replicas(set) > 0);
        let in_extra = self.extra() > 0 || self.snapshot.rollout.uses_extra_workload();
        match side {
            Side::Stable => self.scale_own(side, count),
            Side::Canary if in_extra && !has_own && !self.promoting => Ok(self.scale_extra(count)),
            Side::Canary => self.scale_own(side, count.saturating_sub(self.extra())),
        }
    }

    fn tend(&self) -> Option<Write> {
        let armed = |set: &&Value| set.annotation(DESIRED_REPLICAS).is_some();
        let mut set = [Side::Stable, Side::Canary].into_iter().filter_map(|s| self.replica_set(s)).find(armed)?.clone();
        set.annotate(DESIRED_REPLICAS, None);
        Some(Write::Replace(set))
    }

    fn remove_stray(&self) -> Option<Write> {
        let is_stray = |set: &&Value| {
            replicas(set) > 0
                && revision(set) != self.sub.stable_revision
                && revision(set) != self.sub.pod_template_hash
        };
        let mut extras = self.snapshot.canary_workloads.iter().filter(|extra| !extra.is_deleting());
        // Were it the only active set, the native controller would scale it up again.
        let has_sides = self.wanted(Side::Stable) > 0 || self.wanted(Side::Canary) > 0;
        (self.snapshot.own_history().find(is_stray).filter(|_| has_sides).map(|set| scaled(set, 0)))
            .or_else(|| extras.find(|extra| extra.name() != self.extra_name()).cloned().map(Write::Delete))
    }
}
