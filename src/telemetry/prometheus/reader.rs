//! Reads one release from one Prometheus.

use futures::future::select_ok;
use jiff::{SignedDuration, Timestamp};
use kube::Client;

use super::deltas;
use super::history::ScrapeHistory;
use super::pod_revisions::PodRevisions;
use super::queries::{self, MAX_RANGE};
use super::server::{PrometheusAccess, PrometheusServer};
use crate::analysis::{HISTORY, MetricsSource, NoData, Traffic};
use crate::api::Sides;
use crate::telemetry::analysis_window::AnalysisWindow;
use crate::telemetry::measured_release::MeasuredRelease;
use crate::telemetry::time_series::TimeSeries;

/// Istio's add-on, kube-prometheus, the Prometheus operator's own Service, and the community's Helm chart.
const USUAL_PLACES: [&str; 5] = [
    "istio-system/prometheus:9090",
    "monitoring/prometheus-k8s:9090",
    "monitoring/prometheus-operated:9090",
    "istio-system/prometheus-operated:9090",
    "monitoring/prometheus-server:80",
];

pub(crate) struct PrometheusReader {
    server: PrometheusServer,
    window: SignedDuration,
    revisions: PodRevisions,
}

pub(super) struct RangeFigures {
    pub(super) traffic: Traffic,
    /// Whether the range held too few canary requests for a verdict.
    lacks_requests: bool,
}

impl PrometheusReader {
    pub(crate) fn new(server: PrometheusServer, window: SignedDuration) -> Self {
        PrometheusReader { server, window, revisions: PodRevisions::default() }
    }

    /// The first Prometheus in a usual place that has the workload's series, and its figures.
    pub(crate) async fn find(
        client: &Client,
        release: &MeasuredRelease,
        window: SignedDuration,
    ) -> Option<(Self, Traffic)> {
        let server = |place: &str| PrometheusServer::new(place.parse().ok()?, PrometheusAccess::default(), client).ok();
        let attempts = USUAL_PLACES.into_iter().filter_map(server).map(|server| {
            Box::pin(async move {
                // Most places are empty, and get only this one request.
                server.query("1").await?;
                let mut reader = PrometheusReader::new(server, window);
                reader.read(release).await.map(|traffic| (reader, traffic))
            })
        });
        let (found, _) = select_ok(attempts).await.ok()?;
        Some(found)
    }

    /// The error is why there are no present figures at all.
    pub(crate) async fn read(&mut self, release: &MeasuredRelease) -> Result<Traffic, NoData> {
        let now = Timestamp::now();
        self.revisions.update(&release.pods, now);
        let step_age = now.duration_since(release.counts_from.unwrap_or(now)).min(MAX_RANGE);
        let for_verdict = step_age.min(release.analysis_window());
        let range = for_verdict.max(HISTORY).max(self.window).min(MAX_RANGE);
        let mut figures = self.read_range(release, range).await?;
        // A quiet canary needs the whole step, which is little data.
        if figures.lacks_requests && step_age > range {
            figures = self.read_range(release, step_age).await?;
        }
        Ok(figures.traffic)
    }

    async fn read_range(&self, release: &MeasuredRelease, range: SignedDuration) -> Result<RangeFigures, NoData> {
        let query = |promql: String| async move { self.server.query(&promql).await };
        let (counters, buckets, unanswered) = tokio::try_join!(
            query(queries::counters(release, range)),
            query(queries::buckets(release, range)),
            query(queries::unanswered(release, range)),
        )?;
        let server = self.server.clone();
        let release = release.clone();
        let revisions = self.revisions.clone();
        let window = self.window;
        // Parsing megabytes of JSON must not delay the screen.
        let counting = tokio::task::spawn_blocking(move || {
            let parse = |body: &[u8]| deltas::parse(body).map_err(|cause| server.refused(cause));
            let history =
                ScrapeHistory::new(&parse(&counters)?, &parse(&buckets)?, parse(&unanswered)?, &release, &revisions);
            let figures = history.and_then(|history| figures(history, &release, window, Timestamp::now()));
            figures.ok_or_else(|| why_no_series(&server, &release))
        });
        counting.await.map_err(|error| self.server.unreachable(error))?
    }
}

/// `None` if the series have stopped.
pub(super) fn figures(
    history: ScrapeHistory,
    release: &MeasuredRelease,
    window: SignedDuration,
    now: Timestamp,
) -> Option<RangeFigures> {
    // A scrape that spans a change of routes holds requests from before it.
    let release = release.delayed_by(history.scrape_interval);
    let age = now.duration_since(history.intervals.last()?.to);
    let mut series = TimeSeries::new(MetricsSource::Prometheus { scrape: history.scrape_interval, age }, window);
    for interval in history.intervals {
        series.push(interval, &release);
    }
    let traffic = series.traffic(&release);
    if traffic.stale_for(now).is_some() {
        return None;
    }
    Some(RangeFigures { traffic, lacks_requests: series.analysis.missing_requests(&release) > 0.0 })
}

fn why_no_series(server: &PrometheusServer, release: &MeasuredRelease) -> NoData {
    let has_sidecars = release.pods.iter().any(|pod| pod.no_metrics.is_none());
    match release.pods.last().and_then(|pod| pod.no_metrics.clone()) {
        Some(why) if !has_sidecars => why,
        _ => NoData::NotScraped { server: server.address.to_string() },
    }
}

/// What is shown when a read fails.
pub(crate) fn failed_read(why: NoData, release: &MeasuredRelease) -> Traffic {
    let source = MetricsSource::Prometheus { scrape: SignedDuration::ZERO, age: SignedDuration::ZERO };
    let traffic = Traffic { source, no_data: Some(why), activity: Sides::default(), ..Traffic::default() };
    Traffic { verdict: AnalysisWindow::default().verdict(&traffic, release), ..traffic }
}
