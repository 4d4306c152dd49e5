//! Which source is read: once for `get`, or again and again for the console and the controller.

use std::convert::Infallible;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kube::Client;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::polling::{self, Rounds};
use super::prometheus::{PrometheusServer, Reader, missing};
use super::scope::Scope;
use crate::analysis::traffic::{MetricsSource, Traffic};
use crate::release::snapshot::Snapshot;

/// How long `get` waits for a Prometheus that was named, and for one to be found.
const NAMED_PATIENCE: Duration = Duration::from_secs(5);
const FINDING_PATIENCE: Duration = Duration::from_millis(2400);
const PODS_PATIENCE: Duration = Duration::from_secs(1);
/// A search leaves refusals in the audit log.
const BETWEEN_SEARCHES: Duration = Duration::from_mins(5);
const SHORTEST_PERIOD: Duration = Duration::from_secs(2);
const LONGEST_PERIOD: Duration = Duration::from_secs(15);
/// Failed looks in a row, after which a Prometheus that was found is given up.
const MOST_FAILURES: u32 = 3;

/// Where figures are to come from.
#[derive(Clone)]
pub(crate) enum MetricsConfig {
    /// A Prometheus in a usual place if it has the workload's series, and the sidecars until then.
    Find,
    Sidecars,
    /// This one and nothing else.
    Prometheus(Box<PrometheusServer>),
}

/// Measures one release in a task of its own until it is dropped.
pub(crate) struct TrafficFeed {
    scope: watch::Sender<Scope>,
    task: JoinHandle<Infallible>,
}

impl TrafficFeed {
    /// Calls `publish` after each reading; the first figures come about a second after the start.
    /// `window` is the longest time that they are smoothed over.
    pub(crate) fn start(
        client: Client,
        metrics: MetricsConfig,
        snapshot: &Snapshot,
        window: Duration,
        publish: impl Fn(Traffic) + Send + Sync + 'static,
    ) -> TrafficFeed {
        let (scope, followed) = watch::channel(Scope::of(snapshot));
        let task = Task { client, scope: followed, window: signed(window), publish };
        TrafficFeed { scope, task: tokio::spawn(task.run(metrics)) }
    }

    /// Tells the feed of a change to the release. Never waits, and causes no request.
    pub(crate) fn follow(&self, snapshot: &Snapshot) {
        self.scope.send_modify(|scope| scope.follow(snapshot, Timestamp::now()));
    }
}

impl Drop for TrafficFeed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn signed(window: Duration) -> SignedDuration {
    window.try_into().unwrap_or(SignedDuration::MAX)
}

struct Task<Publish> {
    client: Client,
    scope: watch::Receiver<Scope>,
    window: SignedDuration,
    publish: Publish,
}

impl<Publish: Fn(Traffic)> Task<Publish> {
    async fn run(self, metrics: MetricsConfig) -> Infallible {
        loop {
            match &metrics {
                MetricsConfig::Sidecars => return self.read_sidecars().await,
                MetricsConfig::Prometheus(server) => {
                    self.read(Reader::new((**server).clone(), self.window), u32::MAX).await
                }
                MetricsConfig::Find => tokio::select! {
                    never = self.read_sidecars() => return never,
                    reader = self.find() => self.read(reader, MOST_FAILURES).await,
                },
            }
        }
    }

    fn scope(&self) -> Scope {
        self.scope.borrow().clone()
    }

    async fn read_sidecars(&self) -> Infallible {
        let mut rounds = Rounds::new(self.client.clone(), self.scope.clone(), self.window);
        loop {
            (self.publish)(rounds.next().await);
        }
    }

    async fn find(&self) -> Reader {
        loop {
            if let Some((reader, _)) = Reader::find(&self.client, &self.scope(), self.window).await {
                return reader;
            }
            sleep(BETWEEN_SEARCHES).await;
        }
    }

    /// Returns when `most_failures` looks in a row have failed.
    async fn read(&self, mut reader: Reader, most_failures: u32) {
        // The pods may reach the snapshot a moment after the Rollout, and the next look may be far off.
        let _ = timeout(PODS_PATIENCE, self.scope.clone().wait_for(|scope| !scope.targets.is_empty())).await;
        let (mut failures, mut history) = (0, Vec::new());
        while failures < most_failures {
            let scope = self.scope();
            let outcome = reader.look(&scope).await;
            failures = if outcome.is_ok() { 0 } else { failures + 1 };
            let traffic = outcome.unwrap_or_else(|why| Traffic { history, ..missing(why, &scope) });
            history = traffic.history.clone();
            let period = match traffic.source {
                MetricsSource::Prometheus { scrape, .. } if failures == 0 => scrape.unsigned_abs() / 2,
                _ => SHORTEST_PERIOD.saturating_mul(failures),
            };
            // The release may have moved on while Prometheus was answering.
            if self.scope.borrow().is_same_trial(&scope) {
                (self.publish)(traffic);
                sleep(period.clamp(SHORTEST_PERIOD, LONGEST_PERIOD)).await;
            }
        }
    }
}

/// The figures once, in a few seconds at most. `window` applies only to Prometheus, which has a past.
pub(crate) async fn measure(
    client: &Client,
    metrics: &MetricsConfig,
    snapshot: &Snapshot,
    window: Duration,
) -> Traffic {
    let (scope, window) = (Scope::of(snapshot), signed(window));
    let sidecars = polling::once(client, scope.clone());
    match metrics {
        MetricsConfig::Sidecars => sidecars.await,
        MetricsConfig::Prometheus(server) => {
            let mut reader = Reader::new((**server).clone(), window);
            let outcome = timeout(NAMED_PATIENCE, reader.look(&scope)).await;
            outcome.unwrap_or_else(|_| Err(reader.late(NAMED_PATIENCE))).unwrap_or_else(|why| missing(why, &scope))
        }
        MetricsConfig::Find => {
            let found = async { timeout(FINDING_PATIENCE, Reader::find(client, &scope, window)).await.ok().flatten() };
            // A find ends the join, and with it the reading of sidecars.
            let found = async { found.await.map_or(Ok(()), |(_, traffic)| Err(Box::new(traffic))) };
            match tokio::try_join!(found, async { Ok(sidecars.await) }) {
                Ok(((), traffic)) => traffic,
                Err(traffic) => *traffic,
            }
        }
    }
}
