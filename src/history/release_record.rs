//! One release, with its timeline. Clusters store these types, so fields and kinds may be added but never changed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{AnalysisStatus, Grade, Image, RequestCounts, Sides};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ReleaseRecord {
    /// It rises with each release.
    pub(crate) number: u64,
    pub(crate) outcome: ReleaseOutcome,
    /// The revision label of each side's pods; empty where it is not known.
    pub(crate) revisions: Sides<String>,
    /// A digest of the pod template that it released.
    pub(crate) template: String,
    /// Those that it changed, or else the main container's.
    pub(crate) images: Vec<Image>,
    pub(crate) started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ended_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) verdict: Option<LastVerdict>,
    /// The oldest first.
    pub(crate) timeline: Vec<TimelineEntry>,
    /// How many entries were dropped after the first, to keep the timeline short.
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) omitted: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl ReleaseRecord {
    pub(crate) fn has_entry(&self, kind: EntryKind) -> bool {
        self.timeline.iter().any(|entry| entry.action == kind)
    }

    /// Whether it released the template with this revision label or this digest. Either may not be known.
    ///
    /// The label alone does not tell: the pods of an extra Deployment can have another than the workload's own.
    pub(crate) fn is_of(&self, revision: &str, digest: Option<&str>) -> bool {
        let has_label = !revision.is_empty() && self.revisions.canary == revision;
        has_label || digest == Some(&self.template)
    }

    /// Whether it went back to what was stable before an earlier release.
    pub(super) fn undoes(&self, earlier: &ReleaseRecord) -> bool {
        let reversed =
            |image: &Image| Some(Image { from: Some(image.to.clone()), to: image.from.clone()?, ..image.clone() });
        let has_its_images = earlier.images.iter().map(reversed).eq(self.images.iter().cloned().map(Some));
        self.revisions.canary == earlier.revisions.stable || has_its_images
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ReleaseOutcome {
    #[strum(to_string = "in progress")]
    InProgress,
    #[strum(to_string = "released")]
    Released,
    #[strum(to_string = "rolled back")]
    RolledBack,
    /// A newer template came before it had ended.
    #[strum(to_string = "superseded")]
    Superseded,
    /// The controller let go of it, such as when the workload was deleted.
    #[strum(to_string = "abandoned")]
    Abandoned,
    #[default]
    #[serde(other)]
    #[strum(to_string = "outcome unknown")]
    Unknown,
}

impl ReleaseOutcome {
    /// From the status of a `Succeeded` condition.
    pub(crate) fn of_succeeded(succeeded: bool) -> ReleaseOutcome {
        if succeeded { ReleaseOutcome::Released } else { ReleaseOutcome::RolledBack }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LastVerdict {
    pub(crate) verdict: Grade,
    pub(crate) reason: String,
    pub(crate) step: i64,
    pub(crate) measured_at: Timestamp,
    /// Without their latency, which the reason gives if it mattered.
    pub(crate) counts: Sides<RequestCounts>,
}

impl From<&AnalysisStatus> for LastVerdict {
    fn from(status: &AnalysisStatus) -> LastVerdict {
        LastVerdict {
            verdict: status.verdict,
            reason: status.reason.clone(),
            step: status.step,
            measured_at: status.measured_at,
            counts: Sides::from_fn(|side| RequestCounts { latency: None, ..status.counts[side].clone() }),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TimelineEntry {
    pub(crate) at: Timestamp,
    pub(crate) action: EntryKind,
    /// The step that the release was at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) step: Option<i64>,
    /// The step that a jump went to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) to_step: Option<i64>,
    /// More about it, in words that are only ever shown.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) detail: String,
    /// Empty for what the controller did by itself, and for a change that was made without rollscope.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) by: String,
    /// The operator's own words.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) reason: String,
    /// When the operator's write was made. It also tells that the write has its entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) requested_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum EntryKind {
    Start,
    /// The step has its pods and its traffic.
    StepRouted,
    /// The step's timed pause has run out.
    PauseEnded,
    Failing,
    Approve,
    Jump,
    Pause,
    Resume,
    Cut,
    Uncut,
    Rollback,
    Promote,
    SetParam,
    SetSteps,
    Adopt,
    /// A Kubernetes Event, with its message in `detail`. No cluster stores this kind.
    Event,
    #[default]
    #[serde(other)]
    Unknown,
}

impl EntryKind {
    /// Whether a controller that keeps a record makes this entry when it acts, whoever asked for it.
    pub(super) fn is_recorded_by_controller(self) -> bool {
        !matches!(self, EntryKind::SetParam | EntryKind::SetSteps)
    }
}
