//! The releases to begin, and the user's objects for each.

use serde_json::{Value, json};

use crate::app::{self, Mode, Style};
use crate::fixture::Stage;
use crate::harness::{Manifests, text};

pub(crate) struct Case {
    pub(crate) style: Style,
    pub(crate) mode: Mode,
    pub(crate) stage: Stage,
    /// Whether the user writes the Rollout in `v1alpha1`.
    pub(crate) is_v1alpha1: bool,
}

pub(crate) fn all() -> Vec<Case> {
    let case = |style, mode, stage| Case { style, mode, stage, is_v1alpha1: false };
    let mut cases = Vec::new();
    for style in [Style::Partition, Style::StatefulSet] {
        for stage in [Stage::MatchStep, Stage::WeightedStep, Stage::Cut, Stage::RollingBack] {
            cases.push(case(style, Mode::Subsets, stage));
            cases.push(case(style, Mode::GeneratedService, stage));
        }
        cases.push(case(style, Mode::Subsets, Stage::Renaming));
        cases.push(case(style, Mode::Subsets, Stage::Renamed));
    }
    cases.extend([
        case(Style::Partition, Mode::Subsets, Stage::Promoting),
        case(Style::StatefulSet, Mode::GeneratedService, Stage::Promoting),
        case(Style::ExtraDeployment, Mode::Subsets, Stage::WeightedStep),
        case(Style::ExtraDeployment, Mode::GeneratedService, Stage::RollingBack),
        Case { is_v1alpha1: true, ..case(Style::Partition, Mode::Subsets, Stage::WeightedStep) },
    ]);
    cases
}

impl Case {
    pub(crate) fn name(&self) -> String {
        let workload = match self.style {
            Style::Partition => "deployment",
            Style::ExtraDeployment => "extra-deployment",
            Style::StatefulSet => "statefulset",
        };
        let mode = match self.mode {
            Mode::Subsets => "subsets",
            Mode::GeneratedService => "canary-service",
        };
        let api_version = if self.is_v1alpha1 { "-v1alpha1" } else { "" };
        format!("{workload}-{mode}-{}{api_version}", text(&json!(self.stage)))
    }

    /// The objects have settings that a release overwrites, and that only its stored records can bring back.
    pub(crate) fn manifests(&self) -> Manifests {
        let mut manifests = app::manifests((self.style, self.mode));
        if let Some(deployment) = manifests.get_mut("Deployment") {
            deployment["spec"]["strategy"] = json!({"rollingUpdate": {"maxSurge": 2, "maxUnavailable": 0}});
        }
        if let Some(rule) = manifests.get_mut("DestinationRule") {
            rule["spec"]["subsets"][0]["trafficPolicy"] = json!({"loadBalancer": {"simple": "LEAST_REQUEST"}});
        }
        let rules = manifests.get_mut("VirtualService").unwrap()["spec"]["http"].as_array_mut().unwrap();
        let api = json!({
            "name": "api",
            "match": [{"uri": {"prefix": "/api/"}}],
            "retries": {"attempts": 2, "retryOn": "connect-failure"},
            "route": [
                {"destination": rules[0]["route"][0]["destination"], "weight": 75},
                {"destination": {"host": "legacy.example"}, "weight": 25},
            ],
        });
        rules.insert(0, api);

        let rollout = manifests.get_mut("Rollout").unwrap();
        let canary = &mut rollout["spec"]["strategy"]["canary"];
        canary["trafficRoutings"][0]["additionalParams"] = json!({"istio.virtualService.retries": "disable"});
        canary["steps"] = json!([
            {"replicas": 1, "matches": [{"headers": [{"name": "x-team", "value": "qa"}]}]},
            {"replicas": 2, "traffic": "40%"},
        ]);
        if self.is_v1alpha1 {
            rewrite_in_v1alpha1(rollout);
        }
        manifests
    }
}

/// `v1beta1` has no `rolloutID` and no step with a weight alone, so these go into the conversion annotation.
fn rewrite_in_v1alpha1(rollout: &mut Value) {
    let patch = json!({
        "apiVersion": "rollouts.kruise.io/v1alpha1",
        "metadata": {"annotations": {"rollouts.kruise.io/rolling-style": "partition"}},
        "spec": {"workloadRef": null, "objectRef": {"workloadRef": rollout["spec"]["workloadRef"]}, "rolloutID": "7"},
    });
    json_patch::merge(rollout, &patch);
    rollout["spec"]["strategy"]["canary"]["steps"][1] = json!({"weight": 40});
}
