//! One application, as its owner would have it in git.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::api::{Kind, Object, Pod, Write};
use crate::sim::{PodBehaviour, SimCluster};

pub(super) const NAMESPACE: &str = "shop";
pub(super) const NAME: &str = "web";
/// A second application, whose Rollout names the first one's VirtualService.
pub(super) const SECOND: &str = "api";
/// A subset of the user's that the Rollout's parameters do not name.
pub(super) const OTHER_SUBSET: &str = "live";
/// A pod label that holds the image, in the applications that have it.
pub(super) const VERSION_LABEL: &str = "version";
pub(super) const GRACE: i64 = 2;
/// The docs promise that no request is lost while routes arrive within ten grace periods.
pub(super) const MOST_LATENESS: i64 = 10 * GRACE - 1;
/// Images that start quickly or slowly, and one that never does.
pub(super) const GOOD: [&str; 4] = ["v1", "v2", "v3", "slow"];
pub(super) const CRASHING: &str = "crash";

#[derive(Clone)]
pub(super) struct App {
    pub(super) kind: Kind,
    pub(super) workload: Value,
    pub(super) rollout: Value,
    /// The Service and the Istio objects.
    pub(super) network: Vec<Value>,
    /// The subset that the user's routes name until they are turned to another. Null if they name none.
    pub(super) routed_subset: Value,
    /// The second application's Deployment, Service and Rollout, if there is one.
    pub(super) second: Vec<Value>,
    /// How many seconds late its callers' proxies follow routes.
    pub(super) lateness: i64,
    /// The controller has a source of metrics.
    pub(super) is_measured: bool,
}

impl std::fmt::Debug for App {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for object in [&self.workload, &self.rollout].into_iter().chain(&self.network) {
            writeln!(f, "{} {}", object["kind"].text(), object["spec"])?;
        }
        writeln!(f, "proxies are {}s late; measured: {}", self.lateness, self.is_measured)
    }
}

fn object(kind: Kind, spec: Value) -> Value {
    let metadata = json!({"name": NAME, "namespace": NAMESPACE});
    json!({"apiVersion": kind.api_version(), "kind": kind.to_string(), "metadata": metadata, "spec": spec})
}

/// The image in the template of a workload or a ReplicaSet.
pub(super) fn image(workload: &Value) -> &str {
    workload["spec"]["template"]["spec"]["containers"][0]["image"].text()
}

/// The image of a StatefulSet's `currentRevision`.
pub(super) fn current_image<'a>(cluster: &'a SimCluster, set: &Value) -> Option<&'a str> {
    let current = cluster.get(Kind::ControllerRevision, set.namespace(), set["status"]["currentRevision"].text())?;
    Some(image(&current["data"]))
}

pub(super) fn set_image(workload: &mut Value, image: &str) {
    let template = &mut workload["spec"]["template"];
    template["spec"]["containers"][0]["image"] = image.into();
    if let Some(version) = template["metadata"]["labels"].get_mut(VERSION_LABEL) {
        *version = image.into();
    }
}

pub(super) fn pods<'a>(cluster: &'a SimCluster, app: &'a str) -> impl Iterator<Item = &'a Pod> {
    cluster.pods(NAMESPACE).filter(move |pod| pod.label("app") == Some(app))
}

pub(super) fn percent_steps(percents: &[u32]) -> Value {
    let step = |percent| json!({"replicas": format!("{percent}%"), "traffic": format!("{percent}%")});
    percents.iter().map(step).collect()
}

pub(super) fn random_step(random: &mut Rng, replicas: u32) -> Value {
    let mut step = json!({"replicas": format!("{replicas}%")});
    match random.u8(..6) {
        0 => step["matches"] = json!([{"headers": [{"name": "x-tester", "value": "yes"}]}]),
        1 => {}
        2 => step["traffic"] = format!("{}%", random.u32(1..=100)).into(),
        _ => step["traffic"] = format!("{replicas}%").into(),
    }
    if random.u8(..3) == 0 {
        step["pause"] = json!({"duration": random.u32(..20)});
    }
    step
}

impl App {
    pub(super) fn new(kind: Kind, replicas: u32, subsets: bool, steps: Value) -> App {
        let template = json!({
            "metadata": {"labels": {"app": NAME}},
            "spec": {"containers": [{"name": NAME, "image": "v1"}]},
        });
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": NAME}}, "template": template});
        let destination = if subsets { json!({"host": NAME, "subset": "base"}) } else { json!({"host": NAME}) };
        let mut network = vec![
            object(Kind::Service, json!({"selector": {"app": NAME}, "ports": [{"port": 80}]})),
            object(
                Kind::VirtualService,
                json!({"hosts": [NAME], "http": [{"retries": {}, "route": [{"destination": destination}]}]}),
            ),
        ];
        if subsets {
            let rule = json!({"host": NAME, "subsets": [{"name": "base", "labels": {"app": NAME}}]});
            network.push(object(Kind::DestinationRule, rule));
        }
        let reference =
            |object: &Value| json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": NAME});
        let workload = object(kind, spec);
        let routing = json!({
            "service": NAME, "gracePeriodSeconds": GRACE,
            "customNetworkRefs": network[1..].iter().map(reference).collect::<Value>(),
            "additionalParams": {"istio.destinationRule.stableSubsetName": "base"},
        });
        let canary = json!({"disableGenerateCanaryService": subsets, "steps": steps, "trafficRoutings": [routing]});
        let rollout =
            object(Kind::Rollout, json!({"workloadRef": reference(&workload), "strategy": {"canary": canary}}));
        let routed_subset = destination["subset"].clone();
        App {
            kind,
            workload,
            rollout,
            network,
            routed_subset,
            second: Vec::new(),
            lateness: MOST_LATENESS,
            is_measured: true,
        }
        .with_limits(json!("25%"), json!("25%"))
    }

    pub(super) fn with_limits(mut self, surge: Value, unavailable: Value) -> App {
        let limits = match self.kind {
            Kind::StatefulSet => json!({"partition": 0}),
            _ => json!({"maxSurge": surge, "maxUnavailable": unavailable}),
        };
        let field = self.strategy_field();
        self.workload["spec"][field] = json!({"type": "RollingUpdate", "rollingUpdate": limits});
        self
    }

    pub(super) fn with_extra_workload(mut self) -> App {
        let canary = &mut self.rollout["spec"]["strategy"]["canary"];
        canary["enableExtraWorkloadForCanary"] = true.into();
        canary["patchPodTemplateMetadata"] = json!({"labels": {"lane": "canary"}});
        self
    }

    /// The user's routes name no subset.
    pub(super) fn with_routes_to_all_pods(mut self) -> App {
        self.network[1]["spec"]["http"][0]["route"][0]["destination"].unset(&["subset"]);
        self.routed_subset = Value::Null;
        self
    }

    pub(super) fn with_version_label(mut self) -> App {
        self.workload["spec"]["template"]["metadata"]["labels"][VERSION_LABEL] = image(&self.workload).into();
        self
    }

    /// Its release has one timed step, and so ends by itself.
    pub(super) fn with_second_rollout(mut self) -> App {
        let steps = json!([{"replicas": "50%", "traffic": "50%", "pause": {"duration": 40}}]);
        let App { workload, rollout, network, .. } = App::new(Kind::Deployment, 2, false, steps);
        let renamed = |object: &Value| object.to_string().replace(NAME, SECOND).parse::<Value>().unwrap();
        let mut rollout = renamed(&rollout);
        rollout["spec"]["strategy"]["canary"]["trafficRoutings"][0]["customNetworkRefs"][0]["name"] = NAME.into();
        self.second = vec![renamed(&workload), renamed(&network[0]), rollout];
        let rule = json!({"match": [{"uri": {"prefix": "/api"}}], "route": [{"destination": {"host": SECOND}}]});
        self.network[1]["spec"]["http"].as_array_mut().unwrap().insert(0, rule);
        self
    }

    /// A second VirtualService, so that the two can disagree between writes.
    fn with_gateway_routes(mut self) -> App {
        let mut routes = self.network[1].clone();
        routes["metadata"]["name"] = "edge".into();
        routes["spec"]["hosts"] = json!(["shop.example"]);
        let refs = &mut self.rollout["spec"]["strategy"]["canary"]["trafficRoutings"][0]["customNetworkRefs"];
        let reference = json!({"apiVersion": routes["apiVersion"], "kind": routes["kind"], "name": "edge"});
        refs.as_array_mut().unwrap().push(reference);
        self.network.push(routes);
        self
    }

    pub(super) fn random(random: &mut Rng) -> App {
        let kind = if random.u8(..3) == 0 { Kind::StatefulSet } else { Kind::Deployment };
        let mut percents: Vec<u32> = (0..random.u8(1..4)).map(|_| random.u32(1..100)).collect();
        percents.sort_unstable();
        let mut steps: Vec<Value> = percents.into_iter().map(|percent| random_step(random, percent)).collect();
        if random.bool() {
            steps.push(json!({"replicas": "100%"}));
        }
        let limits =
            [(json!("25%"), json!("25%")), (json!(0), json!(1)), (json!(1), json!(0)), (json!("100%"), json!("50%"))];
        let (surge, unavailable) = random.choice(limits).unwrap();
        let mut app =
            App::new(kind, random.u32(2..=8), random.u8(..3) > 0, steps.into()).with_limits(surge, unavailable);
        if kind == Kind::StatefulSet && random.bool() {
            app.workload["spec"]["podManagementPolicy"] = "Parallel".into();
        }
        if random.u8(..3) == 0 {
            app = app.with_routes_to_all_pods();
        }
        if random.u8(..3) == 0 {
            app = app.with_gateway_routes();
        }
        if random.u8(..5) == 0 {
            app.rollout["spec"]["strategy"]["canary"]["failureThreshold"] = 1.into();
        }
        if random.u8(..5) == 0 {
            app.workload["spec"]["minReadySeconds"] = 5.into();
        }
        if kind == Kind::Deployment && random.u8(..3) == 0 { app.with_extra_workload() } else { app }
    }

    pub(super) fn install(&self, cluster: &mut SimCluster) {
        cluster.set_image("slow", PodBehaviour { start_seconds: 40, crashes: false });
        cluster.set_image(CRASHING, PodBehaviour { start_seconds: 2, crashes: true });
        for object in [&self.workload, &self.rollout].into_iter().chain(&self.network).chain(&self.second) {
            cluster.write(Write::Create(object.clone())).unwrap();
        }
    }

    pub(super) fn strategy_field(&self) -> &'static str {
        if self.kind == Kind::StatefulSet { "updateStrategy" } else { "strategy" }
    }

    pub(super) fn has_extra_workload(&self) -> bool {
        self.rollout["spec"]["strategy"]["canary"]["enableExtraWorkloadForCanary"] == true
    }

    pub(super) fn has_subsets(&self) -> bool {
        self.rollout["spec"]["strategy"]["canary"]["disableGenerateCanaryService"] == true
    }

    pub(super) fn replicas(&self) -> u32 {
        crate::api::workload::replicas(&self.workload)
    }

    pub(super) fn step_count(&self) -> usize {
        self.rollout["spec"]["strategy"]["canary"]["steps"].items().len()
    }
}
