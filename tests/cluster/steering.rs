//! What operators, autoscalers and GitOps tools do to a release while it runs.

use serde_json::{Value, json};

use crate::app::Mode::{GeneratedService, Subsets};
use crate::app::Style::{ExtraDeployment, Partition, StatefulSet};
use crate::app::{App, EACH_STYLE, for_each, set_steps};
use crate::harness::{Namespace, items, text};

fn set_cut(namespace: &Namespace, by: Option<&str>) {
    namespace.patch("Rollout", "web", &json!({"metadata": {"annotations": {"rollscope.io/cut": by}}}));
}

fn wait_for_cut(namespace: &Namespace) {
    namespace.wait("Rollout", "web", "the cut", |rollout| rollout["status"]["rollscope"]["cut"] == true);
}

fn jump(namespace: &Namespace, step: u32) {
    namespace.patch("Rollout", "web/status", &json!({"status": {"canaryStatus": {"nextStepIndex": step}}}));
}

#[test]
#[ignore = "needs a control plane"]
fn cuts_jumps_scaling_and_edited_steps_are_followed() {
    for_each(&EACH_STYLE, |namespace, shape| {
        let step = |pods, traffic| json!({"replicas": pods, "traffic": traffic});
        let steps = json!([step("25%", "20%"), step("50%", "50%"), step("75%", "70%"), {"replicas": "100%"}]);
        let mut app = App::deploy_edited(namespace, shape, |manifests| set_steps(manifests, steps.clone()));
        namespace.set_image("web:2");
        app.expect(1, "web:2", 1, 20);

        set_cut(namespace, Some("test"));
        wait_for_cut(namespace);
        app.expect(1, "web:2", 1, 0);
        set_cut(namespace, None);
        app.expect(1, "web:2", 1, 20);

        let zeroed = [(0, 0), (1, 100)].map(
            |(at, weight)| json!({"op": "replace", "path": format!("/spec/http/0/route/{at}/weight"), "value": weight}),
        );
        namespace.patch("VirtualService", "web", &json!(zeroed));
        wait_for_cut(namespace);
        app.expect(1, "web:2", 1, 0);
        set_cut(namespace, None);
        app.expect(1, "web:2", 1, 20);

        jump(namespace, 3);
        app.expect(3, "web:2", 3, 70);
        jump(namespace, 1);
        app.expect(1, "web:2", 1, 20);

        let edit = json!([{"op": "replace", "path": "/spec/strategy/canary/steps/0", "value": step("50%", "40%")}]);
        namespace.patch("Rollout", "web", &edit);
        app.expect(1, "web:2", 2, 40);
        app.scale(6);
        app.expect(1, "web:2", 3, 40);
        // A StatefulSet drops its highest pods, the canaries, unasked: it must keep one.
        let canaries = if shape.0 == StatefulSet { 2 } else { 1 };
        app.scale(2 * canaries);
        app.expect(1, "web:2", canaries, 40);
        app.roll_back();
    });
}

#[test]
#[ignore = "needs a control plane"]
fn disabling_or_deleting_the_rollout_promotes() {
    let cases = [(Partition, false), (ExtraDeployment, true), (StatefulSet, true), (ExtraDeployment, false)];
    for_each(&cases, |namespace, (style, delete)| {
        let app = App::deploy(namespace, (style, if delete { GeneratedService } else { Subsets }));
        namespace.set_image("web:2");
        app.expect(1, "web:2", 1, 20);
        if delete {
            namespace.request("DELETE", "Rollout", "web", &Value::Null).unwrap();
            namespace.wait("Rollout", "web", "the Rollout to go", Value::is_null);
        } else {
            namespace.patch("Rollout", "web", &json!({"spec": {"disabled": true}}));
            namespace.wait("Rollout", "web", "phase Disabled", |rollout| rollout["status"]["phase"] == "Disabled");
        }
        app.expect_given_back("web:2");
    });
}

#[test]
#[ignore = "needs a control plane"]
fn a_reset_is_repaired_and_other_edits_outlast_the_release() {
    for_each(&[Subsets, GeneratedService], |namespace, mode| {
        let mut app = App::deploy(namespace, (Partition, mode));
        namespace.set_image("web:2");
        app.expect(1, "web:2", 1, 20);

        // As `kubectl apply` does, this puts the list of rules back and leaves our annotations.
        namespace.patch("VirtualService", "web", &json!({"spec": app.own["VirtualService"]["spec"]}));
        app.expect_warning("RoutesReset");
        app.expect(1, "web:2", 1, 20);

        let all = app.own["VirtualService"]["spec"]["http"][0].clone();
        let rule = |name: &str| json!({"name": name, "match": [{"uri": {"prefix": name}}], "route": all["route"]});
        let insert = |name| json!({"op": "add", "path": "/spec/http/0", "value": rule(name)});
        namespace.patch("VirtualService", "web", &json!([insert("/a"), insert("/b")]));
        namespace.wait("VirtualService", "web", "the new rules to be split", |routes| {
            items(&routes["spec"]["http"]).iter().all(|rule| rule["route"][0]["weight"] == 20)
        });
        let edits = json!([
            {"op": "move", "from": "/spec/http/1", "path": "/spec/http/0"},
            {"op": "replace", "path": "/spec/http/2/timeout", "value": "9s"},
        ]);
        namespace.patch("VirtualService", "web", &edits);
        let own = &mut app.own.get_mut("VirtualService").unwrap()["spec"]["http"];
        *own = json!([rule("/a"), rule("/b"), all]);
        own[2]["timeout"] = json!("9s");
        app.complete(1, "web:2");
    });
}

#[test]
#[ignore = "needs a control plane"]
fn objects_that_are_deleted_and_applied_again_are_taken_up() {
    let cases = [
        (Partition, "VirtualService"),
        (Partition, "DestinationRule"),
        (ExtraDeployment, "Deployment"),
        (StatefulSet, "StatefulSet"),
    ];
    for_each(&cases, |namespace, (style, kind)| {
        let mut app = App::deploy(namespace, (style, Subsets));
        namespace.set_image("web:2");
        app.expect(1, "web:2", 1, 20);
        let delete = || namespace.request("DELETE", kind, "web", &Value::Null).unwrap();
        if kind == app.kind {
            app.judge.look_away(|| {
                delete();
                namespace.wait_for_pods(&[]);
                let is_restored = |rule: &Value| rule["spec"] == app.own["DestinationRule"]["spec"];
                namespace.wait("DestinationRule", "web", "the user's subsets", is_restored);
                namespace.wait("Rollout", "web", "the end", |rollout| rollout["status"]["phase"] != "Progressing");
                namespace.create(&app.own[kind]);
                namespace.wait_until_idle(kind);
            });
            app.expect_given_back("web:1");
            namespace.set_image("web:2");
        } else {
            let has_both = |rule: &Value| items(&rule["spec"]["subsets"]).len() == 2;
            let is_missing = |r: &Value| text(&r["status"]["message"]).contains(&format!("{kind} web does not exist"));
            let replace = || {
                delete();
                namespace.wait("Rollout", "web", "the missing object to be named", is_missing);
                namespace.create(&app.own[kind]);
                namespace.wait("DestinationRule", "web", "both subsets", has_both);
            };
            // Without the subsets, no routes can keep the two sides apart.
            if kind == "DestinationRule" { app.judge.look_away(replace) } else { replace() }
        }
        app.expect(1, "web:2", 1, 20);
        app.roll_back();
    });
}
