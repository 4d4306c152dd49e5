//! What an action will change, in the words that the operator confirms.

use serde_json::Value;

use super::action::{Action, Refusal, refuse};
use super::description::Description;
use super::{new_release, preconditions, steps};
use crate::api::{Labels, OnFailure, Params, Rollout, keys, params, validate, workload};
use crate::preview::{self, ParamsPreview, PreviewError, Transition, of_params};
use crate::problem::Problem;
use crate::release::{PodCounts, ReleaseState, Share, Snapshot, state};
use crate::view::{ReleaseView, StepView, StepWait};
use crate::{kruise, text};

const LAST_APPROVAL: &str = "This is the last approval: the release then runs to its end.";
const PROMOTION: &str = "The promotion goes on: every pod gets the new revision, and all the traffic.";

pub(super) fn describe(action: &Action, snapshot: &Snapshot) -> Result<Description, Refusal> {
    let view = ReleaseView::of(snapshot);
    let promoting = state::is_promoting(&snapshot.rollout);
    Ok(match action {
        Action::Approve => approve(snapshot, &view),
        Action::Pause { .. } if promoting => {
            plain("Pause the promotion", "No more pods or traffic move until you resume.")
        }
        Action::Pause { .. } => pause(&view),
        Action::Resume if promoting => plain("Resume the promotion", PROMOTION),
        Action::Resume => resume(&view),
        Action::Rollback => rollback(snapshot, &view)?,
        Action::Cut { .. } => cut(snapshot, &view),
        Action::Uncut if promoting => plain("Lift the cut", PROMOTION),
        Action::Uncut => uncut(&view, snapshot.rollout.spec.strategy.paused),
        Action::Jump(step) => jump(snapshot, &view, *step),
        Action::SetParams { from, to } => set_params(snapshot, &view, from, to)?,
        Action::SetSteps { from, to } => steps::describe(snapshot, from, to)?,
        Action::SetImages(images) => new_release::describe_images(snapshot, images)?,
        Action::Undo { to } => new_release::describe_undo(snapshot, to.as_deref())?,
    })
}

fn plain(title: &str, change: &str) -> Description {
    Description { title: title.into(), changes: vec![change.into()], ..Description::default() }
}

fn at_step(view: &ReleaseView) -> String {
    view.step.map(|step| format!(" at step {step} of {}", view.steps.len())).unwrap_or_default()
}

/// The start of a change of traffic, `20% -> `, if the share is known now.
fn from_share(view: &ReleaseView) -> String {
    if view.routed.percent.is_some() { format!("{} -> ", view.routed) } else { String::new() }
}

/// Whether both are known, and would be shown as different numbers.
fn differ(one: &Share, other: &Share) -> bool {
    matches!((one.percent, other.percent), (Some(one), Some(other)) if (one - other).abs() >= 0.5)
}

fn pod_change(now: u32, then: u32) -> String {
    if now == then { format!("{now}, as now") } else { format!("{now} -> {then}") }
}

impl Description {
    /// Adds the change to pods and routes, and gives the release as it will be.
    fn preview(&mut self, snapshot: &Snapshot, transition: Transition) -> Option<Snapshot> {
        if transition != Transition::Cut
            && let (Some(now), Some(then)) = (PodCounts::now(snapshot), preview::counts_after(snapshot, transition))
        {
            let (canary, stable) = (pod_change(now.canary, then.canary), pod_change(now.stable, then.stable));
            self.changes.push(format!("Canary pods: {canary}; stable pods: {stable}"));
        }
        match preview::after(snapshot, transition) {
            Ok(after) => {
                self.diff = preview::diff(snapshot, &after);
                self.diff_basis = transition.moment();
                return Some(after);
            }
            Err(PreviewError::Stuck(problem)) => self.will_be_stuck(&problem),
            Err(PreviewError::Unknown(_)) if snapshot.rollout.traffic_routing().is_none() => {}
            Err(PreviewError::Unknown(why)) => self.changes.push(format!("The routes are not previewed: {why}")),
        }
        None
    }

    fn will_be_stuck(&mut self, problem: &Problem) {
        let warning = format!("The release will get stuck. {problem}.");
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn move_to(&mut self, snapshot: &Snapshot, view: &ReleaseView, next: &StepView) {
        self.changes.push(format!("The release goes to step {} ({}).", next.index, next.label));
        let below_headline = self.changes.len();
        let after = self.preview(snapshot, Transition::Step(next.index));
        let routed = after.map(|after| ReleaseView::of(&after).row.routed).unwrap_or_default();
        if let Some(traffic) = self.traffic_at(&snapshot.rollout, view, next, &routed) {
            self.changes.insert(below_headline, format!("Canary traffic: {traffic}"));
        }
        let stop = view.steps.iter().find(|step| step.index >= next.index && step.gate == StepWait::Approval);
        // The operator is not asked again before any of these.
        let mut unattended = next.index..=stop.map_or(view.steps.len(), |stop| stop.index);
        if let Some(problem) = unattended.find_map(|index| preview::too_few_pods(snapshot, Transition::Step(index))) {
            return self.will_be_stuck(&problem);
        }
        match stop {
            Some(stop) if stop.index == next.index => self.changes.push("It then waits for approval again.".into()),
            Some(stop) => {
                self.changes.push(format!("It then goes on by itself to step {} ({}).", stop.index, stop.label));
            }
            None => self.warnings.push(LAST_APPROVAL.into()),
        }
    }

    /// `routed` is the share that the preview gives the step.
    fn traffic_at(&mut self, rollout: &Rollout, view: &ReleaseView, next: &StepView, routed: &Share) -> Option<String> {
        let planned = &next.planned;
        let by_kruise = rollout.controller().kruise_writes_routes() && rollout.traffic_routing().is_some();
        if by_kruise && !rollout.steps().get(next.index - 1)?.routes() {
            return Some(kruise::steering::TRAFFIC_OF_UNROUTED_STEP.into());
        }
        if by_kruise && differ(routed, planned) {
            self.warnings.push(format!("That step plans {planned}, but stock Kruise will route {routed}."));
        }
        let note = |share: &Share| share.note.as_ref().map(|note| format!(", {note}")).unwrap_or_default();
        if routed.percent.is_some() {
            return Some(format!("{}{routed}{}", from_share(view), note(routed)));
        }
        planned.percent?;
        Some(format!("{}{planned} as planned{}", from_share(view), note(planned)))
    }
}

fn approve(snapshot: &Snapshot, view: &ReleaseView) -> Description {
    let mut description = Description::default();
    let mut done = view.step.unwrap_or(0);
    if state::awaits_start(&snapshot.rollout) {
        done = 0;
        description.title = "Approve the start of the release".into();
        description.warnings.push("This revision was rolled back before.".into());
    } else {
        description.title = format!("Approve step {done} of {}", view.steps.len());
    }
    if let Some(next) = view.steps.get(done) {
        description.move_to(snapshot, view, next);
    } else {
        description.changes.push("The release ends: every pod gets the new revision, and all the traffic.".into());
        description.preview(snapshot, Transition::Promotion);
        description.warnings.push(LAST_APPROVAL.into());
    }
    let warnings = &mut description.warnings;
    match view.state {
        ReleaseState::TimedPause(_) => warnings.push("This skips the rest of a timed pause.".into()),
        ReleaseState::Stuck => warnings.push(format!("The release is stuck: {}", view.message)),
        _ => {}
    }
    if let Some(canary) = &view.canary
        && let (Some(ready), Some(wanted)) = (canary.ready, canary.wanted)
        && ready < wanted
    {
        warnings.push(format!("Ready: only {ready} of {}.", text::count(wanted, "canary pod")));
    }
    if view.planned.note.is_none() && differ(&view.planned, &view.routed) {
        warnings.push(format!("This step plans {}, but the routes give {}.", view.planned, view.routed));
    }
    description
}

fn pause(view: &ReleaseView) -> Description {
    if view.canary.is_none() {
        return plain("Pause", "No release is under way. The next one will wait until you resume.");
    }
    let mut description = plain(&format!("Pause{}", at_step(view)), "No further step starts until you resume.");
    description.changes.push(match view.routed.percent {
        Some(_) => format!("The canary keeps its pods and its traffic ({}).", view.routed),
        None => "The canary keeps its pods and its traffic.".into(),
    });
    if view.controller().kruise_moves_pods() {
        description.warnings.push(kruise::steering::PAUSE_WARNING.into());
    }
    description
}

fn resume(view: &ReleaseView) -> Description {
    let step = view.steps.iter().find(|step| Some(step.index) == view.step);
    let change = match step.map(|step| step.gate) {
        None => "Releases will start and go on again.",
        Some(StepWait::Approval) => "The release goes on. Resuming does not approve the step.",
        Some(StepWait::Timer(_)) => {
            "The release goes on. If the step's timed pause has run out, the next starts at once."
        }
        Some(StepWait::Nothing) => "The release goes on, and does not wait at this step.",
    };
    plain(&format!("Resume{}", at_step(view)), change)
}

/// The fields in which two pod templates differ, but for images.
fn changed_fields(from: &Value, to: &Value) -> Vec<String> {
    let edits = json_patch::diff(from, to);
    let paths = edits.iter().map(|edit| edit.path().as_str()).filter(|path| !path.ends_with("/image"));
    paths.map(|path| path.trim_start_matches('/').replace('/', ".").replace("~1", "/")).collect()
}

fn rollback(snapshot: &Snapshot, view: &ReleaseView) -> Result<Description, Refusal> {
    const MOST_FIELDS: usize = 3;
    let (object, stable) = preconditions::rollback(snapshot)?;
    let revision = view.stable.revision.as_deref().unwrap_or_default();
    let change =
        format!("{} gets back the whole pod template of stable revision {revision}.", view.workload.object_name());
    let mut description = plain(&format!("Roll back{}", at_step(view)), &change);
    for image in &view.images {
        description.changes.extend(image.from.iter().map(|from| format!("Image: {} -> {from}", image.to)));
    }
    let fields = changed_fields(&workload::template(object), &stable);
    if !fields.is_empty() {
        let (named, rest) = fields.split_at(fields.len().min(MOST_FIELDS));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        description.changes.push(format!("Also put back: {}{more}", named.join(", ")));
    }
    let then = if view.controller().kruise_moves_pods() {
        description
            .warnings
            .extend(kruise::rollback::lost_sidecar(&workload::template(object), &stable).map(str::to_owned));
        rollback_by_kruise(snapshot, &mut description);
        if view.controller().kruise_writes_routes() { "starts again" } else { "waits for approval" }
    } else {
        description.changes.push("Traffic returns to stable as its pods can take it.".into());
        description.preview(snapshot, Transition::Rollback);
        "waits for approval"
    };
    let warning = format!("A GitOps tool may apply the new template again, which then {then}. Revert it in Git too.");
    description.warnings.push(warning);
    Ok(description)
}

fn rollback_by_kruise(snapshot: &Snapshot, description: &mut Description) {
    if let Some(id) = kruise::rollback::new_rollout_id(snapshot) {
        description.changes.push(format!("Its rollout-id becomes {id}, so that stock Kruise notices."));
    }
    if kruise::rollback::needs_resume(snapshot) {
        description.changes.push("The Rollout is then resumed: stock Kruise does not roll back while paused.".into());
    }
    if let Some(why) = kruise::rollback::why_released_anew(snapshot) {
        let warning = format!("{why}, so stock Kruise takes this for a new release: from step 1, with approvals.");
        return description.warnings.push(warning);
    }
    description.changes.push(kruise::rollback::TRAFFIC.into());
    description.preview(snapshot, Transition::Rollback);
}

fn cut(snapshot: &Snapshot, view: &ReleaseView) -> Description {
    let change = format!("Canary traffic: {}0%, at once.", from_share(view));
    let mut description = plain(&format!("Cut the canary off{}", at_step(view)), &change);
    let factor = view.routed.percent.map(|canary| 100.0 / (100.0 - canary));
    let each = match factor {
        Some(factor) if factor.is_finite() => format!("{factor:.2} times the load on each"),
        Some(_) => "they have none now".into(),
        None => "the load on each is not known".into(),
    };
    let pods = view.stable.ready.map_or("its pods".into(), |ready| text::count(ready, "Ready pod"));
    description.changes.push(format!("Stable takes it all on {pods}: {each}."));
    description.changes.push("The canary's pods and the step are kept until you uncut or roll back.".into());
    description.preview(snapshot, Transition::Cut);
    if factor.is_some_and(|factor| factor >= 2.0) {
        let other_way = if view.controller().kruise_moves_pods() {
            ""
        } else {
            " A rollback grows stable before it moves the traffic."
        };
        description.warnings.push(format!("This may swamp stable.{other_way}"));
    }
    description
}

fn uncut(view: &ReleaseView, paused: bool) -> Description {
    let change = if view.canary.is_none() {
        "No release is under way. The next one will get traffic.".into()
    } else if view.state == ReleaseState::RollingBack {
        "The rollback goes on, and the canary gets no traffic back.".into()
    } else if paused {
        format!("Canary traffic: back to {} once you resume.", view.planned)
    } else {
        format!("Canary traffic: back to {} once its pods are Ready. A timed pause starts afresh.", view.planned)
    };
    plain(&format!("Lift the cut{}", at_step(view)), &change)
}

fn jump(snapshot: &Snapshot, view: &ReleaseView, to: usize) -> Description {
    let (from, total) = (view.step.unwrap_or(0), view.steps.len());
    let title = if to == from {
        format!("Run step {to} of {total} again")
    } else {
        format!("Jump from step {from} to step {to} of {total}")
    };
    let mut description = Description { title, ..Description::default() };
    if let Some(step) = view.steps.iter().find(|step| step.index == to) {
        description.move_to(snapshot, view, step);
    }
    let warnings = &mut description.warnings;
    if state::is_next_step(&snapshot.rollout, to) {
        warnings.push(format!("This is sent as an approval of step {from}, even if that step is not finished."));
    } else if to > from {
        warnings.push(format!("This skips every check and approval before step {to}."));
    } else if to < from && view.controller().kruise_moves_pods() {
        warnings.extend(kruise::steering::backward_jump_warnings(snapshot));
    }
    if snapshot.rollout.is_cut() {
        warnings.push("The canary stays cut off: it gets no traffic and no more pods until you uncut.".into());
    }
    description
}

fn set_params(snapshot: &Snapshot, view: &ReleaseView, from: &Labels, to: &Labels) -> Result<Description, Refusal> {
    if from == to {
        return refuse("additionalParams are already as given");
    }
    validate::params(&snapshot.rollout, to).map_err(|problem| Refusal(problem.without_object()))?;
    let mut description = Description { title: "Save additionalParams".into(), ..Description::default() };
    for (key, value) in to.iter().filter(|(key, value)| from.get(*key) != Some(value)) {
        description.changes.push(format!("{key}: {} -> {value}", from.get(key).map_or("(not set)", String::as_str)));
    }
    for (key, old) in from.iter().filter(|(key, _)| !to.contains_key(*key)) {
        description.changes.push(format!("{key}: {old} -> (not set)"));
    }
    let warnings = &mut description.warnings;
    warnings.extend(params::unknown_keys(&snapshot.rollout.object_name(), to).iter().map(Problem::without_object));
    if snapshot.rollout.has_params_in_annotation() && !params::changes_routing(from, to) {
        description.notes.push(format!("They are kept in the Rollout's annotation {}.", keys::ANALYSIS));
        if Params::read(to).analysis.on_failure != OnFailure::Ignore {
            description.warnings.push(format!("{}.", kruise::steering::NO_ON_FAILURE));
        }
        return Ok(description);
    }
    match of_params(snapshot, view, to) {
        ParamsPreview::Diff { lines, basis } => {
            description.diff = lines;
            description.diff_basis = basis;
        }
        ParamsPreview::Breaks(problem) if view.canary.is_some() => return refuse(problem.to_string()),
        // The routes may be about to change too.
        ParamsPreview::Breaks(problem) => warnings.push(format!("The next release could not route. {problem}")),
        ParamsPreview::Unknown(reason) => warnings.push(format!("The effect on Istio cannot be shown: {reason}")),
    }
    Ok(description)
}
