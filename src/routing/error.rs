//! Why routes cannot be written.

use crate::problem::{ObjectName, Problem, ProblemId};

pub(crate) fn unroutable(on: impl Into<ObjectName>, cause: impl Into<String>, remedy: impl Into<String>) -> Problem {
    Problem::new(ProblemId::Unroutable, on, cause, remedy)
}

/// What is wrong with a rule or a match. The caller knows the VirtualService, and makes a [`Problem`] of it.
#[derive(Debug)]
pub(crate) struct RuleError {
    pub(super) cause: String,
    pub(super) remedy: &'static str,
}

impl RuleError {
    pub(super) fn on(self, virtual_service: &ObjectName) -> Problem {
        unroutable(virtual_service.clone(), self.cause, self.remedy)
    }
}
