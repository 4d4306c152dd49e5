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

    pub(crate) fn refuse(&mut self, path: impl Into<String>, cause: impl Into<String>, remedy: impl Into<String>) {
        self.add(ProblemId::InvalidRollout, path.into(), cause, remedy);
    }

    /// `checked` has the remedy for a value that is not valid.
    pub(super) fn check(&mut self, path: String, value: &str, checked: Result<(), impl Into<String>>) {
        if let Err(remedy) = checked {
            self.refuse(path, format!("{value:?} is not valid"), remedy);
        }
    }

    /// An error or a warning, as the id says.
    pub(super) fn add(&mut self, id: ProblemId, path: String, cause: impl Into<String>, remedy: impl Into<String>) {
        let problem = Problem::new(id, self.rollout.clone(), cause, remedy).at(Field::Path(path));
        if !problem.is_error() {
            return self.warnings.push(problem);
        }
        // A lone v1alpha1 weight stands for two fields of v1beta1, and is refused only once.
        if self.errors.last().is_none_or(|last| last.field != problem.field) {
            self.errors.push(problem);
        }
    }

    pub(crate) fn first_error(self) -> Result<(), Problem> {
        self.errors.into_iter().next().map_or(Ok(()), Err)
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
