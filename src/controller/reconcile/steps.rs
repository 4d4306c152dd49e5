//! Kruise's step states: moving, pausing, approval and jumps.

use super::context::{ReconcileContext, RoutedRelease};
use super::converge::{Convergence, reconcile_to};
use super::status::StatusBuilder;
use super::transitions::{self, last_step, step_hash};
use super::{analysis, desired_state};
use crate::analysis::Grade;
use crate::api::{Progress, Rollout, Side, Step, StepState};
use crate::controller::decision::{PlannedWrite, RolloutEvent};
use crate::controller::planner::DesiredState;
use crate::controller::router::{cut, restore, virtual_services};
use crate::controller::workload::TemplateMatch;
use crate::history::{EntryKind, TimelineEntry};
use crate::problem::{Problem, ProblemId};
use crate::release::Share;
use crate::text;

pub(super) const AWAITS_START: &str = "This revision was rolled back before, so step 1 waits for approval to start";

pub(super) fn reconcile(context: &ReconcileContext, status: &mut StatusBuilder) -> Option<PlannedWrite> {
    let rollout = &context.snapshot.rollout;
    let (index, is_paused) = (status.sub.current_step_index, rollout.spec.strategy.paused);
    if follow_pause(rollout, status) {
        return None;
    }
    if rollout.steps().is_empty() {
        let problem =
            Problem::new(ProblemId::InvalidRollout, rollout.object_name(), "the Rollout has no steps", "add one");
        let desired = desired_state::capped(context, desired_state::all_canary(context, true));
        return reconcile_to(context, &desired, status).blocked_by(Some(problem), status).write_or_report(status);
    }
    let Some(step) = rollout.step(index) else {
        transitions::begin_step(context, index.clamp(1, last_step(rollout)), status);
        return None;
    };
    match requested_step(rollout, step, status) {
        None => status.sub.next_step_index = transitions::default_next_step(rollout, index),
        Some(_) if is_paused => {}
        Some(next) => {
            transitions::go_to_step(context, next, status);
            return None;
        }
    }
    if status.rollscope.awaiting_start {
        match reconcile_to(context, &desired_state::all_stable(context), status) {
            Convergence::Reached => {}
            other => return other.write_or_report(status),
        }
        status.set_message(AWAITS_START);
        return None;
    }
    // The verdict is stored before it is acted on, so that the status tells why.
    if analysis::publish(context, status) {
        return None;
    }
    // An approval wins over any verdict.
    if status.sub.current_step_state != StepState::StepReady
        && context.workload.template_match() == TemplateMatch::Canary
        && let Some(write) = analysis::act_on_failure(context, &status.sub.stable_revision)
    {
        return Some(write);
    }
    run_step(context, index, step, status)
}

/// Notes a pause or a resume. True if there was one.
pub(super) fn follow_pause(rollout: &Rollout, status: &mut StatusBuilder) -> bool {
    let is_paused = rollout.spec.strategy.paused;
    let progress = if is_paused { Progress::Paused } else { Progress::InRolling };
    if status.common.progress() == Some(progress) {
        return false;
    }
    status.set_progress(progress);
    status.add_to_timeline(if is_paused { EntryKind::Pause } else { EntryKind::Resume });
    let (reason, verb) = if is_paused { ("Paused", "paused") } else { ("Resumed", "resumed") };
    status.record(reason, format!("The release was {verb} at step {}", status.sub.current_step_index));
    true
}

/// The step that was asked for by a jump or an approval, or that was edited.
fn requested_step(rollout: &Rollout, step: &Step, status: &StatusBuilder) -> Option<i64> {
    let (index, next) = (status.sub.current_step_index, status.sub.next_step_index);
    let is_approved = status.sub.current_step_state == StepState::StepReady;
    if next != index + 1 && (1..=last_step(rollout)).contains(&next) {
        Some(next)
    } else if status.rollscope.awaiting_start {
        is_approved.then_some(index)
    } else if status.sub.rollout_hash != step_hash(step) {
        Some(index)
    } else {
        (is_approved && !rollout.is_cut()).then_some(index + 1)
    }
}

fn run_step(context: &ReconcileContext, index: i64, step: &Step, status: &mut StatusBuilder) -> Option<PlannedWrite> {
    let mut desired = desired_state::at_step(context, index, step);
    let run = StepRun::new(context, step, &desired, status);
    if run.is_capped {
        desired = desired_state::capped(context, desired);
    }
    let has_pods = context.pods.canary.ready >= desired.needed(Side::Canary) && desired.limited_by.is_none();
    if run.advance_state(has_pods, status) {
        return None;
    }
    let convergence = reconcile_to(context, &desired, status);
    run.report(convergence, status)
}

/// One decision at the current step: its states, and what it says once its pods and routes are there.
pub(super) struct StepRun<'a> {
    context: &'a RoutedRelease<'a>,
    index: i64,
    step: &'a Step,
    unroutable: Option<Problem>,
    /// The canary is to get no more pods or traffic than it has.
    pub(super) is_capped: bool,
}

impl<'a> StepRun<'a> {
    pub(super) fn new(
        context: &'a RoutedRelease<'a>,
        step: &'a Step,
        desired: &DesiredState,
        status: &StatusBuilder,
    ) -> StepRun<'a> {
        let rollout = &context.snapshot.rollout;
        // A step that Istio cannot express gets no pods either.
        let unroutable = match &context.routing {
            Some(objects) => virtual_services::check_all(objects, &desired.split).err(),
            None => None,
        };
        let was_reached = status.rollscope.routed_at.is_some() && status.sub.rollout_hash == step_hash(step);
        let is_capped = rollout.is_cut() || (rollout.spec.strategy.paused && !was_reached) || unroutable.is_some();
        StepRun { context, index: status.sub.current_step_index, step, unroutable, is_capped }
    }

    /// Takes the step to its next state, if that is due before any write. True if it was.
    pub(super) fn advance_state(&self, has_pods: bool, status: &mut StatusBuilder) -> bool {
        let next = match status.sub.current_step_state {
            StepState::BeforeStepUpgrade | StepState::Completed | StepState::Unknown => StepState::StepUpgrade,
            StepState::StepUpgrade if has_pods && !self.is_capped => StepState::StepTrafficRouting,
            StepState::StepMetricsAnalysis => StepState::StepPaused,
            _ => return false,
        };
        status.set_step_state(next);
        if next == StepState::StepPaused {
            status.record("StepReached", pause_message(&self.context.snapshot.rollout, self.index, self.step));
        }
        true
    }

    pub(super) fn report(self, convergence: Convergence, status: &mut StatusBuilder) -> Option<PlannedWrite> {
        let StepRun { context, index, step, unroutable, is_capped } = self;
        let (rollout, state) = (&context.snapshot.rollout, status.sub.current_step_state);
        let convergence = convergence.blocked_by(unroutable, status);
        if !matches!(convergence, Convergence::Reached) {
            let canary_is_down = context.pods.canary.ready == 0 && !is_capped;
            if canary_is_down && matches!(state, StepState::StepPaused | StepState::StepTrafficRouting) {
                transitions::rerun_step(status);
            }
            return convergence.write_or_report(status);
        }
        if rollout.is_cut() {
            status.set_message(format!("Cut at step {index}: all traffic goes to stable"));
        } else if rollout.spec.strategy.paused {
            status.set_message(format!("Paused at step {index}"));
        } else if state == StepState::StepTrafficRouting {
            status.rollscope.routed_at = Some(context.clock.now);
            status
                .history
                .add(TimelineEntry { detail: routed_text(context, step), ..status.entry(EntryKind::StepRouted) });
            let never_pauses = usize::try_from(index).is_ok_and(|index| rollout.ends_by_itself(index));
            status.set_step_state(if never_pauses { StepState::StepReady } else { StepState::StepMetricsAnalysis });
        } else if state != StepState::StepReady {
            wait_at_step(context, index, step, status);
        }
        None
    }
}

/// `2 pods, 20% of the traffic`.
fn routed_text(context: &RoutedRelease, step: &Step) -> String {
    let pods = text::count(context.pods.canary.wanted, "pod");
    format!("{pods}, {}", Share::planned_text(&context.snapshot.rollout, step, Some(context.replicas)))
}

fn wait_at_step(context: &RoutedRelease, index: i64, step: &Step, status: &mut StatusBuilder) {
    let rollout = &context.snapshot.rollout;
    let began = status.sub.last_update_time.unwrap_or_default();
    let is_due = step.pause.duration.is_some_and(|seconds| context.clock.has_passed(began, seconds));
    if let Some(verdict) = analysis::verdict(context.snapshot)
        && (verdict.grade == Grade::Failing || (is_due && verdict.grade != Grade::Healthy))
    {
        // The status names the grade alone: the counts change all the time, and each change would be a write.
        let cause = format!("step {index} waits, since the verdict is {}", verdict.grade);
        status.set_stuck(Problem::new(ProblemId::StuckStep, rollout.object_name(), cause, "approve it to go on"));
        if status.event.is_some() {
            status.event = Some(RolloutEvent::warning("AnalysisHold", format!("Step {index} waits. {verdict}")));
        }
    } else if is_due {
        status.add_to_timeline(EntryKind::PauseEnded);
        status.set_step_state(StepState::StepReady);
    } else if let Some(problem) = context.routing.as_ref().and_then(|objects| objects.bad_params.clone()) {
        status.set_stuck(problem);
    } else {
        status.set_message(pause_message(rollout, index, step));
    }
}

fn pause_message(rollout: &Rollout, index: i64, step: &Step) -> String {
    let last = last_step(rollout);
    match step.pause.duration {
        Some(seconds) => format!("Step {index} of {last} pauses for {seconds}s"),
        None => format!("Step {index} of {last} waits for approval"),
    }
}

/// Before step 1: the routes are pinned to stable, and any earlier canary is removed.
pub(super) fn initialize(context: &ReconcileContext, status: &mut StatusBuilder) -> Option<PlannedWrite> {
    let snapshot = context.snapshot;
    if cannot_start(context) {
        return forget_frozen_spec(context, status);
    }
    // A StatefulSet that has been at zero replicas may have only new pods. Step 1 routes to those, and says so.
    let has_nothing_to_pin = context.lost_stable.is_some() && context.pods.canary.wanted == 0;
    if !has_nothing_to_pin {
        match reconcile_to(context, &desired_state::all_stable(context), status) {
            Convergence::Reached => {}
            other => return transitions::continue_or_abandon(&snapshot.rollout, other, status),
        }
    }
    begin_revision(context, context.workload.template_revision(), 1, status)
}

/// One `kubectl apply` can change the template and then the subsets, so that the names are wrong from the start.
pub(super) fn cannot_start(context: &RoutedRelease) -> bool {
    context.pods.canary.wanted == 0 && context.routing.as_ref().is_some_and(virtual_services::cannot_start)
}

/// Forgetting the names that the release began with lets the parameters mend them.
pub(super) fn forget_frozen_spec(context: &RoutedRelease, status: &mut StatusBuilder) -> Option<PlannedWrite> {
    status.rollscope.began = None;
    restore::at_once(context.snapshot).map(PlannedWrite::from)
}

/// Makes `revision` the canary, at step `index`.
pub(super) fn begin_revision(
    context: &RoutedRelease,
    revision: String,
    index: i64,
    status: &mut StatusBuilder,
) -> Option<PlannedWrite> {
    let snapshot = context.snapshot;
    if revision != status.sub.canary_revision && snapshot.rollout.is_cut() {
        let message = "The revision that was cut is gone, so the cut is lifted for the next";
        return Some(PlannedWrite::with_event(cut::annotate(snapshot, None), RolloutEvent::normal("Uncut", message)));
    }
    status.sub.canary_revision = revision;
    status.sub.pod_template_hash.clear();
    status.set_progress(Progress::InRolling);
    transitions::begin_step(context, index, status);
    if status.sub.canary_revision == status.rollscope.rolled_back {
        status.rollscope.awaiting_start = true;
        status.set_step_state(StepState::StepPaused);
        status.record("RolledBackBefore", "This revision was rolled back before, and waits for approval");
    }
    None
}
