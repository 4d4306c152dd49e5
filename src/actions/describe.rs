//! What an action will change, in the words that the operator confirms.

use super::action::{Action, Refusal};
use super::preconditions;
use crate::api::object::Labels;
use crate::api::{params, validate, workload};
use crate::kruise::rollback;
use crate::preview::params::{ParamsPreview, of_params};
use crate::preview::{self, PreviewError, Transition};
use crate::problem::Problem;
use crate::release::pod_counts::PodCounts;
use crate::release::snapshot::Snapshot;
use crate::release::state::{self, ReleaseState};
use crate::release::step::{StepView, StepWait};
use crate::text;
use crate::view::release::ReleaseView;

#[derive(Default)]
pub(crate) struct Description {
    pub(crate) title: String,
    pub(crate) changes: Vec<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) diff: Vec<String>,
    pub(crate) diff_basis: String,
}

pub(crate) fn describe(action: &Action, snapshot: &Snapshot) -> Result<Description, Refusal> {
    let view = ReleaseView::of(snapshot);
    let promoting = state::is_promoting(&snapshot.rollout);
    Ok(match action {
        Action::Approve => approve(snapshot, &view, state::awaits_start(&snapshot.rollout)),
        Action::Pause if promoting => plain("Pause the promotion", "No more pods or traffic move until you resume."),
        Action::Pause => pause(&view),
        Action::Resume if promoting => plain("Resume the promotion", PROMOTION),
        Action::Resume => resume(&view),
        Action::Rollback => rollback(snapshot, &view)?,
        Action::Cut { .. } => cut(snapshot, &view),
        Action::Uncut if promoting => plain("Lift the cut", PROMOTION),
        Action::Uncut => uncut(&view, snapshot.rollout.spec.strategy.paused),
        Action::Jump(step) => jump(snapshot, &view, *step),
        Action::SetParams { from, to } => set_params(snapshot, &view, from, to)?,
    })
}

const LAST_APPROVAL: &str = "This is the last approval: the release then runs to its end.";
const SIDECAR_LOST: &str = "Stock Kruise drops an init container's restartPolicy from ReplicaSets, and a sidecar \
    without it keeps new pods from starting. If the old version had one, apply the old manifest instead.";
const PROMOTION: &str = "The promotion goes on: every pod gets the new revision, and all the traffic.";

fn plain(title: &str, change: &str) -> Description {
    Description { title: title.into(), changes: vec![change.into()], ..Description::default() }
}

fn at_step(view: &ReleaseView) -> String {
    view.step.map(|step| format!(" at step {step} of {}", view.steps.len())).unwrap_or_default()
}

fn approve(snapshot: &Snapshot, view: &ReleaseView, starting: bool) -> Description {
    let (done, total) = (view.step.filter(|_| !starting).unwrap_or(0), view.steps.len());
    let mut said = Description { title: format!("Approve step {done} of {total}"), ..Description::default() };
    if starting {
        said.title = "Approve the start of the release".into();
        said.warnings.push("This revision was rolled back before.".into());
    }
    match view.steps.get(done) {
        Some(next) => said.move_to(snapshot, view, next),
        None => {
            said.changes.push("The release ends: every pod gets the new revision, and all the traffic.".into());
            said.foresee(snapshot, Transition::Promotion);
            said.warnings.push(LAST_APPROVAL.into());
        }
    }
    match view.state {
        ReleaseState::TimedPause(_) => said.warnings.push("This skips the rest of a timed pause.".into()),
        ReleaseState::Stuck => said.warnings.push(format!("The release is stuck: {}", view.message)),
        _ => {}
    }
    if let Some((ready, wanted)) = view.canary.as_ref().and_then(|canary| canary.ready.zip(canary.wanted))
        && ready < wanted
    {
        said.warnings.push(format!("Ready: only {ready} of {}.", text::count(wanted, "canary pod")));
    }
    if let Some((planned, routed)) = view.planned.percent.zip(view.routed.percent)
        && view.planned.note.is_none()
        && (planned - routed).abs() >= 0.5
    {
        said.warnings.push(format!("This step plans {}, but the routes give {}.", view.planned, view.routed));
    }
    said
}

impl Description {
    /// Adds the change to pods and routes, and gives the release as it will be.
    fn foresee(&mut self, snapshot: &Snapshot, goal: Transition) -> Option<Snapshot> {
        if let Some((now, then)) =
            PodCounts::now(snapshot).zip(preview::counts_after(snapshot, goal)).filter(|_| goal != Transition::Cut)
        {
            let (canary, stable) = ((now.canary, then.canary), (now.stable, then.stable));
            let [canary, stable] = [canary, stable]
                .map(|(now, then)| if now == then { format!("{now}, as now") } else { format!("{now} -> {then}") });
            self.changes.push(format!("Canary pods: {canary}; stable pods: {stable}"));
        }
        match preview::after(snapshot, goal) {
            Ok(after) => {
                (self.diff, self.diff_basis) = (preview::diff(snapshot, &after), goal.moment());
                return Some(after);
            }
            Err(PreviewError::Stuck(why)) => self.warnings.push(format!("The release will be stuck. {why}")),
            Err(PreviewError::Unknown(_)) if snapshot.rollout.traffic_routing().is_none() => {}
            Err(PreviewError::Unknown(why)) => self.changes.push(format!("The routes are not previewed: {why}")),
        }
        None
    }

    fn move_to(&mut self, snapshot: &Snapshot, view: &ReleaseView, next: &StepView) {
        self.changes.push(format!("The release goes to step {} ({}).", next.index, next.label));
        let below_headline = self.changes.len();
        let routed = self.foresee(snapshot, Transition::Step(next.index)).map(|after| ReleaseView::of(&after).routed);
        let from = view.routed.percent.map(|_| format!("{} -> ", view.routed)).unwrap_or_default();
        let is_routed = snapshot.rollout.steps().get(next.index - 1).is_some_and(|step| step.routes());
        let traffic = match routed.filter(|routed| routed.percent.is_some()) {
            _ if view.controller().kruise_writes_routes()
                && !is_routed
                && snapshot.rollout.traffic_routing().is_some() =>
            {
                Some("stock Kruise removes its routing, so it follows the pods that your own routes select".into())
            }
            Some(routed) => {
                let differs = routed.percent.zip(next.planned.percent).is_some_and(|(a, b)| (a - b).abs() >= 0.5);
                if differs && view.controller().kruise_writes_routes() {
                    let planned = &next.planned;
                    self.warnings.push(format!("That step plans {planned}, but stock Kruise will route {routed}."));
                }
                let note = routed.note.as_ref().map(|note| format!(", {note}")).unwrap_or_default();
                Some(format!("{from}{routed}{note}"))
            }
            None => next.planned.percent.map(|_| {
                let note = next.planned.note.as_ref().map(|note| format!(", {note}")).unwrap_or_default();
                format!("{from}{} as planned{note}", next.planned)
            }),
        };
        self.changes.splice(below_headline..below_headline, traffic.map(|to| format!("Canary traffic: {to}")));
        match view.steps.iter().find(|step| step.index >= next.index && step.gate == StepWait::Approval) {
            Some(stop) if stop.index == next.index => self.changes.push("It then waits for approval again.".into()),
            Some(stop) => {
                self.changes.push(format!("It then goes on by itself to step {} ({}).", stop.index, stop.label));
            }
            None => self.warnings.push(LAST_APPROVAL.into()),
        }
    }
}

fn pause(view: &ReleaseView) -> Description {
    if view.canary.is_none() {
        return plain("Pause", "No release is under way. The next one will wait until you resume.");
    }
    let mut said = Description { title: format!("Pause{}", at_step(view)), ..Description::default() };
    said.changes.push("No further step starts until you resume.".into());
    said.changes.push(match view.routed.percent {
        Some(_) => format!("The canary keeps its pods and its traffic ({}).", view.routed),
        None => "The canary keeps its pods and its traffic.".into(),
    });
    if view.controller().kruise_moves_pods() {
        said.warnings
            .push("Stock Kruise still finishes the pods of this step, and a timed pause keeps counting.".into());
    }
    said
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

fn rollback(snapshot: &Snapshot, view: &ReleaseView) -> Result<Description, Refusal> {
    const MOST_FIELDS: usize = 3;
    let (object, stable) = preconditions::rollback(snapshot)?;
    let (kind, name) = (&view.workload.kind, &view.workload.name);
    let revision = view.stable.revision.as_deref().unwrap_or_default();
    let change = format!("{kind} {name} gets back the whole pod template of stable revision {revision}.");
    let mut said = plain(&format!("Roll back{}", at_step(view)), &change);
    let images =
        view.images.iter().filter_map(|image| Some(format!("Image: {} -> {}", image.to, image.from.as_ref()?)));
    said.changes.extend(images);
    let edits = json_patch::diff(&workload::template(object), &stable);
    let paths = edits.iter().map(|edit| edit.path().as_str()).filter(|path| !path.ends_with("/image"));
    let fields: Vec<_> = paths.map(|path| path.trim_start_matches('/').replace('/', ".").replace("~1", "/")).collect();
    if !fields.is_empty() {
        let (named, rest) = fields.split_at(fields.len().min(MOST_FIELDS));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        said.changes.push(format!("Also put back: {}{more}", named.join(", ")));
    }
    if view.controller().kruise_moves_pods()
        && fields.iter().any(|it| it.starts_with("spec.initContainers") && it.ends_with("restartPolicy"))
    {
        said.warnings.push(SIDECAR_LOST.into());
    }
    if let Some(id) = rollback::new_rollout_id(snapshot) {
        said.changes.push(format!("Its rollout-id becomes {id}, so that stock Kruise notices."));
    }
    if rollback::needs_resume(snapshot) {
        said.changes.push("The Rollout is then resumed: stock Kruise does not roll back while paused.".into());
    }
    if let Some(why) = rollback::walks_the_steps(snapshot) {
        said.warnings
            .push(format!("{why}, so stock Kruise takes this for a new release: from step 1, with approvals."));
    } else {
        said.changes.push(match !view.controller().kruise_moves_pods() {
            true => "Traffic returns to stable as its pods can take it.".into(),
            false => "Stock Kruise moves all traffic to stable at once, and only then the pods.".into(),
        });
        said.foresee(snapshot, Transition::Rollback);
    }
    let then = if !view.controller().kruise_moves_pods() { "waits for approval" } else { "starts again" };
    said.warnings
        .push(format!("A GitOps tool may apply the new template again, which then {then}. Revert it in Git too."));
    Ok(said)
}

fn cut(snapshot: &Snapshot, view: &ReleaseView) -> Description {
    let from = view.routed.percent.map(|_| format!("{} -> ", view.routed)).unwrap_or_default();
    let mut said =
        plain(&format!("Cut the canary off{}", at_step(view)), &format!("Canary traffic: {from}0%, at once."));
    let factor = view.routed.percent.map(|canary| 100.0 / (100.0 - canary));
    let each = match factor {
        Some(factor) if factor.is_finite() => format!("{factor:.2} times the load on each"),
        Some(_) => "they have none now".into(),
        None => "the load on each is not known".into(),
    };
    let pods = view.stable.ready.map_or("its pods".into(), |ready| text::count(ready, "Ready pod"));
    said.changes.push(format!("Stable takes it all on {pods}: {each}."));
    said.changes.push("The canary's pods and the step are kept until you uncut or roll back.".into());
    said.foresee(snapshot, Transition::Cut);
    if factor.is_some_and(|factor| factor >= 2.0) {
        said.warnings.push("This may swamp stable. A rollback grows stable before it moves the traffic.".into());
    }
    said
}

fn uncut(view: &ReleaseView, paused: bool) -> Description {
    let change = match view.state {
        _ if view.canary.is_none() => "No release is under way. The next one will get traffic.".into(),
        ReleaseState::RollingBack => "The rollback goes on, and the canary gets no traffic back.".into(),
        _ if paused => format!("Canary traffic: back to {} once you resume.", view.planned),
        _ => format!("Canary traffic: back to {} once its pods are Ready. A timed pause starts afresh.", view.planned),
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
    let mut said = Description { title, ..Description::default() };
    if let Some(step) = view.steps.iter().find(|step| step.index == to) {
        said.move_to(snapshot, view, step);
    }
    if state::is_next_step(&snapshot.rollout, to) {
        said.warnings.push(format!("This is sent as an approval of step {from}, even if that step is not finished."));
    } else if to > from {
        said.warnings.push(format!("This skips every check and approval before step {to}."));
    } else if to < from && view.controller().kruise_moves_pods() {
        said.warnings.push("The stock Kruise controller moves the traffic back, but keeps the new pods.".into());
        if PodCounts::now(snapshot).is_none() {
            said.warnings.push("The pods cannot be read. If no stable pod is left, requests will fail.".into());
        }
    }
    if snapshot.rollout.is_cut() {
        said.warnings.push("The canary stays cut off: it gets no traffic and no more pods until you uncut.".into());
    }
    said
}

fn set_params(snapshot: &Snapshot, view: &ReleaseView, from: &Labels, to: &Labels) -> Result<Description, Refusal> {
    if from == to {
        return Err(Refusal("additionalParams are already as given".into()));
    }
    validate::params(&snapshot.rollout, to).map_err(|problem| Refusal(problem.without_object()))?;
    let set = to.iter().filter_map(|(key, value)| match from.get(key) {
        Some(old) if old == value => None,
        Some(old) => Some(format!("{key}: {old} -> {value}")),
        None => Some(format!("{key}: (not set) -> {value}")),
    });
    let removed = from.iter().filter(|(key, _)| !to.contains_key(*key));
    let changes = set.chain(removed.map(|(key, old)| format!("{key}: {old} -> (not set)"))).collect();
    let warnings =
        params::unknown_keys(&snapshot.rollout.object_name(), to).iter().map(Problem::without_object).collect();
    let mut said = Description { title: "Save additionalParams".into(), changes, warnings, ..Description::default() };
    match of_params(snapshot, view, to) {
        ParamsPreview::Diff(lines, basis) => (said.diff, said.diff_basis) = (lines, basis),
        ParamsPreview::Breaks(refusal) if view.canary.is_some() => return Err(Refusal(refusal.to_string())),
        // The routes may be about to change too.
        ParamsPreview::Breaks(refusal) => said.warnings.push(format!("The next release could not route. {refusal}")),
        ParamsPreview::Unknown(reason) => said.warnings.push(format!("The effect on Istio cannot be shown: {reason}")),
    }
    Ok(said)
}
