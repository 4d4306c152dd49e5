//! The next write that brings pods and routes nearer to an aim, the most urgent first.

use super::context::{Delay, Situation};
use super::desired_state::Aim;
use super::status::{Act, Report, normal, warning};
use crate::api::keys;
use crate::api::object::Object;
use crate::api::status::{Progress, RouteResets};
use crate::api::write::Write;
use crate::controller::planner::{Traffic, Turn};
use crate::controller::router::{self, Network, weight};
use crate::controller::workload::Template;
use crate::routing::{Side, Split};

pub(crate) enum Outcome {
    Act(Act),
    Delayed(Delay),
    /// No write can bring it there.
    Blocked(String),
    Arrived,
}

/// Resets further apart than this many seconds are unrelated.
const RESET_MEMORY: i64 = 900;

/// Seconds before the routes are repaired, after the `count`th reset in a row.
fn back_off(count: u32) -> i64 {
    if count <= 1 { 0 } else { (5 << (count - 2).min(6)).min(300) }
}

fn act(write: Write) -> Outcome {
    Outcome::Act((write, None))
}

/// Sets or removes the Rollout's `cut` annotation.
pub(crate) fn annotate_cut(situation: &Situation<'_>, by: Option<&str>) -> Write {
    let mut rollout = situation.snapshot.stored.clone();
    rollout.annotate(keys::CUT, by);
    Write::Replace(rollout)
}

impl Situation<'_> {
    pub(crate) fn converge(&self, aim: &Aim, report: &mut Report) -> Outcome {
        let outcome = self.next(aim, report).unwrap_or_else(Outcome::Blocked);
        match (outcome, &aim.obstacle) {
            (Outcome::Arrived | Outcome::Delayed(_), Some(obstacle)) => Outcome::Blocked(obstacle.clone()),
            (outcome, _) => outcome,
        }
    }

    fn next(&self, aim: &Aim, report: &mut Report) -> Result<Outcome, String> {
        let state = self.state(&aim.split, report.memory.load_before);
        if let Some(network) = &self.network {
            let traffic = state.traffic.unwrap_or_default();
            if let Some(outcome) = self.keep_routes(network, &traffic, aim, report)? {
                return Ok(outcome);
            }
        }
        if self.workload.template() == Template::Unknown {
            return Ok(Outcome::Delayed(Delay::Passing(report.status.message.clone())));
        }
        let strays_are_idle = state.traffic.is_none_or(|traffic| traffic.routes_settled && traffic.selectors_settled);
        let upkeep = self.workload.tend().or_else(|| self.workload.remove_stray().filter(|_| strays_are_idle));
        if let Some(write) = upkeep {
            return Ok(act(write));
        }
        let write = match state.next(&aim.goal) {
            Turn::Scale(side, count) => Some(self.workload.scale(side, count)?),
            Turn::Lower(to) => {
                self.reroute(|now| (weight(now) > to || !matches!(now, Split::Weight(_))).then_some(Split::Weight(to)))?
            }
            Turn::Raise(to) => self.reroute(|now| (weight(now) < to).then_some(Split::Weight(to)))?,
            Turn::Route => self.reroute(|_| Some(aim.split.clone()))?,
            Turn::Wait => None,
            Turn::Arrived => return Ok(Outcome::Arrived),
        };
        Ok(write.map_or_else(|| Outcome::Delayed(self.delay(&aim.goal)), act))
    }

    fn reroute(&self, wanted: impl Fn(&Split) -> Option<Split>) -> Result<Option<Write>, String> {
        self.network.as_ref().map_or(Ok(None), |network| network.route(|now| wanted(now?)))
    }

    /// Everything that comes before a move: cuts, repairs, selectors, renames and the user's new rules.
    fn keep_routes(
        &self,
        network: &Network<'_>,
        traffic: &Traffic,
        aim: &Aim,
        report: &mut Report,
    ) -> Result<Option<Outcome>, String> {
        if let Some(act) = self.withdraw(network, traffic)? {
            return Ok(Some(Outcome::Act(act)));
        }
        if let Some(outcome) = self.await_repair(network, traffic, report) {
            return Ok(Some(outcome));
        }
        // Callers that go around the routes use the stable side too, so it is unpinned before its last pod goes.
        let retired = aim.goal.stable == 0 && aim.goal.weight == 100 && !traffic.reaches(Side::Stable);
        let may_pin = network.is_pinned() || self.stable_may_take_traffic();
        if let Some(write) = network.select(!retired && may_pin, aim.goal.canary > 0, false)? {
            return Ok(Some(act(write)));
        }
        if let Some(name) = network.unrouted() {
            let split = self.first_split(aim, report).filter(|_| traffic.selectors_settled);
            let write = network.route(|now| split.clone().filter(|_| now.is_none()))?;
            let repaired = report.memory.resets.as_ref().filter(|resets| resets.pending);
            let event = repaired.and_then(|_| normal("RoutesRepaired", format!("Repaired VirtualService {name}")));
            let delayed = || Outcome::Delayed(self.delay(&aim.goal));
            return Ok(Some(write.map_or_else(delayed, |write| Outcome::Act((write, event)))));
        }
        // A weight that was zeroed by hand is never written again, and a side with no pod is given no new rule.
        let serves = |now: &Split| {
            (self.stable.ready > 0 || weight(now) == 100) && (self.canary.ready > 0 || *now == Split::Weight(0))
        };
        Ok(self.reroute(|now| (serves(now) && network.zeroed().is_none()).then(|| now.clone()))?.map(act))
    }

    /// With no Ready pod anywhere, pinning loses nothing, and lets a fix be released.
    fn stable_may_take_traffic(&self) -> bool {
        self.stable.ready > 0 || !self.snapshot.pods.iter().any(|pod| pod.is_ready())
    }

    /// Takes all traffic from the canary at once: on a cut, or when it has no Ready pod.
    fn withdraw(&self, network: &Network<'_>, traffic: &Traffic) -> Result<Option<Act>, String> {
        let cut = self.snapshot.rollout.is_cut();
        if self.stable.ready == 0 || !traffic.reaches(Side::Canary) {
            return Ok(None);
        }
        if let Some(name) = network.zeroed().filter(|_| !cut) {
            let message = format!("The canary's weight in VirtualService {name} was set to 0 by hand: taken as a cut");
            return Ok(Some((annotate_cut(self, Some("weight set to 0 by hand")), warning("Cut", message))));
        }
        if !network.is_pinned() || !cut && self.canary.ready > 0 {
            return Ok(None);
        }
        let message = "The canary has no Ready pod, so all traffic goes to stable";
        let event = if cut { None } else { warning("CanaryDown", message.to_owned()) };
        Ok(self.reroute(|_| Some(Split::Weight(0)))?.map(|write| (write, event)))
    }

    /// The split for a VirtualService that has none of ours, unless each would lose requests.
    fn first_split(&self, aim: &Aim, report: &Report) -> Option<Split> {
        let earlier = self.presumed_split();
        let arrived = report.memory.routed_at.is_some() && self.canary.settled >= aim.goal.needed(Side::Canary);
        let canary_serves = self.canary.ready > 0 && self.network.as_ref().is_some_and(Network::selects_canary);
        match self.stable.ready {
            0 if canary_serves && weight(&earlier) == 100 => Some(earlier),
            0 => self.stable_may_take_traffic().then_some(Split::Weight(0)),
            _ if !canary_serves || self.snapshot.rollout.is_cut() => Some(Split::Weight(0)),
            _ if arrived => Some(aim.split.clone()),
            _ => Some(Split::Weight(weight(&earlier).min(aim.goal.weight))),
        }
    }

    /// Counts resets, and leaves the routes alone for longer after each, so that a fight with a GitOps sync dies down.
    fn await_repair(&self, network: &Network<'_>, traffic: &Traffic, report: &mut Report) -> Option<Outcome> {
        let undone_selector = network.undone_selector(traffic.reaches(Side::Stable) && self.stable.ready > 0);
        let unrouted = network.unrouted().map(|name| format!("VirtualService {name}"));
        let was_routed = report.status.progress() != Some(Progress::Initializing);
        let Some(object) = unrouted.or(undone_selector).filter(|_| was_routed) else {
            report.memory.resets.iter_mut().for_each(|resets| resets.pending = false);
            return None;
        };
        let earlier = report.memory.resets.clone().filter(|resets| !self.clock.has_passed(resets.last, RESET_MEMORY));
        // A repair takes a grace period. One that takes much longer is being undone as it goes.
        let repair_time = router::grace(self.snapshot).saturating_mul(2).saturating_add(5);
        let is_current = |r: &RouteResets| r.pending && !self.clock.has_passed(r.last, back_off(r.count) + repair_time);
        let resets = earlier.clone().filter(is_current).unwrap_or_else(|| {
            let count = earlier.map_or(1, |earlier| earlier.count.saturating_add(1));
            RouteResets { count, last: self.clock.now, pending: true }
        });
        let (count, wait) = (resets.count, back_off(resets.count));
        let message = match count {
            1 => format!("{object} was reset by someone else; repairing it"),
            _ => format!(
                "{object} was reset {count} times and is repaired after {wait}s; \
                 if a GitOps tool syncs it, have that ignore it during a release"
            ),
        };
        let is_due = self.clock.has_passed(resets.last, wait);
        if report.memory.resets.replace(resets.clone()) != Some(resets) {
            report.event = warning("RoutesReset", message.clone());
            return Some(Outcome::Delayed(Delay::Stuck(message)));
        }
        let is_urgent = report.status.progress() == Some(Progress::Cancelling)
            || (self.snapshot.rollout.is_cut() && !report.memory.cut);
        if is_due || is_urgent {
            return None;
        }
        if !network.loses_requests() {
            return Some(Outcome::Delayed(Delay::Stuck(message)));
        }
        // Half of our edits lose requests. Only in a real fight is the other half given up, if the user's routes work.
        let ready: Vec<_> = self.snapshot.pods.iter().filter(|pod| pod.is_ready()).collect();
        let may_yield = count >= RouteResets::FIGHT
            && !network.is_pinned()
            && router::restored_loss(network, &ready, false).is_none();
        router::restore_routes(self.snapshot).filter(|_| may_yield).map(act)
    }
}

impl Outcome {
    /// The write to make; or none, and the reason goes in the report.
    pub(crate) fn tell(self, report: &mut Report) -> Option<Act> {
        match self {
            Outcome::Act(act) => return Some(act),
            Outcome::Delayed(Delay::Passing(message)) => report.say(message),
            Outcome::Delayed(Delay::Stuck(message)) | Outcome::Blocked(message) => report.stuck(message),
            Outcome::Arrived => {}
        }
        None
    }
}
