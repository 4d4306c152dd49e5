//! Kubernetes Events, and which of them are about a release.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use crate::api::{Kind, Object};
use crate::release::Snapshot;

/// In characters. It is the limit of `events.k8s.io`, which the older API does not enforce.
const LONGEST_MESSAGE: usize = 1024;

/// Ordered by time.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TimelineEvent {
    /// When it last happened.
    pub(crate) at: Timestamp,
    /// Times hold whole seconds, but an Event's name ends in the nanosecond at which it was made.
    serial: u64,
    /// Of the object that it is about.
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) warning: bool,
    pub(crate) reason: String,
    pub(crate) message: String,
    pub(crate) count: u64,
}

impl TimelineEvent {
    /// Older writers fill `lastTimestamp` and `count`, newer ones `eventTime` and `series`.
    pub(crate) fn of(event: &Value) -> TimelineEvent {
        let (series, about) = (&event["series"], &event["involvedObject"]);
        let times = [&series["lastObservedTime"], &event["lastTimestamp"], &event["eventTime"]];
        let mut times = times.into_iter().chain([&event["metadata"]["creationTimestamp"]]);
        let serial = event.name().rsplit('.').next().and_then(|hex| u64::from_str_radix(hex, 16).ok());
        TimelineEvent {
            at: times.find_map(|time| time.text().parse().ok()).unwrap_or_default(),
            serial: serial.unwrap_or_default(),
            kind: about["kind"].text().to_owned(),
            name: about["name"].text().to_owned(),
            warning: event["type"] == "Warning",
            reason: event["reason"].text().to_owned(),
            message: event["message"].text().trim_end().chars().take(LONGEST_MESSAGE).collect(),
            count: series["count"].as_u64().or(event["count"].as_u64()).unwrap_or(1),
        }
    }
}

/// The objects whose Events make a release's timeline. It stays the same while pods come and go.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct EventFilter {
    /// By kind and name.
    objects: BTreeSet<(String, String)>,
    /// Pods are known by the start of their names, since those that are gone often have the most to tell.
    pod_prefixes: BTreeSet<String>,
}

/// Kubernetes cuts the start of a generated name to this length, and adds five characters.
const LONGEST_PREFIX: usize = 58;

impl EventFilter {
    pub(crate) fn of(snapshot: &Snapshot) -> EventFilter {
        let (name, workload) = (&snapshot.rollout.metadata.name, &snapshot.rollout.spec.workload_ref);
        let named = [("Rollout", name.as_str()), ("BatchRelease", name), (&workload.kind, &workload.name)];
        let found = snapshot.canary_workloads.iter().chain(&snapshot.history).map(|it| (it["kind"].text(), it.name()));
        let sets = snapshot.history.iter().filter(|it| it.kind() == Some(Kind::ReplicaSet)).map(Value::name);
        let owners = sets.chain((workload.kind != "Deployment").then_some(workload.name.as_str()));
        EventFilter {
            objects: named.into_iter().chain(found).map(|(kind, name)| (kind.into(), name.into())).collect(),
            pod_prefixes: owners.map(|owner| format!("{owner}-").chars().take(LONGEST_PREFIX).collect()).collect(),
        }
    }

    pub(crate) fn of_rollout(name: &str) -> EventFilter {
        EventFilter { objects: [(Kind::Rollout.to_string(), name.to_owned())].into(), ..EventFilter::default() }
    }

    pub(crate) fn holds(&self, TimelineEvent { kind, name, .. }: &TimelineEvent) -> bool {
        if kind != "Pod" {
            return self.objects.contains(&(kind.clone(), name.clone()));
        }
        self.pod_prefixes.iter().any(|prefix| name.strip_prefix(prefix).is_some_and(|rest| !rest.contains('-')))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_formats_give_the_last_time_and_the_count() {
        let (first, last) = ("2026-01-01T10:00:00Z", "2026-01-01T10:05:00.000000Z");
        for (event, count) in [
            (json!({"firstTimestamp": first, "lastTimestamp": last, "count": 7, "eventTime": null}), 7),
            (json!({"lastTimestamp": null, "eventTime": first, "series": {"count": 3, "lastObservedTime": last}}), 3),
            (json!({"lastTimestamp": null, "eventTime": last}), 1),
            (json!({"metadata": {"creationTimestamp": last}}), 1),
        ] {
            let read = TimelineEvent::of(&event);
            assert_eq!((read.at, read.count), (last.parse().unwrap(), count), "{event}");
        }
    }

    #[test]
    fn a_pod_that_is_gone_belongs_but_a_neighbours_does_not() {
        let mut snapshot = Snapshot::default();
        (snapshot.rollout.spec.workload_ref.kind, snapshot.rollout.spec.workload_ref.name) =
            ("StatefulSet".into(), "web".into());
        let holds = |kind: &str, name: &str| {
            EventFilter::of(&snapshot).holds(&TimelineEvent {
                kind: kind.into(),
                name: name.into(),
                ..TimelineEvent::default()
            })
        };
        assert!(holds("Pod", "web-12") && holds("StatefulSet", "web"));
        assert!(!holds("Pod", "web-admin-0") && !holds("Pod", "website-0") && !holds("Service", "web"));
    }
}
