//! Which earlier template an undo releases.

use serde_json::Value;

use super::release_record::{ReleaseOutcome, ReleaseRecord};
use super::releases::ReleaseHistory;
use crate::api::{Image, Kind, short_name, workload};
use crate::release::Snapshot;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UndoTarget {
    /// The revision label that its pods had.
    pub(crate) revision: String,
    pub(crate) template: Value,
    /// The last promotion, unless the operator has picked the revision.
    pub(crate) stable_before: Option<u64>,
    /// The promotion that it undoes was itself an undo of this revision.
    pub(crate) was_undone: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoUndoTarget {
    #[error("no release is known to have been promoted; see `rollscope history`, and pick a revision with --to")]
    NoPromotion,
    #[error("it is not known what was stable before release {0}; see `rollscope history`, and pick one with --to")]
    UnknownStable(u64),
    #[error("the history has no release, revision or image {0:?}; see `rollscope history`")]
    NotInHistory(String),
    #[error("release {0} rolled that template back; to try it again all the same, use `rollscope set-image`")]
    RolledBack(u64),
    #[error("the template of {0} is no longer stored (see revisionHistoryLimit); use `rollscope set-image`")]
    TemplateGone(String),
    #[error("cannot read the workload's revisions: {0}")]
    Unread(String),
}

/// `picked` is a release's number, a revision label or an image.
pub(crate) fn target(snapshot: &Snapshot, picked: Option<&str>) -> Result<UndoTarget, NoUndoTarget> {
    if let Some(why) = snapshot.why_unread(&[Kind::ReplicaSet, Kind::ControllerRevision]) {
        return Err(NoUndoTarget::Unread(why.to_owned()));
    }
    let releases = ReleaseHistory::of(snapshot).releases;
    let (revision, promotion) = match picked {
        Some(picked) => (picked_revision(snapshot, &releases, picked)?, None),
        None => last_promotion(&releases).map(|release| (release.revisions.stable.clone(), Some(release)))?,
    };
    let template = snapshot.template_of(&revision);
    let digest = template.clone().map(short_name);
    let latest_try = releases.iter().find(|release| release.is_of(&revision, digest.as_deref()));
    if let Some(release) = latest_try.filter(|release| release.outcome == ReleaseOutcome::RolledBack) {
        return Err(NoUndoTarget::RolledBack(release.number));
    }
    let Some(template) = template else {
        let image = promotion.and_then(|release| release.images.first()?.from.as_ref());
        let image = image.map(|image| format!(", with image {image},")).unwrap_or_default();
        return Err(NoUndoTarget::TemplateGone(format!("revision {revision}{image}")));
    };
    let was_undone = promotion.zip(latest_try).is_some_and(|(last, earlier)| last.undoes(earlier));
    Ok(UndoTarget { revision, template, stable_before: promotion.map(|release| release.number), was_undone })
}

fn last_promotion(releases: &[ReleaseRecord]) -> Result<&ReleaseRecord, NoUndoTarget> {
    let may_be_one =
        |release: &&ReleaseRecord| matches!(release.outcome, ReleaseOutcome::Released | ReleaseOutcome::Unknown);
    let release = releases.iter().find(may_be_one).ok_or(NoUndoTarget::NoPromotion)?;
    if release.outcome == ReleaseOutcome::Unknown || release.revisions.stable.is_empty() {
        return Err(NoUndoTarget::UnknownStable(release.number));
    }
    Ok(release)
}

fn picked_revision(snapshot: &Snapshot, releases: &[ReleaseRecord], picked: &str) -> Result<String, NoUndoTarget> {
    if let Some(release) = releases.iter().find(|release| release.number.to_string() == picked) {
        return revision_of(snapshot, release);
    }
    let has_image = |revision: &str| {
        snapshot.template_of(revision).is_some_and(|template| Image::all(&template).iter().any(|it| it.to == picked))
    };
    // Of several revisions with one image, the one that was stable last is the surest.
    let was_stable = releases.iter().map(|release| release.revisions.stable.as_str());
    let mut all = was_stable.chain(snapshot.own_history().map(workload::revision));
    if let Some(revision) = all.find(|revision| !revision.is_empty() && (*revision == picked || has_image(revision))) {
        return Ok(revision.to_owned());
    }
    // The history may still name a template that is no longer stored.
    let names_it =
        |release: &&ReleaseRecord| release.is_of(picked, None) || release.images.iter().any(|it| it.to == picked);
    revision_of(snapshot, releases.iter().find(names_it).ok_or_else(|| NoUndoTarget::NotInHistory(picked.to_owned()))?)
}

/// The stored revision that has a release's template.
fn revision_of(snapshot: &Snapshot, release: &ReleaseRecord) -> Result<String, NoUndoTarget> {
    if release.outcome == ReleaseOutcome::RolledBack {
        return Err(NoUndoTarget::RolledBack(release.number));
    }
    let is_its =
        |entry: &&Value| release.is_of(workload::revision(entry), Some(&short_name(workload::template(entry))));
    let revision = snapshot.own_history().find(is_its).map(|entry| workload::revision(entry).to_owned());
    revision.ok_or_else(|| NoUndoTarget::TemplateGone(format!("release {}", release.number)))
}
