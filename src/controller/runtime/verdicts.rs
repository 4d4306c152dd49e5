//! Measures the releases whose verdict the controller acts on, and wakes it when a grade changes.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::channel::mpsc::UnboundedSender;
use jiff::Timestamp;
use kube::Client;
use kube::runtime::reflector::ObjectRef;
use tokio::sync::watch;
use tokio::time::Instant;

use super::watches::Watched;
use crate::analysis::traffic::Traffic;
use crate::analysis::verdict::Verdict;
use crate::api::rollout::TrafficRouting;
use crate::controller::reconcile::analysis::is_analysed;
use crate::release::snapshot::Snapshot;
use crate::telemetry::{MetricsConfig, TrafficFeed};

/// It bounds the load on the API server.
const MOST_RELEASES: usize = 32;
/// A release is reconciled at least every 40 seconds, so one that is not has been deleted.
const ABANDONED_AFTER: Duration = Duration::from_mins(1);
/// How long the counters must stand still to be "no traffic".
const WINDOW: Duration = Duration::from_mins(1);

pub(crate) struct Measuring {
    client: Client,
    metrics: MetricsConfig,
    wake: UnboundedSender<ObjectRef<Watched>>,
    releases: Mutex<HashMap<ObjectRef<Watched>, Measured>>,
}

struct Measured {
    subject: Subject,
    feed: TrafficFeed,
    latest: watch::Receiver<Traffic>,
    asked: Instant,
}

/// What a verdict is about. Another subject gets another feed, so that no verdict can outlive its own.
#[derive(PartialEq)]
struct Subject {
    revisions: Option<[String; 3]>,
    routed_at: Option<Timestamp>,
    /// It holds the limits.
    routing: Option<TrafficRouting>,
}

impl Subject {
    fn of(snapshot: &Snapshot) -> Subject {
        let status = &snapshot.rollout.status;
        let revisions =
            status.sub_status().map(|sub| [&sub.stable_revision, &sub.canary_revision, &sub.pod_template_hash]);
        Subject {
            revisions: revisions.map(|revisions| revisions.map(String::clone)),
            routed_at: status.rollscope.as_ref().and_then(|memory| memory.routed_at),
            routing: snapshot.rollout.traffic_routing().cloned(),
        }
    }
}

impl Measuring {
    pub(crate) fn new(client: Client, metrics: MetricsConfig, wake: UnboundedSender<ObjectRef<Watched>>) -> Measuring {
        Measuring { client, metrics, wake, releases: Mutex::default() }
    }

    /// Starts, updates or stops measuring, as the snapshot calls for, and gives the verdict on it. Never waits.
    pub(crate) fn verdict(&self, rollout: &Watched, snapshot: &Snapshot) -> Option<Verdict> {
        let (key, subject) = (ObjectRef::from_obj(rollout), Subject::of(snapshot));
        let mut releases = self.releases();
        let measured = releases.remove(&key).filter(|measured| measured.subject == subject);
        if !is_analysed(snapshot) {
            return None;
        }
        if releases.len() >= MOST_RELEASES {
            return Some(Verdict::no_data(format!("{MOST_RELEASES} other releases are being measured")));
        }
        let measured = measured.unwrap_or_else(|| self.start(key.clone(), subject, snapshot));
        measured.feed.follow(snapshot);
        let verdict = measured.latest.borrow().verdict_at(Timestamp::now());
        releases.insert(key, Measured { asked: Instant::now(), ..measured });
        verdict
    }

    fn start(&self, key: ObjectRef<Watched>, subject: Subject, snapshot: &Snapshot) -> Measured {
        let ((sender, latest), wake) = (watch::channel(Traffic::default()), self.wake.clone());
        let grade = |traffic: &Traffic| traffic.verdict.as_ref().map(|verdict| verdict.grade);
        let publish = move |traffic: Traffic| {
            if grade(&traffic) != grade(&sender.send_replace(traffic)) {
                // It fails only when the controller has stopped.
                let _ = wake.unbounded_send(key.clone());
            }
        };
        let feed = TrafficFeed::start(self.client.clone(), self.metrics.clone(), snapshot, WINDOW, publish);
        Measured { subject, feed, latest, asked: Instant::now() }
    }

    /// Stops measuring Rollouts that are gone. Never returns.
    pub(crate) async fn sweep(&self) {
        loop {
            tokio::time::sleep(ABANDONED_AFTER).await;
            self.releases().retain(|_, measured| measured.asked.elapsed() < ABANDONED_AFTER);
        }
    }

    fn releases(&self) -> MutexGuard<'_, HashMap<ObjectRef<Watched>, Measured>> {
        self.releases.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
