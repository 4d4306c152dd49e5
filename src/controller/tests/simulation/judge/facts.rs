//! All that the judge reads of the cluster. The Rollout's status is no part of it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::api::{Kind, Labels, Object, is_held, keys, replicas};
use crate::controller::tests::simulation::app::{self, App, NAME, NAMESPACE, OTHER_SUBSET, SECOND, VERSION_LABEL};
use crate::sim::{MeshRequest, SimCluster, StoredChange};

/// What a revision has, or may have.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Portion {
    /// Pods that exist, or that Kubernetes has been asked to make.
    pub(super) pods: u32,
    /// The fraction of plain requests.
    pub(super) traffic: f64,
    /// The fraction of the requests that a match step picks out.
    pub(super) matched_traffic: f64,
}

impl Portion {
    pub(super) const ALL: Portion = Portion { pods: u32::MAX, traffic: 1.0, matched_traffic: 1.0 };

    pub(super) fn max(self, other: Portion) -> Portion {
        Portion {
            pods: self.pods.max(other.pods),
            traffic: self.traffic.max(other.traffic),
            matched_traffic: self.matched_traffic.max(other.matched_traffic),
        }
    }

    pub(super) fn has_more_traffic_than(self, other: Portion) -> bool {
        self.traffic > other.traffic + 1e-9 || self.matched_traffic > other.matched_traffic + 1e-9
    }
}

/// The pods of one image. In the simulation each image is one revision.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RevisionFacts {
    pub(super) portion: Portion,
    pub(super) running: u32,
    pub(super) ready: u32,
    /// The fraction of plain requests that its busiest pod takes.
    pub(super) load: f64,
}

#[derive(Clone, Default)]
pub(super) struct Facts {
    pub(super) now: Timestamp,
    /// The version at which they were read, and the later one up to which they are known to hold.
    pub(super) version: u64,
    holds_until: u64,
    /// As in the Rollout's spec.
    pub(super) steps: Vec<Value>,
    /// The image of the workload's template. None while the workload is gone.
    pub(super) template: Option<String>,
    pub(super) replicas: u32,
    pub(super) is_stateful_set: bool,
    /// The image of a StatefulSet's `currentRevision`, which every pod below the partition is made from.
    pub(super) current_image: Option<String>,
    pub(super) is_held: bool,
    /// By image.
    pub(super) revisions: BTreeMap<String, RevisionFacts>,
    /// The only image that the user's own selectors let through, if they name one.
    pub(super) selected_image: Option<String>,
    /// The Service or an Istio object is missing, or the routes use another subset or are another release's.
    pub(super) cannot_route: bool,
    /// Each destination with weight selects the pods of one revision.
    pub(super) is_pinned: bool,
}

impl Facts {
    /// The facts as they are now. Most writes are to a status and change none, and reading them is slow.
    pub(super) fn updated(&self, cluster: &SimCluster, app: &App) -> Facts {
        let is_to_status = |change: &StoredChange| match (&change.old, &change.new) {
            (Some(old), Some(new)) => {
                change.kind != Kind::Pod
                    && old["status"] != new["status"]
                    && old["status"]["currentRevision"] == new["status"]["currentRevision"]
            }
            _ => false,
        };
        if cluster.changes_since(self.holds_until).is_some_and(|mut changes| changes.all(is_to_status)) {
            return Facts { now: cluster.now(), holds_until: cluster.version(), ..self.clone() };
        }
        Facts::read(cluster, app)
    }

    fn read(cluster: &SimCluster, app: &App) -> Facts {
        let get = |kind| cluster.get(kind, NAMESPACE, NAME);
        let rollout_spec = get(Kind::Rollout).map_or(&Value::Null, |rollout| &rollout["spec"]);
        let workload = get(app.kind);
        let is_missing = |own: &Value| cluster.get(own.kind().unwrap(), NAMESPACE, own.name()).is_none();
        let is_taken = get(Kind::VirtualService).is_some_and(|it| it.annotation(keys::EDITED_BY) == Some(SECOND));
        let is_turned = destinations(cluster).any(|to| to["subset"] == OTHER_SUBSET);
        let cannot_route = app.network.iter().any(is_missing) || is_taken || is_turned;
        let pins_revision = |to: &Value| {
            let labels = selector(cluster, to["host"].text(), to["subset"].text());
            labels.contains_key("pod-template-hash") || labels.contains_key("controller-revision-hash")
        };
        Facts {
            now: cluster.now(),
            version: cluster.version(),
            holds_until: cluster.version(),
            steps: rollout_spec["strategy"]["canary"]["steps"].items().to_vec(),
            template: workload.map(|workload| app::image(workload).to_owned()),
            replicas: workload.map_or(0, replicas),
            is_stateful_set: app.kind == Kind::StatefulSet,
            current_image: workload.and_then(|set| app::current_image(cluster, set)).map(str::to_owned),
            is_held: workload.is_some_and(is_held),
            revisions: revisions(cluster),
            selected_image: selector(cluster, NAME, "base").remove(VERSION_LABEL),
            cannot_route,
            is_pinned: !cannot_route && destinations(cluster).all(pins_revision),
        }
    }

    pub(super) fn of(&self, image: &str) -> RevisionFacts {
        self.revisions.get(image).copied().unwrap_or_default()
    }

    /// Whether an image has a Ready pod that the user's selectors let through.
    pub(super) fn can_serve(&self, image: &str) -> bool {
        self.of(image).ready > 0 && self.selected_image.as_ref().is_none_or(|selected| selected == image)
    }
}

/// The destinations that get some of the application's requests.
fn destinations(cluster: &SimCluster) -> impl Iterator<Item = &Value> {
    let rules = cluster.list(Kind::VirtualService, None).flat_map(|routes| routes["spec"]["http"].items());
    let entries = rules.flat_map(|rule| rule["route"].items()).filter(|entry| entry["weight"] != 0);
    entries.map(|entry| &entry["destination"]).filter(|to| to["host"].text().starts_with(NAME))
}

/// The labels that a Service and one of its subsets ask for.
fn selector(cluster: &SimCluster, service: &str, subset: &str) -> Labels {
    let spec = |kind| cluster.get(kind, NAMESPACE, service).map_or(&Value::Null, |object| &object["spec"]);
    let mut labels = spec(Kind::Service)["selector"].to_labels();
    if let Some(subset) = spec(Kind::DestinationRule)["subsets"].items().iter().find(|it| it["name"] == subset) {
        labels.extend(subset["labels"].to_labels());
    }
    labels
}

fn revisions(cluster: &SimCluster) -> BTreeMap<String, RevisionFacts> {
    let tester = MeshRequest { headers: [("x-tester".into(), "yes".into())].into(), ..MeshRequest::default() };
    let plain = cluster.request_shares(NAMESPACE, NAME, &MeshRequest::default()).pods;
    let matched = cluster.request_shares(NAMESPACE, NAME, &tester).pods;
    let mut revisions = BTreeMap::<String, RevisionFacts>::new();
    for pod in app::pods(cluster, NAME).filter(|pod| !pod.is_leaving()) {
        let revision = revisions.entry(pod.spec.containers[0].image.clone()).or_default();
        let load = plain.get(&pod.metadata.name).copied().unwrap_or(0.0);
        revision.running += 1;
        revision.ready += u32::from(pod.is_ready());
        revision.load = revision.load.max(load);
        revision.portion.traffic += load;
        revision.portion.matched_traffic += matched.get(&pod.metadata.name).unwrap_or(&0.0);
    }
    for set in cluster.list(Kind::ReplicaSet, None).filter(|set| set.label("app") == Some(NAME)) {
        revisions.entry(app::image(set).to_owned()).or_default().portion.pods += replicas(set);
    }
    if let Some(set) = cluster.get(Kind::StatefulSet, NAMESPACE, NAME) {
        let partition = set["spec"]["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(u64::MAX);
        for ordinal in 0..replicas(set) {
            let pod = cluster.get(Kind::Pod, NAMESPACE, &format!("{NAME}-{ordinal}"));
            let image = match pod {
                _ if u64::from(ordinal) >= partition => app::image(set),
                Some(pod) if !pod.is_deleting() => pod["spec"]["containers"][0]["image"].text(),
                _ => continue,
            };
            revisions.entry(image.to_owned()).or_default().portion.pods += 1;
        }
    }
    revisions
}

/// Whether the routes that both Rollouts name send requests to both canaries.
pub(super) fn has_two_canaries(cluster: &SimCluster) -> bool {
    let Some(routes) = cluster.get(Kind::VirtualService, NAMESPACE, NAME) else { return false };
    let has_canary = |name: &str| {
        let mut entries = routes["spec"]["http"].items().iter().flat_map(|rule| rule["route"].items());
        entries.any(|entry| {
            let (host, subset) = (entry["destination"]["host"].text(), entry["destination"]["subset"].text());
            let is_canary = host == format!("{name}-canary") || host == name && ["canary", "gray"].contains(&subset);
            is_canary && entry["weight"] != 0
        })
    };
    has_canary(NAME) && has_canary(SECOND)
}
