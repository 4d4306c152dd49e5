//! Prometheus as the source. Each look fetches the raw samples of the last minutes and counts them anew.
//!
//! ```text
//! Scope -> queries -> server -> scrapes -> history -> ledger -> Traffic
//!          PromQL     fetch     gains      rounds
//! ```

mod history;
mod queries;
mod scrapes;
mod server;
#[cfg(test)]
mod tests;

use futures::future::{select_ok, try_join3};
use jiff::{SignedDuration, Timestamp};
use kube::Client;
pub(crate) use server::{PrometheusAccess, PrometheusAddress, PrometheusServer};

use self::history::{History, LONGEST, Lineage};
use super::ledger::Ledger;
use super::scope::Scope;
use super::trial::Trial;
use crate::analysis::traffic::{HISTORY, MetricsSource, NoData, Traffic};

/// Istio's add-on, kube-prometheus, the Prometheus operator's own Service, and the community's Helm chart.
const USUAL_PLACES: [&str; 5] = [
    "istio-system/prometheus:9090",
    "monitoring/prometheus-k8s:9090",
    "monitoring/prometheus-operated:9090",
    "istio-system/prometheus-operated:9090",
    "monitoring/prometheus-server:80",
];

/// Reads one release from one Prometheus.
pub(super) struct Reader {
    server: PrometheusServer,
    window: SignedDuration,
    pods: Lineage,
}

impl Reader {
    pub(super) fn new(server: PrometheusServer, window: SignedDuration) -> Reader {
        Reader { server, window, pods: Lineage::default() }
    }

    /// The first Prometheus in a usual place that has the workload's series, and its figures.
    pub(super) async fn find(client: &Client, scope: &Scope, window: SignedDuration) -> Option<(Reader, Traffic)> {
        let server = |place: &str| PrometheusServer::new(place.parse().ok()?, PrometheusAccess::default(), client).ok();
        let attempts = USUAL_PLACES.into_iter().filter_map(server).map(|server| {
            Box::pin(async move {
                // Most places are empty, and get this one request.
                server.query("1").await?;
                let mut reader = Reader::new(server, window);
                reader.look(scope).await.map(|traffic| (reader, traffic))
            })
        });
        select_ok(attempts).await.ok().map(|(found, _)| found)
    }

    /// The error is why there are no present figures at all.
    pub(super) async fn look(&mut self, scope: &Scope) -> Result<Traffic, NoData> {
        let now = Timestamp::now();
        self.pods.note(scope, now);
        let since = scope.sides.as_ref().and(scope.counts_from());
        let step = since.map_or(SignedDuration::ZERO, |since| now.duration_since(since)).min(LONGEST);
        let span = step.min(scope.analysis_window()).max(HISTORY).max(self.window).min(LONGEST);
        match self.look_back(scope, span).await? {
            // A quiet canary needs more of the step, and is little data.
            (_, shortfall) if shortfall > 0.0 && step > span => Ok(self.look_back(scope, step).await?.0),
            (traffic, _) => Ok(traffic),
        }
    }

    async fn look_back(&self, scope: &Scope, span: SignedDuration) -> Result<(Traffic, f64), NoData> {
        let ask =
            |query: fn(&Scope, SignedDuration) -> String| async move { self.server.query(&query(scope, span)).await };
        let bodies = try_join3(ask(queries::counters), ask(queries::buckets), ask(queries::unanswered)).await?;
        let (server, scope, pods, window) = (self.server.clone(), scope.clone(), self.pods.clone(), self.window);
        // Megabytes of JSON must not hold up the screen.
        let counting = tokio::task::spawn_blocking(move || {
            let parse = |body: &[u8]| scrapes::parse(body).map_err(|cause| server.refused(cause));
            let history = History::of([parse(&bodies.0)?, parse(&bodies.1)?, parse(&bodies.2)?], &scope, &pods);
            let figures = history.and_then(|history| figures(history, &scope, window, Timestamp::now()));
            let obstacle = scope.targets.iter().map(|pod| pod.obstacle.clone()).reduce(Option::and).flatten();
            figures.ok_or_else(|| obstacle.unwrap_or(NoData::NotScraped { server: server.address.to_string() }))
        });
        counting.await.map_err(|error| self.server.unreachable(error))?
    }

    pub(super) fn late(&self, limit: std::time::Duration) -> NoData {
        self.server.unreachable(format!("no answer in {limit:?}"))
    }
}

/// The figures, and how many canary requests a verdict lacks. `None` if the series have stopped.
fn figures(history: History, scope: &Scope, window: SignedDuration, now: Timestamp) -> Option<(Traffic, f64)> {
    // A scrape that spans a change of routes holds requests from before it.
    let scope = scope.delayed_by(history.scrape);
    let mut ledger = Ledger::new(history.source(now), window);
    history.rounds.into_iter().for_each(|round| ledger.push(round, &scope));
    let traffic = ledger.traffic(&scope);
    traffic.stale_for(now).is_none().then(|| (traffic, ledger.trial.shortfall(&scope)))
}

/// What is shown when a look fails.
pub(super) fn missing(why: NoData, scope: &Scope) -> Traffic {
    let source = MetricsSource::Prometheus { scrape: SignedDuration::ZERO, age: SignedDuration::ZERO };
    let traffic = Traffic { source, no_data: Some(why), ..Traffic::default() };
    Traffic { verdict: Trial::default().verdict(&traffic, scope), ..traffic }
}
