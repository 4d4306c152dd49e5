//! Checks the controller's guarantees at every stored version.
//!
//! It shares no code with the controller, and never reads the Rollout's status. It works out what is allowed from the
//! spec, the clock, and what the simulation says was done.
//!
//! | File | Job |
//! |---|---|
//! | `facts` | What it reads of the cluster |
//! | `steps` | What a step gives |
//! | `canary`, `model` | How far the release may have come, and whether it is paused or cut |
//! | `capacity` | The rules for enough pods; the other rules are here |

mod canary;
mod capacity;
mod facts;
pub(crate) mod model;
mod steps;

use std::collections::VecDeque;

use jiff::Timestamp;
use serde_json::Value;

use self::canary::CutState;
use self::capacity::UsualLoads;
use self::facts::{Facts, Portion};
use self::model::{Intervention, ReleaseModel};
use super::app::{App, GRACE, NAMESPACE};
use super::proxy::{self, Proxy};
use super::violation::{Rule, Violation};
use crate::sim::SimCluster;

/// Repairing the routes takes two writes, a grace period apart.
const REPAIR_SECONDS: i64 = 2 * GRACE + 1;

/// Who made a write.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Writer {
    Controller,
    Kubernetes,
}

#[derive(Default)]
pub(super) struct Judge {
    facts: Facts,
    before: Facts,
    model: ReleaseModel,
    /// Someone else has done harm, and the controller has not yet got the routes back in hand.
    is_excused: bool,
    last_harm: Timestamp,
    /// Loads and pod counts have not been the controller's choice alone in this release.
    is_disturbed: bool,
    usual_loads: UsualLoads,
    /// Something was done in the middle of a move, so the next may start from any state until the controller rests.
    is_interrupted: bool,
    /// The rules that some proxy may still follow, each with the time when it was replaced.
    routes: VecDeque<(Vec<Value>, Option<Timestamp>)>,
    /// One that is later than those.
    pub(super) proxy: Proxy,
    /// Its routes are from before someone else did harm, or from then.
    is_proxy_excused: bool,
    routes_checked_at: u64,
    was_losing: bool,
}

impl Judge {
    /// Someone else is about to do what can lose requests, or send them to the wrong pods.
    pub(super) fn excuse(&mut self, cluster: &SimCluster) {
        self.is_excused = true;
        self.last_harm = cluster.now();
        self.disturb();
    }

    pub(super) fn disturb(&mut self) {
        self.is_disturbed = true;
    }

    pub(super) fn is_releasing(&self) -> bool {
        self.model.is_releasing()
    }

    /// Call it just before the write that makes the intervention, and [`Judge::observe`] just after.
    pub(super) fn record(&mut self, intervention: Intervention, cluster: &SimCluster, app: &App) {
        self.observe(cluster, app);
        if intervention == Intervention::Approve && self.model.is_responsive(&self.facts) {
            self.usual_loads = UsualLoads::default();
        }
        self.is_interrupted |= !self.model.is_at_rest;
        self.usual_loads.include_present(&self.model, &self.facts);
        self.model.record(intervention, &self.facts);
    }

    /// Takes in the present state without judging it.
    pub(super) fn observe(&mut self, cluster: &SimCluster, app: &App) {
        let facts = self.facts.updated(cluster, app);
        self.before = std::mem::replace(&mut self.facts, facts);
        if self.facts.version != self.before.version {
            self.proxy.follow(cluster, app.lateness);
        }
        self.is_proxy_excused = self.is_excused || (self.is_proxy_excused && self.proxy.next_push.is_some());
        let (facts, was_releasing) = (&self.facts, self.model.is_releasing());
        self.model.observe(&self.before, facts);
        if !was_releasing {
            let ready: u32 = facts.revisions.values().map(|revision| revision.ready).sum();
            let pods: u32 = facts.revisions.values().map(|revision| revision.portion.pods).sum();
            self.is_disturbed = self.is_excused || ready != facts.replicas || pods != facts.replicas;
            self.usual_loads = UsualLoads::default();
        }
        self.is_disturbed |= self.model.stable.len() > 1;
        if self.is_interrupted {
            self.usual_loads.include_present(&self.model, facts);
        }
        self.usual_loads.include_goals(&self.model, facts, app);
    }

    /// Nobody has anything to do, and the cluster stays as it is until `until`.
    pub(super) fn note_rest(&mut self, cluster: &SimCluster, app: &App, until: Timestamp) -> Result<(), Violation> {
        self.observe(cluster, app);
        self.model.note_rest(&self.facts);
        self.model.observe(&self.facts, &self.facts);
        self.is_interrupted = false;
        if self.is_excused {
            self.routes.clear();
            self.check_no_black_hole(cluster)?;
        }
        let facts = &self.facts;
        self.is_excused &= facts.cannot_route || facts.replicas == 0 || facts.is_held && !facts.is_pinned;
        self.check_cut_took_effect(until)
    }

    pub(super) fn check(&mut self, cluster: &SimCluster, app: &App, writer: Writer) -> Result<(), Violation> {
        self.observe(cluster, app);
        if writer == Writer::Controller {
            self.model.is_at_rest = false;
        }
        if self.routes_checked_at != self.facts.version {
            self.routes_checked_at = self.facts.version;
            self.check_no_black_hole(cluster)?;
        }
        if !self.model.is_releasing() {
            return Ok(());
        }
        if !self.facts.is_held {
            return Rule::EarlyPromotion.broken("the workload is not held");
        }
        if facts::has_two_canaries(cluster) {
            return Rule::SharedRoutes.broken("both canaries get requests");
        }
        for image in self.facts.revisions.keys() {
            self.check_growth(image, writer)?;
        }
        if self.is_disturbed {
            return Ok(());
        }
        self.usual_loads.check(&self.model, &self.facts)?;
        capacity::check_budget(&self.facts, app)
    }

    /// A revision may keep what it has until that can be taken safely. It may get more only as far as it is allowed.
    fn check_growth(&self, image: &str, writer: Writer) -> Result<(), Violation> {
        if self.model.stable.contains(image) {
            return Ok(());
        }
        let (before, has) = (self.before.of(image).portion, self.facts.of(image).portion);
        let judges_pods = writer == Writer::Controller || !self.is_excused;
        let has_more_pods = |limit: Portion| judges_pods && has.pods > limit.max(before).pods;
        let has_more_traffic = |limit: Portion| !self.is_excused && has.has_more_traffic_than(limit.max(before));
        let broken = |rule: Rule, limit: Portion| rule.broken(format!("{image} has {has:?}, and may have {limit:?}"));

        let mut allowed = Portion::default();
        if let Some(canary) = self.model.canaries.get(image) {
            allowed = if self.model.is_leaving || canary.has_every_pod { Portion::ALL } else { canary.allowed };
            let kept = if canary.is_rescaled || canary.has_every_pod { allowed } else { canary.peak };
            let cut = Portion { pods: kept.pods, ..Portion::default() };
            if canary.cut == CutState::InEffect && (has_more_pods(cut) || has_more_traffic(cut)) {
                return broken(Rule::CutIgnored, cut);
            }
            if self.model.is_paused() && (has_more_pods(kept) || has_more_traffic(kept)) {
                return broken(Rule::AdvancedWhilePaused, kept);
            }
        }
        if has_more_pods(allowed) {
            return broken(Rule::EarlyPods, allowed);
        }
        if has_more_traffic(allowed) {
            return broken(Rule::EarlyTraffic, allowed);
        }
        Ok(())
    }

    /// Only the time that a repair takes excuses a canary that is cut and still has traffic.
    fn check_cut_took_effect(&self, until: Timestamp) -> Result<(), Violation> {
        let is_repairing = until.duration_since(self.last_harm).as_secs() <= REPAIR_SECONDS;
        if is_repairing || self.facts.cannot_route || !self.model.stable_can_serve(&self.facts) {
            return Ok(());
        }
        // One that was promoted just before the next template came may be the stable revision by now.
        for (image, canary) in self.model.canaries.iter().filter(|(image, _)| !self.model.stable.contains(*image)) {
            let has = self.facts.of(image).portion;
            if canary.cut == CutState::InEffect && has.has_more_traffic_than(Portion::default()) {
                return Rule::CutIgnored.broken(format!("{image} still has {has:?}"));
            }
        }
        Ok(())
    }

    /// By the stored routes, those of the last grace period, and those that the late proxy has.
    fn check_no_black_hole(&mut self, cluster: &SimCluster) -> Result<(), Violation> {
        let now = cluster.now();
        let rules = proxy::stored_rules(cluster);
        if self.routes.back().is_none_or(|(last, _)| *last != rules) {
            if let Some((_, replaced)) = self.routes.back_mut() {
                *replaced = Some(now);
            }
            self.routes.push_back((rules, None));
        }
        self.routes.retain(|(_, replaced)| replaced.is_none_or(|at| now.duration_since(at).as_secs() < GRACE));
        let late = if self.is_proxy_excused { &[] } else { &self.proxy.rules[..] };
        let mut rules = self.routes.iter().flat_map(|(rules, _)| rules).chain(late);
        let losing = rules.find(|rule| cluster.rule_shares(NAMESPACE, rule).lost > 0.0);
        let was_losing = std::mem::replace(&mut self.was_losing, losing.is_some());
        // Without a release, the workload's own controller replaces pods as the user's strategy allows.
        if was_losing || self.is_excused || !self.model.is_releasing() {
            return Ok(());
        }
        match losing {
            Some(rule) => Rule::BlackHole.broken(rule["route"].to_string()),
            None => Ok(()),
        }
    }
}
