//! What today's controller must do with a release that an earlier version began.

use serde_json::{Value, json};

use super::fixture::{CANARY_IMAGE, Fixture, STABLE_IMAGE, Stage, as_applied, find};
use crate::harness::{Judge, Namespace, eventually, items, name, text};

/// Plays the operator until the release has ended, and checks what is left.
pub(crate) fn finish(namespace: &Namespace, fixture: &Fixture, mut judge: Judge) {
    match fixture.stage {
        Stage::MatchStep => {
            expect_unchanged(namespace, fixture, 1);
            namespace.approve();
            approve_weighted_step(namespace);
        }
        Stage::WeightedStep | Stage::Renamed => {
            expect_unchanged(namespace, fixture, 2);
            approve_weighted_step(namespace);
        }
        Stage::Cut => {
            expect_unchanged(namespace, fixture, 2);
            namespace.patch("Rollout", "web", &json!({"metadata": {"annotations": {"rollscope.io/cut": null}}}));
            approve_weighted_step(namespace);
        }
        Stage::Renaming => {
            namespace.wait_for_weights(&json!({"current": 60, "next": 40}));
            approve_weighted_step(namespace);
        }
        Stage::RollingBack | Stage::Promoting => {}
    }
    let succeeds = fixture.stage != Stage::RollingBack;
    namespace.wait_for_end(succeeds);
    expect_original(namespace, fixture, if succeeds { CANARY_IMAGE } else { STABLE_IMAGE });

    // A controller that cannot read the stored state would begin again, repair the routes or give up.
    let reasons = ["ReleaseStarted", "RoutesReset", "RoutesRepaired", "HandedOver"];
    let mut events = namespace.list("Event");
    events.retain(|event| reasons.contains(&text(&event["reason"])));
    assert_eq!(events, [Value::Null; 0]);
    assert_eq!(judge.take_breaches(), [""; 0]);
}

/// A release that waits must go on waiting, with the same routes.
fn expect_unchanged(namespace: &Namespace, fixture: &Fixture, step: u32) {
    // The controller's answers to a pause and its end show that it has looked at the release.
    namespace.set_paused(true);
    namespace.set_paused(false);
    namespace.patch("Rollout", "web", &json!({"spec": {"strategy": {"paused": null}}}));
    namespace.wait_for_step(step, "StepPaused");
    for stored in &fixture.stored {
        let kind = text(&stored["kind"]);
        if matches!(kind, "VirtualService" | "DestinationRule" | "Service") {
            assert_eq!(as_applied(namespace, stored)["spec"], stored["spec"], "{kind} {}", name(stored));
        }
    }
}

fn approve_weighted_step(namespace: &Namespace) {
    eventually("40% on the canary", || {
        let weights = namespace.weights();
        let is_routed = ["canary", "next", "web-canary"].iter().any(|destination| weights[destination] == 40);
        if is_routed { Ok(()) } else { Err(weights) }
    });
    namespace.wait_for_step(2, "StepPaused");
    namespace.approve();
}

/// The user's objects are back, no others are left beside them, and every pod runs `image`.
fn expect_original(namespace: &Namespace, fixture: &Fixture, image: &str) {
    let workload_kind = text(&find(&fixture.stored, "Rollout")["spec"]["workloadRef"]["kind"]);
    for original in &fixture.original {
        let (kind, mut expected) = (text(&original["kind"]), original.clone());
        if kind == workload_kind {
            expected["spec"]["template"]["spec"]["containers"][0]["image"] = json!(image);
        }
        let actual = as_applied(namespace, original);
        assert!(actual == expected, "the {kind} differs from the user's by {}", json_patch::diff(&expected, &actual));
        assert_eq!(namespace.list(kind).iter().map(name).collect::<Vec<_>>(), ["web"], "{kind}");
    }
    namespace.wait(workload_kind, "web", "every replica to be updated", |workload| {
        let (status, wanted) = (&workload["status"], &workload["spec"]["replicas"]);
        status["observedGeneration"] == workload["metadata"]["generation"]
            && ["replicas", "readyReplicas", "updatedReplicas"].iter().all(|count| status[count] == *wanted)
    });
    let replicas = find(&fixture.original, workload_kind)["spec"]["replicas"].as_u64().unwrap();
    namespace.wait_for_pods(&[(image, usize::try_from(replicas).unwrap())]);
    let conditions = namespace.get("Rollout", "web")["status"]["conditions"].take();
    assert!(items(&conditions).iter().all(|it| it["type"] != "Progressing" || it["status"] == "False"), "{conditions}");
}
