//! The trace against the mesh's own matcher, and previews against what the controller then does.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::app::{App, NAME, NAMESPACE, percent_steps};
use super::runner::Simulation;
use crate::api::{Kind, Object};
use crate::preview::{self, Transition};
use crate::release::Snapshot;
use crate::sim::MeshRequest;
use crate::trace::{Trace, TraceRequest};

fn snapshot(sim: &Simulation) -> Snapshot {
    sim.cluster.snapshot(NAMESPACE, NAME).unwrap()
}

fn random_rule(random: &mut Rng) -> Value {
    let entry = |random: &mut Rng| {
        let mut entry = json!({});
        for _ in 0..random.u8(1..3) {
            let tests = [json!({}), json!({"exact": "a"}), json!({"prefix": "a"}), json!({"regex": "a|b"})];
            let paths = [json!({"exact": "/a"}), json!({"prefix": "/a"}), json!({"regex": "/.b?"})];
            let (test, name) = (random.choice(tests).unwrap(), random.choice(["x", "y"]).unwrap());
            match random.choice(["uri", "method", "headers", "withoutHeaders", "queryParams"]).unwrap() {
                "uri" => entry["uri"] = random.choice(paths).unwrap(),
                "method" => entry["method"] = json!({"exact": random.choice(["GET", "PUT"])}),
                field => entry.set(&[field, name], test),
            }
        }
        entry
    };
    let entries: Value = (0..random.u8(..3)).map(|_| entry(random)).collect();
    let to = |index| {
        let subset = random.choice(["", "base", "canary", "undefined"]);
        json!({"destination": {"host": NAME, "subset": subset}, "weight": random.u8(..90) + u8::from(index == 1)})
    };
    json!({"match": entries, "route": (0..1 + entries.items().len()).map(to).collect::<Value>()})
}

#[test]
fn a_trace_ends_on_the_pods_that_the_mesh_picks() {
    let mut sim = Simulation::new(App::new(Kind::Deployment, 5, true, percent_steps(&[40])), 1);
    sim.release("v2");
    sim.run_for(300).unwrap();
    let mut random = Rng::with_seed(1);
    for _ in 0..400 {
        let rules: Value = (0..random.u8(1..5)).map(|_| random_rule(&mut random)).collect();
        sim.edit(Kind::VirtualService, |vs| vs["spec"]["http"] = rules.clone());
        let mut pairs = || {
            let pair =
                |name: &str| Some((name.to_owned(), random.choice([None, Some("a"), Some("ab"), Some("b")])??.into()));
            ["x", "y"].into_iter().filter_map(pair).collect::<BTreeMap<String, String>>()
        };
        let (headers, query) = (pairs(), pairs());
        let path = random.choice(["/", "/a", "/ab", "/abc", "/b"]).unwrap().to_owned();
        let request = TraceRequest { method: "GET".into(), path, query, headers, gateway: None };
        let TraceRequest { path, query, headers, .. } = request.clone();
        let mut expected = sim.cluster.request_shares(NAMESPACE, NAME, &MeshRequest { path, headers, query });

        let traced = &Trace::of(&snapshot(&sim), &request).unwrap().json()["virtualServices"][0];
        expected.lost -= f64::from(traced["status"] == 404);
        let fraction = |part: &Value| part["percent"].as_f64().unwrap() / 100.0;
        for to in traced["rules"].items().iter().flat_map(|rule| rule["destinations"].items()) {
            expected.lost -= if to["status"] == 503 { fraction(to) } else { 0.0 };
            for pod in to["pods"].items() {
                *expected.pods.entry(pod["name"].text().into()).or_default() -= fraction(pod);
            }
        }
        let agrees = expected.pods.values().chain([&expected.lost]).all(|left| left.abs() < 1e-9);
        assert!(agrees, "{request:?}\n{rules}\n{traced}");
    }
}

/// The specs of the Istio objects, the selectors of the Services, and the revision of each pod.
fn outline(snapshot: &Snapshot, with_revisions: bool) -> Value {
    let istio = snapshot.virtual_services.iter().chain(&snapshot.destination_rules).map(|object| &object["spec"]);
    let selectors = snapshot.service.iter().chain(&snapshot.canary_service).map(|object| &object["spec"]["selector"]);
    let revision = |pod: &crate::api::pod::Pod| pod.label(snapshot.rollout.revision_label()).map(str::to_owned);
    let mut pods: Vec<_> = snapshot.pods.iter().map(|pod| revision(pod).filter(|_| with_revisions)).collect();
    pods.sort();
    json!([istio.chain(selectors).collect::<Vec<_>>(), pods])
}

#[test]
fn the_controller_does_what_was_previewed() {
    for seed in 0..24 {
        let mut random = Rng::with_seed(seed);
        let mut app = App::random(&mut random);
        let steps = app.rollout["spec"]["strategy"]["canary"]["steps"].as_array_mut().unwrap();
        steps.iter_mut().for_each(|step| drop(step.unset(&["pause"])));
        // A last step of all pods would not wait to be compared.
        steps.retain(|step| step["replicas"] != "100%");
        let mut sim = Simulation::new(app, seed);
        sim.release("v2");
        sim.run_for(1000).unwrap();
        while let Some(next) = Transition::next(&snapshot(&sim)) {
            let before = snapshot(&sim);
            let goal = match random.u8(..6) {
                _ if before.rollout.is_cut() => Transition::Rollback,
                0 => Transition::Cut,
                1 => Transition::Rollback,
                2 => Transition::Step(1),
                _ => next,
            };
            let previewed = preview::after(&before, goal).unwrap();
            match goal {
                Transition::Cut => sim.set_cut(true),
                Transition::Rollback => sim.roll_back(),
                Transition::Step(1) => sim.jump(1),
                _ => sim.approve(),
            }
            sim.run_for(2000).unwrap();
            // The workload's own new pods get another hash than the extra Deployment's.
            let same_hash = !(goal == Transition::Promotion && before.rollout.uses_extra_workload());
            let (previewed, done) = (outline(&previewed, same_hash), outline(&snapshot(&sim), same_hash));
            assert!(previewed == done, "seed {seed}, {goal:?}\n{previewed}\n{done}\n{:?}", sim.app);
        }
    }
}
