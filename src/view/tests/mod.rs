use serde_json::{Value, json};

use super::json;
use super::release::{ReleaseView, Side};
use super::row::RolloutSummary;
use crate::actions::action::Action;
use crate::actions::pending_write::PendingWrite;
use crate::api::kind::Kind;
use crate::api::object::{Labels, Object};
use crate::api::params;
use crate::release::share::percent_text;
use crate::release::state::ReleaseState;
use crate::release::tests::fixture::snapshot;

pub(crate) fn at(step: u32, state: &str) -> Value {
    json!({"status": {"canaryStatus": {"currentStepIndex": step, "currentStepState": state}}})
}

pub(crate) fn progressing(reason: &str) -> Value {
    json!({"status": {"conditions": [{"type": "Progressing", "status": "True", "reason": reason}]}})
}

fn set(key: &str, value: &str) -> Action {
    Action::SetParams { from: Labels::new(), to: Labels::from([(key.into(), value.into())]) }
}

#[test]
fn the_view_joins_steps_routes_and_pods() {
    let release = snapshot(json!({}));
    let view = ReleaseView::of(&release);
    let labels: Vec<_> = view.steps.iter().map(|step| step.label.as_str()).collect();
    assert_eq!(labels, ["x-tester=anna", "20%", "50%", "all pods"]);
    assert_eq!((view.images[0].from.as_deref(), view.images[0].to.as_str()), (Some("web:1"), "web:2"));
    assert_eq!(
        (view.stable.selects.as_deref(), view.stable.ready, view.stable.wanted),
        (Some("old"), Some(8), Some(8))
    );
    assert_eq!((view.pods[0].side, view.notices.len()), (Some(Side::Canary), 0));
    assert_eq!(view.row(), RolloutSummary::of(&release.rollout).row(Ok(&release.virtual_services)));

    let report = json::of_view(&view, jiff::Timestamp::now());
    assert_eq!(report["canaryPercent"], json!({"planned": 20, "routed": 20, "measured": null}));
    assert_eq!((&report["canary"]["readyPods"], &report["canary"]["wantedPods"]), (&json!(1), &json!(2)));
    assert_eq!((&report["step"], &report["waitingForApproval"]), (&json!(2), &json!(true)));
}

#[test]
fn each_status_has_its_word() {
    for (patch, state) in [
        (at(2, "StepUpgrade"), ReleaseState::UpdatingPods),
        (at(3, "StepPaused"), ReleaseState::TimedPause(None)),
        (at(4, "StepPaused"), ReleaseState::Finishing),
        (at(99, "StepPaused"), ReleaseState::Starting),
        (progressing("Paused"), ReleaseState::Paused),
        (progressing("Cancelling"), ReleaseState::RollingBack),
        (json!({"status": {"rollscope": {"stuck": true}}}), ReleaseState::Stuck),
        (json!({"status": {"phase": "Disabling"}}), ReleaseState::Promoting),
        (json!({"status": null}), ReleaseState::Unseen),
    ] {
        assert_eq!(ReleaseView::of(&snapshot(patch)).state, state);
    }
}

#[test]
fn a_leftover_status_is_not_a_release() {
    let idle = snapshot(json!({"status": {"phase": "Healthy"}}));
    let view = ReleaseView::of(&idle);
    assert_eq!((view.state, view.step, view.planned.percent, view.canary), (ReleaseState::Idle, None, None, None));
    assert_eq!((view.stable.ready, view.stable.wanted), (Some(9), Some(10)));
    assert_eq!(Action::Approve.check(&idle).unwrap_err().0, "no release is under way (idle)");
}

#[test]
fn what_may_not_be_read_is_unknown_and_not_zero() {
    let mut release = snapshot(json!({}));
    (release.pods, release.virtual_services) = (Vec::new(), Vec::new());
    release.unread = [Kind::Pod, Kind::VirtualService].map(|kind| (kind, "forbidden".to_owned())).into();
    let view = ReleaseView::of(&release);
    assert_eq!((view.stable.ready, view.routed.percent, view.routed.note.as_deref()), (None, None, Some("forbidden")));
    assert!(view.notices.iter().all(|notice| !notice.contains("does not exist")));
}

#[test]
fn a_stable_subset_that_takes_in_canary_pods_is_pointed_out() {
    let mut release = snapshot(json!({}));
    release.destination_rules[0]["spec"]["subsets"][0].unset(&["labels", "pod-template-hash"]);
    assert_eq!(ReleaseView::of(&release).routed.note.unwrap(), "and more: stable also selects 1 canary pod");
}

#[test]
fn a_release_keeps_the_objects_it_began_with_and_takes_todays_params() {
    let began = json!({"workloadRef": {"name": "before"}, "trafficRouting": {"service": "before", "additionalParams": {"a": "old"}}});
    let routings = json!([{"service": "after", "additionalParams": {"a": "new"}}]);
    let patch = json!({"spec": {"strategy": {"canary": {"trafficRoutings": routings}}}, "status": {"rollscope": {"began": began}}});
    let rollout = snapshot(patch).rollout;
    let routing = rollout.traffic_routing().unwrap();
    assert_eq!(
        [&rollout.spec.workload_ref.name, &routing.service, &routing.additional_params["a"]],
        ["before", "before", "new"]
    );
}

#[test]
fn only_none_and_all_read_as_0_and_100() {
    assert_eq!([0.0, 0.01, 0.44, 19.4, 99.7, 100.0].map(percent_text), ["0%", "<0.1%", "0.4%", "19%", ">99%", "100%"]);
}

#[test]
fn an_approval_says_what_follows_and_what_is_amiss() {
    let proposal = Action::Approve.propose(&snapshot(json!({"status": {"rollscope": {}}}))).unwrap();
    assert_eq!(proposal.changes[1..], ["Canary traffic: 20% -> 50%", "Canary pods: 2 -> 5; stable pods: 8 -> 5"]);
    let last = "This is the last approval: the release then runs to its end.";
    assert_eq!(proposal.warnings, [last, "Ready: only 1 of 2 canary pods."]);
}

#[test]
fn an_approval_is_sent_only_where_it_was_seen() {
    let proposal = Action::Approve.propose(&snapshot(json!({}))).unwrap();
    for moved in [
        at(2, "StepReady"),
        at(2, "StepUpgrade"),
        at(3, "StepPaused"),
        json!({"metadata": {"uid": "r2"}}),
        json!({"metadata": {"annotations": {"rollscope.io/cut": "someone"}}}),
        json!({"spec": {"strategy": {"paused": true}}}),
        json!({"spec": {"strategy": {"canary": {"steps": [{"replicas": 1}, {"replicas": 2}]}}}}),
        json!({"status": {"canaryStatus": {"canaryRevision": "v3"}}}),
        progressing("Cancelling"),
    ] {
        assert!(proposal.patch(&snapshot(moved.clone())).is_err(), "{moved}");
    }
    let patch = proposal.patch(&snapshot(json!({"metadata": {"resourceVersion": "8"}}))).unwrap();
    let status = json!({"canaryStatus": {"currentStepState": "StepReady"}});
    assert_eq!(patch.body, json!({"metadata": {"resourceVersion": "8"}, "status": status}));
}

#[test]
fn a_write_has_shown_only_once_the_controller_acts() {
    let shown = |action: Action, patch| {
        let sent = PendingWrite {
            proposal: action.propose(&snapshot(json!({}))).unwrap(),
            generation: 2,
            version: "7".into(),
        };
        sent.outcome(&snapshot(patch).rollout).is_some()
    };
    assert!(!shown(Action::Approve, at(2, "StepReady")));
    assert!(!shown(Action::Approve, progressing("Cancelling")));
    assert!(shown(Action::Approve, at(3, "StepUpgrade")));

    let mut paused = progressing("Paused");
    paused.set(&["spec", "strategy", "paused"], true);
    assert!(!shown(Action::Pause, paused.clone()));
    paused.set(&["status", "observedGeneration"], 2);
    assert!(shown(Action::Pause, paused));
}

#[test]
fn params_conflict_only_with_another_change_to_them() {
    let proposal = set("analysis.window", "1m").propose(&snapshot(json!({"status": {"rollscope": {}}}))).unwrap();
    let routed = |routing| json!({"spec": {"strategy": {"canary": {"trafficRoutings": [routing]}}}});
    let snapshot = |mut patch: Value| {
        patch.set(&["status", "rollscope"], json!({}));
        snapshot(patch)
    };
    assert!(proposal.patch(&snapshot(at(3, "StepUpgrade"))).is_ok());
    assert!(proposal.patch(&snapshot(routed(json!({"additionalParams": {"a": "b"}})))).is_err());
    let patch = proposal.patch(&snapshot(routed(json!({"later": 1})))).unwrap();
    assert_eq!(patch.body["spec"], routed(json!({"later": 1, "additionalParams": {"analysis.window": "1m"}}))["spec"]);
}

#[test]
fn params_are_judged_and_previewed() {
    let mut idle = snapshot(json!({"status": {"phase": "Healthy", "rollscope": {}}}));
    idle.virtual_services[0]["spec"]["http"][0]["route"] = json!([{"destination": {"host": "web"}}]);
    idle.destination_rules[0]["spec"]["subsets"] = json!([]);
    assert!(set(params::RETRIES, "off").propose(&idle).unwrap_err().0.starts_with(params::RETRIES));
    assert!(set("retrys", "x").propose(&idle).unwrap().warnings[0].ends_with(params::RETRIES));
    assert_eq!(set("analysis.window", "1m").propose(&idle).unwrap().diff, [""; 0]);
    let diff = set(params::CANARY_SUBSET, "gray").propose(&idle).unwrap().diff;
    let changed: Vec<_> = diff.iter().filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(changed.len(), 4, "{diff:#?}");
    assert!(changed.iter().all(|line| line.ends_with(if line.starts_with('+') { "gray" } else { "canary" })));
}
