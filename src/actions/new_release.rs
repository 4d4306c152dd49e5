//! Starting a release, with new images or with an earlier template.

use itertools::Itertools;
use serde_json::Value;

use super::action::{Refusal, refuse};
use super::description::Description;
use crate::analysis::Traffic;
use crate::api::{Image, Kind, Labels, Phase, Side, short_name, with_field, workload};
use crate::findings::Findings;
use crate::history::undo::{self, UndoTarget};
use crate::history::{ReleaseHistory, ReleaseOutcome};
use crate::problem::ProblemId;
use crate::release::{ReleaseState, Share, Snapshot, state};
use crate::routing::diff;
use crate::view::{ReleaseView, StepWait};
use crate::{kruise, text};

/// Refuses where a new template would not go through the steps. Gives the workload.
pub(crate) fn check_can_start(snapshot: &Snapshot) -> Result<&Value, Refusal> {
    const NO_STEPS: &str = "so a new template would go to every pod with no steps";
    let (rollout, name) = (&snapshot.rollout, snapshot.rollout.spec.workload_ref.object_name());
    let Some(object) = &snapshot.workload else {
        let kinds = Vec::from_iter(rollout.spec.workload_ref.known_kind());
        return refuse(format!("cannot read {name}: {}", snapshot.why_unread(&kinds).unwrap_or("it was not found")));
    };
    if rollout.spec.disabled || rollout.metadata.deletion_timestamp.is_some() {
        return refuse(format!("the Rollout is disabled or being deleted, {NO_STEPS}"));
    }
    if matches!(rollout.status.phase, Phase::Unknown | Phase::Initial) {
        return refuse(format!("no controller has accepted the Rollout, {NO_STEPS}; check that one is running"));
    }
    if workload::replicas(object) == 0 {
        return refuse(format!("{name} has no pods, {NO_STEPS}; scale it up first"));
    }
    let state = ReleaseState::of(rollout);
    let is_past_last_step = rollout.companion.as_ref().is_some_and(|it| it.is_routing() && it.is_kruise_ending());
    if state.is_ending() || is_past_last_step {
        return refuse(format!("the release under way is near its end ({state}); let it end or roll it back first"));
    }
    if rollout.is_releasing() && rollout.is_blue_green() {
        return refuse("Kruise takes no newer template during a blue-green release; roll back first");
    }
    Ok(object)
}

/// The workload's template with these images.
pub(super) fn with_images(snapshot: &Snapshot, images: &Labels) -> Result<Value, Refusal> {
    let (current, name) = (workload::template(check_can_start(snapshot)?), &snapshot.rollout.spec.workload_ref);
    let mut template = current.clone();
    for (container, image) in images {
        if image.is_empty() || !image.chars().all(|c| c.is_ascii_graphic()) {
            return refuse(format!("{image:?} is no image; give a name such as web:2, with no spaces"));
        }
        if !Image::set(&mut template, container, image) {
            let known = Image::all(&current).into_iter().map(|image| image.container).join(", ");
            return refuse(format!("{} has no container {container:?}; it has {known}", name.object_name()));
        }
    }
    if template == current {
        return refuse("the images are already as given");
    }
    let stable = state::revision(&snapshot.rollout, Side::Stable).and_then(|revision| snapshot.template_of(revision));
    if stable.as_ref() == Some(&template) {
        return refuse("that is the stable template, which would start no release; roll back instead");
    }
    Ok(template)
}

pub(super) fn undo_target(snapshot: &Snapshot, picked: Option<&str>) -> Result<UndoTarget, Refusal> {
    if snapshot.rollout.is_releasing() || snapshot.workload.as_ref().is_some_and(workload::is_held) {
        return refuse("a release is under way; roll it back, or let it end first");
    }
    let object = check_can_start(snapshot)?;
    let target = undo::target(snapshot, picked).map_err(|why| Refusal(why.to_string()))?;
    if target.template == workload::template(object) {
        return refuse(format!("the workload has the template of revision {} already", target.revision));
    }
    Ok(target)
}

pub(super) fn describe_images(snapshot: &Snapshot, images: &Labels) -> Result<Description, Refusal> {
    let (object, template) = (check_can_start(snapshot)?, with_images(snapshot, images)?);
    let mut description = Description { title: "Start a release".into(), ..Description::default() };
    let digest = short_name(template.clone());
    let revision = snapshot.own_history().find(|entry| workload::template(entry) == template).map(workload::revision);
    let releases = ReleaseHistory::of(snapshot).releases;
    let last_try = releases.iter().find(|it| it.is_of(revision.unwrap_or_default(), Some(&digest)));
    if let Some(release) = last_try.filter(|release| release.outcome == ReleaseOutcome::RolledBack) {
        description.warnings.push(format!("Release {} had this template, and was rolled back.", release.number));
    }
    describe_start(snapshot, object, template, &mut description);
    Ok(description)
}

pub(super) fn describe_undo(snapshot: &Snapshot, picked: Option<&str>) -> Result<Description, Refusal> {
    let (object, target) = (check_can_start(snapshot)?, undo_target(snapshot, picked)?);
    let UndoTarget { revision, template, stable_before, was_undone } = target;
    let (title, which) = match stable_before {
        Some(number) => (format!("Undo release {number}"), ", which was stable before it"),
        None => (format!("Release revision {revision} again"), ""),
    };
    let change = format!("A new release brings back the whole pod template of revision {revision}{which}.");
    let mut description = Description { title, changes: vec![change], ..Description::default() };
    let current = workload::template(object);
    let mut but_for_images = template.clone();
    for image in Image::all(&current) {
        Image::set(&mut but_for_images, &image.container, &image.to);
    }
    if but_for_images != current {
        let lines = diff::between(&current, &template);
        description.template_diff = lines.iter().map(|line| line.kind.sign().to_owned() + &line.text).collect();
    }
    if was_undone {
        description.warnings.push("The last release was itself an undo. This brings back what it took away.".into());
    }
    if snapshot.rollout.controller().kruise_moves_pods() && snapshot.rollout.updates_deployment_in_place() {
        description.warnings.extend(kruise::rollback::lost_sidecar(&current, &template).map(str::to_owned));
    }
    describe_start(snapshot, object, template, &mut description);
    Ok(description)
}

/// Adds the images, the first step, and what could go wrong.
fn describe_start(snapshot: &Snapshot, object: &Value, template: Value, description: &mut Description) {
    let (rollout, view) = (&snapshot.rollout, ReleaseView::of(snapshot));
    for image in Image::changed(&workload::template(object), &template).iter().filter(|image| image.from.is_some()) {
        description.changes.push(format!("Container {}: {image}", image.container));
    }
    if let Some(id) = kruise::rollback::rollout_id_for(snapshot, &template) {
        description.changes.push(format!("Its rollout-id becomes {id}, so that stock Kruise notices."));
    }
    if let (Some(first), Some(step)) = (view.steps.first(), rollout.steps().first()) {
        let total = workload::replicas(object);
        let pods = text::count(first.pods.unwrap_or_default(), "pod");
        let traffic = Share::planned_text(rollout, step, Some(total));
        description.changes.push(format!("Step 1 of {}: the canary gets {pods} and {traffic}.", view.steps.len()));
    }
    match view.steps.iter().find(|step| step.gate == StepWait::Approval) {
        Some(stop) if stop.index == 1 => description.next_stop = Some("It then waits for approval.".into()),
        Some(stop) => {
            description.next_stop = Some(format!("It goes on by itself to step {} ({}).", stop.index, stop.label))
        }
        None => description.warnings.push("No step waits for approval: the release runs to its end.".into()),
    }
    if let Some(step) = view.step {
        description.warnings.push(format!("This supersedes the release that is at step {step}, whose canary goes."));
    }
    if rollout.spec.strategy.paused {
        description.warnings.push("The Rollout is paused, so the release waits until you resume.".into());
    }
    let after = Snapshot { workload: Some(with_field(object, &["spec", "template"], template)), ..snapshot.clone() };
    let mut findings = Findings::of(&after).with(&Traffic::default(), None);
    // What holds up the release under way ends with it.
    findings.retain(|finding| finding.is_error() && !(rollout.is_releasing() && finding.id == ProblemId::StuckStep));
    description.warnings.extend(findings.iter().map(|finding| format!("Error {}: {finding}.", finding.id.name())));
    if let Some(why) = snapshot.why_unread(&[Kind::VirtualService, Kind::DestinationRule, Kind::Service]) {
        description.warnings.push(format!("The routes were not checked: {why}"));
    }
    description.warn_of_gitops(object);
}
