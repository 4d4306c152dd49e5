//! A Rollout's past releases, and who did what in each. Pure.
//!
//! | File | Job |
//! |---|---|
//! | `release_record` | One release, with its timeline |
//! | `recorded` | The bounded list of those that our controller and the companion keep in their status |
//! | `revisions` | What a workload's ReplicaSets or ControllerRevisions tell, where there is no such list |
//! | `operator_action` | Who made a write and why, as an annotation on the Rollout keeps it |
//! | `releases` | The three together, as `rollscope history` shows them |
//! | `undo` | Which earlier template an undo releases |

mod operator_action;
mod recorded;
mod release_record;
mod releases;
mod revisions;
#[cfg(test)]
mod tests;
pub(crate) mod undo;

pub(crate) use self::operator_action::{OperatorAction, TimelinePosition};
pub(crate) use self::recorded::RecordedReleases;
pub(crate) use self::release_record::{EntryKind, LastVerdict, ReleaseOutcome, ReleaseRecord, TimelineEntry};
pub(crate) use self::releases::{HistorySource, ReleaseHistory};
