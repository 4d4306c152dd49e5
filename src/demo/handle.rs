//! Runs the simulated cluster in real time, shared by the server and the console.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use color_eyre::Result;
use jiff::Timestamp;
use tokio::sync::watch;

use super::runner::ScenarioRunner;
use super::scenario::{self, Scenario};

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct Demo {
    runner: Arc<Mutex<ScenarioRunner>>,
    /// The cluster's latest `resourceVersion`.
    pub(super) version: watch::Sender<u64>,
}

impl Demo {
    /// The cluster as its scenarios leave it just now.
    pub(crate) fn open() -> Result<Demo> {
        Ok(Demo::of(ScenarioRunner::open(scenario::all()?, Timestamp::now())?))
    }

    pub(super) fn of(runner: ScenarioRunner) -> Demo {
        Demo { version: watch::Sender::new(runner.cluster.version()), runner: Arc::new(Mutex::new(runner)) }
    }

    /// The images of each Rollout's builds, the oldest first.
    pub(crate) fn images(&self) -> BTreeMap<String, Vec<String>> {
        let images = |scenario: &Scenario| scenario.builds().map(|(image, _)| image).collect();
        self.lock().scenarios.iter().map(|scenario| (scenario.name.clone(), images(scenario))).collect()
    }

    /// Keeps pods starting and stopping on time.
    pub(crate) async fn run(self) -> Infallible {
        let mut changed = self.version.subscribe();
        loop {
            let alarm = self.change(|runner| runner.cluster.next_timer());
            let left = |at: Timestamp| at.duration_since(Timestamp::now()).try_into().unwrap_or_default();
            tokio::time::timeout(alarm.map_or(Duration::MAX, left), changed.changed()).await.ok();
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, ScenarioRunner> {
        self.runner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Brings the cluster up to now, changes it, lets Kubernetes' controllers react and wakes the watches.
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut ScenarioRunner) -> T) -> T {
        let mut runner = self.lock();
        runner.pass_time(Timestamp::now());
        let outcome = change(&mut runner);
        runner.settle();
        let latest = runner.cluster.version();
        self.version.send_if_modified(|version| std::mem::replace(version, latest) != latest);
        outcome
    }
}
