//! The findings that keep the controller from making a release's first edit.

use super::checks;
use super::context::CheckContext;
use crate::problem::{Problem, ProblemId};
use crate::release::Snapshot;

/// Each foresees requests that the release's own edits would lose.
const STOPS_RELEASE: &[ProblemId] =
    &[ProblemId::DuplicateSubset, ProblemId::HiddenSubsets, ProblemId::SharedService, ProblemId::CanaryLacksTls];

/// The first of these findings that stops a release.
pub(crate) fn first_stopping(findings: Vec<Problem>) -> Option<Problem> {
    findings.into_iter().find(|finding| STOPS_RELEASE.contains(&finding.id))
}

/// Whether a release may make its first edit.
pub(crate) fn check(snapshot: &Snapshot) -> Result<(), Problem> {
    first_stopping(checks::run(&CheckContext::new(snapshot, None))).map_or(Ok(()), Err)
}
