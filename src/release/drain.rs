//! Whether requests have left a side that lost its routes. The controller, `cut` and the console all ask here.

use jiff::{SignedDuration, Timestamp};

use super::snapshot::Snapshot;
use crate::analysis::{Activity, Traffic};
use crate::api::{Rollout, Side};
use crate::routing::{ReplacedSplit, SplitKind, replaced_splits};
use crate::text;

/// Where counters cannot tell, a removal waits this many grace periods.
const REMOVAL_GRACE_PERIODS: i64 = 10;
/// Envoy fails requests for a moment if one push brings both a subset and a route to it. istiod gathers changes for up
/// to ten seconds, which this many default grace periods outlast.
const NEW_SUBSET_GRACE_PERIODS: i64 = 4;
/// Silence is proof once this many requests should have come. Chance alone explains that once in 22,000 times.
const EXPECTED_REQUESTS: f64 = 10.0;

/// In seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ProxyWaits {
    /// For a change to reach the proxies before the next one builds on it.
    pub(crate) grace: i64,
    /// For a new subset to be pushed before the routes that move to it.
    pub(crate) new_subset: i64,
    /// For the slowest proxy to stop using something that is to be removed.
    pub(crate) removal: i64,
    /// For the counters to stand still.
    pub(crate) drain_timeout: i64,
}

impl ProxyWaits {
    pub(crate) fn of(rollout: &Rollout) -> ProxyWaits {
        let grace = rollout.traffic_routing().map_or(0, |routing| routing.grace_seconds());
        let drain_timeout = i64::try_from(rollout.params().drain_timeout.as_secs()).unwrap_or(i64::MAX).max(grace);
        let periods = |count: i64| grace.saturating_mul(count).min(drain_timeout);
        ProxyWaits {
            grace,
            new_subset: periods(NEW_SUBSET_GRACE_PERIODS),
            removal: periods(REMOVAL_GRACE_PERIODS),
            drain_timeout,
        }
    }
}

/// What the counters say of a side to which no stored route leads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Drain {
    Drained,
    /// It still gets this many requests a second, rounded up.
    Requests(u32),
    /// The next readings will tell.
    Measuring,
    /// It gets no request, but so few are due that this proves nothing.
    TooQuiet,
    Unmeasured,
}

/// The splits that some proxy may still follow, though the VirtualServices no longer have them.
#[derive(Clone, Debug, Default)]
pub(crate) struct LateRoutes {
    pub(crate) waits: ProxyWaits,
    pub(crate) splits: Vec<ReplacedSplit>,
}

impl LateRoutes {
    pub(crate) fn of(snapshot: &Snapshot, now: Timestamp) -> LateRoutes {
        let waits = ProxyWaits::of(&snapshot.rollout);
        let mut splits: Vec<_> = snapshot.virtual_services.iter().flat_map(replaced_splits::read).collect();
        splits.retain(|replaced| now.duration_since(replaced.at) < SignedDuration::from_secs(waits.removal));
        LateRoutes { waits, splits }
    }

    fn leading_to(&self, side: Side) -> impl Iterator<Item = &ReplacedSplit> {
        self.splits.iter().filter(move |replaced| replaced.split.weight(side) > 0)
    }

    /// The most that any of them gives the side.
    pub(crate) fn weight(&self, side: Side) -> u32 {
        self.splits.iter().map(|replaced| replaced.split.weight(side)).max().unwrap_or(0)
    }

    /// When the last one that leads to the side was replaced.
    pub(crate) fn last_replaced(&self, side: Side) -> Option<Timestamp> {
        self.leading_to(side).map(|replaced| replaced.at).max()
    }

    pub(crate) fn drain(&self, side: Side, activity: Activity) -> Drain {
        let (since, until, others_per_second) = match activity {
            Activity::Unmeasured => return Drain::Unmeasured,
            Activity::Measuring => return Drain::Measuring,
            Activity::Requests { per_second } => return Drain::Requests(per_second.ceil() as u32),
            Activity::Still { since, until, others_per_second } => (since, until, others_per_second),
        };
        let replaced_at = self.last_replaced(side);
        let still_seconds = until.duration_since(replaced_at.map_or(since, |at| at.max(since))).as_secs_f64();
        let is_long_enough = still_seconds >= self.waits.grace as f64;
        if replaced_at.is_none() {
            return if is_long_enough { Drain::Drained } else { Drain::Measuring };
        }
        let due_per_second = others_per_second * self.least_share(side);
        if is_long_enough && due_per_second * still_seconds >= EXPECTED_REQUESTS {
            return Drain::Drained;
        }
        let can_tell = due_per_second * self.waits.removal as f64 >= EXPECTED_REQUESTS;
        if can_tell { Drain::Measuring } else { Drain::TooQuiet }
    }

    /// The smallest fraction of the requests that a late proxy would send to the side. 0 if that is not known.
    fn least_share(&self, side: Side) -> f64 {
        let weights = self.leading_to(side).filter_map(|replaced| match replaced.split {
            SplitKind::Weight(_) => Some(replaced.split.weight(side)),
            SplitKind::Matches if side == Side::Canary => Some(0),
            SplitKind::Matches | SplitKind::Unknown => None,
        });
        f64::from(weights.min().unwrap_or(0)) / 100.0
    }
}

impl Drain {
    /// How far requests have left the canary. `None` unless a cut is in effect and the canary has a Ready pod.
    pub(crate) fn after_cut(snapshot: &Snapshot, traffic: &Traffic, now: Timestamp) -> Option<Drain> {
        if !snapshot.rollout.status.rollscope.as_ref()?.cut {
            return None;
        }
        snapshot.ready_pods(Side::Canary).next()?;
        Some(LateRoutes::of(snapshot, now).drain(Side::Canary, traffic.activity_at(now).canary))
    }

    /// Such as `the old pods still get 40 requests a second`.
    pub(crate) fn describe(self, side: Side) -> String {
        let pods = if side == Side::Stable { "the old pods" } else { "the canary pods" };
        match self {
            Drain::Drained => format!("requests have left {pods}"),
            Drain::Requests(count) => format!("{pods} still get {} a second", text::count(count, "request")),
            Drain::Measuring => format!("waiting to see that requests have left {pods}"),
            Drain::TooQuiet => format!("traffic is too low to be sure that requests have left {pods}"),
            Drain::Unmeasured => format!("requests to {pods} cannot be measured"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn still(since: i64, until: i64, others_per_second: f64) -> Activity {
        Activity::Still { since: at(since), until: at(until), others_per_second }
    }

    /// The splits were replaced at second 100.
    fn late(splits: &[SplitKind]) -> LateRoutes {
        let splits = splits.iter().map(|&split| ReplacedSplit { split, at: at(100) }).collect();
        LateRoutes { waits: ProxyWaits { grace: 3, new_subset: 12, removal: 30, drain_timeout: 120 }, splits }
    }

    #[test]
    fn a_removal_waits_ten_grace_periods_within_the_timeout_and_at_least_one() {
        for (grace, timeout, removal) in [(3, "2m", 30), (20, "2m", 120), (3, "10s", 10), (5, "1s", 5), (0, "2m", 0)] {
            let routing = json!({"gracePeriodSeconds": grace, "additionalParams": {"istio.drainTimeout": timeout}});
            let rollout = json!({"spec": {"strategy": {"canary": {"trafficRoutings": [routing]}}}});
            assert_eq!(ProxyWaits::of(&serde_json::from_value(rollout).unwrap()).removal, removal);
        }
    }

    #[test]
    fn silence_proves_only_after_the_write_and_where_requests_were_due() {
        let routes = late(&[SplitKind::Unknown, SplitKind::Weight(0), SplitKind::Weight(20)]);
        for (activity, drain) in [
            (still(100, 103, 100.0), Drain::Drained),
            (still(101, 103, 100.0), Drain::Measuring),
            (still(40, 102, 100.0), Drain::Measuring),
            (still(100, 104, 10.0), Drain::Measuring),
            (still(100, 105, 10.0), Drain::Drained),
            (still(100, 120, 1.0), Drain::TooQuiet),
            (Activity::Requests { per_second: 0.2 }, Drain::Requests(1)),
        ] {
            assert_eq!(routes.drain(Side::Canary, activity), drain, "{activity:?}");
        }
    }

    #[test]
    fn busy_stable_pods_say_nothing_of_the_callers_that_a_match_step_picked() {
        let routes = late(&[SplitKind::Weight(20), SplitKind::Matches]);
        assert_eq!(routes.drain(Side::Canary, still(100, 120, 1000.0)), Drain::TooQuiet);
        assert_eq!(late(&[]).drain(Side::Canary, still(100, 103, 0.0)), Drain::Drained);
    }
}
