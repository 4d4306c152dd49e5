//! What people, other tools and accidents do to a release.
//!
//! The operator looks at the status to decide when to press a key, as a person does. The judge is told only which key.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::app::{self, NAME, NAMESPACE, OTHER_SUBSET, SECOND, VERSION_LABEL};
use super::judge::model::Intervention;
use super::runner::Simulation;
use super::violation::{Rule, Violation};
use crate::api::{Kind, Object, Progress, StepState, Write, keys};
use crate::sim::PodBehaviour;

impl Simulation {
    /// Every write that is not the controller's or Kubernetes' goes through here, so that the judge hears of it.
    pub(super) fn intervene(&mut self, intervention: Intervention, write: Write) {
        self.judge.record(intervention, &self.cluster, &self.app);
        self.cluster.write(write).unwrap();
        self.judge.observe(&self.cluster, &self.app);
    }

    pub(super) fn excuse(&mut self) {
        self.judge.excuse(&self.cluster);
    }

    pub(super) fn edit(&mut self, kind: Kind, change: impl FnOnce(&mut Value)) {
        self.edit_as(Intervention::Other, kind, NAME, change);
    }

    fn edit_as(&mut self, intervention: Intervention, kind: Kind, name: &str, change: impl FnOnce(&mut Value)) {
        if let Some(mut object) = self.cluster.get(kind, NAMESPACE, name).cloned() {
            change(&mut object);
            self.intervene(intervention, Write::Replace(object));
        }
    }

    /// An edit that must outlast the release, made to the stored object and to the user's own alike.
    pub(super) fn edit_network(&mut self, index: usize, change: impl Fn(&mut Value)) {
        change(&mut self.app.network[index]);
        self.edit(self.app.network[index].kind().unwrap(), change);
    }

    fn edit_status(&mut self, intervention: Intervention, field: &str, value: Value) {
        if !self.is_rolling() {
            return;
        }
        self.note(format!("{field} = {value}"));
        let mut rollout = self.get(Kind::Rollout).unwrap().clone();
        rollout["status"]["canaryStatus"][field] = value;
        self.intervene(intervention, Write::Status(rollout));
    }

    pub(super) fn is_rolling(&self) -> bool {
        matches!(self.status().progress(), Some(Progress::InRolling | Progress::Paused))
    }

    pub(super) fn awaits_approval(&self) -> bool {
        let status = self.get(Kind::Rollout).map_or(&Value::Null, |rollout| &rollout["status"]);
        status["canaryStatus"]["currentStepState"] == "StepPaused" && self.is_rolling()
    }

    pub(super) fn approve(&mut self) {
        if self.awaits_approval() {
            self.edit_status(Intervention::Approve, "currentStepState", json!(StepState::StepReady));
        }
    }

    pub(super) fn jump(&mut self, step: usize) {
        self.edit_status(Intervention::Jump(step), "nextStepIndex", step.into());
    }

    /// Approves every step, then checks that the release has left nothing behind.
    pub(super) fn finish(&mut self) -> Result<(), Violation> {
        for _ in 0..20 {
            if !self.run_until(3000, |sim| sim.is_idle() || sim.awaits_approval())? {
                return Rule::Unfinished.broken(self.status().message);
            }
            if self.is_idle() {
                self.run_for(2000)?;
                return self.check_ending();
            }
            self.approve();
        }
        Rule::Unfinished.broken("the release asks for approval for ever")
    }

    /// Applies the workload's whole manifest, as a GitOps sync does.
    pub(super) fn sync_workload(&mut self) {
        self.note("sync the workload");
        let spec = self.app.workload["spec"].clone();
        self.edit(self.app.kind, |workload| workload["spec"] = spec);
    }

    pub(super) fn release(&mut self, image: &str) {
        self.note(format!("image {image}"));
        app::set_image(&mut self.app.workload, image);
        self.sync_workload();
    }

    /// Gives the second application a new image.
    pub(super) fn release_second(&mut self) {
        let Some(workload) = self.app.second.first_mut() else { return };
        let image = format!("{SECOND}-{}", self.cluster.version());
        app::set_image(workload, &image);
        self.note(format!("image {image}"));
        self.edit_as(Intervention::Other, Kind::Deployment, SECOND, |workload| app::set_image(workload, &image));
    }

    /// The image of the revision that the status calls stable, while a release is under way.
    pub(super) fn stable_image(&self) -> Option<String> {
        let status = self.status();
        status.progress()?;
        let template = self.snapshot()?.template_of(&status.canary_status?.stable_revision)?;
        Some(template["spec"]["containers"][0]["image"].text().to_owned())
    }

    pub(super) fn roll_back(&mut self) {
        if let Some(image) = self.stable_image() {
            self.release(&image);
        }
    }

    pub(super) fn scale(&mut self, replicas: u32) {
        self.note(format!("scale to {replicas}"));
        // A StatefulSet drops its highest pods, whichever side they are on.
        let drops_any_pod = self.app.kind == Kind::StatefulSet && replicas < self.app.replicas();
        if drops_any_pod || replicas == 0 || self.app.replicas() == 0 {
            self.excuse();
        }
        self.judge.disturb();
        self.app.workload["spec"]["replicas"] = replicas.into();
        self.edit_as(Intervention::Scale, self.app.kind, NAME, |it| it["spec"]["replicas"] = replicas.into());
    }

    pub(super) fn set_paused(&mut self, paused: bool) {
        self.note(format!("paused = {paused}"));
        let intervention = if paused { Intervention::Pause } else { Intervention::Resume };
        self.edit_as(intervention, Kind::Rollout, NAME, |it| it["spec"]["strategy"]["paused"] = paused.into());
    }

    pub(super) fn set_cut(&mut self, cut: bool) {
        self.note(format!("cut = {cut}"));
        self.judge.disturb();
        let intervention = if cut { Intervention::Cut } else { Intervention::Uncut };
        self.edit_as(intervention, Kind::Rollout, NAME, |rollout| rollout.annotate(keys::CUT, cut.then_some("test")));
    }

    /// Sets the canary's weight to 0 in the stored routes, if they divide plain requests between the two sides.
    pub(super) fn zero_weight(&mut self) {
        let Some(mut routes) = self.get(Kind::VirtualService).cloned() else { return };
        let rule = routes["spec"]["http"].as_array_mut().unwrap().last_mut().unwrap();
        let route = rule["route"].as_array_mut().unwrap();
        if route.iter().filter(|entry| entry["weight"].as_u64() > Some(0)).count() < 2 {
            return;
        }
        let is_canary = |to: &Value| to["host"] != NAME || ["canary", "gray"].contains(&to["subset"].text());
        let Some(entry) = route.iter_mut().find(|entry| is_canary(&entry["destination"])) else { return };
        entry["weight"] = 0.into();
        self.note("zero the canary's weight");
        self.judge.disturb();
        self.intervene(Intervention::ZeroWeight, Write::Replace(routes));
    }

    pub(super) fn disable(&mut self) {
        self.note("disable");
        self.edit_as(Intervention::DisableOrDelete, Kind::Rollout, NAME, |it| it["spec"]["disabled"] = true.into());
    }

    pub(super) fn set_param(&mut self, key: &str, value: &str) {
        self.note(format!("{key} = {value}"));
        self.edit(Kind::Rollout, |rollout| {
            rollout["spec"]["strategy"]["canary"]["trafficRoutings"][0]["additionalParams"][key] = value.into();
        });
    }

    /// Puts the user's own Service or Istio object back. `kubectl apply` keeps our annotations and `replace` does not.
    pub(super) fn reset(&mut self, index: usize, keep_annotations: bool) {
        let own = self.app.network[index].clone();
        let kind = own.kind().unwrap();
        self.note(format!("reset {kind} {}, annotations kept: {keep_annotations}", own.name()));
        self.excuse();
        if self.stored(&own).is_none() {
            self.intervene(Intervention::Other, Write::Create(own.clone()));
        }
        let intervention = if kind == Kind::VirtualService { Intervention::ResetRoutes } else { Intervention::Other };
        self.edit_as(intervention, kind, own.name(), |object| {
            object["spec"] = own["spec"].clone();
            if !keep_annotations {
                object.unset(&["metadata", "annotations"]);
            }
        });
    }

    pub(super) fn are_routes_turned(&self) -> bool {
        self.app.network[1]["spec"]["http"].items().last().unwrap()["route"][0]["destination"]["subset"] == OTHER_SUBSET
    }

    /// Turns the user's routes to another subset of the same pods, or back, and applies them.
    pub(super) fn turn_routes(&mut self, away: bool) {
        let subset = if away { json!(OTHER_SUBSET) } else { self.app.routed_subset.clone() };
        self.note(format!("turn the routes to {subset}"));
        self.edit_network(2, |rule| {
            let subsets = rule["spec"]["subsets"].as_array_mut().unwrap();
            if subsets.iter().all(|subset| subset["name"] != OTHER_SUBSET) {
                subsets.insert(0, json!({"name": OTHER_SUBSET, "labels": {"app": NAME}}));
            }
        });
        for rule in self.app.network[1]["spec"]["http"].as_array_mut().unwrap() {
            let destination = &mut rule["route"][0]["destination"];
            if destination["host"] == NAME {
                destination["subset"] = subset.clone();
                destination.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            }
        }
        self.reset(1, true);
    }

    /// Makes the user's subset, or else the Service, select the pods of one image only, or all pods again.
    pub(super) fn select_image(&mut self, image: Option<&str>) {
        self.note(format!("select {VERSION_LABEL} {image:?}"));
        self.excuse();
        self.edit_network(if self.app.has_subsets() { 2 } else { 0 }, |object| {
            let labels = match object["spec"].get_mut("subsets").and_then(Value::as_array_mut) {
                Some(subsets) => &mut subsets.iter_mut().find(|subset| subset["name"] == "base").unwrap()["labels"],
                None => &mut object["spec"]["selector"],
            };
            match image {
                Some(image) => labels[VERSION_LABEL] = image.into(),
                None => drop(labels.unset(&[VERSION_LABEL])),
            }
        });
    }

    pub(super) fn delete(&mut self, kind: Kind) {
        self.note(format!("delete {kind}"));
        let Some(object) = self.get(kind).cloned() else { return };
        if kind == Kind::Rollout {
            return self.intervene(Intervention::DisableOrDelete, Write::Delete(object));
        }
        self.excuse();
        let intervention = if kind == Kind::VirtualService { Intervention::ResetRoutes } else { Intervention::Other };
        self.intervene(intervention, Write::Delete(object));
    }

    pub(super) fn set_crashing(&mut self, image: &str, crashes: bool) {
        self.note(format!("{image} crashes: {crashes}"));
        self.excuse();
        self.judge.record(Intervention::Other, &self.cluster, &self.app);
        self.cluster.set_image(image, PodBehaviour { crashes, ..PodBehaviour::default() });
    }

    pub(super) fn kill_pod(&mut self, pod: Value) {
        self.note(format!("kill {}", pod.name()));
        self.excuse();
        self.intervene(Intervention::Other, Write::Delete(pod));
    }

    /// Thirty seconds pass in which the controller does nothing.
    pub(super) fn stop_controller(&mut self) {
        self.note("the controller is down");
        self.in_flight = None;
        self.stale = None;
        self.judge.disturb();
        self.judge.record(Intervention::Other, &self.cluster, &self.app);
        self.set_time(self.cluster.now() + SignedDuration::from_secs(30));
    }
}
