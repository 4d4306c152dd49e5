//! The releases that a workload's ReplicaSets or ControllerRevisions tell of.
//!
//! They give the order of the templates, but not what became of each. That is known only where the Rollout's status or
//! an operator's action says which revision was stable, or where the template before it came straight back.

use jiff::Timestamp;
use serde_json::Value;

use super::operator_action::OperatorAction;
use super::release_record::{ReleaseOutcome, ReleaseRecord, TimelineEntry};
use crate::api::{Image, Object, PROGRESSING, SUCCEEDED, Sides, workload};
use crate::release::Snapshot;

const REVISION: &str = "deployment.kubernetes.io/revision";
/// The earlier numbers of a ReplicaSet whose template has come back.
const EARLIER_REVISIONS: &str = "deployment.kubernetes.io/revision-history";

/// One time that the workload was given a template.
#[derive(Clone, Copy)]
struct TemplateChange<'a> {
    number: u64,
    /// The revision label; empty if the template has no ReplicaSet yet.
    revision: &'a str,
    /// The object that holds the template.
    holder: &'a Value,
    /// Not known for a template that has come back.
    at: Option<Timestamp>,
}

fn created(object: &Value) -> Option<Timestamp> {
    object["metadata"]["creationTimestamp"].text().parse().ok()
}

/// The oldest first.
fn template_changes(snapshot: &Snapshot) -> Vec<TemplateChange<'_>> {
    let mut changes = Vec::new();
    for holder in snapshot.own_history() {
        let annotated = [EARLIER_REVISIONS, REVISION].map(|key| holder.annotation(key).unwrap_or_default());
        let numbers = annotated.iter().flat_map(|list| list.split(',')).filter_map(|number| number.parse().ok());
        for (index, number) in numbers.chain(holder["revision"].as_u64()).enumerate() {
            let at = created(holder).filter(|_| index == 0);
            changes.push(TemplateChange { number, revision: workload::revision(holder), holder, at });
        }
    }
    changes.sort_by_key(|change| change.number);
    add_forgotten_numbers(&mut changes);

    // A held Deployment has no ReplicaSet of its own for the template, or has yet to give it the next number.
    let current = snapshot.template_revision().unwrap_or_default();
    if let (Some(holder), Some(last)) = (&snapshot.workload, changes.last())
        && last.revision != current
        && (snapshot.rollout.is_releasing() || !current.is_empty())
    {
        changes.push(TemplateChange { number: last.number.saturating_add(1), revision: current, holder, at: None });
    }
    changes
}

/// A ControllerRevision that comes back keeps only its new number. Its age tells where it stood before.
fn add_forgotten_numbers(changes: &mut Vec<TemplateChange>) {
    for change in changes.clone().into_iter().filter(|change| change.at.is_some()) {
        let Some(index) = changes.iter().position(|other| other.at > change.at) else { continue };
        if changes[index].number < change.number {
            changes.iter_mut().filter(|same| same.number == change.number).for_each(|same| same.at = None);
            changes.insert(index, TemplateChange { number: changes[index].number.saturating_sub(1), ..change });
        }
    }
}

/// The number that the workload's next template will get.
pub(super) fn next_number(snapshot: &Snapshot) -> u64 {
    template_changes(snapshot).last().map_or(1, |change| change.number.saturating_add(1))
}

/// The newest first.
pub(super) fn releases(snapshot: &Snapshot, actions: &[OperatorAction]) -> Vec<ReleaseRecord> {
    let changes = template_changes(snapshot);
    let (mut releases, mut stable) = (Vec::<ReleaseRecord>::new(), None);
    let mut index = 1;
    while let Some(change) = changes.get(index) {
        let (before, later) = (changes[index - 1].revision, &changes[index + 1..]);
        let known = known_stable(snapshot, actions, &changes, index)
            .or(stable)
            .or((changes[index - 1].number == 1).then_some(before));
        let returns = later.first().is_some_and(|next| next.revision == known.unwrap_or(before));
        let next_stable = known_stable(snapshot, actions, &changes, index + 1);
        let outcome = match next_stable {
            _ if later.is_empty() => latest_outcome(snapshot, change),
            Some(next) if next == change.revision => ReleaseOutcome::Released,
            _ if returns => ReleaseOutcome::RolledBack,
            Some(_) => ReleaseOutcome::Superseded,
            None if later.get(1).is_some_and(|it| it.revision == change.revision) => ReleaseOutcome::Released,
            None => ReleaseOutcome::Unknown,
        };
        let known = known.or((outcome == ReleaseOutcome::RolledBack).then_some(before));
        releases.insert(0, release(snapshot, change, known, before, outcome));
        stable = match outcome {
            ReleaseOutcome::Released => Some(change.revision),
            ReleaseOutcome::RolledBack | ReleaseOutcome::Superseded => known,
            _ => None,
        };
        // The stable template's return is no release of its own.
        index += if outcome == ReleaseOutcome::RolledBack { 2 } else { 1 };
    }
    add_times_of_latest(snapshot, &mut releases);
    add_actions(&mut releases, actions);
    releases
}

/// The revision that was stable when `changes[index]` came, if the status or an operator's action tells.
fn known_stable<'a>(
    snapshot: &'a Snapshot,
    actions: &'a [OperatorAction],
    changes: &[TemplateChange<'a>],
    index: usize,
) -> Option<&'a str> {
    let (rollout, change) = (&snapshot.rollout, changes.get(index)?);
    let was_rolled_back = !rollout.is_releasing() && rollout.status.succeeded() == Some(false);
    let has_run = rollout.is_releasing() || rollout.status.succeeded().is_some();
    let is_latest = has_run && index + 1 + usize::from(was_rolled_back) == changes.len();
    let in_status = rollout.status.sub_status().filter(|_| is_latest).map(|sub| sub.stable_revision.as_str());
    let in_actions = actions.iter().rev().filter(|action| action.position.release == change.number);
    let mut named = in_status.into_iter().chain(in_actions.map(|action| action.position.stable_revision.as_str()));
    named.find(|stable| !stable.is_empty() && *stable != change.revision)
}

fn latest_outcome(snapshot: &Snapshot, change: &TemplateChange) -> ReleaseOutcome {
    if snapshot.rollout.is_releasing() {
        return ReleaseOutcome::InProgress;
    }
    // The workload has this template, and nothing holds it.
    if snapshot.template_revision() == Some(change.revision) {
        ReleaseOutcome::Released
    } else {
        ReleaseOutcome::Unknown
    }
}

fn release(
    snapshot: &Snapshot,
    change: &TemplateChange,
    stable: Option<&str>,
    before: &str,
    outcome: ReleaseOutcome,
) -> ReleaseRecord {
    let old = snapshot.template_of(stable.unwrap_or(before)).unwrap_or_default();
    ReleaseRecord {
        number: change.number,
        outcome,
        revisions: Sides { stable: stable.unwrap_or_default().to_owned(), canary: change.revision.to_owned() },
        images: Image::changed(&old, &workload::template(change.holder)),
        started_at: change.at,
        ..ReleaseRecord::default()
    }
}

fn add_times_of_latest(snapshot: &Snapshot, releases: &mut [ReleaseRecord]) {
    let (rollout, Some(latest)) = (&snapshot.rollout, releases.first_mut()) else { return };
    let changed_at = |r#type| rollout.status.condition(r#type)?.last_transition_time;
    if rollout.is_releasing() {
        // While its rollback runs, the stable template is back already.
        (latest.outcome, latest.started_at) =
            (ReleaseOutcome::InProgress, latest.started_at.or(changed_at(PROGRESSING)));
    } else if rollout.status.succeeded().map(ReleaseOutcome::of_succeeded) == Some(latest.outcome) {
        latest.ended_at = changed_at(SUCCEEDED).filter(|end| Some(*end) >= latest.started_at);
    }
}

fn add_actions(releases: &mut [ReleaseRecord], actions: &[OperatorAction]) {
    for release in releases {
        let own = actions.iter().filter(|action| action.belongs_to(release));
        release.timeline = own.map(|action| action.entry.clone()).collect::<Vec<TimelineEntry>>();
        release.started_at = release.started_at.into_iter().chain(release.timeline.first().map(|it| it.at)).min();
    }
}
