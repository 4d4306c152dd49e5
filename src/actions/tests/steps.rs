use serde_json::{Value, json};

use crate::actions::action::Action;
use crate::actions::steps::{StepsEdit, stored_steps};
use crate::release::Snapshot;
use crate::release::tests::fixture::{at, snapshot};

fn ours() -> Snapshot {
    snapshot(json!({"status": {"rollscope": {}}}))
}

fn with_step(release: &Snapshot, index: usize, step: Value) -> Vec<Value> {
    let mut steps = stored_steps(release).to_vec();
    steps[index - 1] = step;
    steps
}

fn errors(release: &Snapshot, index: usize, step: Value) -> String {
    StepsEdit::of(release, &with_step(release, index, step)).errors.join(". ")
}

#[test]
fn each_mistake_names_its_step_as_people_count() {
    for (step, words) in [
        (json!({"replicas": "50%", "traffic": "120%"}), "step 3, traffic: \"120%\" is not valid"),
        (json!({"replicas": "50%", "weight": 50}), "step 3, weight: v1beta1 has no such field"),
        (json!({"replicas": "10%"}), "step 3, replicas: 10% is fewer pods"),
        (json!({"replicas": "50%", "pause": {"duration": "5m"}}), "step 3, pause.duration"),
    ] {
        let errors = errors(&ours(), 3, step);
        assert!(errors.starts_with(words), "{errors}");
    }
}

#[test]
fn the_number_of_steps_changes_only_between_releases() {
    let one = [json!({"replicas": "100%"})];
    assert!(StepsEdit::of(&ours(), &one).errors[0].contains("there must be 4 steps"));
    assert_eq!(StepsEdit::of(&snapshot(json!({"status": {"phase": "Healthy"}})), &one).errors, [""; 0]);
}

#[test]
fn under_kruise_no_edit_may_move_the_release_on_or_route_ahead_of_the_pods() {
    let (stock, fewer) = (snapshot(json!({})), json!({"replicas": "10%", "traffic": "10%"}));
    assert_eq!(errors(&ours(), 2, fewer.clone()), "");
    assert!(errors(&stock, 2, fewer).contains("would go on to a later step"));
    assert_eq!(errors(&stock, 2, json!({"replicas": "20%", "traffic": "10%"})), "");

    let upgrading = snapshot(at(2, "StepUpgrade"));
    assert!(errors(&upgrading, 3, json!({"replicas": "40%", "traffic": "40%"})).contains("wait until it pauses"));
    assert_eq!(errors(&upgrading, 3, json!({"replicas": "50%", "traffic": "50%"})), "");
    let over_half = StepsEdit::of(&stock, &with_step(&stock, 3, json!({"replicas": "60%", "traffic": "60%"})));
    assert!(over_half.warnings[0].contains("at most 50%"), "{:?}", over_half.warnings);
}

#[test]
fn the_question_says_what_happens_to_the_step_under_way() {
    let warnings = |step| {
        let action = Action::SetSteps { from: stored_steps(&ours()).to_vec(), to: with_step(&ours(), 2, step) };
        action.propose(&ours()).unwrap().description.warnings
    };
    assert_eq!(
        warnings(json!({"replicas": "30%", "traffic": "25%"})),
        ["Step 2 is under way. The canary goes to 3 pods and 25% of the traffic now."]
    );
    let timed = warnings(json!({"replicas": "20%", "traffic": "20%", "pause": {"duration": 5}}));
    assert!(timed[0].contains("may start at once") && timed[1].contains("No approval is left"), "{timed:?}");
}
