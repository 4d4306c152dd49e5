//! The controller on the simulated cluster, with every order of events that a seed can pick.
//!
//! The controller keeps nothing between two decisions, so a crash is a decision that is never written, or a stretch
//! in which none is made. Its reads may be as old as its last write, and its writes may land late and conflict.
//!
//! `ROLLSCOPE_SEEDS=FIRST..END` runs other seeds; a failure prints its seed's story.

mod app;
mod chaos;
mod findings;
mod foresight;
mod judge;
mod mutants;
mod stories;

use std::fmt::Write as _;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use self::app::{App, NAME, NAMESPACE};
use self::judge::Judge;
use crate::analysis::verdict::{self, Grade};
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::status::{Phase, Status};
use crate::api::write::Write;
use crate::controller::decision::{Decision, RolloutEvent};
use crate::controller::reconcile::decide::decide;
use crate::controller::workload::hold;
use crate::release::snapshot::Snapshot;
use crate::sim::World;

type Verdict = Result<(), String>;
type Controller = fn(&Snapshot, Timestamp) -> Decision;

struct Sim {
    world: World,
    app: App,
    judge: Judge,
    random: Rng,
    controller: Controller,
    /// Decided, and on its way to the API server.
    in_flight: Option<(Write, Option<RolloutEvent>)>,
    /// Read earlier, though after the controller's last write.
    stale: Option<Snapshot>,
    /// The version at which the controller last found nothing to do, and when it wants to look again.
    asleep: Option<(u64, Option<Timestamp>)>,
    events: Vec<RolloutEvent>,
    /// What measuring says of the canary.
    grade: Option<Grade>,
    writes: u32,
    story: String,
}

impl Sim {
    fn new(app: App, seed: u64) -> Sim {
        let mut world = World::new(Timestamp::from_second(1_000_000).unwrap(), hold::admit);
        app.install(&mut world);
        let mut sim = Sim {
            story: format!("{app:?}\n"),
            judge: Judge::new(&app),
            world,
            app,
            random: Rng::with_seed(seed),
            controller: decide,
            in_flight: None,
            stale: None,
            asleep: None,
            events: Vec::new(),
            grade: None,
            writes: 0,
        };
        sim.judge.excuse();
        sim.run_for(100).unwrap();
        sim
    }

    fn note(&mut self, what: impl std::fmt::Display) {
        writeln!(self.story, "{:>5} {what}", self.world.now().as_second() - 1_000_000).unwrap();
    }

    fn get(&self, kind: Kind) -> Option<&Value> {
        self.world.get(kind, NAMESPACE, NAME)
    }

    /// The stored version of one of the application's objects.
    fn stored(&self, own: &Value) -> Option<&Value> {
        self.world.get(own.kind()?, NAMESPACE, own.name())
    }

    fn status(&self) -> Status {
        self.get(Kind::Rollout).and_then(|r| serde_json::from_value(r["status"].clone()).ok()).unwrap_or_default()
    }

    fn is_asleep(&self) -> bool {
        self.asleep
            .is_some_and(|(seen, alarm)| seen == self.world.version() && alarm.is_none_or(|at| at > self.world.now()))
    }

    /// One move of the controller: it writes what it has decided, or else decides. False if it has nothing to do.
    fn control(&mut self) -> Result<bool, String> {
        if let Some((write, event)) = self.in_flight.take() {
            let version = self.world.version();
            match self.world.apply(&write) {
                Ok(_) if self.world.version() == version => return Err(format!("a write changed nothing: {write:?}")),
                Ok(_) => {
                    self.writes += 1;
                    self.note(describe(&write));
                    self.events.extend(event);
                    self.judge.check(&self.world)?;
                }
                Err(crate::sim::store::Refusal::Invalid(reason)) => return Err(format!("{reason}: {write:?}")),
                Err(_) => {}
            }
            self.stale = None;
            return Ok(true);
        }
        if self.is_asleep() {
            return Ok(false);
        }
        let was_stale = self.stale.is_some();
        let verdict =
            self.grade.map(|grade| verdict::Verdict { grade, reason: format!("{} counted", self.world.now()) });
        let snapshot = self.stale.take().or_else(|| self.world.snapshot(NAMESPACE, NAME));
        let snapshot = snapshot.map(|snapshot| Snapshot { verdict, ..snapshot });
        let decision = snapshot.map_or(Decision::Wait(None), |snapshot| (self.controller)(&snapshot, self.world.now()));
        match decision {
            Decision::Write(write, event) => self.in_flight = Some((write, event)),
            Decision::Wait(_) if was_stale => {}
            Decision::Wait(delay) => {
                self.asleep = Some((self.world.version(), delay.map(|delay| self.world.now() + delay)));
                self.judge.note_read(&self.world);
            }
        }
        Ok(true)
    }

    fn kubernetes(&mut self) -> Result<bool, String> {
        let moved = self.world.step(self.random.usize(..));
        if moved {
            self.judge.check(&self.world)?;
        }
        Ok(moved)
    }

    /// One move by anyone. False when only time can change anything.
    fn tick(&mut self) -> Result<bool, String> {
        let controller_first = self.random.u8(..4) == 0;
        Ok((controller_first && self.control()?) || self.kubernetes()? || self.control()?)
    }

    /// Moves the clock to the next alarm, unless that is after `end`.
    fn advance(&mut self, end: Timestamp) -> bool {
        self.judge.note_rest(&self.world);
        let alarms = self.world.next_alarm().into_iter().chain(self.asleep.and_then(|(_, alarm)| alarm));
        let next = alarms.min().filter(|at| *at <= end);
        self.world.set_time(next.unwrap_or(end));
        next.is_some()
    }

    /// Runs until `done` holds, and says whether it came to that in time.
    fn run_until(&mut self, seconds: i64, done: impl Fn(&Sim) -> bool) -> Result<bool, String> {
        let end = self.world.now() + SignedDuration::from_secs(seconds);
        for _ in 0..6_000 {
            if done(self) {
                return Ok(true);
            }
            if !self.tick()? && !self.advance(end) {
                return Ok(done(self));
            }
        }
        Err("the controller never comes to rest".to_owned())
    }

    fn run_for(&mut self, seconds: i64) -> Verdict {
        self.run_until(seconds, |_| false).map(drop)
    }

    fn is_idle(&self) -> bool {
        let is_held = self.get(self.app.kind).is_some_and(crate::api::workload::is_held);
        let status = self.status();
        !is_held && (self.get(Kind::Rollout).is_none() || matches!(status.phase, Phase::Healthy | Phase::Disabled))
    }

    /// Approves every step, then checks that the release has left nothing behind.
    fn finish(&mut self) -> Verdict {
        for _ in 0..20 {
            if !self.run_until(3000, |sim| sim.is_idle() || sim.awaits_approval())? {
                return Err(format!("the release does not settle: {}", self.status().message));
            }
            if self.is_idle() {
                self.judge.excuse();
                self.run_for(2000)?;
                return self.check_ending();
            }
            self.approve();
        }
        Err("the release asks for approval for ever".to_owned())
    }

    fn check_ending(&mut self) -> Verdict {
        for own in &self.app.network {
            let stored = self.stored(own).unwrap();
            if stored["spec"] != own["spec"] || !stored["metadata"]["annotations"].is_null() {
                return Err(format!("not the user's again: {stored}\ninstead of {}", own["spec"]));
            }
        }
        let workload = self.get(self.app.kind).unwrap();
        let field = self.app.strategy_field();
        if workload["spec"][field] != self.app.workload["spec"][field] || workload["spec"]["paused"] == true {
            return Err(format!("the workload is not given back: {workload}"));
        }
        let images: Vec<_> =
            self.world.pods(NAMESPACE).map(|pod| (pod.spec.containers[0].image.as_str(), pod.is_ready())).collect();
        if images != vec![(self.app.image(), true); self.app.replicas() as usize] {
            return Err(format!("the pods are {images:?}"));
        }
        let count = |kind| self.world.list(kind, None).count();
        if count(Kind::Service) != 1 || count(Kind::Deployment) + count(Kind::StatefulSet) != 1 {
            return Err("a generated object is left".to_owned());
        }
        let (writes, alarm) = (self.writes, self.asleep.and_then(|(_, alarm)| alarm));
        self.asleep = None;
        self.run_for(86_400)?;
        if self.writes == writes && alarm.is_none() {
            Ok(())
        } else {
            Err("an idle Rollout is not left alone".to_owned())
        }
    }
}

fn describe(write: &Write) -> String {
    let (Write::Create(object) | Write::Replace(object) | Write::Status(object) | Write::Delete(object)) = write;
    let (spec, status) = (&object["spec"], &object["status"]);
    let what = match (write, object.kind()) {
        (Write::Delete(_), _) => "deleted".to_owned(),
        (Write::Status(_), _) => {
            let sub = &status["canaryStatus"];
            let reason = status["conditions"][0]["reason"].text();
            let (state, stage) = (sub["currentStepState"].text(), sub["finalisingStep"].text());
            format!("{reason} {} {state} {stage}: {}", sub["currentStepIndex"], status["message"].text())
        }
        (_, Some(Kind::ReplicaSet | Kind::Deployment)) => format!("{} paused={}", spec["replicas"], spec["paused"]),
        (_, Some(Kind::StatefulSet)) => spec["updateStrategy"].to_string(),
        (_, Some(Kind::Rollout)) => {
            format!("{} {}", object["metadata"]["annotations"], object["metadata"]["finalizers"])
        }
        _ => spec.to_string(),
    };
    format!("  {} {} {what}", object["kind"].text(), object.name())
}

/// One seed's whole story. Err holds the fault, and then the story.
fn play(app: App, seed: u64, controller: Controller) -> Verdict {
    let mut sim = Sim::new(app, seed);
    sim.controller = controller;
    let verdict = sim.chaos().and_then(|()| sim.heal()).and_then(|()| sim.finish());
    verdict.map_err(|fault| format!("seed {seed}: {fault}\n{}", sim.story))
}

fn run_seeds(parity: u64) {
    let seeds = std::env::var("ROLLSCOPE_SEEDS").unwrap_or("0..200".into());
    let (first, end) = seeds.split_once("..").expect("ROLLSCOPE_SEEDS is FIRST..END");
    let seeds = (first.parse::<u64>().unwrap()..end.parse().unwrap()).filter(|seed| seed % 2 == parity);
    let faults: Vec<String> =
        seeds.filter_map(|seed| play(App::random(&mut Rng::with_seed(seed)), seed, decide).err()).collect();
    let headlines: Vec<&str> = faults.iter().filter_map(|fault| fault.lines().next()).collect();
    assert!(faults.is_empty(), "{}\n{}", faults[0], headlines.join("\n"));
}

/// Rare orders of events: a rollback that ends as its last pod stops, and objects deleted during an ending.
#[test]
fn the_invariants_hold_on_rare_seeds() {
    for seed in [2047, 3052, 3142, 3162, 3964, 4331, 4390, 6696, 6990, 8339, 8963, 8990] {
        play(App::random(&mut Rng::with_seed(seed)), seed, decide).unwrap_or_else(|fault| panic!("{fault}"));
    }
}

#[test]
fn the_invariants_hold_on_even_seeds() {
    run_seeds(0);
}

#[test]
fn the_invariants_hold_on_odd_seeds() {
    run_seeds(1);
}
