//! Enough pods: the load on each, and the workload's `maxSurge` and `maxUnavailable`.

use serde_json::Value;

use super::facts::Facts;
use super::model::ReleaseModel;
use super::steps;
use crate::api::Kind;
use crate::controller::tests::simulation::app::App;
use crate::controller::tests::simulation::violation::{Rule, Violation};

/// The usual load on a stable pod and on a canary pod: the highest before or after the moves that may be under way.
#[derive(Default)]
pub(super) struct UsualLoads([f64; 2]);

/// The load on the busiest pod of each side, and that side's Ready pods; stable first.
fn sides(model: &ReleaseModel, facts: &Facts) -> [(f64, u32); 2] {
    let mut sides = [(0.0_f64, 0); 2];
    for (image, revision) in &facts.revisions {
        let (load, ready) = &mut sides[usize::from(!model.stable.contains(image))];
        *load = load.max(revision.load);
        *ready += revision.ready;
    }
    sides
}

impl UsualLoads {
    /// A move may start from here.
    pub(super) fn include_present(&mut self, model: &ReleaseModel, facts: &Facts) {
        for (usual, (load, _)) in self.0.iter_mut().zip(sides(model, facts)) {
            *usual = usual.max(load);
        }
    }

    /// A move may end at any step that is permitted, or with every pod on one side.
    pub(super) fn include_goals(&mut self, model: &ReleaseModel, facts: &Facts, app: &App) {
        let even = 1.0 / f64::from(facts.replicas);
        let is_removing = model.canaries.iter().any(|(image, _)| facts.template.as_ref() != Some(image));
        if is_removing || model.canaries.is_empty() {
            self.0[0] = self.0[0].max(even);
        }
        if model.is_leaving {
            self.0[1] = self.0[1].max(even);
        }
        for index in model.canaries.values().flat_map(|canary| canary.steps()) {
            for (usual, load) in self.0.iter_mut().zip(steps::loads(facts, index, app.has_extra_workload())) {
                *usual = usual.max(load);
            }
        }
    }

    pub(super) fn check(&self, model: &ReleaseModel, facts: &Facts) -> Result<(), Violation> {
        for (side, (load, ready)) in sides(model, facts).into_iter().enumerate() {
            let (name, usual) = (["stable", "canary"][side], self.0[side]);
            // A side's only pod takes whatever the side gets.
            if ready > 1 && load >= 2.0 * usual + 1e-9 {
                return Rule::Overloaded.broken(format!("a {name} pod takes {load:.3}, usually {usual:.3}"));
            }
        }
        Ok(())
    }
}

pub(super) fn check_budget(facts: &Facts, app: &App) -> Result<(), Violation> {
    let limits = &app.workload["spec"]["strategy"]["rollingUpdate"];
    let (surge, unavailable) = match app.kind {
        Kind::StatefulSet => (&Value::from(0), &Value::from(1)),
        _ => (&limits["maxSurge"], &limits["maxUnavailable"]),
    };
    let replicas = facts.replicas;
    let surge = steps::pods_in(surge, replicas).ceil() as u32;
    let unavailable = (steps::pods_in(unavailable, replicas).floor() as u32).max(u32::from(surge == 0));
    // A Deployment's first new pod is one more for a moment, and an extra Deployment comes on top.
    let most = replicas + surge.max(1) + if app.has_extra_workload() { replicas } else { 0 };
    let ready: u32 = facts.revisions.values().map(|revision| revision.ready).sum();
    let pods: u32 = facts.revisions.values().map(|revision| revision.portion.pods).sum();
    if ready + unavailable < replicas || pods > most {
        return Rule::OverBudget.broken(format!("{ready} Ready, {pods} pods of {replicas}"));
    }
    Ok(())
}
