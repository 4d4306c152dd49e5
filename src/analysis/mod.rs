//! Measured traffic, and the verdict on the canary. Pure: `telemetry` does the measuring.

mod activity;
mod scope;
#[cfg(test)]
mod tests;
mod traffic;
pub(crate) mod verdict;

pub(crate) use self::activity::Activity;
pub(crate) use self::scope::VerdictScope;
pub(crate) use self::traffic::{Coverage, HISTORY, MetricsSource, NoData, Point, Rates, SideTraffic, Traffic, Unit};
pub(crate) use self::verdict::{Grade, RequestCounts, Verdict, log_likelihood_ratio};
