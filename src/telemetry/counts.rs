//! What happened in a stretch of time. Counts add up across pods and intervals; ratios and quantiles do not.

use std::collections::BTreeMap;

use crate::analysis::RequestCounts;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct TrafficCounts {
    pub(super) requests: f64,
    pub(super) errors: f64,
    pub(super) connections: f64,
    pub(super) latency: Histogram,
}

impl TrafficCounts {
    pub(super) fn request_counts(&self) -> RequestCounts {
        let buckets = self.latency.0.iter().map(|(bound, count)| (bound.millis(), *count)).collect();
        RequestCounts { requests: self.requests.round(), errors: self.errors.round(), buckets }
    }

    pub(super) fn add(&mut self, other: &TrafficCounts) {
        self.add_scaled(other, 1.0);
    }

    pub(super) fn add_scaled(&mut self, other: &TrafficCounts, factor: f64) {
        self.requests += other.requests * factor;
        self.errors += other.errors * factor;
        self.connections += other.connections * factor;
        for (bound, count) in &other.latency.0 {
            self.latency.add(*bound, count * factor);
        }
    }
}

/// A bucket's upper bound in milliseconds. The bits of floats that are not negative sort as the floats do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct BucketBound(u64);

impl BucketBound {
    pub(super) fn parse(le: &str) -> Option<BucketBound> {
        let millis: f64 = le.parse().ok()?;
        // `abs` turns -0 into 0.
        (millis >= 0.0).then(|| BucketBound(millis.abs().to_bits()))
    }

    fn millis(self) -> f64 {
        f64::from_bits(self.0)
    }
}

/// Each bucket's own count, not the running total, so that pods with different bounds can be added.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Histogram(BTreeMap<BucketBound, f64>);

impl Histogram {
    pub(super) fn add(&mut self, bound: BucketBound, count: f64) {
        *self.0.entry(bound).or_default() += count;
    }

    /// Interpolates inside the bucket, as Prometheus does. Past the last finite bound it gives that bound.
    pub(super) fn quantile(&self, quantile: f64) -> Option<f64> {
        let mut rank = quantile * self.0.values().sum::<f64>();
        let mut lower = None;
        for (bound, &count) in &self.0 {
            let upper = bound.millis();
            if count > 0.0 && rank <= count {
                let floor = lower.unwrap_or(0.0);
                return if upper.is_finite() { Some(floor + (upper - floor) * rank / count) } else { lower };
            }
            rank -= count;
            lower = Some(upper);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn p95(buckets: &[(&str, f64)]) -> Option<f64> {
        let mut histogram = Histogram::default();
        for (le, count) in buckets {
            histogram.add(BucketBound::parse(le).unwrap(), *count);
        }
        histogram.quantile(0.95)
    }

    #[test]
    fn a_quantile_lies_inside_its_bucket() {
        assert_eq!(p95(&[("100", 10.0), ("50.0", 40.0), ("50", 50.0), ("+Inf", 0.0)]), Some(75.0));
        assert_eq!(p95(&[("10", 100.0), ("+Inf", 0.0)]), Some(9.5));
        assert_eq!(p95(&[("10", 1.0), ("+Inf", 9.0)]), Some(10.0));
    }

    #[test]
    fn without_observations_or_bounds_there_is_no_quantile() {
        assert_eq!(p95(&[("10", 0.0), ("+Inf", 0.0)]), None);
        assert_eq!(p95(&[("+Inf", 5.0)]), None);
        assert_eq!((BucketBound::parse("NaN"), BucketBound::parse("-1")), (None, None));
    }
}
