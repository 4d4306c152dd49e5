//! Puts fixtures into an API server, as if their releases had run there.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::fixture::Fixture;
use crate::harness::{Cluster, Namespace, eventually, is_ready, name, text};

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");

/// The fixtures of `v1`, and of every format version after it.
pub(crate) fn every_fixture() -> Vec<Fixture> {
    let mut fixtures = Vec::new();
    for version in 1.. {
        let Ok(files) = fs::read_dir(format!("{RELEASED}/v{version}/releases")) else { break };
        fixtures.extend(files.map(|file| read(&file.unwrap().path())));
    }
    assert!(!fixtures.is_empty(), "there is no fixture in {RELEASED}");
    fixtures
}

/// Reads a file, whose path may be relative to `tests/released/`.
pub(crate) fn read(path: &Path) -> Fixture {
    let source = fs::read_to_string(Path::new(RELEASED).join(path)).unwrap();
    serde_saphyr::from_str(&without_future_times(&source)).unwrap_or_else(|error| panic!("{path:?}: {error}"))
}

/// If this machine's clock is behind that of the recording, a grace period would last until it has caught up.
fn without_future_times(source: &str) -> String {
    let now = Timestamp::now();
    let earlier = (now - SignedDuration::from_mins(1)).strftime("%FT%TZ").to_string();
    let times = Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z").unwrap();
    let replace = |time: &Captures| match time[0].parse::<Timestamp>().unwrap() > now {
        true => earlier.clone(),
        false => time[0].to_owned(),
    };
    times.replace_all(source, replace).into_owned()
}

/// Gives the namespace of each fixture, with every pod Ready. No controller of ours may be running.
pub(crate) fn load<'a>(cluster: &'a Cluster, fixtures: &[Fixture]) -> Vec<Namespace<'a>> {
    // Kubernetes' controllers would make their own ReplicaSets and pods for a workload whose own are yet to come.
    cluster.stop_controller_manager();
    let namespaces: Vec<_> = fixtures.iter().map(|fixture| create_objects(cluster, fixture)).collect();
    for namespace in &namespaces {
        eventually("Ready pods", || namespace.list("Pod").iter().all(is_ready).then_some(()).ok_or(&namespace.name));
    }
    cluster.start_controller_manager();
    namespaces
}

fn create_objects<'a>(cluster: &'a Cluster, fixture: &Fixture) -> Namespace<'a> {
    let namespace = cluster.namespace_named(fixture.namespace.clone());
    let mut uids: HashMap<(String, String), Value> = HashMap::new();
    for recorded in &fixture.stored {
        let (kind, mut object) = (text(&recorded["kind"]), recorded.clone());
        if let Some(Value::Array(owners)) = object["metadata"].get_mut("ownerReferences") {
            for owner in owners {
                owner["uid"] = uids[&(text(&owner["kind"]).to_owned(), text(&owner["name"]).to_owned())].clone();
            }
        }
        let mut stored = create_at_generation(&namespace, &object);
        if let Some(status) = object.get("status") {
            stored["status"] = status.clone();
            stored = namespace.request("PUT", kind, &format!("{}/status", name(&object)), &stored).unwrap();
        }
        // The API server drops in silence what today's CRD no longer has.
        let mut with_recorded = stored.clone();
        json_patch::merge(&mut with_recorded, &object);
        if matches!(kind, "Rollout" | "VirtualService" | "DestinationRule") {
            assert_eq!(stored, with_recorded, "{} lost a field of its {kind}", fixture.namespace);
        }
        uids.insert((kind.to_owned(), name(&object).to_owned()), stored["metadata"]["uid"].take());
    }
    namespace
}

/// Statuses refer to `metadata.generation`, which only rises when the spec changes. So this writes a spec that
/// differs in one number for each earlier generation, and the recorded spec last.
fn create_at_generation(namespace: &Namespace, object: &Value) -> Value {
    let (kind, last) = (text(&object["kind"]), object["metadata"]["generation"].as_u64().unwrap_or(1));
    let at_generation = |generation: u64| {
        let mut object = object.clone();
        if generation == last {
            return object;
        }
        match kind {
            "Rollout" => object["spec"]["strategy"]["canary"]["steps"][0]["replicas"] = json!(100 + generation),
            _ => object["spec"]["minReadySeconds"] = json!(100 + generation),
        }
        object
    };
    let mut stored = namespace.create(&at_generation(1));
    for generation in 2..=last {
        stored["spec"] = at_generation(generation)["spec"].take();
        stored = namespace.request("PUT", kind, name(object), &stored).unwrap();
    }
    assert_eq!(stored["metadata"]["generation"].as_u64().unwrap_or(1), last, "{kind} {}", name(object));
    stored
}
