//! A Rollout with no release under way.

use super::status::{Act, Report, normal};
use crate::api::keys;
use crate::api::object::Object;
use crate::api::status::{Phase, Progress, SUCCEEDED, StepState, SubStatus};
use crate::api::validate::{self, SubmittedRollout, ValidationContext};
use crate::api::workload::is_held;
use crate::api::write::Write;
use crate::controller::router;
use crate::controller::workload::{self, Template, hold};
use crate::release::snapshot::Snapshot;

/// Why no release can begin. Admission refuses the same, but fails open.
pub(crate) fn invalidity(snapshot: &Snapshot) -> Option<String> {
    match SubmittedRollout::read(&snapshot.stored) {
        Ok(written) => validate::create(&written, &ValidationContext::default()).refusal(),
        Err(fault) => Some(fault.without_object()),
    }
}

pub(crate) fn idle(snapshot: &Snapshot, report: &mut Report) -> Option<Act> {
    let rollout = &snapshot.rollout;
    let replace = |object| Some((Write::Replace(object), None));
    let mut stored = snapshot.stored.clone();
    if rollout.is_cut() {
        stored.annotate(keys::CUT, None);
        return replace(stored);
    }
    let runnable = snapshot.workload.as_ref().filter(|_| workload::read(snapshot, &report.sub, false).is_some());
    if runnable.is_some_and(|object| hold::is_held_by(object, rollout)) {
        return start(snapshot, report);
    }
    if router::has_leftovers(snapshot)
        && let Some(write) = router::restore_routes(snapshot).or_else(|| router::restore_selectors(snapshot))
    {
        return Some((write, None));
    }
    if let Some(object) = runnable {
        let mut labelled = object.clone();
        if hold::is_active(rollout) {
            hold::label(&mut labelled);
        } else if report.status.phase != Phase::Disabled && !is_held(object) {
            labelled.unset(&["metadata", "labels", keys::WORKLOAD_TYPE]);
        }
        if labelled != *object {
            return replace(hold::own_write(&labelled));
        }
    }
    if rollout.metadata.deletion_timestamp.is_some() {
        let others = rollout.metadata.finalizers.iter().filter(|finalizer| *finalizer != keys::FINALIZER);
        stored.set(&["metadata", "finalizers"], others.cloned().collect::<Vec<_>>());
        return rollout.metadata.finalizers.iter().any(|f| f == keys::FINALIZER).then(|| replace(stored))?;
    }
    let target = &rollout.spec.workload_ref;
    if rollout.spec.disabled {
        report.status.phase = Phase::Disabled;
        report.say("Disabled: changes to the workload roll out unheld");
    } else if let Some(object) = runnable {
        report.status.phase = Phase::Healthy;
        // `kubectl kruise describe` crashes on a Rollout with no canaryStatus, which stock Kruise always writes.
        if report.sub == SubStatus::default() {
            report.sub.current_step_state = StepState::Completed;
        }
        if is_held(object) {
            report.stuck(format!("{} {} is held for another Rollout or controller", target.kind, target.name));
        } else if let Some(reason) = invalidity(snapshot) {
            report.stuck(reason);
        } else {
            report.say(match report.status.succeeded() {
                Some(true) => "The last release succeeded",
                Some(false) => "The last release was rolled back",
                None => "Waiting for a change to the workload's pod template",
            });
        }
    } else {
        (report.status.phase, report.sub) = (Phase::Initial, SubStatus::default());
        report.status.conditions.clear();
        report.stuck(match target.known_kind().filter(|kind| workload::KINDS.contains(kind)) {
            Some(kind) => format!("{kind} {} does not exist; create it, or correct workloadRef", target.name),
            None => {
                format!("this controller runs Deployments and StatefulSets, not {} {}", target.api_version, target.kind)
            }
        });
    }
    None
}

fn start(snapshot: &Snapshot, report: &mut Report) -> Option<Act> {
    let running = workload::running_revisions(snapshot);
    let Some(stable) = running.first() else {
        let event =
            normal("HandedOver", "No pod runs, so there is nothing to protect: the template rolls out unheld".into());
        return Some((Write::Replace(hold::lift(snapshot.workload.as_ref()?)), event));
    };
    let sub = SubStatus {
        stable_revision: (*stable).to_owned(),
        // Pods of a roll that was still under way leave as a superseded canary's do.
        pod_template_hash: running.get(1).copied().unwrap_or_default().to_owned(),
        current_step_index: 1,
        next_step_index: if snapshot.rollout.steps().len() > 1 { 2 } else { -1 },
        ..SubStatus::default()
    };
    let workload = workload::read(snapshot, &sub, false).filter(|w| w.template() != Template::Unknown)?;
    report.sub = SubStatus { canary_revision: workload.template_revision(), ..sub };
    report.enter(StepState::BeforeStepUpgrade);
    report.status.phase = Phase::Progressing;
    report.status.conditions.retain(|condition| condition.r#type != SUCCEEDED);
    report.progress(Progress::Initializing);
    report.announce("ReleaseStarted", format!("A release started from stable revision {stable}"));
    None
}
