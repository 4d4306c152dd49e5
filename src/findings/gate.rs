//! The findings that keep the controller from making a release's first edit.

use super::checks;
use super::context::CheckContext;
use crate::problem::{Problem, ProblemId};
use crate::release::Snapshot;

/// Each foresees requests that the release's own edits would lose or misroute.
const STOPS_RELEASE: &[ProblemId] = &[
    ProblemId::DuplicateSubset,
    ProblemId::HiddenSubsets,
    ProblemId::SharedService,
    ProblemId::CanaryLacksTls,
    ProblemId::HeadlessService,
    ProblemId::UnroutedPort,
];

/// The first of these findings that stops a release.
pub(crate) fn first_stopping(findings: Vec<Problem>) -> Option<Problem> {
    findings.into_iter().find(|finding| STOPS_RELEASE.contains(&finding.id))
}

/// Whether a release may make its first edit.
pub(crate) fn check(snapshot: &Snapshot) -> Result<(), Problem> {
    let context = CheckContext::new(snapshot, None);
    // A later step that cannot be written would leave the release stuck halfway.
    first_stopping(checks::run(&context)).or_else(|| checks::unwritable_match_step(&context)).map_or(Ok(()), Err)
}
