//! Changing a Rollout's steps, as far as the controller in charge allows.

use itertools::{EitherOrBoth, Itertools};
use serde_json::Value;

use super::action::{Refusal, refuse};
use super::description::Description;
use crate::analysis::Traffic;
use crate::api::{
    Object, Rollout, Step, SubmittedRollout, Validation, ValidationContext, schema, steps_text, validate, with_field,
    workload,
};
use crate::findings::Findings;
use crate::kruise;
use crate::problem::{Field, Problem, ProblemId};
use crate::release::{ReleaseState, Share, Snapshot, sources, state};
use crate::text;
use crate::view::{ReleaseView, StepWait};

pub(super) fn path(rollout: &Rollout) -> [&'static str; 4] {
    ["spec", "strategy", if rollout.is_blue_green() { "blueGreen" } else { "canary" }, "steps"]
}

/// As the user wrote them, in the API version that the cluster serves.
pub(crate) fn stored_steps(snapshot: &Snapshot) -> &[Value] {
    path(&snapshot.rollout).iter().fold(&snapshot.stored, |value, field| &value[field]).items()
}

/// What other steps would amount to.
#[derive(Default)]
pub(crate) struct StepsEdit {
    /// The release with those steps. `None` if they cannot be read.
    pub(crate) after: Option<Snapshot>,
    /// Any of these stops a save.
    pub(crate) errors: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

/// `step 2, traffic: ...`, since the editor shows nothing but the steps, and people count them from 1.
fn in_words(problem: &Problem) -> String {
    let path = problem.field.as_deref().map(Field::path).unwrap_or_default();
    let Some((index, field)) = path.split_once("steps[").and_then(|(_, rest)| rest.split_once(']')) else {
        return if path.ends_with("steps") {
            format!("{}; {}", problem.cause, problem.remedy)
        } else {
            problem.to_string()
        };
    };
    let step = index.parse::<usize>().unwrap_or_default() + 1;
    format!("step {step}{}: {}; {}", field.replacen('.', ", ", 1), problem.cause, problem.remedy)
}

fn admission(rollout: &Rollout, stored: &Value) -> Validation {
    match SubmittedRollout::read(stored) {
        Ok(submitted) if rollout.controller().kruise_moves_pods() => {
            kruise::admission::validate(&submitted, &ValidationContext::default())
        }
        Ok(submitted) => validate::create(&submitted, &ValidationContext::default()),
        Err(problem) => problem.into(),
    }
}

fn findings(snapshot: &Snapshot) -> Vec<Problem> {
    Findings::of(snapshot).with(&Traffic::default(), None)
}

impl StepsEdit {
    pub(crate) fn of(snapshot: &Snapshot, steps: &[Value]) -> StepsEdit {
        let (rollout, path) = (&snapshot.rollout, path(&snapshot.rollout));
        let stored = with_field(&snapshot.stored, &path, steps);
        let errors_of = |stored: &Value| match schema::errors(stored) {
            errors if errors.iter().any(|it| it.field.as_deref().is_some_and(|it| it.path().contains("steps"))) => {
                errors
            }
            _ => admission(rollout, stored).errors,
        };
        let inherited = errors_of(&snapshot.stored);
        let mut edit = StepsEdit::default();
        edit.errors.extend(errors_of(&stored).iter().filter(|error| !inherited.contains(error)).map(in_words));
        let Ok(unjoined) = sources::rollout(&stored) else { return edit };
        let mut after = Snapshot { rollout: unjoined, stored, ..snapshot.clone() };
        sources::join(&mut after, Ok(Vec::from_iter(snapshot.istio_routing.clone())));
        if edit.errors.is_empty() {
            edit.errors.extend(why_not_in_mid_release(snapshot, &after.rollout));
            edit.add_warnings(snapshot, &after);
        }
        StepsEdit { after: Some(after), ..edit }
    }

    fn add_warnings(&mut self, before: &Snapshot, after: &Snapshot) {
        if before.rollout.controller().kruise_moves_pods() {
            let is_over_limit = |snapshot: &Snapshot| kruise::admission::over_default_limit(&snapshot.stored);
            let new = is_over_limit(after).into_iter().filter(|_| is_over_limit(before).is_empty());
            self.warnings.extend(new.map(|problem| format!("{}, unless yours has a higher limit", in_words(&problem))));
        }
        let known = findings(before);
        // The routes have yet to follow the new steps.
        let is_new =
            |it: &&Problem| !known.contains(it) && ![ProblemId::RouteDrift, ProblemId::StuckStep].contains(&it.id);
        self.warnings.extend(findings(after).iter().filter(is_new).map(in_words));
    }
}

/// Whether the two differ in more than their pause.
fn moves_pods_or_traffic(old: &Step, new: &Step) -> bool {
    Step { pause: old.pause.clone(), ..new.clone() } != *old
}

fn why_not_in_mid_release(snapshot: &Snapshot, new: &Rollout) -> Option<String> {
    let rollout = &snapshot.rollout;
    if !rollout.is_releasing() {
        return None;
    }
    if new.steps().len() != rollout.steps().len() {
        let count = text::count(rollout.steps().len(), "step");
        return Some(format!("a release is under way, so there must be {count} until it has ended"));
    }
    let is_replanned = rollout.steps().iter().zip(new.steps()).any(|(old, new)| moves_pods_or_traffic(old, new));
    if rollout.controller().kruise_moves_pods() && is_replanned {
        return kruise::steering::why_no_new_plan(snapshot, new);
    }
    None
}

pub(super) fn check(snapshot: &Snapshot, from: &[Value]) -> Result<(), Refusal> {
    if snapshot.rollout.strategy().is_none() {
        return refuse("the Rollout has no spec.strategy.canary; add that with kubectl");
    }
    if stored_steps(snapshot) != from {
        return refuse("someone else changed the steps meanwhile; look at their change, then save again");
    }
    Ok(())
}

/// The release with the new steps, and the warnings about them.
pub(super) fn check_edit(snapshot: &Snapshot, to: &[Value]) -> Result<(Snapshot, Vec<String>), Refusal> {
    match StepsEdit::of(snapshot, to) {
        StepsEdit { after: Some(after), errors, warnings } if errors.is_empty() => Ok((after, warnings)),
        StepsEdit { errors, .. } => refuse(errors.join(". ")),
    }
}

pub(super) fn describe(snapshot: &Snapshot, from: &[Value], to: &[Value]) -> Result<Description, Refusal> {
    if from == to {
        return refuse("the steps are already as given");
    }
    let (after, warnings) = check_edit(snapshot, to)?;
    let mut description = Description { title: "Save the steps".into(), warnings, ..Description::default() };
    for (index, pair) in (1..).zip(from.iter().zip_longest(to)) {
        description.changes.push(match pair.map_any(steps_text::flow, steps_text::flow) {
            EitherOrBoth::Both(old, new) if old == new => continue,
            EitherOrBoth::Both(old, new) => format!("Step {index}: {old} -> {new}"),
            EitherOrBoth::Left(old) => format!("Step {index} is removed: {old}"),
            EitherOrBoth::Right(new) => format!("Step {index} is added: {new}"),
        });
    }
    describe_effect(snapshot, &after, &mut description);
    description.warn_of_gitops(&snapshot.stored);
    Ok(description)
}

/// What it does to the release under way.
fn describe_effect(before: &Snapshot, after: &Snapshot, description: &mut Description) {
    let (rollout, view) = (&before.rollout, ReleaseView::of(after));
    let at_step = state::step_index(rollout).filter(|_| !ReleaseState::of(rollout).is_ending());
    let (Some(index), Some(old), Some(new)) =
        (at_step, state::current_step(rollout), state::current_step(&after.rollout))
    else {
        return description.notes.push("The next release takes these steps.".into());
    };
    let Some(step) = view.steps.get(index - 1) else { return };
    if moves_pods_or_traffic(old, new) {
        let traffic = Share::planned_text(&after.rollout, new, after.workload.as_ref().map(workload::replicas));
        let pods = step.pods.map_or("its pods".to_owned(), |pods| text::count(pods, "pod"));
        description
            .warnings
            .insert(0, format!("Step {index} is under way. The canary goes to {pods} and {traffic} now."));
    } else if old.pause != new.pause && step.gate != StepWait::Approval {
        let warning =
            format!("Step {index} is under way, and its time so far counts. The next step may start at once.");
        description.warnings.insert(0, warning);
    } else {
        description.notes.push(format!("Step {index} is under way, and keeps its pods and its traffic."));
    }
    let had_approval = ReleaseView::of(before).steps[index - 1..].iter().any(|step| step.gate == StepWait::Approval);
    if had_approval && view.steps[index - 1..].iter().all(|step| step.gate != StepWait::Approval) {
        description.warnings.push("No approval is left: the release runs to its end.".into());
    }
}
