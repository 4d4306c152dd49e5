//! Releases that an earlier binary begins and today's finishes, on a real API server:
//! `ROLLSCOPE_PREVIOUS=BINARY cargo test --test previous -- --ignored`.
//!
//! It needs what the real-cluster tests need. With `ROLLSCOPE_RECORD=v2` it also saves what that binary stored, as the
//! fixtures in `tests/released/v2/releases/`.
#![cfg(test)]

#[path = "../cluster/app.rs"]
#[expect(dead_code, reason = "the real-cluster tests use the rest")]
mod app;
mod begin;
mod cases;
#[path = "../cluster/upgrade/finish.rs"]
mod finish;
#[path = "../cluster/upgrade/fixture.rs"]
mod fixture;
#[path = "../cluster/harness/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the real-cluster tests use the rest")]
mod harness;
mod policy;
mod record;

use std::{env, fs, thread};

use fixture::Fixture;
use harness::{Cluster, Namespace};

#[test]
#[ignore = "needs a control plane, and an earlier binary in ROLLSCOPE_PREVIOUS"]
fn releases_that_the_previous_binary_began_are_finished() {
    let previous = env::var_os("ROLLSCOPE_PREVIOUS").expect("set ROLLSCOPE_PREVIOUS to an earlier release's binary");
    let previous = fs::canonicalize(previous).expect("ROLLSCOPE_PREVIOUS names no file");
    let format_version = env::var("ROLLSCOPE_RECORD").ok();

    let cluster = Cluster::installed_from(&previous);
    let recorded_by = cluster.rollscope(&["--version"]).ok().trim().to_owned();
    policy::install(&cluster);
    let mut controller = cluster.start_controller();
    let cases = cases::all();
    let prefix = format_version.as_deref().unwrap_or("previous");
    let namespaces: Vec<_> =
        cases.iter().map(|it| cluster.namespace_named(format!("{prefix}-{}", it.name()))).collect();
    let begun = in_parallel(&namespaces, &cases, begin::begin);
    assert!(controller.terminate().success());

    let mut releases = Vec::new();
    for ((namespace, case), (original, judge)) in namespaces.iter().zip(&cases).zip(begun) {
        let (recorded_by, stored) = (recorded_by.clone(), record::stored_objects(namespace));
        let fixture = Fixture { recorded_by, namespace: namespace.name.clone(), stage: case.stage, original, stored };
        if let Some(format_version) = &format_version {
            record::save(&fixture, format_version, &case.name());
        }
        policy::allow_writes(namespace);
        // The Events from here on are those of today's controller.
        namespace.request("DELETE", "Event", "", &serde_json::Value::Null).unwrap();
        releases.push((fixture, judge));
    }

    cluster.upgrade();
    let _controller = cluster.start_controller();
    in_parallel(&namespaces, releases, |namespace, (fixture, judge)| finish::finish(namespace, &fixture, judge));
}

/// Runs `work` for each namespace and its input, on a thread that is named after the namespace.
fn in_parallel<'a, I: Send, O: Send>(
    namespaces: &'a [Namespace<'a>],
    inputs: impl IntoIterator<Item = I>,
    work: impl Fn(&'a Namespace<'a>, I) -> O + Sync,
) -> Vec<O> {
    thread::scope(|scope| {
        let (work, mut threads) = (&work, Vec::new());
        for (namespace, input) in namespaces.iter().zip(inputs) {
            let thread = thread::Builder::new().name(namespace.name.clone());
            threads.push(thread.spawn_scoped(scope, move || work(namespace, input)).unwrap());
        }
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
