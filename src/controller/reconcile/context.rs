//! A release under way, read as two sides with their pods and their traffic.

use std::time::Duration;

use crate::api::object::selects;
use crate::api::pod::{Pod, count};
use crate::api::status::PodLoads;
use crate::api::workload::replicas;
use crate::controller::clock::Clock;
use crate::controller::planner::{Goal, Pool, State, Traffic, load};
use crate::controller::router::{self, Network, excluding_label};
use crate::controller::workload::Workload;
use crate::release::snapshot::Snapshot;
use crate::routing::{Side, Split};
use crate::text;

/// A pod that is not Ready after this many seconds is reported, though the release still waits for it.
const PATIENCE: i64 = 600;
/// Pods are not watched, and the reason why one is not Ready changes nothing that is.
const POD_POLL: Duration = Duration::from_secs(5);

pub(crate) struct Situation<'a> {
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) clock: &'a Clock,
    pub(crate) workload: &'a dyn Workload,
    pub(crate) network: Option<Network<'a>>,
    pub(crate) stable: Pool,
    pub(crate) canary: Pool,
    pub(crate) replicas: u32,
}

/// Why a release has not reached its goal.
pub(crate) enum Delay {
    /// It will by itself.
    Passing(String),
    /// It may need a person.
    Stuck(String),
}

impl<'a> Situation<'a> {
    pub(crate) fn new(
        snapshot: &'a Snapshot,
        clock: &'a Clock,
        workload: &'a dyn Workload,
        network: Option<Network<'a>>,
    ) -> Situation<'a> {
        let replicas = snapshot.workload.as_ref().map_or(0, replicas);
        let (stable, canary) = (Pool::default(), Pool::default());
        let mut situation = Situation { snapshot, clock, workload, network, stable, canary, replicas };
        (situation.stable, situation.canary) = (situation.count(Side::Stable), situation.count(Side::Canary));
        situation
    }

    fn count(&self, side: Side) -> Pool {
        let selectors = self.network.as_ref().map(|network| network.selectors(side)).unwrap_or_default();
        let reached = |pod: &&&Pod| selectors.iter().all(|(_, selector)| selects(selector, &pod.metadata.labels));
        let pods = self.workload.pods(side);
        let ready = || pods.iter().filter(reached).filter_map(|pod| pod.ready_since());
        let min_ready = self.snapshot.workload.as_ref().and_then(|w| w["spec"]["minReadySeconds"].as_i64());
        let wait = router::grace(self.snapshot).max(min_ready.unwrap_or(0));
        // A pod's times are cut to the second.
        let settled = |since: &_| wait == 0 || self.clock.has_passed(*since, wait.saturating_add(1));
        Pool {
            wanted: self.workload.wanted(side),
            ready: count(ready()),
            settled: count(ready().filter(settled)),
            spare: self.workload.spare(side),
            ailing: pods.iter().any(|pod| self.ailment(pod).is_some()),
        }
    }

    fn ailment(&self, pod: &Pod) -> Option<String> {
        let born = pod.metadata.creation_timestamp.filter(|_| !pod.is_ready())?;
        pod.trouble().or_else(|| self.clock.has_passed(born, PATIENCE).then(|| "its readiness probe fails".to_owned()))
    }

    /// What the routes did before they lost our record, as far as the pods tell.
    pub(crate) fn presumed_split(&self) -> Split {
        let recorded = self.network.as_ref().and_then(Network::split).cloned();
        recorded.unwrap_or(Split::Weight(if self.stable.wanted == 0 && self.canary.ready > 0 { 100 } else { 0 }))
    }

    pub(crate) fn traffic(&self, goal: &Split) -> Option<Traffic> {
        self.network.as_ref()?.traffic(goal, &self.presumed_split())
    }

    pub(crate) fn state(&self, goal: &Split, before: Option<PodLoads>) -> State {
        let (traffic, budget) = (self.traffic(goal), self.workload.budget());
        State { stable: self.stable, canary: self.canary, traffic, budget, before: before.unwrap_or_default() }
    }

    /// What a pod of each side carries now.
    pub(crate) fn loads(&self) -> PodLoads {
        let traffic = self.traffic(&Split::Weight(0)).unwrap_or_default();
        PodLoads {
            stable: load(traffic.share(Side::Stable), self.stable.ready),
            canary: load(traffic.share(Side::Canary), self.canary.ready),
        }
    }

    /// What the release is waiting for: which label, which pod, which object.
    pub(crate) fn delay(&self, goal: &Goal) -> Delay {
        self.clock.wake_in(POD_POLL);
        let sides = [(Side::Canary, "canary", self.canary), (Side::Stable, "stable", self.stable)];
        let short = sides.into_iter().filter(|(side, _, pool)| pool.ready < pool.wanted.min(goal.needed(*side)));
        let mut passing = None;
        for (side, name, pool) in short {
            let pods = self.workload.pods(side);
            let selectors = self.network.as_ref().map(|network| network.selectors(side)).unwrap_or_default();
            let ailing =
                |pod: &&Pod| Some(format!("{name} pod {} is not Ready: {}", pod.metadata.name, self.ailment(pod)?));
            if let Some(reason) = excluding_label(&selectors, &pods).or_else(|| pods.iter().find_map(ailing)) {
                return Delay::Stuck(reason);
            }
            let starting =
                pods.iter().find(|pod| !pod.is_ready()).map(|pod| format!(", such as {}", pod.metadata.name));
            let missing = text::count(goal.pods(side).saturating_sub(pool.ready), &format!("more {name} pod"));
            let message = format!("waiting for {missing} to turn Ready{}", starting.unwrap_or_default());
            passing = passing.or(Some(message));
        }
        // A pod that is on its way out can still hold the others up.
        let blocking = || {
            let ailing = |pod: &Pod| Some(format!("pod {} is not Ready: {}", pod.metadata.name, self.ailment(pod)?));
            self.workload.pods(Side::Stable).into_iter().find_map(ailing)
        };
        let moving = || Delay::Passing(passing.unwrap_or_else(|| "waiting for the change to reach the proxies".into()));
        self.snapshot
            .creation_failure()
            .map(|problem| problem.to_string())
            .or_else(blocking)
            .map_or_else(moving, Delay::Stuck)
    }
}
