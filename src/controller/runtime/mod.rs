//! The loop around [`decide`]: observe, decide, write, and again until there is nothing to do.
//!
//! Every observation is read from the API server, never from a cache, because a decision is safe only if it sees all
//! our earlier writes. Watches merely say when to look.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use kube::runtime::controller::Action;
use kube::{Client, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tracing::{debug, info, warn};

use self::verdicts::Measuring;
use self::watches::Watched;
use super::decision::{Decision, RolloutEvent};
use super::reconcile::decide::decide;
use crate::api::object::Object;
use crate::api::rollout::Rollout;
use crate::api::status::{Progress, StepState};
use crate::api::write::Write;
use crate::backoff::Backoff;
use crate::cluster::{self, Cluster, ClusterError};
use crate::release::snapshot::Snapshot;
use crate::telemetry::MetricsConfig;
use crate::text;

/// Rollouts reconciled at once, which bounds memory and the load on the API server. The two sorts wait apart: after a
/// restart every idle Rollout is looked at, and a cut must not queue behind thousands of those.
const RELEASING_AT_ONCE: usize = 16;
const IDLE_AT_ONCE: usize = 4;
/// After waiting this long for its turn, a Rollout goes back to the scheduler, which merges what woke it meanwhile.
const LONGEST_QUEUE: Duration = Duration::from_secs(1);
/// Writes for one Rollout before others get their turn.
const MOST_WRITES: usize = 32;
/// Pods are not watched, and not every change of one shows in its owner's status.
const RELEASE_RESYNC: Duration = Duration::from_secs(10);
/// For a step that has been reached. At random, or releases that began together would always be read together.
const RESTING_RESYNC_MILLIS: Range<u64> = 20_000..40_000;
/// How long after it was read a snapshot may serve for another decision.
const FRESH: Duration = Duration::from_millis(200);
const RETRY: Backoff = Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(10) };
/// Writing the status wakes the Rollout, so a refusal whose words differ each time would otherwise spin.
const BETWEEN_EXPLANATIONS: Duration = Duration::from_secs(30);

struct Context {
    cluster: Cluster,
    measuring: Measuring,
    releasing: Semaphore,
    idle: Semaphore,
    /// By the Rollout's uid, until it is reconciled without an error.
    failures: Mutex<HashMap<String, Failures>>,
}

#[derive(Default)]
struct Failures {
    count: u32,
    /// The refusal that an Event has told of.
    told: Option<ClusterError>,
    /// When a refusal was last put into the status.
    explained: Option<Instant>,
}

/// Reconciles the Rollouts of every namespace until it is dropped, which is safe at any moment.
pub(crate) async fn run(client: Client, metrics: MetricsConfig) {
    let (wake, regraded) = futures::channel::mpsc::unbounded();
    let measuring = Measuring::new(client.clone(), metrics, wake);
    let context = Arc::new(Context {
        cluster: Cluster::new(client.clone(), ""),
        measuring,
        releasing: Semaphore::new(RELEASING_AT_ONCE),
        idle: Semaphore::new(IDLE_AT_ONCE),
        failures: Mutex::default(),
    });
    let reconciling = watches::controller(&client)
        .reconcile_on(regraded)
        .run(reconcile, retry, Arc::clone(&context))
        .for_each(|_| async {});
    tokio::select! {
        () = reconciling => {}
        () = context.measuring.sweep() => {}
    }
}

async fn reconcile(rollout: Arc<Watched>, context: Arc<Context>) -> Result<Action, ClusterError> {
    let turns = if rollout.is_releasing { &context.releasing } else { &context.idle };
    let Ok(_turn) = timeout(LONGEST_QUEUE, turns.acquire()).await else { return Ok(Action::requeue(Duration::ZERO)) };
    // Boxed, so that those that wait are small.
    let action = Box::pin(settle(&rollout, &context)).await?;
    context.failures().remove(&rollout.uid().unwrap_or_default());
    Ok(action)
}

async fn settle(rollout: &Watched, context: &Context) -> Result<Action, ClusterError> {
    let cluster = &context.cluster;
    let (namespace, name) = (rollout.namespace().unwrap_or_default(), rollout.name_any());
    let mut kept: Option<(Instant, Snapshot)> = None;
    for _ in 0..MOST_WRITES {
        let (read_at, mut snapshot) = match kept.take().filter(|(read_at, _)| read_at.elapsed() < FRESH) {
            Some(kept) => kept,
            None => match (Instant::now(), cluster.snapshot(&namespace, &name).await) {
                (_, Err(ClusterError::NotFound(_))) => return Ok(Action::await_change()),
                (read_at, snapshot) => (read_at, snapshot?),
            },
        };
        snapshot.verdict = context.measuring.verdict(rollout, &snapshot);
        let (write, event) = match decide(&snapshot, Timestamp::now()) {
            Decision::Write(write, event) => (write, event),
            Decision::Wait(alarm) => {
                let soonest = alarm.into_iter().chain(resync(&snapshot.rollout)).min();
                return Ok(soonest.map_or_else(Action::await_change, Action::requeue));
            }
        };
        match send(cluster, rollout, &write).await {
            Ok(stored) => {
                event.into_iter().for_each(|event| record(cluster, rollout, &event));
                kept = carried_on(snapshot, &write, stored).map(|snapshot| (read_at, snapshot));
            }
            // Someone else was quicker, so the decision is out of date.
            Err(ClusterError::Conflict(reason)) => debug!(namespace, rollout = name, "{}", text::line(&reason)),
            Err(ClusterError::NotFound(reason)) if !matches!(write, Write::Create(_)) => {
                debug!(namespace, rollout = name, "{}", text::line(&reason))
            }
            Err(error @ (ClusterError::Unreachable(_) | ClusterError::Unreadable(_))) => return Err(error),
            Err(refusal) => {
                explain(context, rollout, snapshot.stored, &refusal).await;
                return Err(refusal);
            }
        }
    }
    Ok(Action::requeue(RETRY.first))
}

/// When to look again though nothing that is watched has changed.
fn resync(rollout: &Rollout) -> Option<Duration> {
    let is_resting = rollout.status.progress() == Some(Progress::InRolling)
        && rollout.status.sub_status().is_some_and(|sub| sub.current_step_state == StepState::StepPaused);
    let resting = Duration::from_millis(fastrand::u64(RESTING_RESYNC_MILLIS));
    rollout.is_releasing().then_some(if is_resting { resting } else { RELEASE_RESYNC })
}

/// The snapshot after a write, if nothing needs reading again.
///
/// An approval takes two status writes before a pod moves. They change no other object, and the reply holds the new
/// Rollout. A release's start and end are always read afresh, since there the webhook acts on the status too.
fn carried_on(snapshot: Snapshot, write: &Write, stored: Value) -> Option<Snapshot> {
    let is_rolling = |snapshot: &Snapshot| snapshot.rollout.status.progress() == Some(Progress::InRolling);
    let is_within_steps = matches!(write, Write::Status(_)) && is_rolling(&snapshot);
    is_within_steps.then(|| cluster::with_rollout(snapshot, stored))?.filter(is_rolling)
}

/// Puts a refusal into `status.message`. It stays there, since `decide` reports only when it has nothing to write.
async fn explain(context: &Context, rollout: &Watched, mut stored: Value, refusal: &ClusterError) {
    let (uid, message) = (rollout.uid().unwrap_or_default(), refusal.to_string());
    let last = context.failures().get(&uid).and_then(|failures| failures.explained);
    if stored["status"]["message"] == message || last.is_some_and(|last| last.elapsed() < BETWEEN_EXPLANATIONS) {
        return;
    }
    stored.set(&["status", "message"], message);
    if stored["status"]["rollscope"].is_object() {
        stored.set(&["status", "rollscope", "stuck"], true);
    }
    // If this fails, the next attempt comes here again.
    if send(&context.cluster, rollout, &Write::Status(stored)).await.is_ok() {
        context.failures().entry(uid).or_default().explained = Some(Instant::now());
    }
}

/// Gives the object as it was stored, or `null` for a deletion.
async fn send(cluster: &Cluster, rollout: &Watched, write: &Write) -> Result<Value, ClusterError> {
    let (verb, object, reply) = match write {
        Write::Create(object) => ("create", object, cluster.create(object).await),
        Write::Replace(object) => ("update", object, cluster.replace(object).await),
        Write::Status(object) => ("update the status of", object, cluster.replace_status(object).await),
        Write::Delete(object) => ("delete", object, cluster.delete(object).await.map(|()| Value::Null)),
    };
    let what = format!("{verb} {} {}", object["kind"].text(), object.name());
    debug!(namespace = rollout.namespace(), rollout = rollout.name_any(), accepted = reply.is_ok(), "{what}");
    reply.map_err(|error| match error {
        ClusterError::Refused(reason) | ClusterError::Forbidden(reason) => {
            ClusterError::Refused(format!("cannot {what}: {reason}"))
        }
        other => other,
    })
}

fn retry(rollout: Arc<Watched>, error: &ClusterError, context: Arc<Context>) -> Action {
    let mut failures = context.failures();
    let failures = failures.entry(rollout.uid().unwrap_or_default()).or_default();
    if matches!(error, ClusterError::Unreachable(_) | ClusterError::Unreadable(_)) {
        warn!(namespace = rollout.namespace(), rollout = rollout.name_any(), "{}", text::line(&error.to_string()));
    } else if failures.told.as_ref() != Some(error) {
        failures.told = Some(error.clone());
        let event = RolloutEvent { warning: true, reason: "WriteRefused", message: error.to_string() };
        record(&context.cluster, &rollout, &event);
    }
    let delay = RETRY.delay(failures.count);
    failures.count = failures.count.saturating_add(1);
    Action::requeue(delay)
}

/// Logs an Event and stores it in the background: the next write may be the one that takes traffic off a dead canary.
fn record(cluster: &Cluster, rollout: &Watched, event: &RolloutEvent) {
    let (namespace, name) = (rollout.namespace(), rollout.name_any());
    match event.warning {
        true => warn!(namespace, rollout = name, reason = event.reason, "{}", text::line(&event.message)),
        false => info!(namespace, rollout = name, reason = event.reason, "{}", text::line(&event.message)),
    }
    let involved = json!(kube::Resource::object_ref(rollout, &()));
    let object = cluster::event_object(&involved, event.warning, event.reason, &event.message, Timestamp::now());
    let cluster = cluster.clone();
    tokio::spawn(async move {
        if let Err(error) = cluster.create(&object).await {
            warn!(namespace, rollout = name, "cannot record an Event: {}", text::line(&error.to_string()));
        }
    });
}

impl Context {
    fn failures(&self) -> MutexGuard<'_, HashMap<String, Failures>> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) mod leader;
pub(crate) mod preflight;
#[cfg(test)]
mod tests;
pub(crate) mod verdicts;
pub(crate) mod watches;
