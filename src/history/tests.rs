use jiff::Timestamp;
use serde_json::{Value, json};

use super::undo::{self, NoUndoTarget};
use super::*;
use crate::api::{Image, Object, Rollout, Sides, keys, short_name, workload};
use crate::release::tests::fixture;
use crate::release::{Snapshot, sources};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// An idle Deployment under stock Kruise, which was given a template for each letter in turn.
/// `last` is how Kruise's last release ended, and what was stable in it.
fn under_stock(templates: &str, last: Option<(bool, &str)>) -> Snapshot {
    let spec =
        |name: char| json!({"template": {"spec": {"containers": [{"name": "app", "image": format!("web:{name}")}]}}});
    let mut history: Vec<Value> = Vec::new();
    for (name, number) in templates.chars().zip(1..) {
        let Some(set) = history.iter_mut().find(|set| set["spec"] == spec(name)) else {
            let metadata = json!({
                "labels": {"pod-template-hash": name}, "ownerReferences": [{"uid": "w"}], "creationTimestamp": at(number),
                "annotations": {"deployment.kubernetes.io/revision": number.to_string()},
            });
            history.push(json!({"metadata": metadata, "spec": spec(name)}));
            continue;
        };
        let numbers =
            ["revision-history", "revision"].map(|key| set.annotation(&format!("deployment.kubernetes.io/{key}")));
        let earlier = numbers.into_iter().flatten().collect::<Vec<_>>().join(",");
        set.annotate("deployment.kubernetes.io/revision-history", Some(&earlier));
        set.annotate("deployment.kubernetes.io/revision", Some(&number.to_string()));
    }
    let conditions = last.map(|(ok, _)| [json!({"type": "Succeeded", "status": if ok { "True" } else { "False" }})]);
    let sub = json!({"stableRevision": last.map_or("", |(_, stable)| stable)});
    let workload = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"uid": "w"}, "spec": spec(templates.chars().last().unwrap()),
    });
    let status = json!({"phase": "Healthy", "conditions": conditions, "canaryStatus": sub});
    Snapshot { workload: Some(workload), history, ..fixture::snapshot(json!({"status": status})) }
}

fn outcomes(snapshot: &Snapshot) -> String {
    let releases = ReleaseHistory::of(snapshot).releases;
    releases.iter().rev().map(|it| format!("{} {}", it.revisions.canary, it.outcome)).collect::<Vec<_>>().join(", ")
}

fn undone_to(snapshot: &Snapshot, picked: Option<&str>) -> Result<String, NoUndoTarget> {
    undo::target(snapshot, picked).map(|target| target.revision)
}

#[test]
fn replica_sets_tell_what_they_can_and_an_undo_never_guesses() {
    use NoUndoTarget::{NoPromotion, UnknownStable};
    for (templates, last, told, undo) in [
        ("a", None, "", Err(NoPromotion)),
        ("ab", Some((true, "a")), "b released", Ok("a")),
        ("aba", Some((false, "a")), "b rolled back", Err(NoPromotion)),
        ("abac", Some((true, "a")), "b rolled back, c released", Ok("a")),
        ("abc", Some((true, "a")), "b superseded, c released", Ok("a")),
        ("abc", Some((true, "b")), "b released, c released", Ok("b")),
        ("aba", Some((true, "b")), "b released, a released", Ok("b")),
        ("abcb", Some((false, "b")), "b released, c rolled back", Ok("a")),
        ("abcdc", Some((false, "c")), "b outcome unknown, c released, d rolled back", Err(UnknownStable(3))),
        ("abaca", Some((true, "c")), "b rolled back, c released, a released", Ok("c")),
        ("abc", None, "b outcome unknown, c released", Err(UnknownStable(3))),
    ] {
        let snapshot = under_stock(templates, last);
        assert_eq!(
            (outcomes(&snapshot).as_str(), undone_to(&snapshot, None)),
            (told, undo.map(String::from)),
            "{templates}"
        );
    }
}

#[test]
fn the_oldest_replica_set_that_is_left_is_not_taken_for_stable() {
    let mut snapshot = under_stock("abcdc", Some((false, "c")));
    snapshot.history.remove(0);
    assert_eq!(undone_to(&snapshot, None), Err(NoUndoTarget::UnknownStable(3)));
}

#[test]
fn a_controller_revision_that_came_back_is_placed_by_its_age() {
    let mut snapshot = under_stock("abac", Some((true, "a")));
    snapshot.history[0].annotate("deployment.kubernetes.io/revision-history", None);
    assert_eq!(outcomes(&snapshot), "b rolled back, c released");
}

#[test]
fn a_picked_template_is_found_by_number_revision_or_image_unless_it_was_rolled_back() {
    let snapshot = under_stock("abacd", Some((true, "c")));
    for picked in ["4", "c", "web:c"] {
        assert_eq!(undone_to(&snapshot, Some(picked)).as_deref(), Ok("c"));
    }
    for picked in ["2", "b", "web:b"] {
        assert_eq!(undone_to(&snapshot, Some(picked)), Err(NoUndoTarget::RolledBack(2)));
    }
    assert_eq!(undone_to(&snapshot, Some("")), Err(NoUndoTarget::NotInHistory(String::new())));
}

/// The pods of an extra Deployment have labels of their own, and their ReplicaSet goes with a rollback.
#[test]
fn a_recorded_template_is_known_under_another_label_and_without_its_replica_set() {
    let with_record = |templates: &str, releases: &[(char, char, ReleaseOutcome)]| {
        let (mut snapshot, mut record) = (under_stock(templates, None), RecordedReleases::default());
        for (from, to, outcome) in releases {
            let template = workload::template(&under_stock(&to.to_string(), None).workload.unwrap());
            let image = Image { container: "app".into(), from: Some(format!("web:{from}")), to: format!("web:{to}") };
            let revisions = Sides { stable: from.to_string(), canary: format!("extra-{to}") };
            let release =
                ReleaseRecord { template: short_name(template), images: vec![image], revisions, ..Default::default() };
            record.begin(release, at(0));
            record.end(*outcome, at(0));
        }
        record.write(&mut snapshot.stored);
        Snapshot { rollout: sources::rollout(&snapshot.stored).unwrap(), ..snapshot }
    };
    use ReleaseOutcome::{Released, RolledBack};
    let snapshot = with_record("ab", &[('a', 'b', Released), ('b', 'c', RolledBack), ('b', 'a', RolledBack)]);
    assert_eq!(undone_to(&snapshot, None), Err(NoUndoTarget::RolledBack(3)));
    assert_eq!(undone_to(&snapshot, Some("web:c")), Err(NoUndoTarget::RolledBack(2)));
    assert!(undo::target(&with_record("aba", &[('a', 'b', Released), ('b', 'a', Released)]), None).unwrap().was_undone);
    assert!(
        !undo::target(&with_record("abc", &[('a', 'b', Released), ('b', 'c', Released)]), None).unwrap().was_undone
    );
}

fn entry(action: EntryKind, step: i64) -> TimelineEntry {
    TimelineEntry { action, step: Some(step), ..TimelineEntry::default() }
}

fn with_action(rollout: &mut Rollout, by: &str, entry: TimelineEntry, release: u64, entries: usize) {
    let position =
        TimelinePosition { uid: "r1".into(), release, entries: Some(entries), ..TimelinePosition::default() };
    let at = at(OperatorAction::all(rollout).len() as i64 + 1);
    let action =
        OperatorAction { entry: TimelineEntry { at, by: by.into(), ..entry }, position, template: String::new() };
    rollout.metadata.annotations.insert(keys::ACTIONS.into(), action.annotation(rollout));
}

#[test]
fn a_name_goes_to_the_entry_of_its_own_write_whichever_is_stored_first() {
    let (mut record, mut rollout) = (RecordedReleases::default(), Rollout::default());
    let names = |record: &mut RecordedReleases, rollout: &Rollout| {
        record.add_operator_actions(rollout, "r1");
        record.under_way().unwrap().timeline.iter().map(|entry| entry.by.clone()).collect::<Vec<_>>()
    };
    record.begin(ReleaseRecord::default(), at(0));
    // With kubectl, before a jump back.
    record.add(entry(EntryKind::Approve, 1));
    with_action(&mut rollout, "overwritten", entry(EntryKind::Approve, 1), 1, 2);
    with_action(&mut rollout, "anna", entry(EntryKind::Approve, 1), 1, 2);
    with_action(&mut rollout, "of another release", entry(EntryKind::Rollback, 2), 7, 1);
    assert_eq!(names(&mut record, &rollout), ["", ""]);

    record.add(entry(EntryKind::Approve, 1));
    record.add(entry(EntryKind::Approve, 1));
    record.add(entry(EntryKind::Rollback, 2));
    with_action(&mut rollout, "ben", entry(EntryKind::SetParam, 2), 1, 5);
    for _ in 0..2 {
        assert_eq!(names(&mut record, &rollout), ["", "", "anna", "", "", "ben"]);
    }
}

#[test]
fn the_record_is_bounded_and_keeps_the_last_promotion() {
    for (entries, reason, most) in [(3, 0, 10), (100, 0, 7), (100, 500, 2)] {
        let mut object = json!({});
        for number in 1..=14 {
            let mut record = RecordedReleases::read(&object);
            record.begin(ReleaseRecord::default(), at(number));
            (0..entries)
                .for_each(|_| record.add(TimelineEntry { reason: "x".repeat(reason), ..entry(EntryKind::Cut, 1) }));
            record.end(ReleaseOutcome::of_succeeded(number <= 2), at(number));
            record.write(&mut object);
        }
        let kept = RecordedReleases::read(&object).0;
        assert_eq!((kept.len(), kept[0].number, kept[kept.len() - 1].number), (most, 14, 2));
        assert_eq!(
            (kept[0].timeline[0].action, kept[0].timeline.len() + kept[0].omitted),
            (EntryKind::Start, entries + 1)
        );
        assert!(kept[0].timeline.len() <= 40);
    }
}

#[test]
fn what_clusters_have_stored_reads_back_whole() {
    let time = "2026-03-01T03:12:45Z";
    let counts = json!({"requests": 100.0, "errors": 6.0, "cancelled": 0.0, "clientErrors": 0.0});
    let verdict = json!({
        "verdict": "failing", "reason": "r", "step": 1, "measuredAt": time, "counts": {"stable": counts, "canary": counts},
    });
    let jump = json!({
        "at": time, "action": "jump", "step": 1, "toStep": 3, "detail": "d", "by": "anna", "reason": "r", "requestedAt": time,
    });
    let stored = json!({"status": {"rollscope": {"history": [{
        "number": 4, "outcome": "rolled-back", "revisions": {"stable": "a", "canary": "b"}, "template": "t",
        "images": [{"container": "app", "from": "web:1", "to": "web:2"}], "startedAt": time, "endedAt": time,
        "verdict": verdict, "timeline": [jump], "omitted": 2,
    }]}}});
    let mut written = json!({});
    RecordedReleases::read(&stored).write(&mut written);
    assert_eq!(written, stored);

    let action = json!({
        "at": time, "action": "start", "by": "anna", "uid": "u", "release": 5, "entries": 0, "stableRevision": "a", "template": "t",
    });
    assert_eq!(json!(serde_json::from_value::<OperatorAction>(action.clone()).unwrap()), action);
}
