//! Measures a release's traffic, from its pods' sidecars or from Prometheus.
//!
//! ```text
//!                       sidecar/
//! MeasuredRelease  ->      or      ->  Interval  ->  TimeSeries  ->  Traffic
//!                      prometheus/
//! ```
//!
//! | File | Job |
//! |---|---|
//! | `feed` | The entry points. Picks the source, and reads it once or continuously |
//! | `measured_release` | What measuring needs to know of a release |
//! | `totals` | One pod's Istio counters at one moment |
//! | `counts` | What was counted between two moments |
//! | `interval` | Those counts for each revision. Both sources produce these |
//! | `time_series` | The recent intervals, and the rates and shares that follow from them |
//! | `analysis_window` | The counts that the verdict is based on |
//! | `activity` | Whether a side still gets requests |

mod activity;
mod analysis_window;
mod counts;
mod feed;
mod interval;
mod measured_release;
mod prometheus;
mod sidecar;
#[cfg(test)]
mod tests;
mod time_series;
mod totals;

pub(crate) use self::feed::{MetricsConfig, TrafficFeed, measure};
pub(crate) use self::prometheus::{PrometheusAccess, PrometheusAddress, PrometheusServer};

#[cfg(test)]
pub(crate) use tests::replay::Replay;
