//! Random releases: each seed picks an application, what is done to it, and the order of all writes.

use std::collections::BTreeSet;

use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::app::{self, App, CRASHING, GOOD, MOST_LATENESS, VERSION_LABEL, random_step};
use super::fault::{FAULTS, FaultKind};
use super::judge::model::Intervention;
use super::runner::Simulation;
use super::violation::Violation;
use crate::api::{CANARY_SUBSET, Kind, Object, Progress, RETRIES, STABLE_SUBSET, Write};
use crate::sim::PodBehaviour;

/// One whole release. Returns the kinds of fault that took effect while it was under way.
pub(super) fn play(sim: &mut Simulation, faults: &[(FaultKind, u8)]) -> Result<BTreeSet<FaultKind>, Violation> {
    let mut occurred = BTreeSet::new();
    if !sim.app.second.is_empty() && sim.random.bool() {
        sim.release_second();
        run_a_while(sim)?;
    }
    let first = ["v2", "v2", "slow", CRASHING][sim.random.usize(..4)];
    sim.release(first);
    for _ in 0..sim.random.u8(2..12) {
        run_a_while(sim)?;
        occurred.extend(inject_fault(sim, faults));
    }
    heal(sim)?;
    sim.finish()?;
    Ok(occurred)
}

/// Stops sometimes in the middle of a move, and sometimes once it is over.
fn run_a_while(sim: &mut Simulation) -> Result<(), Violation> {
    let end = sim.cluster.now() + SignedDuration::from_secs(sim.random.i64(0..90));
    let moves = if sim.random.bool() { sim.random.u32(..120) } else { 1000 };
    for _ in 0..moves {
        let luck = sim.random.u8(..16);
        if luck == 0 {
            sim.in_flight = None;
        } else if luck == 1 && sim.in_flight.is_none() {
            sim.stale = sim.snapshot();
        } else if !sim.tick()? && !sim.advance(end)? {
            break;
        }
    }
    Ok(())
}

/// Returns the fault's kind, if it changed anything about a release under way.
fn inject_fault(sim: &mut Simulation, faults: &[(FaultKind, u8)]) -> Option<FaultKind> {
    let (coin, object) = (sim.random.bool(), sim.random.usize(..sim.app.network.len()));
    let (image, replicas) = (GOOD[sim.random.usize(..GOOD.len())], sim.random.u32(2..=9));
    let kind = loop {
        let kind = FaultKind::pick(faults, &mut sim.random);
        if is_possible(sim, kind) {
            break kind;
        }
    };
    let (was_releasing, version) = (sim.judge.is_releasing(), sim.cluster.version());
    match kind {
        FaultKind::Approve => sim.approve(),
        FaultKind::RollBack => sim.roll_back(),
        FaultKind::NewImage => sim.release(image),
        FaultKind::CrashingImage => sim.release(CRASHING),
        FaultKind::Jump => {
            let step = sim.random.usize(1..=sim.app.step_count());
            sim.jump(step);
        }
        FaultKind::PauseOrResume => sim.set_paused(coin),
        FaultKind::CutOrUncut => sim.set_cut(coin),
        FaultKind::Scale | FaultKind::ScaleFromZero => sim.scale(replicas),
        FaultKind::RenameSubset => rename_subset(sim),
        FaultKind::SetRetries => sim.set_param(RETRIES, if coin { "disable" } else { "drop" }),
        FaultKind::EditStep => edit_step(sim),
        FaultKind::Reset => sim.reset(object, coin),
        FaultKind::EditRoutes => edit_routes(sim),
        FaultKind::KillPod => {
            let pods: Vec<&Value> = sim.cluster.list(Kind::Pod, None).collect();
            let pod = sim.random.choice(pods)?.clone();
            sim.kill_pod(pod);
        }
        FaultKind::CrashOrRecover => sim.set_crashing(image, coin),
        FaultKind::DeleteObject => {
            let is_workload = sim.random.u8(..4) == 0;
            sim.delete(if is_workload { sim.app.kind } else { sim.app.network[object].kind().unwrap() });
        }
        FaultKind::DisableOrDeleteRollout if coin => sim.delete(Kind::Rollout),
        FaultKind::DisableOrDeleteRollout => sim.disable(),
        FaultKind::SyncWorkload => sim.sync_workload(),
        FaultKind::StopController => sim.stop_controller(),
        FaultKind::ZeroWeight => sim.zero_weight(),
        FaultKind::TurnRoutes => sim.turn_routes(!sim.are_routes_turned()),
        FaultKind::ExcludingLabel => sim.select_image(Some(&sim.stable_image()?)),
        FaultKind::SecondRollout => sim.release_second(),
        FaultKind::ScaleToZero => sim.scale(0),
    }
    // These leave every object as it is: the webhook sees to that for a sync.
    let needs_no_write = [FaultKind::CrashOrRecover, FaultKind::StopController, FaultKind::SyncWorkload];
    let took_effect = sim.cluster.version() != version || needs_no_write.contains(&kind);
    (was_releasing && took_effect).then_some(kind)
}

fn has_version_label(app: &App) -> bool {
    app.workload["spec"]["template"]["metadata"]["labels"].get(VERSION_LABEL).is_some()
}

/// Whether the application has what this fault needs.
fn is_possible(sim: &Simulation, kind: FaultKind) -> bool {
    match kind {
        FaultKind::TurnRoutes => sim.app.has_subsets(),
        FaultKind::ExcludingLabel => has_version_label(&sim.app),
        FaultKind::SecondRollout => !sim.app.second.is_empty(),
        FaultKind::ScaleFromZero => sim.app.replicas() == 0,
        _ => true,
    }
}

fn edit_routes(sim: &mut Simulation) {
    let (choice, number) = (sim.random.u8(..4), sim.random.u32(1..1000));
    sim.note(format!("edit routes {choice}"));
    if choice != 3 {
        sim.excuse();
    }
    let own_route = sim.app.network[1]["spec"]["http"].items().last().unwrap()["route"].clone();
    sim.edit_network(1, |routes| {
        let rules = routes["spec"]["http"].as_array_mut().unwrap();
        let conditions = json!([{"uri": {"prefix": format!("/{number}")}}]);
        match choice {
            0 => rules.last_mut().unwrap()["timeout"] = format!("{number}s").into(),
            1 => rules.insert(0, json!({"match": conditions, "route": [{"destination": {"host": "a.example"}}]})),
            2 => rules.insert(0, json!({"match": conditions, "route": own_route})),
            // By their path, with those that have none last.
            _ => rules.sort_by_key(|rule| rule["match"][0]["uri"]["prefix"].as_str().unwrap_or("~").to_owned()),
        }
    });
}

fn edit_step(sim: &mut Simulation) {
    let (index, percent) = (sim.random.usize(..sim.app.step_count()), sim.random.u32(1..100));
    let step = random_step(&mut sim.random, percent);
    sim.note(format!("step {} = {step}", index + 1));
    sim.judge.disturb();
    sim.edit(Kind::Rollout, |rollout| rollout["spec"]["strategy"]["canary"]["steps"][index] = step);
}

fn rename_subset(sim: &mut Simulation) {
    let (key, names) = match sim.random.bool() {
        true => (STABLE_SUBSET, ["base", "blue", "main"]),
        false => (CANARY_SUBSET, ["canary", "gray", "base"]),
    };
    let name = names[sim.random.usize(..3)];
    // Between releases the stable name has to be the one that the user's routes use.
    if sim.is_rolling() {
        sim.set_param(key, name);
    }
}

/// Mends whatever only a person could mend.
fn heal(sim: &mut Simulation) -> Result<(), Violation> {
    sim.note("heal");
    sim.run_for(5)?;
    sim.excuse();
    for image in GOOD.into_iter().chain([CRASHING]) {
        sim.cluster.set_image(image, PodBehaviour::default());
    }
    for object in [vec![sim.app.workload.clone()], sim.app.network.clone()].concat() {
        if sim.stored(&object).is_none() {
            sim.intervene(Intervention::Other, Write::Create(object));
        }
    }
    if sim.app.replicas() == 0 {
        sim.scale(3);
    }
    if sim.are_routes_turned() {
        sim.turn_routes(false);
    }
    if has_version_label(&sim.app) {
        sim.select_image(None);
    }
    let steps = sim.app.rollout["spec"]["strategy"]["canary"]["steps"].clone();
    sim.edit(Kind::Rollout, |rollout| rollout["spec"]["strategy"]["canary"]["steps"] = steps);
    sim.set_param(STABLE_SUBSET, "base");
    sim.set_param(CANARY_SUBSET, "canary");
    sim.set_paused(false);
    sim.run_for(5)?;
    sim.set_cut(false);
    sim.run_for(30)?;
    if needs_pods_it_cannot_make(sim) {
        sim.roll_back();
    }
    Ok(())
}

/// A StatefulSet makes old pods only from its `currentRevision`, which moves on once every pod is new.
fn needs_pods_it_cannot_make(sim: &Simulation) -> bool {
    let Some(set) = sim.get(Kind::StatefulSet) else { return false };
    let current_image = app::current_image(&sim.cluster, set);
    let is_promoting = sim.status().progress() == Some(Progress::Finalising);
    !is_promoting && current_image != sim.stable_image().as_deref()
}

fn random_app(seed: u64) -> App {
    let mut random = Rng::with_seed(seed);
    let mut app = App::random(&mut random);
    if random.bool() {
        app = app.with_version_label();
    }
    if random.u8(..5) == 0 {
        app = app.with_second_rollout();
    }
    app.lateness = if random.bool() { MOST_LATENESS } else { random.i64(0..MOST_LATENESS) };
    app.is_measured = random.bool();
    if app.kind == Kind::Deployment && random.u8(..4) == 0 {
        app.workload["spec"]["revisionHistoryLimit"] = 0.into();
    }
    app
}

/// Runs the even or the odd seeds, so that two cores can share them.
fn run_seeds(parity: u64) {
    let chosen = std::env::var("ROLLSCOPE_SEEDS").ok();
    let (first, end) = chosen.as_deref().unwrap_or("0..120").split_once("..").expect("ROLLSCOPE_SEEDS is FIRST..END");
    let (mut occurred, mut headlines, mut first_log) = (BTreeSet::new(), Vec::new(), None);
    for seed in (first.parse::<u64>().unwrap()..end.parse().unwrap()).filter(|seed| seed % 2 == parity) {
        let mut sim = Simulation::new(random_app(seed), seed);
        match play(&mut sim, &FAULTS) {
            Ok(kinds) => occurred.extend(kinds),
            Err(violation) => {
                headlines.push(format!("seed {seed}: {violation}"));
                first_log.get_or_insert(sim.log);
            }
        }
    }
    assert!(headlines.is_empty(), "{}\n{}", first_log.unwrap(), headlines.join("\n"));
    if chosen.is_none() {
        let missing: Vec<_> = FAULTS.iter().filter(|(kind, _)| !occurred.contains(kind)).collect();
        assert!(missing.is_empty(), "these never happen to a release in the default seeds: {missing:?}");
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

/// Each of these once found a fault, most of them around a workload that comes back from zero.
#[test]
fn the_invariants_hold_on_seeds_that_found_faults() {
    for seed in [354, 541, 2770, 2973, 3357, 3508, 4049, 5244, 6640, 6803] {
        let mut sim = Simulation::new(random_app(seed), seed);
        if let Err(violation) = play(&mut sim, &FAULTS) {
            panic!("{}\nseed {seed}: {violation}", sim.log);
        }
    }
}

/// Rare orders of events: a rollback that ends as its last pod stops, and objects deleted during an ending.
/// These seeds give them only with the first 19 kinds of fault.
#[test]
fn the_invariants_hold_on_rare_seeds() {
    for seed in [2047, 3052, 3142, 3162, 3964, 4331, 4390, 6696, 6990, 8339, 8963, 8990] {
        let mut sim = Simulation::new(App::random(&mut Rng::with_seed(seed)), seed);
        if let Err(violation) = play(&mut sim, &FAULTS[..19]) {
            panic!("{}\nseed {seed}: {violation}", sim.log);
        }
    }
}
