//! The demo going on in virtual time, so that it does the same on every run.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::actions::{PendingWrite, Proposal};
use crate::demo::runner::{ReconcileTimer, ScenarioRunner};
use crate::demo::scenario::{self, NAMESPACE};
use crate::release::Snapshot;
use crate::view::{ReleaseView, Row};

pub(crate) struct VirtualTimeDemo {
    runner: ScenarioRunner,
    names: Vec<String>,
}

impl VirtualTimeDemo {
    pub(crate) fn open(now: Timestamp) -> VirtualTimeDemo {
        let scenarios = scenario::all().unwrap();
        let names = scenarios.iter().map(|scenario| scenario.name.clone()).collect();
        VirtualTimeDemo { runner: ScenarioRunner::open(scenarios, now).unwrap(), names }
    }

    /// Requests flow until `now`, and the controller looks after the one release that is named.
    pub(crate) fn play(&mut self, name: &str, now: Timestamp) {
        self.runner.pass_time(now);
        self.runner.play_until(now, &mut BTreeMap::from([(name.to_owned(), ReconcileTimer::default())])).unwrap();
    }

    pub(crate) fn snapshot(&self, name: &str) -> Snapshot {
        self.runner.snapshot(name).unwrap()
    }

    pub(crate) fn rows(&self) -> Vec<Row> {
        let mut rows: Vec<_> = self
            .names
            .iter()
            .map(|name| Row { context: "demo".into(), ..ReleaseView::of(&self.snapshot(name)).row })
            .collect();
        rows.sort_by(|a, b| a.order().cmp(&b.order()));
        rows
    }

    pub(crate) fn exposition(&self, pod: &str) -> String {
        self.runner.sidecars.exposition(self.runner.cluster.pods(NAMESPACE).find(|it| it.metadata.name == pod).unwrap())
    }

    pub(crate) fn send(&mut self, proposal: Proposal) -> PendingWrite {
        self.runner.act(&proposal.name, proposal.action.clone()).unwrap();
        let metadata = self.snapshot(&proposal.name).rollout.metadata;
        PendingWrite {
            proposal,
            generation: metadata.generation,
            version: metadata.resource_version,
            wrote_routing: false,
            is_reason_lost: false,
        }
    }
}
