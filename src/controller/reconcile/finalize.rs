//! The end of a release: every pod and request to one side, then everything given back in a safe order.

use std::ops::ControlFlow::Break;

use super::context::Situation;
use super::converge::Outcome;
use super::status::{Act, Report};
use crate::api::keys;
use crate::api::object::Object;
use crate::api::pod::Pod;
use crate::api::status::FinalisingStep::{End, LiftHold, Promote, RestoreRoutes, RestoreSelectors, Unpin};
use crate::api::status::{ControllerStatus, FinalisingStep, PROGRESSING, Phase, Progress, SUCCEEDED, StepState};
use crate::api::write::Write;
use crate::controller::clock::Clock;
use crate::controller::router::{self, Network};
use crate::controller::workload::{Template, Workload, hold};
use crate::release::snapshot::Snapshot;
use crate::routing::{Side, Split};

/// Whether the release is past the point where it can take another direction.
pub(crate) fn is_giving_back(report: &Report) -> bool {
    [Unpin, RestoreRoutes, RestoreSelectors, LiftHold].contains(&report.sub.finalising_step)
}

/// Leaves the rest to the workload's own controller, for a release that we cannot bring to its end.
pub(crate) fn hand_over(reason: &str, report: &mut Report) {
    if report.status.progress() != Some(Progress::Cancelling) {
        report.progress(Progress::Finalising);
    }
    report.finalise(Unpin);
    report.announce("HandedOver", format!("Giving the routes and the workload back as they are: {reason}"));
}

impl Situation<'_> {
    pub(crate) fn begin_ending(&self, progress: Progress, report: &mut Report) {
        self.begin_move(report);
        report.memory.awaiting_start = false;
        report.progress(progress);
        if progress == Progress::Finalising {
            report.finalise(Promote);
            report.announce("Promoting", "Promoting the new revision to every pod".to_owned());
        } else {
            report.finalise(FinalisingStep::None);
            report.memory.rolled_back.clone_from(&report.sub.canary_revision);
            report.announce("RollingBack", format!("Rolling back to revision {}", report.sub.stable_revision));
        }
    }

    pub(crate) fn roll_back(&self, report: &mut Report) -> Option<Act> {
        // Routes that someone has turned to other subsets are no longer ours to steer, and must not block the way back.
        if let Some(reason) = self.network.as_ref().and_then(|network| network.check(&Split::Weight(0)).err()) {
            hand_over(&reason, report);
            return None;
        }
        let label = self.snapshot.rollout.revision_label();
        let is_new = |pod: &&Pod| pod.is_ready() && pod.label(label) != Some(&report.sub.stable_revision);
        let lingering = self.snapshot.pods.iter().find(is_new);
        match self.converge(&self.all_stable(), report) {
            // The user's own routes would send it requests.
            Outcome::Arrived if let Some(pod) = lingering => {
                report.say(format!("waiting for pod {} to stop", pod.metadata.name));
                None
            }
            Outcome::Arrived => self.give_back_if_safe(Side::Stable, RestoreRoutes, report),
            outcome => self.unless_leaving(outcome, report),
        }
    }

    pub(crate) fn promote(&self, report: &mut Report) -> Option<Act> {
        let rollout = &self.snapshot.rollout;
        let mut aim = self.all_canary(!report.sub.pod_template_hash.is_empty());
        let stopped = rollout.spec.strategy.paused && hold::is_active(rollout);
        let missing = self.network.as_ref().and_then(|network| network.missing.clone());
        let missing = missing.filter(|_| hold::is_active(rollout));
        if stopped || rollout.is_cut() || missing.is_some() {
            let cut = rollout.is_cut().then(|| "the promotion is cut; uncut to go on, or roll back".to_owned());
            if let Break(act) = self.pursue(&self.frozen(aim, rollout.is_cut()), missing.or(cut), report) {
                return act;
            }
            report.say("Paused while promoting");
            return None;
        }
        // The next revision may be the fix for pods that will never turn Ready.
        if self.workload.template() == Template::Another {
            aim.goal.tolerance = aim.goal.canary;
        }
        let is_beyond_help = self.workload.template() == Template::Another && self.canary.ready == 0;
        match self.converge(&aim, report) {
            Outcome::Arrived if aim.goal.stable == 0 => self.give_back_if_safe(Side::Canary, Unpin, report),
            Outcome::Delayed(_) if is_beyond_help => self.give_back_if_safe(Side::Canary, Unpin, report),
            outcome => self.unless_leaving(outcome, report),
        }
    }

    /// A Rollout that is disabled or deleted does not wait for what no write of ours can bring about.
    pub(crate) fn unless_leaving(&self, outcome: Outcome, report: &mut Report) -> Option<Act> {
        match outcome {
            Outcome::Blocked(reason) if !hold::is_active(&self.snapshot.rollout) => hand_over(&reason, report),
            outcome => return outcome.tell(report),
        }
        None
    }

    fn give_back_if_safe(&self, side: Side, next: FinalisingStep, report: &mut Report) -> Option<Act> {
        let mut pods = self.workload.pods(side);
        pods.retain(|pod| pod.is_ready() && pod.label(keys::CANARY_DEPLOYMENT).is_none());
        match self.network.as_ref().and_then(|network| router::restored_loss(network, &pods, side == Side::Canary)) {
            Some(reason) => report.stuck(format!("your own routes would reach no pod: {reason}")),
            None => {
                report.finalise(next);
                report.say("Giving the routes back");
            }
        }
        None
    }
}

/// The parts of an ending that follow the moves. They go on whichever objects are still there.
pub(crate) fn give_back(
    snapshot: &Snapshot,
    clock: &Clock,
    workload: Option<&dyn Workload>,
    report: &mut Report,
) -> Option<Act> {
    let rolled_back = report.status.progress() == Some(Progress::Cancelling);
    let has_settled = |report: &Report| {
        report.memory.began.is_none()
            || clock.has_passed(report.sub.last_update_time.unwrap_or_default(), router::grace(snapshot))
    };
    let write = match report.sub.finalising_step {
        Unpin => {
            let network = Network::read(snapshot, &report.sub, clock).ok().flatten();
            let network = network.filter(|_| report.memory.began.is_some());
            let has_pods = |revision: &str| snapshot.pods_of(revision).any(|pod| pod.is_ready());
            let hash = &report.sub.pod_template_hash;
            let promoted =
                !rolled_back && !hash.is_empty() && (has_pods(hash) || !has_pods(&report.sub.stable_revision));
            let write = network.as_ref().and_then(|network| network.select(false, false, promoted).ok()?);
            if write.is_none() && network.is_none_or(|network| network.selectors_settled()) {
                report.finalise(RestoreRoutes);
            }
            write
        }
        RestoreRoutes => router::restore_routes(snapshot).or_else(|| {
            report.finalise(RestoreSelectors);
            None
        }),
        RestoreSelectors => {
            if router::restore_routes(snapshot).is_some() {
                // A VirtualService has come back with our edits in it.
                report.finalise(RestoreRoutes);
                return None;
            }
            has_settled(report).then_some(())?;
            router::restore_selectors(snapshot).or_else(|| {
                report.finalise(LiftHold);
                None
            })
        }
        _ => return lift_hold(snapshot, workload, rolled_back, report),
    };
    write.map(|write| (write, None))
}

fn lift_hold(
    snapshot: &Snapshot,
    workload: Option<&dyn Workload>,
    rolled_back: bool,
    report: &mut Report,
) -> Option<Act> {
    let template = workload.map(Workload::template);
    let held = snapshot.workload.as_ref().filter(|object| hold::is_held_by(object, &snapshot.rollout));
    if let Some(extra) = snapshot.canary_workloads.iter().find(|extra| !extra.is_deleting()) {
        return Some((Write::Delete(extra.clone()), None));
    }
    match (held, template) {
        (Some(_), Some(Template::Unknown)) => return None,
        // Any other template stays held, and is the next release.
        (Some(object), Some(template)) if template == if rolled_back { Template::Stable } else { Template::Canary } => {
            return Some((Write::Replace(hold::lift(object)), None));
        }
        _ => {}
    }
    report.finalise(End);
    report.enter(StepState::Completed);
    report.condition(PROGRESSING, false, "Completed");
    report.status.phase = Phase::Healthy;
    let last_rollback = std::mem::take(&mut report.memory.rolled_back);
    report.memory = ControllerStatus::default();
    if workload.is_none() {
        report.announce("Abandoned", "The workload is gone, and the release with it".to_owned());
        return None;
    }
    report.condition(SUCCEEDED, !rolled_back, "");
    if rolled_back {
        report.memory.rolled_back = last_rollback;
        report.sub.canary_revision.clone_from(&report.sub.stable_revision);
        report.announce("RolledBack", format!("Rolled back to revision {}", report.sub.stable_revision));
    } else {
        report.announce("Released", format!("Released revision {}", report.sub.pod_template_hash));
    }
    None
}
