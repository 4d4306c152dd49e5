//! A release as an action will leave it, under whichever controller is in charge.

pub(crate) mod params;
mod route_diff;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub(crate) use self::route_diff::diff;
use crate::api::kind::Kind;
use crate::api::object::{Labels, Object};
use crate::api::rollout::Step;
use crate::kruise::istio;
use crate::problem::Problem;
pub(crate) use crate::release::pod_counts::PodCounts;
use crate::release::routes::Routes;
use crate::release::snapshot::Snapshot;
use crate::release::state;
use crate::routing::preview::{self, ObjectChange, Revisions};
use crate::routing::{RouteTarget, Split, service, subsets, virtual_service};

/// Where an action leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transition {
    /// From 1.
    Step(usize),
    Cut,
    Rollback,
    Promotion,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum PreviewError {
    #[error("the release will be stuck: {0}")]
    Stuck(String),
    #[error("{0}")]
    Unknown(String),
}

impl From<Problem> for PreviewError {
    fn from(refusal: Problem) -> PreviewError {
        PreviewError::Stuck(refusal.to_string())
    }
}

impl Transition {
    /// What an approval leads to; `None` while the release is not at a step.
    pub(crate) fn next(snapshot: &Snapshot) -> Option<Transition> {
        let rollout = &snapshot.rollout;
        let at = state::step_index(rollout).filter(|_| !state::ReleaseState::of(rollout).is_ending())?;
        let next = if state::awaits_start(rollout) { 1 } else { at + 1 };
        Some(if next > rollout.steps().len() { Transition::Promotion } else { Transition::Step(next) })
    }

    /// When the preview holds.
    pub(crate) fn moment(self) -> String {
        match self {
            Transition::Step(index) => format!("at step {index}"),
            Transition::Cut => "after the cut".into(),
            Transition::Rollback => "after the rollback".into(),
            Transition::Promotion => "after the release".into(),
        }
    }

    pub(crate) fn step(self, snapshot: &Snapshot) -> Option<&Step> {
        let Transition::Step(index) = self else { return None };
        snapshot.rollout.steps().get(index.checked_sub(1)?)
    }
}

/// The pods, Services and Istio objects once `goal` is reached. Pods that are not known yet have no name.
pub(crate) fn after(snapshot: &Snapshot, goal: Transition) -> Result<Snapshot, PreviewError> {
    let unknown = |why: &str| PreviewError::Unknown(why.to_owned());
    let needed = [Kind::VirtualService, Kind::DestinationRule, Kind::Service, Kind::Pod];
    if let Some(why) = needed.iter().find_map(|kind| snapshot.unread.get(kind)) {
        return Err(unknown(why));
    }
    let mut after = snapshot.clone();
    let sub = after.rollout.status.canary_status.as_mut().ok_or_else(|| unknown("only a canary is previewed"))?;
    if sub.pod_template_hash.is_empty() {
        sub.pod_template_hash = Revisions::UNKNOWN.canary.into();
    }
    let (stable, canary) = (sub.stable_revision.clone(), sub.pod_template_hash.clone());
    let revisions = Revisions { stable: &stable, canary: &canary };
    let pods = PodCounts::at(snapshot, goal).ok_or_else(|| unknown("the workload was not read"))?;
    after.pods = pods.listed(snapshot, goal, revisions);
    // A rename that is under way will have reached the routes by then.
    let target = Routes::of(&snapshot.rollout).target(&[]).map_err(unknown)?;
    if snapshot.rollout.controller().kruise_writes_routes() {
        route_as_stock(&mut after, &target, goal, pods, revisions, PodCounts::now(snapshot) == Some(pods))?;
    } else {
        route(&mut after, &target, goal, pods, revisions)?;
    }
    Ok(after)
}

fn rewrite(objects: &mut [Value], write: impl Fn(&Value) -> Result<Value, Problem>) -> Result<(), Problem> {
    objects.iter_mut().try_for_each(|object| write(object).map(|written| *object = written))
}

fn route(
    after: &mut Snapshot,
    target: &RouteTarget,
    goal: Transition,
    pods: PodCounts,
    revisions: Revisions,
) -> Result<(), Problem> {
    if matches!(goal, Transition::Rollback | Transition::Promotion) {
        let promoted = (goal == Transition::Promotion).then_some((revisions.stable, revisions.canary));
        rewrite(&mut after.virtual_services, |vs| Ok(virtual_service::restore(vs)))?;
        if let Ok(picked) = subsets::pick(&after.destination_rules, target) {
            rewrite(&mut after.destination_rules[picked..=picked], |dr| subsets::write(dr, target, &[], promoted))?;
        }
        (after.service, after.canary_service) = (after.service.as_ref().map(service::restore), None);
        return Ok(());
    }
    let split = match goal.step(after).filter(|_| pods.canary > 0 && !after.rollout.is_cut()) {
        Some(step) => Split::of_step(step, pods.stable, pods.canary),
        None => Split::Weight(0),
    };
    let changes = preview::step(&after.virtual_services, &after.destination_rules, target, &split, revisions)?;
    let objects = after.destination_rules.iter_mut().chain(&mut after.virtual_services);
    objects.zip(changes).for_each(|(object, change): (_, ObjectChange)| *object = change.after);
    if let Some(own) = after.service.take_if(|_| !target.subsets) {
        after.canary_service = Some(service::canary(&own, target, revisions.canary, &after.rollout.patched_labels()));
        after.service = Some(service::pin(&own, target.label, Some(revisions.stable)));
    }
    Ok(())
}

/// `same_pods` is set when the step adds no pod.
fn route_as_stock(
    after: &mut Snapshot,
    target: &RouteTarget,
    goal: Transition,
    pods: PodCounts,
    revisions: Revisions,
    same_pods: bool,
) -> Result<(), Problem> {
    let selector = ["spec", "selector", target.label];
    let step = goal.step(after).filter(|step| step.routes()).cloned();
    after.service.iter_mut().filter(|_| !target.subsets).for_each(|service| drop(service.unset(&selector)));
    let Some(step) = step else {
        after.canary_service = None;
        rewrite(&mut after.virtual_services, |vs| Ok(istio::restore(vs)))?;
        return rewrite(&mut after.destination_rules, |dr| Ok(istio::restore(dr)));
    };
    // The step that replaces the last stable pod unpins the Service, and skips its routing.
    if pods.stable == 0 && !same_pods {
        return Ok(());
    }
    let split = Split::of_step(&step, pods.stable, pods.canary);
    rewrite(&mut after.virtual_services, |vs| istio::virtual_service(vs, target, &split))?;
    rewrite(&mut after.destination_rules, istio::destination_rule)?;
    if let Some(own) = after.service.as_mut().filter(|_| !target.subsets) {
        after.canary_service.get_or_insert_with(|| service::canary(own, target, revisions.canary, &Labels::new()));
        own.set(&selector, revisions.stable);
    }
    Ok(())
}
