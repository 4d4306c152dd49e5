//! A caller's proxy in a busy mesh. As with istiod, a push comes late, and then brings the latest routes.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::app::NAMESPACE;
use crate::analysis::Activity;
use crate::api::{Kind, Object, Side, Sides};
use crate::release::{Snapshot, side_of};
use crate::sim::SimCluster;

const REQUESTS_PER_SECOND: f64 = 100.0;

#[derive(Default)]
pub(super) struct Proxy {
    /// The `http` rules of every VirtualService, as they were at the last push.
    pub(super) rules: Vec<Value>,
    pub(super) next_push: Option<Timestamp>,
    /// When each pod last got a request.
    last_requests: BTreeMap<String, Timestamp>,
}

pub(super) fn stored_rules(cluster: &SimCluster) -> Vec<Value> {
    cluster.list(Kind::VirtualService, None).flat_map(|routes| routes["spec"]["http"].items()).cloned().collect()
}

impl Proxy {
    /// Call it after each write and each move of the clock. A change that it sees first is pushed `late` seconds on.
    pub(super) fn follow(&mut self, cluster: &SimCluster, late: i64) {
        let now = cluster.now();
        if self.next_push.is_none() && stored_rules(cluster) != self.rules {
            self.next_push = Some(now + SignedDuration::from_secs(late));
        }
        if self.next_push.take_if(|at| *at <= now).is_some() {
            self.rules = stored_rules(cluster);
        }
    }

    /// The requests a second that each pod gets. Those that a rule has to match are too rare to be counted.
    pub(super) fn rates(&self, cluster: &SimCluster) -> BTreeMap<String, f64> {
        let plain: Vec<_> = self.rules.iter().filter(|rule| rule["match"].is_null()).collect();
        let mut rates = BTreeMap::new();
        for (pod, share) in plain.iter().flat_map(|rule| cluster.rule_shares(NAMESPACE, rule).pods) {
            *rates.entry(pod).or_default() += REQUESTS_PER_SECOND * share / plain.len() as f64;
        }
        rates
    }

    /// Requests flow as they do now, until `end`.
    pub(super) fn send_requests(&mut self, cluster: &SimCluster, end: Timestamp) {
        self.last_requests.extend(self.rates(cluster).into_keys().map(|pod| (pod, end)));
    }

    pub(super) fn activity(&self, cluster: &SimCluster, snapshot: &Snapshot) -> Sides<Activity> {
        let rates = self.rates(cluster);
        let pods = |side: Side| {
            let pods = snapshot.pods.iter().filter(move |pod| side_of(&snapshot.rollout, pod) == Some(side));
            pods.map(|pod| &pod.metadata.name)
        };
        let rate = |side| pods(side).filter_map(|pod| rates.get(pod)).sum::<f64>();
        Sides::from_fn(|side| {
            if rate(side) > 0.0 {
                return Activity::Requests { per_second: rate(side) };
            }
            let since = pods(side).filter_map(|pod| self.last_requests.get(pod).copied()).max().unwrap_or_default();
            Activity::Still { since, until: cluster.now(), others_per_second: rate(side.other()) }
        })
    }
}
