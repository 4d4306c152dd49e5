//! A release under way: whether it moves, and whether its routes stay as its step wants them.

use super::context::CheckContext;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::status::{Progress, RouteResets, StepState};
use crate::api::workload;
use crate::problem::{Problem, ProblemId};
use crate::release::share::percent_text;
use crate::release::state::{self, ReleaseState};
use crate::release::step;
use crate::routing::read;
use crate::routing::virtual_service::{self, Drift};

/// Points. Kruise rounds weights down, and a step that follows the pods is rounded to a whole percentage.
const ROUNDING: f64 = 1.0;

pub(super) fn check(scene: &CheckContext, found: &mut Vec<Problem>) {
    if !scene.rollout.is_releasing() {
        return;
    }
    let resets = scene.rollout.status.rollscope.as_ref().and_then(|memory| memory.resets.as_ref());
    if let Some(RouteResets { count, last, .. }) = resets.filter(|resets| resets.count >= RouteResets::FIGHT) {
        found.push(Problem::new(
            ProblemId::RouteResets,
            scene.rollout_name(),
            format!("its routes were undone {count} times in a row, last at {last:.0}"),
            "have the tool that syncs the Istio objects ignore their routes and subsets, or suspend it",
        ));
    }
    found.extend(stuck(scene));
    found.extend(drift(scene));
}

fn stuck(scene: &CheckContext) -> Option<Problem> {
    let (status, fix) = (&scene.rollout.status, "mend that, or roll back");
    if let Some(ours) = status.rollscope.as_ref().filter(|ours| ours.stuck) {
        let stuck = |cause: &str, remedy: &str| Problem::new(ProblemId::StuckStep, scene.rollout_name(), cause, remedy);
        return Some(match &ours.problem {
            Some(problem) if problem.object == scene.rollout_name() => stuck(&problem.message(), &problem.remedy),
            Some(problem) => stuck(&format!("{}: {}", problem.object, problem.message()), &problem.remedy),
            None => stuck(&status.message, fix),
        });
    }
    // Stock Kruise waits for ever, and does not say for what.
    let sub = state::current(scene.rollout).filter(|_| {
        scene.controller.kruise_moves_pods() && ReleaseState::of(scene.rollout) == ReleaseState::UpdatingPods
    })?;
    let mut waiting = scene.snapshot.pods_of(&sub.pod_template_hash).filter(|pod| !pod.is_ready() && !pod.is_leaving());
    let pod =
        waiting.find_map(|pod| Some(format!("canary pod {} is not Ready: {}", pod.metadata.name, pod.trouble()?)));
    let message = pod.or_else(|| scene.snapshot.creation_failure().map(|it| format!("{}: {}", it.object, it.cause)))?;
    Some(Problem::new(ProblemId::StuckStep, scene.rollout_name(), message, fix))
}

/// Whether the controller holds the step to be routed, so that a difference is not just work to come.
pub(super) fn is_settled(scene: &CheckContext) -> bool {
    let rollout = scene.rollout;
    state::current(rollout).is_some_and(|sub| sub.current_step_state == StepState::StepPaused)
        && matches!(rollout.status.progress(), Some(Progress::InRolling | Progress::Paused))
        && rollout.status.observed_generation >= rollout.metadata.generation
        && !state::awaits_start(rollout)
        && scene.has_all(Kind::VirtualService)
}

fn drift(scene: &CheckContext) -> Option<Problem> {
    let (rollout, target) = (scene.rollout, scene.target.as_ref().filter(|_| is_settled(scene))?);
    let index = state::current(rollout)?.current_step_index;
    let (step, total) = (rollout.step(index)?, scene.snapshot.workload.as_ref().map(workload::replicas));
    let is_cut = ReleaseState::of(rollout) == ReleaseState::Cut;
    let planned = if is_cut { 0.0 } else { step::planned_now(rollout, total).percent? };
    let wants_matches = !step.matches.is_empty() && !is_cut;
    let takes_every_pod = step.is_all_pods() || total.is_some_and(|total| step.canary_pods(total) == total);
    if scene.controller.kruise_writes_routes()
        && (step.weight().is_none() && !wants_matches || takes_every_pod && !rollout.keeps_stable_pods())
    {
        return None;
    }
    // While our own edits stand, a difference is a move that the controller is making.
    let is_tampered =
        |object: &&_| virtual_service::written(object).is_none() || virtual_service::drift(object) != Drift::None;
    scene.snapshot.virtual_services.iter().filter(is_tampered).find_map(|object| {
        let routed = read::routed([object], target)?;
        let message = if (routed.percent - planned).abs() > ROUNDING {
            let (routed, planned) = (percent_text(routed.percent), percent_text(planned));
            format!("it routes {routed} to the canary, but step {index} plans {planned}")
        } else if wants_matches && routed.matches.is_empty() && !object["spec"]["http"].items().is_empty() {
            format!("it has no rule for the requests that step {index} matches")
        } else {
            return None;
        };
        let fix = if scene.controller.kruise_writes_routes() {
            "find what changed it, and run the step again with `rollscope jump`: stock Kruise does not repair routes"
        } else {
            "find what changed it; if the routes do not come back, see that the controller runs"
        };
        Some(Problem::new(ProblemId::RouteDrift, object, message, fix))
    })
}
