//! Plays the operator until a release is at the stage where the previous controller stops.

use serde_json::{Value, json};

use crate::app::{Mode, Style};
use crate::cases::Case;
use crate::fixture::{CANARY_IMAGE, STABLE_IMAGE, Stage, as_applied};
use crate::harness::{Judge, Namespace, items, text};
use crate::policy;

/// Gives the user's objects, and the judge that has watched since before the release.
pub(crate) fn begin<'a>(namespace: &'a Namespace<'a>, case: &Case) -> (Vec<Value>, Judge<'a>) {
    let manifests = case.manifests();
    // kubectl sends each object to its own API version.
    let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests.values().collect::<Vec<_>>()});
    namespace.cluster.kubectl(&["-n", &namespace.name, "create", "-f", "-"], &list.to_string()).ok();
    namespace.wait_until_idle(if case.style == Style::StatefulSet { "StatefulSet" } else { "Deployment" });
    let judge = Judge::start(namespace);
    let mut original: Vec<_> = manifests.values().map(|object| as_applied(namespace, object)).collect();

    namespace.set_image(CANARY_IMAGE);
    namespace.wait_for_step(1, "StepPaused");
    if case.stage != Stage::MatchStep {
        namespace.approve();
        namespace.wait_for_step(2, "StepPaused");
    }
    match case.stage {
        Stage::MatchStep | Stage::WeightedStep => {}
        Stage::Cut => cut(namespace),
        Stage::Renaming | Stage::Renamed => {
            rename(namespace, case.stage);
            // The new names are the user's own edit, and so outlast the release.
            let rollout = original.iter_mut().find(|object| object["kind"] == "Rollout").unwrap();
            *rollout = as_applied(namespace, rollout);
        }
        Stage::RollingBack => {
            // A StatefulSet stops under `OnDelete`, and a Deployment with weight still on the canary.
            let resource = if case.style == Style::StatefulSet { "pods" } else { "virtualservices" };
            policy::stop_before_write(namespace, resource, || drop(namespace.set_image(STABLE_IMAGE)));
            expect_progressing(namespace, "Cancelling");
        }
        Stage::Promoting => {
            let resource = if case.mode == Mode::Subsets { "destinationrules" } else { "services" };
            policy::stop_before_write(namespace, resource, || namespace.approve());
            expect_progressing(namespace, "Finalising");
        }
    }
    (original, judge)
}

fn cut(namespace: &Namespace) {
    namespace.patch("Rollout", "web", &json!({"metadata": {"annotations": {"rollscope.io/cut": "anna"}}}));
    namespace.wait("Rollout", "web", "the cut", |rollout| rollout["status"]["rollscope"]["cut"] == true);
}

fn rename(namespace: &Namespace, stage: Stage) {
    let set_names = || {
        let params = "/spec/strategy/canary/trafficRoutings/0/additionalParams";
        let patch = json!([
            {"op": "add", "path": format!("{params}/istio.destinationRule.stableSubsetName"), "value": "current"},
            {"op": "add", "path": format!("{params}/istio.destinationRule.canarySubsetName"), "value": "next"},
        ]);
        namespace.patch("Rollout", "web", &patch);
    };
    let (subsets, weights) = if stage == Stage::Renaming {
        policy::stop_before_write(namespace, "virtualservices", set_names);
        (vec!["canary", "current", "next", "stable"], json!({"stable": 60, "canary": 40}))
    } else {
        set_names();
        (vec!["current", "next", "stable"], json!({"current": 60, "next": 40}))
    };
    namespace.wait("DestinationRule", "web", &format!("the subsets {subsets:?}"), |rule| {
        let mut names: Vec<_> = items(&rule["spec"]["subsets"]).iter().map(|subset| text(&subset["name"])).collect();
        names.sort_unstable();
        names == subsets
    });
    assert_eq!(namespace.weights(), weights);
}

fn expect_progressing(namespace: &Namespace, reason: &str) {
    let conditions = namespace.get("Rollout", "web")["status"]["conditions"].take();
    assert!(items(&conditions).iter().any(|it| it["reason"] == reason && it["status"] == "True"), "{conditions}");
}
