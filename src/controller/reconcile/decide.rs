//! The controller's next write, as a pure function of what is observed.
//!
//! A decision is one write. Nothing is remembered between two, so a crash after any write loses nothing.
//! It relies on one thing only: the snapshot shows every earlier write of ours.

use std::ops::ControlFlow::{self, Break, Continue};

use jiff::Timestamp;

use super::context::Situation;
use super::converge::{Outcome, annotate_cut};
use super::status::{Act, Report, normal, warning};
use super::{finalize, idle};
use crate::api::keys;
use crate::api::object::Object;
use crate::api::write::Write;
use crate::controller::clock::Clock;
use crate::controller::decision::Decision;
use crate::controller::router::{self, Network};
use crate::controller::workload::{self, Template, hold};

use crate::api::status::{FinalisingStep, FrozenSpec, Phase, Progress, StepState, TERMINATING};
use crate::api::workload::is_held;
use crate::release::snapshot::Snapshot;
use crate::routing::{Side, Split};

pub(crate) fn decide(snapshot: &Snapshot, now: Timestamp) -> Decision {
    let clock = Clock::new(now);
    let act = if is_stock_release(snapshot) {
        leave_to_stock(snapshot)
    } else {
        let mut report = Report::new(snapshot, now);
        step(snapshot, &clock, &mut report).or_else(|| report.finish(snapshot))
    };
    act.map_or_else(|| Decision::Wait(clock.alarm()), |(write, event)| Decision::Write(write, event))
}

/// Stock Kruise keeps a release's state in other places, so taking one over could lose the user's routes.
fn is_stock_release(snapshot: &Snapshot) -> bool {
    let is_its_hold = |workload| is_held(workload) && !hold::is_held_by(workload, &snapshot.rollout);
    snapshot.rollout.is_releasing()
        && snapshot.rollout.status.rollscope.is_none()
        && snapshot.workload.as_ref().is_some_and(is_its_hold)
}

fn leave_to_stock(snapshot: &Snapshot) -> Option<Act> {
    let message = "The stock Kruise controller began this release; run that one again to finish it";
    let mut stored = snapshot.stored.clone();
    stored.set(&["status", "message"], message);
    (stored != snapshot.stored).then(|| (Write::Status(stored), warning("Stuck", message.to_owned())))
}

fn step(snapshot: &Snapshot, clock: &Clock, report: &mut Report) -> Option<Act> {
    let rollout = &snapshot.rollout;
    let is_deleted = rollout.metadata.deletion_timestamp.is_some();
    if !is_deleted && !rollout.metadata.finalizers.iter().any(|finalizer| finalizer == keys::FINALIZER) {
        let mut stored = snapshot.stored.clone();
        stored.set(&["metadata", "finalizers"], [&rollout.metadata.finalizers[..], &[keys::FINALIZER.into()]].concat());
        return Some((Write::Replace(stored), None));
    }
    let progress = rollout.status.progress().filter(|_| rollout.is_releasing() && rollout.status.rollscope.is_some());
    let Some(progress) = progress else {
        report.status.conditions.retain(|condition| condition.status != "True" || condition.reason.is_empty());
        return idle::idle(snapshot, report);
    };
    report.status.phase = match (is_deleted, rollout.spec.disabled) {
        (true, _) => Phase::Terminating,
        (false, true) => Phase::Disabling,
        (false, false) => Phase::Progressing,
    };
    if is_deleted {
        report.condition(TERMINATING, true, "InTerminating");
    }
    release(snapshot, clock, progress, report)
}

fn release(snapshot: &Snapshot, clock: &Clock, progress: Progress, report: &mut Report) -> Option<Act> {
    let rollout = &snapshot.rollout;
    let promoting = progress == Progress::Finalising && !report.sub.pod_template_hash.is_empty();
    let workload = workload::read(snapshot, &report.sub, promoting);
    if finalize::is_giving_back(report) {
        return finalize::give_back(snapshot, clock, workload.as_deref(), report);
    }
    let held = snapshot.workload.as_ref().filter(|object| hold::is_held_by(object, rollout));
    let (Some(object), Some(workload)) = (held, workload.as_deref()) else {
        finalize::hand_over("the workload is gone, or its hold was lifted", report);
        return None;
    };
    if workload.template() != Template::Unknown {
        report.sub.observed_workload_generation = object["metadata"]["generation"].as_i64().unwrap_or_default();
    }
    let network = (report.memory.began.is_none().then(|| idle::invalidity(snapshot)).flatten())
        .map_or_else(|| Network::read(snapshot, &report.sub, clock), Err);
    let network = network.and_then(|network| vet(network, report));
    let is_reverted = workload.template() == Template::Stable;
    let situation = match network {
        Ok(network) => Situation::new(snapshot, clock, workload, network),
        Err(reason) if is_reverted && progress != Progress::Cancelling => {
            Situation::new(snapshot, clock, workload, None).begin_ending(Progress::Cancelling, report);
            report.say(reason);
            return None;
        }
        Err(reason) => {
            if progress == Progress::Cancelling || !hold::is_active(rollout) {
                finalize::hand_over(&reason, report);
            } else {
                // Another release's end, for one, changes nothing that names this Rollout.
                clock.wake_in(std::time::Duration::from_secs(30));
                report.stuck(reason);
            }
            return None;
        }
    };
    (report.sub.canary_replicas, report.sub.canary_ready_replicas) = (situation.canary.wanted, situation.canary.ready);
    if report.memory.began.is_none() {
        report.memory.began = Some(FrozenSpec {
            workload_ref: rollout.spec.workload_ref.clone(),
            enable_extra_workload_for_canary: rollout.uses_extra_workload(),
            disable_generate_canary_service: rollout.uses_subsets(),
            traffic_routing: rollout.traffic_routing().cloned(),
        });
        return None;
    }
    if situation.change_course(progress, report) {
        return None;
    }
    if let Break(act) = situation.follow_cut(progress, report) {
        return act;
    }
    match progress {
        Progress::Initializing => situation.initialize(report),
        Progress::InRolling | Progress::Paused => situation.roll(report),
        Progress::Finalising => situation.promote(report),
        Progress::Cancelling => situation.roll_back(report),
    }
}

/// Before a release first routes, everything that it needs must be there, so that it never stops half way in.
fn vet<'a>(network: Option<Network<'a>>, report: &Report) -> Result<Option<Network<'a>>, String> {
    if let Some(network) = network.as_ref().filter(|_| report.memory.began.is_none()) {
        network.missing.clone().map_or(Ok(()), Err)?;
        network.check(&Split::Weight(0))?;
    }
    Ok(network)
}

impl Situation<'_> {
    /// Follows a revert, another template, or the Rollout's disabling or deletion. True if the course has changed.
    fn change_course(&self, progress: Progress, report: &mut Report) -> bool {
        let is_rolling = matches!(progress, Progress::InRolling | Progress::Paused);
        // With no stable pod left, the canary is what the next release has to start from.
        let has_taken_over = self.stable.wanted == 0 && self.canary.wanted > 0;
        match (self.workload.template(), progress) {
            (Template::Unknown, _) | (_, Progress::Cancelling) => return false,
            (Template::Stable, _) => self.begin_ending(Progress::Cancelling, report),
            (_, Progress::Initializing) => return false,
            (Template::Another, Progress::Finalising) if has_taken_over => return false,
            (Template::Another, _) if has_taken_over => self.begin_ending(Progress::Finalising, report),
            (Template::Another, _) => {
                self.begin_move(report);
                report.progress(Progress::Initializing);
                report.finalise(FinalisingStep::None);
                report.enter(StepState::BeforeStepUpgrade);
                report.announce("Superseded", "A newer revision arrived; removing the present canary first".to_owned());
            }
            _ if report.sub.pod_template_hash.is_empty() && !self.workload.template_hash().is_empty() => {
                report.sub.pod_template_hash = self.workload.template_hash();
            }
            _ if is_rolling && !hold::is_active(&self.snapshot.rollout) => {
                self.begin_ending(Progress::Finalising, report);
            }
            _ => return false,
        }
        true
    }

    /// Refuses a cut that stable cannot take, and reports one once it is in effect. Break ends the decision.
    fn follow_cut(&self, progress: Progress, report: &mut Report) -> ControlFlow<Option<Act>> {
        let traffic = self.traffic(&Split::Weight(0));
        let reaches_canary = traffic.is_some_and(|traffic| traffic.reaches(Side::Canary));
        let is_routed = (self.network.as_ref())
            .is_some_and(|network| network.missing.is_none() && network.unrouted().is_none() && network.is_pinned());
        let refuse = |reason: &str| {
            Break(Some((annotate_cut(self, None), warning("CutRefused", format!("The cut was refused: {reason}")))))
        };
        match (self.snapshot.rollout.is_cut(), report.memory.cut) {
            (true, false) if self.network.is_none() => refuse("the Rollout has no trafficRoutings; roll back instead"),
            (true, false) if reaches_canary && self.stable.ready == 0 => {
                refuse("no stable pod is Ready; roll back instead")
            }
            (true, false) if !reaches_canary && is_routed => {
                (report.memory.cut, report.memory.routed_at) = (true, None);
                report.event = warning("Cut", "All traffic was cut to stable; the pods and the step are kept".into());
                Break(None)
            }
            (false, true) => {
                report.memory.cut = false;
                if matches!(progress, Progress::InRolling | Progress::Paused) && !report.memory.awaiting_start {
                    self.rerun_step(report);
                }
                report.event = normal("Uncut", "The cut was lifted".to_owned());
                Break(None)
            }
            _ => Continue(()),
        }
    }

    /// Pins the routes to stable and clears out any earlier canary, then starts step 1.
    fn initialize(&self, report: &mut Report) -> Option<Act> {
        // One `kubectl apply` can change the template and then the subsets. Forgetting the names that the release
        // began with lets the parameters mend that.
        let is_outdated = |network: &Network<'_>| network.is_unrouted() && network.check(&Split::Weight(0)).is_err();
        if self.canary.wanted == 0 && self.network.as_ref().is_some_and(is_outdated) {
            report.memory.began = None;
            let write = router::restore_routes(self.snapshot).or_else(|| router::restore_selectors(self.snapshot));
            return write.map(|write| (write, None));
        }
        match self.converge(&self.all_stable(), report) {
            Outcome::Arrived => {}
            outcome => return self.unless_leaving(outcome, report),
        }
        let is_superseding = report.sub.canary_revision != self.workload.template_revision();
        if is_superseding && self.snapshot.rollout.is_cut() {
            let message = "The revision that was cut is gone, so the cut is lifted for the next".to_owned();
            return Some((annotate_cut(self, None), normal("Uncut", message)));
        }
        report.sub.canary_revision = self.workload.template_revision();
        report.sub.pod_template_hash.clear();
        report.progress(Progress::InRolling);
        self.begin_step(1, report);
        if report.sub.canary_revision == report.memory.rolled_back {
            report.memory.awaiting_start = true;
            report.enter(StepState::StepPaused);
            report.announce("RolledBackBefore", "This revision was rolled back before, and waits for approval".into());
        }
        None
    }
}
