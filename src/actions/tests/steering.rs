//! Rollback, cut and jump.

use serde_json::{Value, json};

use crate::actions::action::Action;
use crate::actions::patch::PatchTarget;
use crate::actions::pending_write::PendingWrite;
use crate::api::{Object, keys};
use crate::release::Snapshot;
use crate::release::tests::fixture::{at, progressing, snapshot, virtual_service};
use crate::view::ReleaseView;

/// The fixture under our controller.
fn ours(patch: Value) -> Snapshot {
    let mut all = json!({"status": {"rollscope": {}}});
    json_patch::merge(&mut all, &patch);
    snapshot(all)
}

fn finalising(step: &str) -> Snapshot {
    let mut patch = progressing("Finalising");
    patch.set(&["status", "canaryStatus", "finalisingStep"], step);
    ours(patch)
}

fn cut() -> Action {
    Action::Cut { by: "me".into() }
}

fn outcome(action: Action, version: &str, mut patch: Value) -> Option<bool> {
    let sent = PendingWrite {
        proposal: action.propose(&ours(json!({}))).unwrap(),
        generation: 1,
        version: "9".into(),
        wrote_routing: false,
        is_reason_lost: false,
    };
    patch.set(&["metadata", "resourceVersion"], version);
    sent.outcome(&ours(patch).rollout).map(|outcome| outcome.is_ok())
}

#[test]
fn a_rollback_replaces_only_the_template_that_was_seen() {
    let mut release = ours(json!({}));
    let proposal = Action::Rollback.propose(&release).unwrap();
    let patch = proposal.patch(&release).unwrap();
    assert_eq!((patch.to, &patch.body[0]["value"]), (PatchTarget::Workload, &json!("5")));
    assert_eq!(patch.body[1]["value"], release.history[0]["spec"]["template"]);
    release.workload.as_mut().unwrap().set(&["spec", "template", "spec", "hostname"], "unseen");
    assert!(proposal.patch(&release).unwrap_err().0.contains("template was changed"));
    let changes = Action::Rollback.propose(&release).unwrap().description.changes;
    assert_eq!(changes[1..3], ["Image: web:2 -> web:1", "Also put back: spec.hostname"]);
    release.history.clear();
    assert!(Action::Rollback.check(&release).unwrap_err().0.contains("apply the old manifest"));
}

#[test]
fn a_release_can_be_turned_until_it_gives_the_routes_back() {
    for reason in ["Initializing", "Paused"] {
        assert_eq!(Action::Rollback.check(&ours(progressing(reason))), Ok(()));
    }
    for action in [Action::Rollback, cut(), Action::Pause { by: "anna".into() }] {
        assert_eq!(action.check(&finalising("FinalisingStepRouteTrafficToNew")), Ok(()));
        assert!(action.check(&finalising("RestoreStableService")).is_err());
    }
}

#[test]
fn a_cut_shows_the_load_and_needs_routes_and_a_stable_pod() {
    let mut release = ours(json!({}));
    let proposal = cut().propose(&release).unwrap();
    assert_eq!(proposal.changes[1], "Stable takes it all on 8 Ready pods: 1.25 times the load on each.");
    release.virtual_services = vec![virtual_service(100)];
    assert!(cut().propose(&release).unwrap().warnings[0].contains("swamp"));
    release.pods.drain(..8);
    assert!(proposal.patch(&release).unwrap_err().0.starts_with("no stable pod is Ready"));
    release.virtual_services.clear();
    assert!(cut().check(&release).unwrap_err().0.starts_with("nothing is routed"));
    assert!(cut().check(&snapshot(json!({}))).unwrap_err().0.contains("stock"));
}

#[test]
fn a_cut_is_done_or_refused_only_by_what_comes_after_it() {
    let mut patch = json!({"metadata": {"annotations": {keys::CUT: "me"}}});
    assert_eq!(outcome(cut(), "8", json!({})), None);
    assert_eq!(outcome(cut(), "10", json!({})), Some(false));
    assert_eq!(outcome(cut(), "10", patch.clone()), None);
    patch.set(&["status", "rollscope", "cut"], true);
    assert_eq!(outcome(cut(), "11", patch), Some(true));
}

#[test]
fn a_jump_to_the_next_step_is_an_approval() {
    let release = ours(at(2, "StepUpgrade"));
    let sent = |step| Action::Jump(step).propose(&release)?.patch(&release).map(|p| p.body["status"].clone());
    assert_eq!(sent(1).unwrap()["canaryStatus"], json!({"nextStepIndex": 1}));
    assert_eq!(sent(3).unwrap()["canaryStatus"], json!({"nextStepIndex": 3, "currentStepState": "StepReady"}));
    assert!(sent(0).is_err() && sent(5).is_err());
}

#[test]
fn a_rerun_is_not_done_before_the_controller_takes_the_request() {
    let next = |index| json!({"status": {"canaryStatus": {"nextStepIndex": index}}});
    assert_eq!(outcome(Action::Jump(2), "8", next(3)), None);
    assert_eq!(outcome(Action::Jump(2), "10", next(2)), None);
    assert_eq!(outcome(Action::Jump(2), "10", next(3)), Some(true));
}

#[test]
fn an_idle_release_shows_the_main_containers_image_alone() {
    let mut idle = snapshot(json!({"status": {"phase": "Healthy"}}));
    let containers = ["istio-proxy", "app", "logs"].map(|name| json!({"name": name, "image": name}));
    idle.workload.as_mut().unwrap().set(&["spec", "template", "spec", "containers"], json!(containers));
    assert_eq!(ReleaseView::of(&idle).images.iter().map(|image| image.to.as_str()).collect::<Vec<_>>(), ["app"]);
}
