use serde_json::{Value, json};

use crate::actions::action::Action;
use crate::actions::pending_write::PendingWrite;
use crate::api::{Labels, Object, params};
use crate::release::tests::fixture::{at, progressing, snapshot};

fn set(key: &str, value: &str) -> Action {
    Action::SetParams { from: Labels::new(), to: Labels::from([(key.into(), value.into())]) }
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
            wrote_routing: false,
            is_reason_lost: false,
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
    assert!(!shown(Action::Pause { by: "anna".into() }, paused.clone()));
    paused.set(&["status", "observedGeneration"], 2);
    assert!(shown(Action::Pause { by: "anna".into() }, paused));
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
    let diff = set(params::CANARY_SUBSET, "gray").propose(&idle).unwrap().description.diff;
    let changed: Vec<_> = diff.iter().filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(changed.len(), 4, "{diff:#?}");
    assert!(changed.iter().all(|line| line.ends_with(if line.starts_with('+') { "gray" } else { "canary" })));
}

#[test]
fn an_approval_warns_of_a_step_that_the_workload_is_too_small_for() {
    let warnings = |steps: Value| {
        let patch = json!({"spec": {"strategy": {"canary": {"steps": steps}}}, "status": {"rollscope": {}}});
        let mut release = snapshot(patch);
        release.workload.as_mut().unwrap()["spec"]["replicas"] = 3.into();
        let all = Action::Approve.propose(&release).unwrap().description.warnings;
        all.into_iter().filter(|warning| warning.contains("stuck")).collect::<Vec<_>>()
    };
    let stuck_at = |step: u32| {
        [format!(
            "The release will get stuck. Rollout web: step {step} makes all 3 pods new but leaves traffic on stable; \
             lower its replicas, scale the workload up, or jump to another step."
        )]
    };
    let (one, all) = (json!({"replicas": 1, "traffic": "20%"}), json!({"replicas": 3, "traffic": "50%"}));
    let timed = json!({"replicas": 2, "traffic": "40%", "pause": {"duration": 60}});
    assert_eq!(warnings(json!([one, one, all])), stuck_at(3));
    assert_eq!(warnings(json!([one, one, timed, all])), stuck_at(4));
    // The operator is asked again before step 4.
    assert_eq!(warnings(json!([one, one, one, all])), [""; 0]);
}
