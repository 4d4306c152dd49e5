//! When the sidecars are read, and how long they get to answer.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kube::Client;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::request;
use super::sampler::Sampler;
use crate::analysis::{Grade, MetricsSource, NoData, Traffic};
use crate::telemetry::measured_release::MeasuredRelease;
use crate::telemetry::time_series::TimeSeries;

/// From the baseline to the first figures.
const FIRST_PERIOD: Duration = Duration::from_secs(1);
const PERIOD: Duration = Duration::from_secs(2);
/// A refusal is an entry in the audit log, and will not change soon.
const FORBIDDEN_PERIOD: Duration = Duration::from_secs(30);
/// For the first two polls, which a pod that hangs must not delay for long.
const FIRST_TIMEOUT: Duration = Duration::from_millis(1200);
const TIMEOUT: Duration = Duration::from_secs(4);
/// How many more polls [`measure`] makes, if they bring enough requests for a verdict.
const EXTRA_POLLS: u32 = 2;

/// Polls twice, a second apart. That takes at most 2.5 seconds whatever the pods do, and less if none can be read.
/// It goes on only while the canary is busy enough for a verdict to be moments away.
pub(crate) async fn measure(client: &Client, release: MeasuredRelease) -> Traffic {
    let (_, release) = watch::channel(release);
    let mut poller = SidecarPoller::new(client.clone(), release, SignedDuration::from_mins(1));
    let first = poller.poll().await;
    if !poller.sampler.has_baseline() || first.no_data == Some(NoData::NoPods) {
        return first;
    }
    let mut traffic = poller.poll().await;
    for polls_left in (1..=EXTRA_POLLS).rev() {
        let is_inconclusive = traffic.verdict.as_ref().is_some_and(|verdict| verdict.grade == Grade::Inconclusive);
        let missing = poller.series.analysis.missing_requests(&poller.release.borrow());
        let expected = traffic.canary.rates.per_second.unwrap_or(0.0) * (PERIOD * polls_left).as_secs_f64();
        if !is_inconclusive || missing < 1.0 || missing > expected {
            break;
        }
        traffic = poller.poll().await;
    }
    traffic
}

pub(crate) struct SidecarPoller {
    client: Client,
    release: watch::Receiver<MeasuredRelease>,
    sampler: Sampler,
    series: TimeSeries,
    /// Only those in which there was a pod to read.
    polls: u64,
    next_poll: Instant,
}

impl SidecarPoller {
    pub(crate) fn new(client: Client, release: watch::Receiver<MeasuredRelease>, window: SignedDuration) -> Self {
        let series = TimeSeries::new(MetricsSource::Sidecars, window);
        SidecarPoller { client, release, sampler: Sampler::default(), series, polls: 0, next_poll: Instant::now() }
    }

    /// Waits until the next poll is due, and makes it.
    pub(crate) async fn poll(&mut self) -> Traffic {
        if self.polls == 0 {
            // The pods may reach the snapshot a moment after the Rollout.
            let has_pods = self.release.wait_for(|release| !self.sampler.choose(release).is_empty());
            let _ = timeout_at(self.next_poll, has_pods).await;
        } else {
            sleep_until(self.next_poll).await;
        }
        let began = Instant::now();
        let mut release = self.release.borrow().clone();
        let pods = self.sampler.choose(&release);
        let timeout = if self.polls < 2 { FIRST_TIMEOUT } else { TIMEOUT };
        let replies = request::read_all(&self.client, &release.namespace, &pods, timeout).await;
        if !replies.is_empty() {
            self.polls += 1;
        }

        let latest = self.release.borrow().clone();
        release.mark_departed_pods(&latest);
        self.series.push(self.sampler.record(&release, replies, Timestamp::now()), &latest);
        let traffic = self.series.traffic(&latest);
        let period = if matches!(traffic.no_data, Some(NoData::Forbidden { .. })) {
            FORBIDDEN_PERIOD
        } else if self.polls == 1 {
            FIRST_PERIOD
        } else {
            PERIOD
        };
        self.next_poll = began + period;
        traffic
    }
}
