//! When the sidecars are read: twice for `get`, or round after round for a feed.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kube::Client;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::ledger::Ledger;
use super::meter::Meter;
use super::scope::Scope;
use super::sidecar;
use crate::analysis::traffic::{MetricsSource, NoData, Traffic};
use crate::analysis::verdict::Grade;

/// From the baseline to the first figures.
const FIRST_PERIOD: Duration = Duration::from_secs(1);
const PERIOD: Duration = Duration::from_secs(2);
/// A refusal is an entry in the audit log, and will not change soon.
const FORBIDDEN_PERIOD: Duration = Duration::from_secs(30);
/// For the first two rounds, which a pod that hangs must not hold up for long.
const FIRST_PATIENCE: Duration = Duration::from_millis(1200);
const PATIENCE: Duration = Duration::from_secs(4);

/// How much longer `get` reads, if that brings enough requests for a verdict.
const ROUNDS_FOR_A_VERDICT: u32 = 2;

/// Two readings a second apart. Returns within 2.5 seconds whatever the pods do, and sooner if none can be read.
/// It goes on only while the canary is busy enough for a verdict to be moments away.
pub(super) async fn once(client: &Client, scope: Scope) -> Traffic {
    let (_, scope) = watch::channel(scope);
    let mut rounds = Rounds::new(client.clone(), scope, SignedDuration::from_mins(1));
    let first = rounds.next().await;
    if !rounds.meter.has_baseline() || first.no_data == Some(NoData::NoPods) {
        return first;
    }
    let mut traffic = rounds.next().await;
    for left in (1..=ROUNDS_FOR_A_VERDICT).rev() {
        let expected = traffic.canary.rates.per_second.unwrap_or(0.0) * (PERIOD * left).as_secs_f64();
        let is_short = traffic.verdict.as_ref().is_some_and(|verdict| verdict.grade == Grade::Inconclusive);
        if !is_short || !(1.0..=expected).contains(&rounds.ledger.trial.shortfall(&rounds.scope.borrow())) {
            break;
        }
        traffic = rounds.next().await;
    }
    traffic
}

pub(super) struct Rounds {
    client: Client,
    scope: watch::Receiver<Scope>,
    meter: Meter,
    ledger: Ledger,
    /// Rounds in which a pod was asked.
    done: u64,
    due: Instant,
}

impl Rounds {
    pub(super) fn new(client: Client, scope: watch::Receiver<Scope>, window: SignedDuration) -> Rounds {
        let ledger = Ledger::new(MetricsSource::Sidecars, window);
        Rounds { client, scope, meter: Meter::default(), ledger, done: 0, due: Instant::now() }
    }

    pub(super) async fn next(&mut self) -> Traffic {
        if self.done == 0 {
            // The pods may reach the snapshot a moment after the Rollout.
            let has_pods = self.scope.wait_for(|scope| !self.meter.choose(scope).is_empty());
            let _ = tokio::time::timeout_at(self.due, has_pods).await;
        } else {
            sleep_until(self.due).await;
        }
        let began = Instant::now();
        let mut scope = self.scope.borrow().clone();
        let chosen = self.meter.choose(&scope);
        let patience = if self.done < 2 { FIRST_PATIENCE } else { PATIENCE };
        let replies = sidecar::ask(&self.client, &scope.namespace, &chosen, patience).await;
        self.done += u64::from(!replies.is_empty());

        let latest = self.scope.borrow().clone();
        scope.excuse_departed(&latest);
        self.ledger.push(self.meter.record(&scope, replies, Timestamp::now()), &latest);
        let traffic = self.ledger.traffic(&latest);
        self.due = began
            + match traffic.no_data {
                Some(NoData::Forbidden { .. }) => FORBIDDEN_PERIOD,
                _ if self.done == 1 => FIRST_PERIOD,
                _ => PERIOD,
            };
        traffic
    }
}
