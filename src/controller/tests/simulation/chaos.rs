//! What people, other tools and bad luck do to a release.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::app::{CRASHING, GOOD, NAME, NAMESPACE, random_step};
use super::{Sim, Verdict};
use crate::api::keys;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::params::{CANARY_SUBSET, RETRIES, STABLE_SUBSET};
use crate::api::status::{Progress, StepState};
use crate::api::write::Write;
use crate::sim::Image;

impl Sim {
    pub(super) fn edit(&mut self, kind: Kind, change: impl FnOnce(&mut Value)) {
        self.edit_named(kind, NAME, change);
    }

    fn edit_named(&mut self, kind: Kind, name: &str, change: impl FnOnce(&mut Value)) {
        if let Some(mut object) = self.world.get(kind, NAMESPACE, name).cloned() {
            change(&mut object);
            self.world.write(Write::Replace(object)).unwrap();
            self.judge.note_change(&self.world);
        }
    }

    fn edit_status(&mut self, field: &str, value: Value) {
        if let Some(mut rollout) = self.get(Kind::Rollout).cloned().filter(|_| self.is_rolling()) {
            self.note(format!("{field} = {value}"));
            rollout["status"]["canaryStatus"][field] = value;
            self.world.write(Write::Status(rollout)).unwrap();
        }
    }

    fn is_rolling(&self) -> bool {
        matches!(self.status().progress(), Some(Progress::InRolling | Progress::Paused))
    }

    pub(super) fn awaits_approval(&self) -> bool {
        let status = self.get(Kind::Rollout).map_or(&Value::Null, |rollout| &rollout["status"]);
        status["canaryStatus"]["currentStepState"] == "StepPaused" && self.is_rolling()
    }

    pub(super) fn approve(&mut self) {
        if self.awaits_approval() {
            self.edit_status("currentStepState", json!(StepState::StepReady));
        }
    }

    pub(super) fn jump(&mut self, step: usize) {
        self.edit_status("nextStepIndex", step.into());
    }

    /// Applies the workload's whole manifest, as a GitOps sync does.
    fn sync_workload(&mut self) {
        let spec = self.app.workload["spec"].clone();
        self.edit(self.app.kind, |workload| workload["spec"] = spec);
    }

    pub(super) fn release(&mut self, image: &str) {
        self.note(format!("image {image}"));
        self.app.workload["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
        self.sync_workload();
    }

    pub(super) fn roll_back(&mut self) {
        let stable = self.status().canary_status.unwrap_or_default().stable_revision;
        let template = self.world.snapshot(NAMESPACE, NAME).and_then(|snapshot| snapshot.template_of(&stable));
        if let Some(template) = template.filter(|_| self.status().progress().is_some()) {
            self.release(template["spec"]["containers"][0]["image"].text());
        }
    }

    pub(super) fn scale(&mut self, replicas: u32) {
        self.note(format!("scale to {replicas}"));
        // A StatefulSet drops its highest pods, whichever side they are on.
        if self.app.kind == Kind::StatefulSet && replicas < self.app.replicas() {
            self.judge.excuse();
        }
        self.judge.disturb();
        self.app.workload["spec"]["replicas"] = replicas.into();
        self.edit(self.app.kind, |workload| workload["spec"]["replicas"] = replicas.into());
    }

    pub(super) fn set_paused(&mut self, paused: bool) {
        self.note(format!("paused = {paused}"));
        self.edit(Kind::Rollout, |rollout| rollout["spec"]["strategy"]["paused"] = paused.into());
    }

    pub(super) fn set_cut(&mut self, cut: bool) {
        self.note(format!("cut = {cut}"));
        self.judge.disturb();
        self.edit(Kind::Rollout, |rollout| rollout.annotate(keys::CUT, cut.then_some("test")));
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
        self.note(format!("reset {kind}, annotations kept: {keep_annotations}"));
        self.judge.excuse();
        if self.stored(&own).is_none() {
            self.world.write(Write::Create(own.clone())).unwrap();
        }
        self.edit_named(kind, own.name(), |object| {
            object["spec"] = own["spec"].clone();
            if !keep_annotations {
                object.unset(&["metadata", "annotations"]);
            }
        });
    }

    pub(super) fn delete(&mut self, kind: Kind) {
        self.note(format!("delete {kind}"));
        if let Some(object) = self.get(kind).cloned() {
            self.world.write(Write::Delete(object)).unwrap();
        }
    }

    pub(super) fn set_crashing(&mut self, image: &str, crashes: bool) {
        self.note(format!("{image} crashes: {crashes}"));
        self.judge.excuse();
        self.world.set_image(image, Image { crashes, ..Image::default() });
    }

    fn kill_pod(&mut self) {
        let pods: Vec<&Value> = self.world.list(Kind::Pod, None).collect();
        if let Some(pod) = self.random.choice(pods).cloned() {
            self.note(format!("kill {}", pod.name()));
            self.judge.excuse();
            self.world.write(Write::Delete(pod)).unwrap();
        }
    }

    /// An edit that must outlast the release, made to the stored rules and to the user's own alike.
    fn edit_routes(&mut self) {
        let (choice, number) = (self.random.u8(..4), self.random.u32(1..1000));
        self.note(format!("edit routes {choice}"));
        if choice == 3 {
            return self.reorder_routes();
        }
        let own_route = self.app.network[1]["spec"]["http"].items().last().unwrap()["route"].clone();
        let change = |routes: &mut Value| {
            let rules = routes["spec"]["http"].as_array_mut().unwrap();
            let conditions = json!([{"uri": {"prefix": format!("/{number}")}}]);
            match choice {
                0 => rules.last_mut().unwrap()["timeout"] = format!("{number}s").into(),
                1 => rules.insert(0, json!({"match": conditions, "route": [{"destination": {"host": "a.example"}}]})),
                _ => rules.insert(0, json!({"match": conditions, "route": own_route})),
            }
        };
        change(&mut self.app.network[1]);
        self.judge.excuse();
        self.edit(Kind::VirtualService, change);
    }

    /// Sorts the rules by their path, with those that have none last.
    fn reorder_routes(&mut self) {
        let change = |routes: &mut Value| {
            let path = |rule: &Value| rule["match"][0]["uri"]["prefix"].as_str().unwrap_or("~").to_owned();
            routes["spec"]["http"].as_array_mut().unwrap().sort_by_key(path);
        };
        change(&mut self.app.network[1]);
        self.edit(Kind::VirtualService, change);
    }

    fn edit_step(&mut self) {
        let (index, percent) = (self.random.usize(..self.app.step_count()), self.random.u32(1..100));
        let step = random_step(&mut self.random, percent);
        self.note(format!("step {} = {step}", index + 1));
        self.judge.disturb();
        self.edit(Kind::Rollout, |rollout| rollout["spec"]["strategy"]["canary"]["steps"][index] = step);
    }

    fn rename(&mut self) {
        let (key, names) = match self.random.bool() {
            true => (STABLE_SUBSET, ["base", "blue", "main"]),
            false => (CANARY_SUBSET, ["canary", "gray", "base"]),
        };
        let name = names[self.random.usize(..3)];
        // Between releases the stable name has to be the one that the user's routes use.
        if self.is_rolling() {
            self.set_param(key, name);
        }
    }

    fn mischief(&mut self) {
        let (coin, object) = (self.random.bool(), self.random.usize(..self.app.network.len()));
        let (image, replicas) = (GOOD[self.random.usize(..GOOD.len())], self.random.u32(2..=9));
        match self.random.u8(..44) {
            0..=13 => self.approve(),
            14..=16 => self.roll_back(),
            17..=19 => self.release(image),
            20 => self.release(CRASHING),
            21..=23 => {
                let step = self.random.usize(1..=self.app.step_count());
                self.jump(step);
            }
            24 | 25 => self.set_paused(coin),
            26..=28 => self.set_cut(coin),
            29 | 30 => self.scale(replicas),
            31 | 32 => self.rename(),
            33 => self.set_param(RETRIES, if coin { "disable" } else { "drop" }),
            34 => self.edit_step(),
            35 | 36 => self.reset(object, coin),
            37 => self.edit_routes(),
            38 => self.kill_pod(),
            39 => self.set_crashing(image, coin),
            40 => {
                self.judge.excuse();
                let is_workload = self.random.u8(..4) == 0;
                self.delete(if is_workload { self.app.kind } else { self.app.network[object].kind().unwrap() });
            }
            41 if coin => self.delete(Kind::Rollout),
            41 => {
                self.note("disable");
                self.edit(Kind::Rollout, |rollout| rollout["spec"]["disabled"] = true.into());
            }
            42 => self.sync_workload(),
            _ => {
                self.note("the controller is down");
                (self.in_flight, self.stale) = (None, None);
                self.judge.disturb();
                self.world.set_time(self.world.now() + SignedDuration::from_secs(30));
            }
        }
    }

    pub(super) fn chaos(&mut self) -> Verdict {
        let first = ["v2", "v2", "slow", CRASHING][self.random.usize(..4)];
        self.release(first);
        for _ in 0..self.random.u8(2..12) {
            // Sometimes in the middle of a move, and sometimes once it is over.
            let end = self.world.now() + SignedDuration::from_secs(self.random.i64(0..90));
            for _ in 0..if self.random.bool() { self.random.u32(..120) } else { 1000 } {
                match self.random.u8(..16) {
                    0 => self.in_flight = None,
                    1 if self.in_flight.is_none() => self.stale = self.world.snapshot(NAMESPACE, NAME),
                    _ if !self.tick()? && !self.advance(end) => break,
                    _ => {}
                }
            }
            self.mischief();
        }
        Ok(())
    }

    /// Mends whatever only a person could mend.
    pub(super) fn heal(&mut self) -> Verdict {
        self.note("heal");
        self.run_for(5)?;
        self.judge.excuse();
        for image in GOOD.into_iter().chain([CRASHING]) {
            self.world.set_image(image, Image::default());
        }
        for object in [&self.app.workload].into_iter().chain(&self.app.network) {
            if self.stored(object).is_none() {
                self.world.write(Write::Create(object.clone())).unwrap();
            }
        }
        let steps = self.app.rollout["spec"]["strategy"]["canary"]["steps"].clone();
        self.edit(Kind::Rollout, |rollout| rollout["spec"]["strategy"]["canary"]["steps"] = steps);
        self.set_param(STABLE_SUBSET, "base");
        self.set_param(CANARY_SUBSET, "canary");
        self.set_paused(false);
        self.run_for(5)?;
        self.set_cut(false);
        self.run_for(30)?;
        if self.status().message.contains("roll back") {
            self.roll_back();
        }
        Ok(())
    }
}
