//! A release of the demo, as `scenarios.yaml` describes it.

use std::collections::BTreeMap;

use color_eyre::Result;
use color_eyre::eyre::WrapErr;
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Kind, Labels, Params, Pod};
use crate::controller::workload::hold;
use crate::sim::PodBehaviour;

/// Where all of the demo's objects are.
pub(super) const NAMESPACE: &str = "shop";
/// For each scenario.
const BUILDS: usize = 20;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Scenario {
    /// Of the Rollout and of each of its objects.
    pub(super) name: String,
    /// The workload is a Deployment unless this is set.
    #[serde(default)]
    stateful_set: bool,
    /// Stock Kruise and the companion run it, and not our controller. It must be a StatefulSet with untimed steps.
    #[serde(default)]
    pub(super) companion: bool,
    replicas: u32,
    /// Major and minor of the first build. Each release adds one to the minor.
    version: [usize; 2],
    pub(super) requests_per_second: f64,
    /// In the order of their release. Those after the last behave like the first.
    builds: Vec<Build>,
    steps: Value,
    #[serde(default)]
    params: Labels,
    /// Merge patches of the objects, by kind.
    #[serde(default)]
    patches: BTreeMap<String, Value>,
    /// What was done before the demo opens, and how long before.
    #[serde(default)]
    pub(super) past: Vec<(SignedDuration, PastAction)>,
    /// What the operator gave as the reason for a past pause or rollback.
    #[serde(default)]
    pub(super) reason: String,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Build {
    pub(super) p95_ms: f64,
    pub(super) error_percent: f64,
    pub(super) pods: PodBehaviour,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum PastAction {
    Release,
    Approve,
    Pause,
    Rollback,
}

pub(super) fn all() -> Result<Vec<Scenario>> {
    serde_saphyr::from_str(include_str!("scenarios.yaml")).wrap_err("cannot read the demo's scenarios.yaml")
}

impl Scenario {
    pub(super) fn builds(&self) -> impl Iterator<Item = (String, Build)> {
        (0..BUILDS).map(|number| self.build(number))
    }

    /// How a pod of one of `all` behaves. An image that the user has made up behaves like the first build.
    pub(super) fn build_of(all: &[Scenario], pod: &Pod) -> Option<Build> {
        let scenario = all.iter().find(|scenario| pod.label("app") == Some(&scenario.name))?;
        let image = &pod.spec.containers.first()?.image;
        let listed = scenario.builds().take(scenario.builds.len()).find(|(own, _)| own == image);
        Some(listed.unwrap_or_else(|| scenario.build(0)).1)
    }

    /// The image of a build, counting from 0, and how it behaves.
    fn build(&self, number: usize) -> (String, Build) {
        let [major, minor] = self.version;
        let image = format!("example.com/{}:{major}.{}.0", self.name, minor + number);
        (image, self.builds.get(number).or(self.builds.first()).copied().unwrap_or_default())
    }

    /// What its owner would have applied.
    pub(super) fn manifests(&self) -> Vec<Value> {
        let name = &self.name;
        let labels = json!({"app": name});
        let stable = Params::read(&self.params).subsets.stable;
        let reference = |kind: Kind| json!({"apiVersion": kind.api_version(), "kind": kind.names().kind, "name": name});
        let pod = json!({"containers": [{"name": name, "image": self.build(0).0}]});
        let workload = json!({
            "replicas": self.replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        });
        let route = json!([{"destination": {"host": name, "subset": stable}}]);
        let routing = json!({
            "service": name,
            "gracePeriodSeconds": 1,
            "customNetworkRefs": [reference(Kind::DestinationRule), reference(Kind::VirtualService)],
            "additionalParams": (!self.params.is_empty()).then_some(&self.params),
        });
        let mut canary =
            json!({"disableGenerateCanaryService": true, "steps": self.steps, "trafficRoutings": [routing]});
        if self.companion {
            canary = json!({"steps": self.steps});
        }
        let workload_kind = if self.stateful_set { Kind::StatefulSet } else { Kind::Deployment };
        let specs = [
            (workload_kind, workload),
            (Kind::Service, json!({"selector": labels, "ports": [{"name": "http", "port": 80, "targetPort": 8080}]})),
            (Kind::DestinationRule, json!({"host": name, "subsets": [{"name": stable, "labels": labels}]})),
            (Kind::VirtualService, json!({"hosts": [name], "http": [{"route": route}]})),
            (Kind::Rollout, json!({"workloadRef": reference(workload_kind), "strategy": {"canary": canary}})),
        ];
        let manifest = |(kind, spec): (Kind, Value)| {
            let mut object = json!({
                "apiVersion": kind.api_version(), "kind": kind.names().kind,
                "metadata": {"name": name, "namespace": NAMESPACE}, "spec": spec,
            });
            if self.companion && kind == workload_kind {
                hold::label(&mut object);
            }
            if let Some(patch) = self.patches.get(kind.names().kind) {
                json_patch::merge(&mut object, patch);
            }
            object
        };
        specs.into_iter().chain(self.companion.then_some((Kind::IstioRouting, routing))).map(manifest).collect()
    }
}
