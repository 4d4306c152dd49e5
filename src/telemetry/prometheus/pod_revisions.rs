//! Which revision a pod in Prometheus's series belongs to, even after the pod is gone.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::deltas::CounterDelta;
use super::queries::MAX_RANGE;
use crate::telemetry::measured_release::RunningPod;

/// By the pod's name.
#[derive(Clone, Default)]
pub(super) struct PodRevisions(HashMap<String, PodNameHistory>);

/// A StatefulSet uses a name again for a pod of another revision.
#[derive(Clone, Default)]
struct PodNameHistory {
    /// By the time at which each pod was created.
    revisions: BTreeMap<Timestamp, String>,
    last_seen: Timestamp,
}

impl PodRevisions {
    pub(super) fn update(&mut self, pods: &[RunningPod], now: Timestamp) {
        self.0.retain(|_, history| now.duration_since(history.last_seen) < MAX_RANGE);
        for pod in pods {
            let history = self.0.entry(pod.name.clone()).or_default();
            history.revisions.insert(pod.created.unwrap_or_default(), pod.revision.clone());
            history.last_seen = now;
        }
    }

    /// Empty if the revision is not known. `None` for a delta from one pod's counters to its successor's.
    pub(super) fn revision_of<'a>(&'a self, delta: &'a CounterDelta) -> Option<&'a str> {
        if let Some(revision) = &delta.revision {
            return Some(revision);
        }
        let Some(history) = self.0.get(&delta.pod) else {
            // A Deployment's pod is named WORKLOAD-REVISION-SUFFIX.
            return Some(delta.pod.rsplit('-').nth(1).unwrap_or_default());
        };
        match history.revisions.range(..=delta.to).next_back() {
            Some((created, _)) if *created > delta.from => None,
            Some((_, revision)) => Some(revision),
            None => Some(""),
        }
    }
}
