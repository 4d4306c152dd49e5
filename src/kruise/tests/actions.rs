//! Acting on a release that stock Kruise runs, and telling whether any controller does.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::actions::{Action, PendingWrite};
use crate::api::{ControllerKind, Labels, Object, keys};
use crate::release::tests::fixture::snapshot;
use crate::release::{RESPONSE_TIMEOUT, ResponseTimer, Snapshot, has_pending_request};

/// The fixture, written after [`sent`], with these fields in its `canaryStatus`.
fn later(fields: Value) -> Snapshot {
    snapshot(json!({"metadata": {"resourceVersion": "10"}, "status": {"canaryStatus": fields}}))
}

fn sent(action: Action) -> PendingWrite {
    PendingWrite {
        proposal: action.propose(&snapshot(json!({}))).unwrap(),
        generation: 1,
        version: "9".into(),
        wrote_routing: false,
        is_reason_lost: false,
    }
}

#[test]
fn a_request_that_the_controller_overwrote_is_not_done() {
    let unmoved = later(json!({})).rollout;
    for action in [Action::Approve, Action::Jump(1), Action::Jump(2), Action::Jump(4)] {
        assert_eq!(sent(action.clone()).outcome(&unmoved), None);
        assert!(sent(action).overdue(Some(&unmoved)).contains("send it again"));
    }
    let waiting = later(json!({"nextStepIndex": 1})).rollout;
    assert!(sent(Action::Jump(1)).overdue(Some(&waiting)).contains("no controller took it up"));
    let moved = later(json!({"currentStepIndex": 1, "nextStepIndex": 2})).rollout;
    assert_eq!(sent(Action::Jump(1)).outcome(&moved), Some(Ok("jumped to step 1".into())));
}

#[test]
fn a_jump_needs_the_field_and_a_stable_pod_to_go_back_to() {
    assert!(Action::Jump(1).check(&later(json!({"nextStepIndex": null}))).unwrap_err().0.contains("before v0.6"));
    let mut release = later(json!({}));
    release.pods.drain(..8);
    assert!(Action::Jump(1).check(&release).unwrap_err().0.starts_with("no stable pod"));
    assert_eq!(Action::Jump(4).check(&release), Ok(()));
}

#[test]
fn a_rollback_resumes_only_if_it_said_so() {
    let paused = snapshot(json!({"spec": {"strategy": {"paused": true}}}));
    assert!(Action::Rollback.propose(&paused).unwrap().resumes);
    assert!(sent(Action::Rollback).proposal.patch(&paused).unwrap_err().0.contains("paused or resumed"));
}

#[test]
fn a_rollback_changes_the_rollout_id() {
    let mut release = later(json!({}));
    release.workload.as_mut().unwrap().annotate(keys::ROLLOUT_ID, Some("7"));
    let patch = Action::Rollback.propose(&release).unwrap().patch(&release).unwrap();
    let mut workload = release.workload.unwrap();
    json_patch::patch(&mut workload, &serde_json::from_value::<json_patch::Patch>(patch.body).unwrap()).unwrap();
    assert_eq!(workload.annotation(keys::ROLLOUT_ID), Some("7-rollback"));
}

#[test]
fn a_revert_that_counts_as_a_release_is_called_one() {
    let mut release = later(json!({}));
    release.pods.drain(..8);
    assert!(Action::Rollback.propose(&release).unwrap().warnings[0].contains("new release"));
    let anew = later(json!({"canaryRevision": "v1", "currentStepIndex": 1})).rollout;
    assert!(sent(Action::Rollback).outcome(&anew).unwrap().unwrap().contains("from step 1"));
}

#[test]
fn only_the_parameters_of_the_verdict_are_saved_and_those_in_an_annotation() {
    let save = |key: &str, value: &str| {
        let to = Labels::from([(key.into(), value.into())]);
        Action::SetParams { from: Labels::new(), to }.propose(&later(json!({}))).unwrap()
    };
    let refusal = save("istio.drainTimeout", "5s").patch(&later(json!({}))).unwrap_err();
    assert!(refusal.0.contains("rollscope adopt"));
    assert!(save("analysis.onFailure", "cut").warnings[0].contains("needs a controller"));
    let saved = later(json!({}));
    let patch = save("analysis.minRequests", "5").patch(&saved).unwrap();
    let mut stored = saved.stored;
    json_patch::merge(&mut stored, &patch.body);
    assert_eq!(stored["spec"], later(json!({})).stored["spec"]);
    assert_eq!(crate::release::sources::rollout(&stored).unwrap().params().analysis.min_requests, 5);
}

#[test]
fn a_controller_is_silent_while_a_request_stands_and_the_status_does_not_change() {
    let (resting, approved) = (later(json!({})).rollout, later(json!({"currentStepState": "StepReady"})).rollout);
    assert_eq!(resting.controller(), ControllerKind::Stock);
    assert!(has_pending_request(&snapshot(json!({"metadata": {"generation": 2}})).rollout));
    let (mut silence, start) = (ResponseTimer::default(), Timestamp::UNIX_EPOCH);
    silence.follow(Some(&approved), false, start);
    assert!(!silence.is_long(start) && silence.is_long(start + RESPONSE_TIMEOUT));
    silence.follow(Some(&resting), false, start + RESPONSE_TIMEOUT);
    assert!(!silence.is_long(start + RESPONSE_TIMEOUT * 9));
}
