//! The sidecars' figures with no network and no clock, so that the same replies always give the same traffic.

use jiff::{SignedDuration, Timestamp};

use crate::analysis::traffic::{MetricsSource, Traffic};
use crate::release::snapshot::Snapshot;
use crate::telemetry::ledger::Ledger;
use crate::telemetry::meter::{Meter, Timed};
use crate::telemetry::reading::Reading;
use crate::telemetry::scope::{Scope, Target};

pub(crate) struct Replay {
    scope: Scope,
    meter: Meter,
    ledger: Ledger,
}

impl Replay {
    pub(crate) fn new(snapshot: &Snapshot) -> Replay {
        let ledger = Ledger::new(MetricsSource::Sidecars, SignedDuration::from_mins(1));
        Replay { scope: Scope::of(snapshot), meter: Meter::default(), ledger }
    }

    /// `exposition` gives the metrics of the pod with a name.
    pub(crate) fn round(
        &mut self,
        snapshot: &Snapshot,
        now: Timestamp,
        exposition: impl Fn(&str) -> String,
    ) -> Traffic {
        self.scope.follow(snapshot, now);
        let reply = |target: &Target| {
            let mut reading = Reading::default();
            exposition(&target.name).split_inclusive('\n').for_each(|line| reading.read_line(line).unwrap());
            (target.uid.clone(), Ok(Timed { at: now, reading }))
        };
        let replies = self.meter.choose(&self.scope).into_iter().map(reply).collect();
        self.ledger.push(self.meter.record(&self.scope, replies, now), &self.scope);
        self.ledger.traffic(&self.scope)
    }
}
