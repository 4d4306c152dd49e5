//! Whether a Rollout, or a change to one, may be stored. The webhook, `plan` and the editor all ask here.
//!
//! The rules read the shape of v1beta1, and name each field as the user's version spells it.

mod change;
mod matches;
mod pattern;
mod spec;
mod steps;
#[cfg(test)]
mod tests;

use std::fmt;

use serde_json::Value;

pub(crate) use self::change::is_always_admitted;
use super::convert::{self, V1ALPHA1, V1BETA1};
use super::object::Labels;
use super::rollout::Rollout;

const CANARY: &str = "spec.strategy.canary";
const ROUTING: &str = "spec.strategy.canary.trafficRoutings[0]";

/// What is wrong with one field, and the remedy.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {message}")]
pub(crate) struct Fault {
    pub(crate) field: String,
    pub(crate) message: String,
}

impl Fault {
    fn new(field: impl fmt::Display, message: impl Into<String>) -> Fault {
        Fault { field: field.to_string(), message: message.into() }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Validation {
    pub(crate) errors: Vec<Fault>,
    pub(crate) warnings: Vec<Fault>,
}

impl Validation {
    fn refuse(&mut self, field: impl fmt::Display, message: impl Into<String>) {
        let fault = Fault::new(field, message);
        // A lone v1alpha1 weight stands for two fields, and would be refused for each.
        if self.errors.last().is_none_or(|last| last.field != fault.field) {
            self.errors.push(fault);
        }
    }

    fn warn(&mut self, field: impl fmt::Display, message: impl Into<String>) {
        self.warnings.push(Fault::new(field, message));
    }

    /// Every error in one sentence; `None` if the Rollout is admitted.
    pub(crate) fn refusal(&self) -> Option<String> {
        let each: Vec<_> = self.errors.iter().map(Fault::to_string).collect();
        (!each.is_empty()).then(|| each.join(". "))
    }
}

/// A Rollout as its user wrote it.
pub(crate) struct SubmittedRollout<'a> {
    pub(crate) rollout: Rollout,
    /// The original, if that is v1alpha1.
    alpha: Option<&'a Value>,
}

impl<'a> SubmittedRollout<'a> {
    pub(crate) fn read(object: &'a Value) -> Result<SubmittedRollout<'a>, Fault> {
        let converted = convert::to(object, V1BETA1).map_err(|error| Fault::new("apiVersion", error.to_string()))?;
        // With one field to a line, the line of an error names the field.
        let text = format!("{converted:#}");
        let rollout = serde_json::from_str(&text).map_err(|error| {
            let field = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
            let error = error.to_string();
            let cause = error.rsplit_once(" at line ").map_or(&*error, |(cause, _)| cause);
            Fault::new(field.trim().trim_end_matches(','), cause)
        })?;
        Ok(SubmittedRollout { rollout, alpha: (object["apiVersion"] == V1ALPHA1).then_some(object) })
    }

    fn workload_field(&self) -> &'static str {
        if self.alpha.is_some() { "spec.objectRef.workloadRef" } else { "spec.workloadRef" }
    }

    /// A field of `canary` that v1alpha1 keeps in an annotation.
    fn field_or_annotation(&self, field: &str, annotation: &str) -> String {
        if self.alpha.is_some() { format!("metadata.annotations[{annotation}]") } else { format!("{CANARY}.{field}") }
    }

    fn style_field(&self) -> String {
        self.field_or_annotation(convert::EXTRA_WORKLOAD, convert::STYLE)
    }
}

fn param_field(key: &str) -> String {
    format!("{ROUTING}.additionalParams[{key}]")
}

/// What only the cluster can tell. What could not be read is left empty.
#[derive(Default)]
pub(crate) struct ValidationContext {
    /// The namespace's Rollouts.
    pub(crate) rollouts: Vec<Rollout>,
    /// Subset names that a side cannot take, each with the key of `additionalParams` that names the side.
    pub(crate) taken: Vec<(&'static str, String)>,
}

/// A new Rollout.
pub(crate) fn create(new: &SubmittedRollout, around: &ValidationContext) -> Validation {
    let mut faults = Validation::default();
    spec::check(new, &around.rollouts, &mut faults);
    faults
}

/// A change is refused only for the faults that it makes, so that an old one never blocks a fix in mid-release.
pub(crate) fn update(old: &SubmittedRollout, new: &SubmittedRollout, around: &ValidationContext) -> Validation {
    let (before, mut faults) = (create(old, around).errors, create(new, around));
    let inherited: Vec<_> = faults.errors.extract_if(.., |fault| before.contains(fault)).collect();
    faults.warnings.extend(inherited);
    change::check(&old.rollout, new, &around.taken, &mut faults);
    faults
}

/// Why a Rollout cannot take these `additionalParams`, by key.
pub(crate) fn params(rollout: &Rollout, params: &Labels) -> Result<(), Fault> {
    let [old, mut new] = [(); 2].map(|()| SubmittedRollout { rollout: rollout.clone(), alpha: None });
    if let Some(routing) = new.rollout.spec.strategy.canary.as_mut().and_then(|it| it.traffic_routings.first_mut()) {
        routing.additional_params = params.clone();
    }
    let Some(fault) = update(&old, &new, &ValidationContext::default()).errors.into_iter().next() else {
        return Ok(());
    };
    let key = super::params::KNOWN.iter().map(|known| known.key).find(|key| param_field(key) == fault.field);
    Err(Fault::new(key.unwrap_or(&fault.field), fault.message))
}
