//! How many pods each side will have, and which.

use super::snapshot::Snapshot;
use super::{state, step};
use crate::api::kind::Kind;
use crate::api::object::{Labels, Object};
use crate::api::pod::{self, Pod, PodCondition};
use crate::api::rollout::{IntOrPercent, Rollout, Step};
use crate::api::workload;
use crate::preview::Transition;
use crate::routing::Split;
use crate::routing::preview::Revisions;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PodCounts {
    pub(crate) stable: u32,
    pub(crate) canary: u32,
}

fn staying<'a>(snapshot: &'a Snapshot, revision: &'a str) -> impl Iterator<Item = &'a Pod> {
    snapshot.pods_of(revision).filter(|pod| !pod.is_leaving())
}

impl PodCounts {
    /// What our controller runs at a step that gives the canary `canary` of the workload's `total` pods.
    pub(crate) fn of_step(rollout: &Rollout, step: &Step, total: u32, canary: u32) -> PodCounts {
        let needs_stable = rollout.traffic_routing().is_some() && Split::keeps_stable(step);
        match PodCounts::replacing(rollout, total, canary) {
            // It keeps a pod for the traffic that stays on stable.
            PodCounts { stable: 0, .. } if needs_stable && total > 0 => {
                PodCounts { stable: 1, canary: (total - 1).max(1) }
            }
            pods => pods,
        }
    }

    fn replacing(rollout: &Rollout, total: u32, canary: u32) -> PodCounts {
        PodCounts { stable: if rollout.uses_extra_workload() { total } else { total.saturating_sub(canary) }, canary }
    }

    /// Those that exist, Ready or not.
    pub(crate) fn now(snapshot: &Snapshot) -> Option<PodCounts> {
        let is_known = snapshot.workload.is_some() && !snapshot.unread.contains_key(&Kind::Pod);
        let sub = state::current(&snapshot.rollout).filter(|_| is_known)?;
        let count = |revision| pod::count(staying(snapshot, revision));
        Some(PodCounts { stable: count(&sub.stable_revision), canary: count(&sub.pod_template_hash) })
    }

    pub(crate) fn at(snapshot: &Snapshot, goal: Transition) -> Option<PodCounts> {
        let (rollout, now) = (&snapshot.rollout, PodCounts::now(snapshot)?);
        let total = workload::replicas(snapshot.workload.as_ref()?);
        let step = match goal {
            Transition::Cut => return Some(now),
            Transition::Rollback => return Some(PodCounts { stable: total, canary: 0 }),
            Transition::Promotion => return Some(PodCounts { stable: 0, canary: total }),
            Transition::Step(_) if rollout.spec.strategy.canary.is_none() => return None,
            Transition::Step(_) => goal.step(snapshot)?,
        };
        if rollout.controller().kruise_moves_pods() {
            return Some(PodCounts::replacing(rollout, total, stock_canary(rollout, step, total).max(now.canary)));
        }
        let most = if rollout.is_cut() { now.canary } else { total };
        Some(PodCounts::of_step(rollout, step, total, step.canary_pods(total).min(most)))
    }

    /// These pods, all Ready: first those that are sure to stay, then nameless ones with the labels of their template.
    pub(crate) fn listed(self, snapshot: &Snapshot, goal: Transition, revisions: Revisions) -> Vec<Pod> {
        /// More than a cluster runs of one workload, so that a wild `replicas` costs no memory.
        const MOST: usize = 20_000;
        if goal == Transition::Cut {
            return snapshot.pods.clone();
        }
        // The extra Deployment's pods make way for the workload's own.
        let replaced = goal == Transition::Promotion && snapshot.rollout.uses_extra_workload();
        let patch = if replaced { Labels::new() } else { snapshot.rollout.patched_labels() };
        let sides = [
            (revisions.stable, self.stable, snapshot.template_of(revisions.stable), Labels::new()),
            (revisions.canary, self.canary, snapshot.workload.as_ref().map(workload::template), patch),
        ];
        let mut pods = Vec::new();
        for (revision, count, template, patch) in sides {
            let kept = || staying(snapshot, revision).filter(|_| !replaced).cloned();
            let mut unborn = Pod::default();
            unborn.metadata.labels = kept().next().map(|pod| pod.metadata.labels).unwrap_or_else(|| {
                template.unwrap_or_default()["metadata"]["labels"].to_labels().into_iter().chain(patch).collect()
            });
            unborn.metadata.labels.insert(snapshot.rollout.revision_label().into(), revision.into());
            // Which pods a side loses is not ours to say.
            let named = kept().take(if kept().count() > count as usize { 0 } else { usize::MAX });
            pods.extend(named.chain(std::iter::repeat(unborn)).take(MOST.min(count as usize)));
        }
        let ready = PodCondition { r#type: "Ready".into(), status: "True".into(), ..PodCondition::default() };
        pods.iter_mut().for_each(|pod| pod.status.conditions = vec![ready.clone()]);
        pods
    }
}

fn stock_canary(rollout: &Rollout, step: &Step, total: u32) -> u32 {
    let is_percentage = |step: &Step| matches!(step.replicas, Some(IntOrPercent::Text(_)));
    // In a Deployment's partition, any percentage outranks any count.
    let mut passed = rollout.steps().iter().take(state::step_index(rollout).unwrap_or(0));
    let is_outranked = rollout.updates_deployment_in_place() && !is_percentage(step) && passed.any(is_percentage);
    if is_outranked { 0 } else { step::pods(rollout, step, total) }
}
