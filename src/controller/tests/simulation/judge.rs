//! The invariants, checked at every stored version. It shares no code with the controller.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde_json::Value;

use super::Verdict;
use super::app::{App, GRACE, NAME, NAMESPACE};
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::pod::Pod;
use crate::sim::World;
use crate::sim::mesh::Request;

/// Where plain requests go, and what each side's busiest pod takes; stable first.
#[derive(Clone, Copy, Debug, Default)]
struct Traffic {
    canary: f64,
    load: [f64; 2],
    pods: [u32; 2],
}

/// One stretch towards one goal.
struct Move {
    goal: (String, Value),
    before: Traffic,
    /// The highest load on a pod of each side, when it was not that side's only one.
    peak: [f64; 2],
    least_ready: u32,
    most_pods: u32,
    disturbed: bool,
}

pub(super) struct Judge {
    kind: Kind,
    /// Pods beyond `replicas` that may exist, and pods under it that may be unready, as fractions or counts.
    limits: [Value; 2],
    has_extra: bool,
    /// The Service and the Istio objects.
    network: Vec<(Kind, String)>,
    /// Someone else has done harm, and the controller has not yet come to rest on it.
    excused: bool,
    was_losing: bool,
    traffic: Traffic,
    /// The most that the release was allowed to route in anything that the controller may still act on.
    allowed: f64,
    /// The rules that some proxy may still follow, each with the time when it was replaced.
    routes: VecDeque<(Value, Option<Timestamp>)>,
    current: Option<Move>,
}

fn status(world: &World) -> &Value {
    world.get(Kind::Rollout, NAMESPACE, NAME).map_or(&Value::Null, |rollout| &rollout["status"])
}

/// The reason of the release under way; empty if there is none.
fn reason(world: &World) -> &str {
    let progressing = status(world)["conditions"].items().iter().find(|c| c["type"] == "Progressing");
    progressing.filter(|condition| condition["status"] == "True").map_or("", |condition| condition["reason"].text())
}

fn is_stable(world: &World, pod: &Pod) -> bool {
    let stable = status(world)["canaryStatus"]["stableRevision"].as_str();
    ["pod-template-hash", "controller-revision-hash"].iter().any(|label| pod.label(label) == stable)
}

fn traffic(world: &World) -> Traffic {
    let landing = world.landing(NAMESPACE, NAME, &Request::default());
    let mut traffic = Traffic::default();
    for pod in world.pods(NAMESPACE) {
        let (side, share) = (usize::from(!is_stable(world, pod)), landing.pods.get(&pod.metadata.name));
        traffic.load[side] = traffic.load[side].max(share.copied().unwrap_or(0.0));
        traffic.pods[side] += u32::from(pod.is_ready());
        traffic.canary += share.filter(|_| side == 1).unwrap_or(&0.0);
    }
    traffic
}

fn percent(value: &Value) -> Option<f64> {
    value.text().strip_suffix('%')?.parse::<f64>().ok().map(|percent| percent / 100.0)
}

impl Judge {
    pub(super) fn new(app: &App) -> Judge {
        let limits = &app.workload["spec"]["strategy"]["rollingUpdate"];
        Judge {
            kind: app.kind,
            limits: match app.kind {
                Kind::StatefulSet => [0.into(), 1.into()],
                _ => [limits["maxSurge"].clone(), limits["maxUnavailable"].clone()],
            },
            has_extra: app.rollout["spec"]["strategy"]["canary"]["enableExtraWorkloadForCanary"] == true,
            network: app.network.iter().map(|own| (own.kind().unwrap(), own.name().to_owned())).collect(),
            excused: false,
            was_losing: false,
            traffic: Traffic::default(),
            allowed: 0.0,
            routes: VecDeque::new(),
            current: None,
        }
    }

    pub(super) fn excuse(&mut self) {
        self.excused = true;
        self.disturb();
    }

    /// Loads and pod counts are not the controller's choice alone in this move.
    pub(super) fn disturb(&mut self) {
        self.current.iter_mut().for_each(|current| current.disturbed = true);
    }

    /// The controller has read this state and found nothing to do, so it acts on nothing older.
    pub(super) fn note_read(&mut self, world: &World) {
        self.allowed = self.entitlement(world);
    }

    pub(super) fn note_change(&mut self, world: &World) {
        self.allowed = self.allowed.max(self.entitlement(world));
    }

    /// Nobody has anything to do now. An excuse ends here, unless the routes are still not the release's.
    pub(super) fn note_rest(&mut self, world: &World) {
        let status = status(world);
        let is_out_of_hand = self.network.iter().any(|(kind, name)| world.get(*kind, NAMESPACE, name).is_none())
            || status["rollscope"]["resets"]["pending"] == true
            || ["does not exist", "as they are"].iter().any(|words| status["message"].text().contains(words));
        if self.excused {
            self.routes.clear();
        }
        self.excused &= is_out_of_hand || reason(world) == "Initializing";
    }

    fn replicas(&self, world: &World) -> f64 {
        world.get(self.kind, NAMESPACE, NAME).and_then(|workload| workload["spec"]["replicas"].as_f64()).unwrap_or(1.0)
    }

    /// The share of plain requests that the release may give to pods that are not stable.
    fn entitlement(&self, world: &World) -> f64 {
        let Some(rollout) = world.get(Kind::Rollout, NAMESPACE, NAME) else { return 1.0 };
        let index = rollout["status"]["canaryStatus"]["currentStepIndex"].as_u64().unwrap_or(1) as usize;
        let step = &rollout["spec"]["strategy"]["canary"]["steps"][index.saturating_sub(1)];
        let is_held = world.get(self.kind, NAMESPACE, NAME).is_some_and(crate::api::workload::is_held);
        match reason(world) {
            "" if !is_held => 1.0,
            "Finalising" => 1.0,
            "InRolling" | "Paused" if rollout["status"]["rollscope"]["awaitingStart"] == true => 0.0,
            "InRolling" | "Paused" if !step["matches"].is_null() => 0.0,
            "InRolling" | "Paused" => percent(&step["traffic"]).unwrap_or_else(|| {
                let replicas = self.replicas(world);
                (percent(&step["replicas"]).unwrap_or(1.0) * replicas).ceil() / replicas + 0.005
            }),
            _ => 0.0,
        }
    }

    pub(super) fn check(&mut self, world: &World) -> Verdict {
        if status(world)["message"].text().contains("as they are") {
            self.excuse();
        }
        self.no_black_hole(world)?;
        let (earlier, now) = (self.traffic, traffic(world));
        self.traffic = now;
        self.note_change(world);
        let is_releasing = !reason(world).is_empty() && self.current.as_ref().is_some_and(|m| !m.goal.0.is_empty());
        if is_releasing && !self.excused && now.canary > earlier.canary.max(self.allowed) + 1e-9 {
            return Err(format!("early traffic: new pods get {:.2}, the step gives {:.2}", now.canary, self.allowed));
        }
        self.enough_pods(world, now)
    }

    /// Also by the routes of the last grace period, which some proxy may still have.
    fn no_black_hole(&mut self, world: &World) -> Verdict {
        let now = world.now();
        let rules = world.list(Kind::VirtualService, None).flat_map(|routes| routes["spec"]["http"].items());
        let rules = &rules.cloned().collect::<Value>();
        if self.routes.back().is_none_or(|(last, _)| last != rules) {
            self.routes.back_mut().into_iter().for_each(|(_, replaced)| *replaced = Some(now));
            self.routes.push_back((rules.clone(), None));
        }
        self.routes.retain(|(_, replaced)| replaced.is_none_or(|at| now.duration_since(at).as_secs() < GRACE));
        let mut rules = self.routes.iter().flat_map(|(rules, _)| rules.items());
        let losing = rules.find(|rule| world.rule_landing(NAMESPACE, rule).lost > 0.0);
        let is_new = !std::mem::replace(&mut self.was_losing, losing.is_some());
        // Without a release, the workload's own controller replaces pods as the user's strategy allows.
        match losing.filter(|_| is_new && !self.excused && !reason(world).is_empty()) {
            Some(rule) => Err(format!("black hole: {}", rule["route"])),
            None => Ok(()),
        }
    }

    fn enough_pods(&mut self, world: &World, now: Traffic) -> Verdict {
        let sub = &status(world)["canaryStatus"];
        let goal = (reason(world).replace("Paused", "InRolling"), sub["currentStepIndex"].clone());
        if self.current.as_ref().is_none_or(|current| current.goal != goal) {
            let is_calm = !self.excused && world.pods(NAMESPACE).all(|pod| pod.is_ready() || pod.is_leaving());
            let is_complete = f64::from(now.pods[0] + now.pods[1]) >= self.replicas(world);
            let follows_trouble = self.current.as_ref().is_some_and(|last| last.disturbed && !last.goal.0.is_empty());
            let disturbed = goal.0.is_empty() || follows_trouble || !(is_calm && is_complete);
            self.current =
                Some(Move { goal, before: now, peak: [0.0; 2], least_ready: u32::MAX, most_pods: 0, disturbed });
        }
        let replicas = self.replicas(world);
        let Some(current) = self.current.as_mut().filter(|current| !current.disturbed) else { return Ok(()) };
        for side in [0, 1].into_iter().filter(|side| now.pods[*side] > 1) {
            current.peak[side] = current.peak[side].max(now.load[side]);
        }
        current.least_ready = current.least_ready.min(now.pods[0] + now.pods[1]);
        let sets = world.list(Kind::ReplicaSet, None).map(crate::api::workload::replicas);
        let wanted: u32 = sets.sum();
        current.most_pods = current.most_pods.max(wanted);
        let is_over = match current.goal.0.as_str() {
            "InRolling" => ["StepMetricsAnalysis", "StepPaused"].contains(&sub["currentStepState"].text()),
            _ => sub["finalisingStep"] == "FinalisingStepRouteTrafficToStable",
        };
        // The loads after the move are known only once the pods that are to go have gone.
        let staying = world.pods(NAMESPACE).filter(|pod| !pod.is_leaving()).count();
        if !is_over || (wanted > 0 && staying != wanted as usize) {
            return Ok(());
        }
        for (side, name) in ["stable", "canary"].into_iter().enumerate() {
            // A side that ends with all pods is judged by their even share, also while the last of them start.
            let after = if now.pods[1 - side] == 0 { now.load[side].min(1.0 / replicas) } else { now.load[side] };
            let usual = current.before.load[side].max(after);
            if current.peak[side] >= 2.0 * usual + 1e-9 && now.pods[side] + current.before.pods[side] > 2 {
                return Err(format!("swamped: a {name} pod took {:.3}, usually {usual:.3}", current.peak[side]));
            }
        }
        let count = |limit: &Value, round: fn(f64) -> f64| {
            limit.as_f64().or(percent(limit).map(|p| round(p * replicas))).unwrap()
        };
        let surge = count(&self.limits[0], f64::ceil);
        let unavailable = count(&self.limits[1], f64::floor).max(f64::from(surge == 0.0));
        // A Deployment's first new pod is one more for a moment, and an extra Deployment comes on top.
        let most = replicas + surge.max(1.0) + if self.has_extra { replicas } else { 0.0 };
        if f64::from(current.least_ready) < replicas - unavailable || f64::from(current.most_pods) > most {
            return Err(format!(
                "over budget: {} Ready, {} pods of {replicas}",
                current.least_ready, current.most_pods
            ));
        }
        Ok(())
    }
}
