//! A Rollout and the objects around it, as last seen.

use std::collections::BTreeMap;

use serde_json::Value;

use super::verdict::Verdict;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::pod::Pod;
use crate::api::rollout::Rollout;
use crate::api::workload;

/// What the console shows and the controller decides on. An object that does not exist is left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Snapshot {
    /// As [`Rollout::in_effect`] gives it.
    pub(crate) rollout: Rollout,
    /// The same Rollout as stored, for writing it back.
    pub(crate) stored: Value,
    pub(crate) workload: Option<Value>,
    /// Extra canary Deployments of the workload.
    pub(crate) canary_workloads: Vec<Value>,
    /// The ReplicaSets or ControllerRevisions of the workload and of its extra canary Deployments.
    pub(crate) history: Vec<Value>,
    pub(crate) pods: Vec<Pod>,
    pub(crate) service: Option<Value>,
    pub(crate) canary_service: Option<Value>,
    /// Those that `customNetworkRefs` name, in their order.
    pub(crate) virtual_services: Vec<Value>,
    pub(crate) destination_rules: Vec<Value>,
    /// Kinds that could not be read, and why. Their objects are unknown, not absent. The controller never sees any.
    pub(crate) unread: BTreeMap<Kind, String>,
    /// On the step as it is routed now. Only the controller's runtime sets it, for a release that it measures.
    pub(crate) verdict: Option<Verdict>,
}

impl Snapshot {
    /// The workload and its extra canary Deployments.
    pub(crate) fn workloads(&self) -> impl Iterator<Item = &Value> {
        self.workload.iter().chain(&self.canary_workloads)
    }

    /// The workload's own ReplicaSets or ControllerRevisions.
    pub(crate) fn own_history(&self) -> impl Iterator<Item = &Value> {
        let uid = self.workload.as_ref().map_or("", Value::uid);
        self.history.iter().filter(move |entry| entry.is_owned_by(uid))
    }

    /// The pod template of one of the workload's revisions.
    pub(crate) fn template_of(&self, revision: &str) -> Option<Value> {
        self.own_history().find(|entry| workload::revision(entry) == revision).map(workload::template)
    }

    pub(crate) fn pods_of<'a>(&'a self, revision: &'a str) -> impl Iterator<Item = &'a Pod> {
        let label = self.rollout.revision_label();
        self.pods.iter().filter(move |pod| pod.label(label) == Some(revision))
    }
}
