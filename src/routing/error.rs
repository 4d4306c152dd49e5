//! Why routes cannot be written.

use crate::api::Kind;
use crate::problem::{ObjectName, Problem, ProblemId};

pub(crate) fn unroutable(kind: Kind, name: &str, cause: impl Into<String>, remedy: impl Into<String>) -> Problem {
    Problem::new(ProblemId::Unroutable, ObjectName::new(kind, name), cause, remedy)
}

/// What is wrong with a rule or a match. The caller knows the VirtualService, and makes a [`Problem`] of it.
#[derive(Debug)]
pub(crate) struct RuleError {
    pub(super) cause: String,
    pub(super) remedy: &'static str,
}

impl RuleError {
    pub(super) fn in_virtual_service(self, name: &str) -> Problem {
        unroutable(Kind::VirtualService, name, self.cause, self.remedy)
    }
}
