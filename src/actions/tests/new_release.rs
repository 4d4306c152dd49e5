use serde_json::{Value, json};

use crate::actions::action::Action;
use crate::api::{Object, keys};
use crate::release::Snapshot;
use crate::release::tests::fixture::{progressing, snapshot};

fn image(container: &str, image: &str) -> Action {
    Action::SetImages([(container.to_owned(), image.to_owned())].into())
}

fn idle() -> Snapshot {
    snapshot(json!({"status": {"phase": "Healthy", "conditions": null, "rollscope": {}}}))
}

fn with_workload(mut release: Snapshot, patch: Value) -> Snapshot {
    json_patch::merge(release.workload.as_mut().unwrap(), &patch);
    release
}

#[test]
fn the_question_has_the_image_and_the_first_step_and_the_patch_changes_only_that_image() {
    let proposal = image("app", "web:3").propose(&idle()).unwrap();
    assert_eq!(
        proposal.changes,
        ["Container app: web:2 -> web:3", "Step 1 of 4: the canary gets 1 pod and requests with x-tester=anna."]
    );
    assert_eq!(proposal.next_stop.as_deref(), Some("It then waits for approval."));
    let template =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app", "image": "web:3"}]}});
    assert_eq!(proposal.patch(&idle()).unwrap().body[1]["value"], template);
    let edited = with_workload(idle(), json!({"spec": {"template": {"metadata": {"labels": {"team": "a"}}}}}));
    assert!(proposal.patch(&edited).unwrap_err().0.contains("template was changed meanwhile"));
    assert!(proposal.patch(&snapshot(json!({}))).unwrap_err().0.contains("has started meanwhile"));
}

#[test]
fn the_question_warns_of_errors_of_gitops_and_of_a_release_under_way() {
    let warns = |release: Snapshot, words: &str| {
        let warnings = image("app", "web:3").propose(&release).unwrap().description.warnings;
        assert!(warnings.iter().any(|warning| warning.contains(words)), "{words}: {warnings:?}");
    };
    warns(Snapshot { virtual_services: Vec::new(), ..idle() }, "Error missing-reference");
    warns(snapshot(json!({})), "supersedes the release that is at step 2");
    for (metadata, tool) in [
        (json!({"annotations": {"argocd.argoproj.io/tracking-id": "shop"}}), "Argo CD"),
        (json!({"managedFields": [{"manager": "argocd-controller"}]}), "Argo CD"),
        (
            json!({"labels": {"helm.toolkit.fluxcd.io/name": "a"}, "annotations": {"meta.helm.sh/release-name": "a"}}),
            "Flux",
        ),
    ] {
        warns(with_workload(idle(), json!({"metadata": metadata})), &format!("{tool} manages"));
    }
}

#[test]
fn no_template_is_sent_that_would_skip_the_steps() {
    for (release, action, words) in [
        (snapshot(json!({"spec": {"disabled": true}})), image("app", "web:3"), "disabled"),
        (snapshot(json!({"status": null})), image("app", "web:3"), "no controller"),
        (with_workload(idle(), json!({"spec": {"replicas": 0}})), image("app", "web:3"), "no pods"),
        (snapshot(progressing("Finalising")), image("app", "web:3"), "near its end"),
        (snapshot(progressing("Cancelling")), image("app", "web:3"), "near its end"),
        (snapshot(json!({})), image("app", "web:1"), "roll back instead"),
        (snapshot(json!({})), Action::Undo { to: None }, "under way"),
        (idle(), image("web", "web:3"), "it has app"),
        (idle(), image("app", "web 3"), "is no image"),
    ] {
        let refusal = action.propose(&release).unwrap_err().0;
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn under_kruise_a_rollout_id_changes_with_the_template() {
    let stock = snapshot(json!({"status": {"phase": "Healthy"}}));
    let release = with_workload(stock, json!({"metadata": {"annotations": {keys::ROLLOUT_ID: "7"}}}));
    let body = image("app", "web:3").propose(&release).unwrap().patch(&release).unwrap().body;
    assert!(body[2]["path"].text().ends_with("rollout-id") && body[2]["value"] != "7", "{body}");
}
