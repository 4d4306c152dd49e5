//! The demo going on in virtual time, so that it does the same on every run.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::actions::{PendingWrite, Proposal};
use crate::demo::stage::{Due, Stage};
use crate::demo::{NAMESPACE, scenario};
use crate::release::Snapshot;
use crate::view::{ReleaseView, Row};

pub(crate) struct VirtualTimeDemo {
    stage: Stage,
    names: Vec<String>,
}

impl VirtualTimeDemo {
    pub(crate) fn open(now: Timestamp) -> VirtualTimeDemo {
        let scenarios = scenario::all().unwrap();
        let names = scenarios.iter().map(|scenario| scenario.name.clone()).collect();
        VirtualTimeDemo { stage: Stage::open(scenarios, now).unwrap(), names }
    }

    /// Requests flow until `now`, and the controller looks after the one release that is named.
    pub(crate) fn play(&mut self, name: &str, now: Timestamp) {
        self.stage.pass_time(now);
        self.stage.play_until(now, &mut BTreeMap::from([(name.to_owned(), Due::default())])).unwrap();
    }

    pub(crate) fn snapshot(&self, name: &str) -> Snapshot {
        self.stage.snapshot(name).unwrap()
    }

    pub(crate) fn rows(&self) -> Vec<Row> {
        let mut rows: Vec<_> = self.names.iter().map(|name| ReleaseView::of(&self.snapshot(name)).row).collect();
        rows.sort_by(|a, b| a.order().cmp(&b.order()));
        rows
    }

    pub(crate) fn exposition(&self, pod: &str) -> String {
        self.stage.sidecars.exposition(self.stage.world.pods(NAMESPACE).find(|it| it.metadata.name == pod).unwrap())
    }

    pub(crate) fn send(&mut self, proposal: Proposal) -> PendingWrite {
        self.stage.act(&proposal.name, proposal.action.clone()).unwrap();
        let metadata = self.snapshot(&proposal.name).rollout.metadata;
        PendingWrite { proposal, generation: metadata.generation, version: metadata.resource_version }
    }
}
