//! Installs the scenarios in the simulated cluster, and plays their past.
//!
//! No status is written by hand: the opening states come from playing each scenario's past in virtual time, with
//! the controller's own `decide` and the console's own actions.

use std::collections::BTreeMap;

use color_eyre::Result;
use color_eyre::eyre::{OptionExt, WrapErr, bail, eyre};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::scenario::{NAMESPACE, PastAction, Scenario};
use super::sidecars::Sidecars;
use super::{events, kruise};
use crate::actions::{Action, PatchTarget};
use crate::api::{Object, Rollout, Write, keys, short_name, template};
use crate::controller::workload::mutate;
use crate::controller::{Decision, RolloutEvent, companion, decide};
use crate::install;
use crate::release::Snapshot;
use crate::sim::{self, SimCluster};

/// How long before the opening everything was installed.
const AGE: SignedDuration = SignedDuration::from_hours(9 * 24);
/// A controller that writes this often with no time passing is in a loop.
const MAX_WRITES: usize = 200;
/// Who did what was done before the opening.
const OPERATOR: &str = "demo";

pub(super) struct ScenarioRunner {
    pub(super) cluster: SimCluster,
    pub(super) sidecars: Sidecars,
    /// Earlier Events would have expired by the opening: an API server keeps them for an hour.
    events_from: Timestamp,
    /// The version up to which changes have their Events.
    events_version: u64,
    /// The version at which Kruise last had nothing to do.
    kruise_version: u64,
    pub(super) scenarios: Vec<Scenario>,
}

/// When the controller has to look at a release again during the past.
#[derive(Clone, Copy, Default)]
pub(super) struct ReconcileTimer {
    /// If one of its objects has changed since this version.
    seen: u64,
    at: Option<Timestamp>,
}

/// The webhook of whichever controller runs the workload's Rollout.
fn admit(old: &Value, new: &Value, rollouts: &[Rollout]) -> Option<Value> {
    let is_by_kruise =
        |rollout: &Rollout| rollout.metadata.name == new.name() && rollout.controller().kruise_moves_pods();
    if rollouts.iter().any(is_by_kruise) { kruise::admit(old, new) } else { mutate::admit(old, new, rollouts) }
}

impl ScenarioRunner {
    pub(super) fn open(scenarios: Vec<Scenario>, now: Timestamp) -> Result<ScenarioRunner> {
        let mut runner = ScenarioRunner {
            cluster: SimCluster::new(now.checked_sub(AGE)?, admit),
            sidecars: Sidecars::new(now),
            events_from: now.checked_sub(SignedDuration::from_hours(1))?,
            events_version: 0,
            kruise_version: 0,
            scenarios,
        };
        for manifest in install::gate::manifests() {
            runner.cluster.write(Write::Create(manifest))?;
        }
        let (mut actions, mut due) = (Vec::new(), BTreeMap::new());
        for scenario in &runner.scenarios {
            scenario.builds().for_each(|(image, build)| runner.cluster.set_image(&image, build.pods));
            for manifest in scenario.manifests() {
                runner.cluster.write(Write::Create(manifest))?;
            }
            actions.extend(scenario.past.iter().map(|(ago, action)| (*ago, *action, scenario.name.clone())));
            due.insert(scenario.name.clone(), ReconcileTimer::default());
        }
        actions.sort_by_key(|(ago, ..)| -*ago);
        for (ago, action, name) in actions {
            runner.play_until(now.checked_sub(ago)?, &mut due)?;
            let done = match action {
                PastAction::Release => runner.release(&name),
                PastAction::Approve => runner.act(&name, Action::Approve),
                PastAction::Pause => runner.act(&name, Action::Pause { by: OPERATOR.into() }),
                PastAction::Rollback => runner.act(&name, Action::Rollback),
            };
            done.wrap_err_with(|| format!("scenario {name}: {action:?}, {ago:#} ago"))?;
        }
        runner.play_until(now, &mut due)?;
        Ok(runner)
    }

    /// Requests flow by the routes as they are, and then the pods that are due start or stop.
    pub(super) fn pass_time(&mut self, now: Timestamp) {
        self.sidecars.count(&self.cluster, &self.scenarios, now);
        self.cluster.set_time(now);
        self.cluster.settle();
    }

    /// Lets Kubernetes' controllers react, and records their Events.
    pub(super) fn settle(&mut self) {
        // Kruise comes first, since its webhook holds a new template before any pod can get it.
        loop {
            while self.step_kruise() {}
            self.cluster.settle();
            if !self.step_kruise() {
                break;
            }
        }
        let changes = self.cluster.changes_since(self.events_version).into_iter().flatten();
        for (about, event) in changes.flat_map(events::caused_by).collect::<Vec<_>>() {
            self.record(&about, &event);
        }
        self.events_version = self.cluster.version();
    }

    /// True if Kruise made a write.
    fn step_kruise(&mut self) -> bool {
        let next = |name| kruise::next_write(&self.cluster.snapshot(NAMESPACE, name)?, self.cluster.now());
        let write = self.run_by_kruise().filter(|name| self.has_changed(name, self.kruise_version)).find_map(next);
        let has_written = write.is_some_and(|write| self.cluster.write(write).is_ok());
        if !has_written {
            self.kruise_version = self.cluster.version();
        }
        has_written
    }

    pub(super) fn run_by_kruise(&self) -> impl Iterator<Item = &str> {
        self.scenarios.iter().filter(|scenario| scenario.companion).map(|scenario| scenario.name.as_str())
    }

    fn record(&mut self, about: &Value, event: &RolloutEvent) {
        if self.cluster.now() >= self.events_from {
            events::record(&mut self.cluster, about, event);
        }
    }

    /// Gives a workload its next image.
    pub(super) fn release(&mut self, name: &str) -> Result<()> {
        let (snapshot, scenario) = (self.snapshot(name)?, self.scenario(name)?);
        let (image, _) =
            scenario.builds().find(|(it, _)| !snapshot.has_had_image(it)).ok_or_eyre("no build is left")?;
        self.act(name, Action::SetImages([(name.to_owned(), image)].into()))
    }

    fn scenario(&self, name: &str) -> Result<&Scenario> {
        self.scenarios.iter().find(|it| it.name == name).ok_or_else(|| eyre!("the demo has no release {name:?}"))
    }

    pub(super) fn snapshot(&self, name: &str) -> Result<Snapshot> {
        self.cluster.snapshot(NAMESPACE, name).ok_or_else(|| eyre!("Rollout {name} cannot be read"))
    }

    pub(super) fn act(&mut self, name: &str, action: Action) -> Result<()> {
        let snapshot = self.snapshot(name)?;
        let mut proposal = action.propose(&snapshot)?;
        if matches!(proposal.action, Action::Pause { .. } | Action::Rollback) {
            proposal.reason.clone_from(&self.scenario(name)?.reason);
        }
        let patch = proposal.patch(&snapshot)?;
        let mut object = patch.to.object(&snapshot).clone();
        sim::apply_patch(&mut object, &patch.body)?;
        let write = if patch.to == PatchTarget::Status { Write::Status } else { Write::Replace };
        let written = self.cluster.write(write(object))?;

        let mut action = proposal.operator_action(OPERATOR, self.cluster.now());
        if proposal.action.starts_release() {
            action.template = short_name(template(&written));
        }
        let Snapshot { rollout, mut stored, .. } = self.snapshot(name)?;
        stored.annotate(keys::ACTIONS, Some(&action.annotation(&rollout)));
        self.cluster.write(Write::Replace(stored))?;
        Ok(())
    }

    /// Jumps from one moment at which something happens to the next.
    pub(super) fn play_until(&mut self, end: Timestamp, due: &mut BTreeMap<String, ReconcileTimer>) -> Result<()> {
        loop {
            self.settle();
            for (name, due) in &mut *due {
                if due.at.is_some_and(|at| at <= self.cluster.now()) || self.has_changed(name, due.seen) {
                    due.at = self.reconcile(name)?;
                }
                due.seen = self.cluster.version();
            }
            let next = due.values().filter_map(|due| due.at).chain(self.cluster.next_timer()).min();
            self.cluster.set_time(next.unwrap_or(end).min(end));
            if next.is_none_or(|next| next > end) {
                return Ok(());
            }
        }
    }

    fn has_changed(&self, name: &str, since: u64) -> bool {
        self.cluster.changes_since(since).is_none_or(|mut changes| {
            changes.any(|change| change.old.iter().chain(&change.new).any(|object| object.name().starts_with(name)))
        })
    }

    /// Does what the controller decides until it waits, and returns the end of that wait.
    fn reconcile(&mut self, name: &str) -> Result<Option<Timestamp>> {
        let now = self.cluster.now();
        for _ in 0..MAX_WRITES {
            let snapshot = self.snapshot(name)?;
            let decide = if snapshot.istio_routing.is_some() { companion::decide } else { decide };
            match decide(&snapshot, now) {
                Decision::Wait(wait) => return Ok(wait.map(|wait| now.checked_add(wait)).transpose()?),
                Decision::Write(write, event) => {
                    self.cluster.write(write)?;
                    if let Some(event) = event {
                        self.record(&json!({"kind": "Rollout", "name": name}), &event);
                    }
                }
            }
            self.settle();
        }
        bail!("the controller never stops writing for Rollout {name}")
    }
}
