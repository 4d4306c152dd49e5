//! Starting, editing, remembering and undoing releases under our controller.

use serde_json::{Value, json};

use crate::app::{App, Mode, Style};
use crate::first_release::follow_the_page;
use crate::harness::{Cluster, Namespace, image, items, text};
use crate::operator::{UNCONTROLLED, staged};
use crate::tabs::console;

#[test]
#[ignore = "needs a control plane"]
fn the_first_release_page_works_as_written() {
    follow_the_page(&Cluster::shared().namespace(), "rollscope");
}

fn timelines(namespace: &Namespace) -> Vec<String> {
    let history: Value = serde_json::from_str(&namespace.rollscope(&["history", "web", "-o", "json"]).ok()).unwrap();
    let told = |release: &Value| {
        let entry =
            |entry: &Value| [&entry["action"], &entry["by"], &entry["reason"]].map(text).join(" ").trim().to_owned();
        let entries = items(&release["timeline"]).iter().filter(|entry| entry["action"] != "step-routed").map(entry);
        format!("{}: {}", text(&release["outcome"]), entries.collect::<Vec<_>>().join(", "))
    };
    items(&history["items"]).iter().map(told).collect()
}

#[test]
#[ignore = "needs a control plane"]
fn every_write_is_recorded_with_its_reason_and_kubectls_without_a_name() {
    let namespace = &Cluster::shared().namespace();
    let app = App::deploy(namespace, (Style::StatefulSet, Mode::Subsets));
    let act =
        |args: &[&str]| namespace.rollscope(&[&[args[0], "web", "--yes", "--reason", args[0]], &args[1..]].concat());
    namespace.set_image("web:2");
    app.expect(1, "web:2", 1, 20);
    let steps = ["set-steps", "{replicas: 1, traffic: 15%}", "{replicas: 50%, traffic: 50%}", "{replicas: 100%}"];
    assert!(act(&steps[..3]).refused().contains("there must be 3 steps"));
    act(&steps).ok();
    app.expect(1, "web:2", 1, 15);
    for args in [&["pause"][..], &["resume"], &["set-param", "analysis.minRequests=7"]] {
        act(args).ok();
    }
    namespace.approve();
    app.expect(2, "web:2", 2, 50);
    assert!(act(&["undo"]).refused().contains("under way"));
    act(&["set-image", "app=web:3"]).ok();
    app.expect(1, "web:3", 1, 15);

    let first = "superseded: start, set-steps admin set-steps, pause admin pause, resume admin resume, \
                 set-param admin set-param, approve";
    assert_eq!(timelines(namespace), ["in-progress: start admin set-image", first]);
    // The record has taken the names over, and no longer needs the annotation.
    namespace.patch("Rollout", "web", &json!({"metadata": {"annotations": {"rollscope.io/actions": null}}}));
    assert_eq!(timelines(namespace)[1], first);
}

#[test]
#[ignore = "needs a control plane"]
fn a_template_that_no_webhook_would_hold_is_not_sent() {
    let namespace = staged(&UNCONTROLLED);
    namespace.patch("Rollout", "web/status", &json!({"status": {"phase": "Healthy"}}));
    let refusal = namespace.rollscope(&["set-image", "web", "app=web:9", "--yes"]).refused();
    assert!(refusal.contains("no webhook holds"), "{refusal}");
    assert_ne!(image(&namespace.get("Deployment", "web")["spec"]["template"]), "web:9");
}

#[test]
#[ignore = "needs a control plane"]
fn the_console_warns_of_gitops_starts_a_release_and_a_colleague_reads_why() {
    let namespace = &Cluster::shared().namespace();
    App::deploy(namespace, (Style::StatefulSet, Mode::Subsets));
    // Argo CD may leave no other sign than its name as a field manager.
    namespace.kubectl(&["label", "statefulset/web", "team=shop", "--field-manager", "argocd-controller"], []).ok();
    let (mut own, mut colleagues) = (console(namespace, None), console(namespace, None));
    own.sees("n new").types("n").sees("New images").types("\x7f2\r").sees("web:1 -> web:2").sees("Argo CD manages");
    own.types("rfaster search\r").sees("y yes").types("y");
    colleagues.sees("faster search").types("9").sees("started by admin: faster search");
}
