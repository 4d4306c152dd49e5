//! The world with the scenarios in it.
//!
//! No status is written by hand: the opening states come from playing each scenario's past in virtual time, with
//! the controller's own `decide` and the console's own actions.

use std::collections::BTreeMap;

use color_eyre::Result;
use color_eyre::eyre::{OptionExt, WrapErr, bail, eyre};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::NAMESPACE;
use super::chronicle::Chronicle;
use super::scenario::{Build, Deed, Scenario};
use super::sidecars::Sidecars;
use crate::actions::{Action, PatchTarget};
use crate::api::{Object, Write};
use crate::controller::workload::mutate;
use crate::controller::{Decision, decide};
use crate::release::Snapshot;
use crate::sim::World;

/// How long before the opening everything was installed.
const AGE: SignedDuration = SignedDuration::from_hours(9 * 24);
/// A controller that writes this often with no time passing is going in circles.
const MOST_WRITES: usize = 200;

pub(super) struct Stage {
    pub(super) world: World,
    pub(super) sidecars: Sidecars,
    chronicle: Chronicle,
    scenarios: Vec<Scenario>,
    /// Every image so far.
    builds: BTreeMap<String, Build>,
}

/// When the controller has to look at a release again during the past.
#[derive(Clone, Copy, Default)]
pub(super) struct Due {
    /// If one of its objects has changed since this version.
    seen: u64,
    at: Option<Timestamp>,
}

impl Stage {
    pub(super) fn open(scenarios: Vec<Scenario>, now: Timestamp) -> Result<Stage> {
        let world = World::new(now.checked_sub(AGE)?, mutate::admit);
        let (sidecars, chronicle) = (Sidecars::new(now), Chronicle::new(now));
        let mut stage = Stage { world, sidecars, chronicle, scenarios, builds: BTreeMap::new() };
        let (mut deeds, mut due) = (Vec::new(), BTreeMap::new());
        for index in 0..stage.scenarios.len() {
            stage.next_build(index);
            let scenario = &stage.scenarios[index];
            for manifest in scenario.manifests() {
                stage.world.write(Write::Create(manifest))?;
            }
            deeds.extend(scenario.past.iter().map(|(ago, deed)| (*ago, *deed, scenario.name.clone())));
            due.insert(scenario.name.clone(), Due::default());
        }
        deeds.sort_by_key(|(ago, ..)| -*ago);
        for (ago, deed, name) in deeds {
            stage.play_until(now.checked_sub(ago)?, &mut due)?;
            let done = match deed {
                Deed::Release => stage.release(&name).map(drop),
                Deed::Approve => stage.act(&name, Action::Approve),
                Deed::Pause => stage.act(&name, Action::Pause),
            };
            done.wrap_err_with(|| format!("scenario {name}: {deed:?}, {ago:#} ago"))?;
        }
        stage.play_until(now, &mut due)?;
        Ok(stage)
    }

    /// Requests flow by the routes as they are, and then the pods that are due start or stop.
    pub(super) fn pass_time(&mut self, now: Timestamp) {
        self.sidecars.count(&self.world, &self.scenarios, &self.builds, now);
        self.world.set_time(now);
        self.world.settle();
    }

    /// Lets Kubernetes' controllers react, and records their Events.
    pub(super) fn settle(&mut self) {
        self.world.settle();
        self.chronicle.catch_up(&mut self.world);
    }

    pub(super) fn build(&self, image: &str) -> Build {
        self.builds.get(image).copied().unwrap_or_default()
    }

    /// Gives a workload its next image.
    pub(super) fn release(&mut self, name: &str) -> Result<String> {
        let index = self.scenarios.iter().position(|scenario| scenario.name == name);
        let image = self.next_build(index.ok_or_else(|| eyre!("the demo has no release {name:?}"))?);
        let mut workload = self.snapshot(name)?.workload.ok_or_eyre("the workload is gone")?;
        workload.set(&["spec", "template", "spec", "containers"], json!([{"name": name, "image": image}]));
        self.world.write(Write::Replace(workload))?;
        Ok(image)
    }

    fn next_build(&mut self, index: usize) -> String {
        let mut builds = (0..).map(|number| self.scenarios[index].build(number));
        let (image, build) = builds.find(|(image, _)| !self.builds.contains_key(image)).unwrap_or_default();
        self.world.set_image(&image, build.pods);
        self.builds.insert(image.clone(), build);
        image
    }

    pub(super) fn snapshot(&self, name: &str) -> Result<Snapshot> {
        self.world.snapshot(NAMESPACE, name).ok_or_else(|| eyre!("Rollout {name} cannot be read"))
    }

    pub(super) fn act(&mut self, name: &str, action: Action) -> Result<()> {
        let mut snapshot = self.snapshot(name)?;
        let patch = action.propose(&snapshot)?.patch(&snapshot)?;
        json_patch::merge(&mut snapshot.stored, &patch.body);
        self.world
            .write(if patch.to == PatchTarget::Status { Write::Status } else { Write::Replace }(snapshot.stored))?;
        Ok(())
    }

    /// Jumps from one moment at which something happens to the next.
    pub(super) fn play_until(&mut self, end: Timestamp, due: &mut BTreeMap<String, Due>) -> Result<()> {
        loop {
            self.settle();
            for (name, due) in &mut *due {
                if due.at.is_some_and(|at| at <= self.world.now()) || self.has_changed(name, due.seen) {
                    due.at = self.reconcile(name)?;
                }
                due.seen = self.world.version();
            }
            let next = due.values().filter_map(|due| due.at).chain(self.world.next_alarm()).min();
            self.world.set_time(next.unwrap_or(end).min(end));
            if next.is_none_or(|next| next > end) {
                return Ok(());
            }
        }
    }

    fn has_changed(&self, name: &str, since: u64) -> bool {
        self.world.changes_since(since).is_none_or(|mut changes| {
            changes.any(|change| change.old.iter().chain(&change.new).any(|object| object.name().starts_with(name)))
        })
    }

    /// Does what the controller decides until it waits, and returns the end of that wait.
    fn reconcile(&mut self, name: &str) -> Result<Option<Timestamp>> {
        let now = self.world.now();
        for _ in 0..MOST_WRITES {
            match decide(&self.snapshot(name)?, now) {
                Decision::Wait(wait) => return Ok(wait.map(|wait| now.checked_add(wait)).transpose()?),
                Decision::Write(write, event) => {
                    self.world.write(write)?;
                    if let Some(event) = event {
                        self.chronicle.record(&mut self.world, &json!({"kind": "Rollout", "name": name}), &event);
                    }
                }
            }
            self.settle();
        }
        bail!("the controller does not come to rest on {name}")
    }
}
