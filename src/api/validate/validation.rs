//! What validating a Rollout takes and gives.

use crate::api::rollout::Rollout;
use crate::problem::{Field, ObjectName, Problem, ProblemId};

/// What only the cluster can tell. What could not be read is left empty.
#[derive(Default)]
pub(crate) struct ValidationContext {
    /// The namespace's Rollouts.
    pub(crate) rollouts: Vec<Rollout>,
    /// Subset names that a side cannot take, each with the key of `additionalParams` that names the side.
    pub(crate) taken: Vec<(&'static str, String)>,
}

/// The problems of one Rollout. It is admitted if there is no error.
#[derive(Debug, Default)]
pub(crate) struct Validation {
    rollout: ObjectName,
    pub(crate) errors: Vec<Problem>,
    pub(crate) warnings: Vec<Problem>,
}

impl Validation {
    pub(crate) fn of(rollout: &Rollout) -> Validation {
        Validation { rollout: rollout.object_name(), ..Validation::default() }
    }

    pub(super) fn problem(
        &self,
        id: ProblemId,
        path: impl Into<String>,
        cause: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Problem {
        Problem::new(id, self.rollout.clone(), cause, remedy).at(Field::Path(path.into()))
    }

    pub(crate) fn refuse(&mut self, path: impl Into<String>, cause: impl Into<String>, remedy: impl Into<String>) {
        self.add_error(self.problem(ProblemId::InvalidRollout, path, cause, remedy));
    }

    /// A lone v1alpha1 weight stands for two fields of v1beta1, and is refused only once.
    pub(crate) fn add_error(&mut self, problem: Problem) {
        if self.errors.last().is_none_or(|last| last.field != problem.field) {
            self.errors.push(problem);
        }
    }

    /// Every error, as text; `None` if the Rollout is admitted.
    pub(crate) fn refusal(&self) -> Option<String> {
        let each: Vec<_> = self.errors.iter().map(Problem::without_object).collect();
        (!each.is_empty()).then(|| each.join(". "))
    }
}

impl From<Problem> for Validation {
    fn from(error: Problem) -> Validation {
        Validation { rollout: error.object.clone(), errors: vec![error], warnings: Vec::new() }
    }
}
