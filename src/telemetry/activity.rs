//! Whether a side still gets requests, and for how long its counters have stood still.

use super::interval::{Interval, RevisionFilter, sum_counts};
use crate::analysis::{Activity, NoData, Unit};

/// `intervals` has the oldest first.
pub(super) fn of(intervals: &[Interval], side: RevisionFilter, unit: Unit) -> Activity {
    let Some(newest) = intervals.last() else { return Activity::Measuring };
    let count = counted(newest, side);
    if count > 0.0 && newest.seconds() > 0.0 {
        let estimate = newest.per_second(side, unit).unwrap_or(0.0);
        return Activity::Requests { per_second: estimate.max(count / newest.seconds()) };
    }
    let coverage = newest.coverage(side);
    let still: Vec<_> = intervals.iter().rev().take_while(|interval| is_still(interval, side, unit)).collect();
    let Some(oldest) = still.last() else {
        let is_measuring = newest.select(side).any(|revision| revision.no_data == Some(NoData::Measuring));
        return if is_measuring && coverage.silent == 0 { Activity::Measuring } else { Activity::Unmeasured };
    };
    let others = |interval: &&Interval| interval.per_second(&|revision| !side(revision), unit).unwrap_or(0.0);
    let mean = still.iter().map(others).sum::<f64>() / still.len() as f64;
    let sampled = 1.0 - f64::from(coverage.skipped) / f64::from(coverage.ready);
    Activity::Still { since: oldest.from, until: newest.to, others_per_second: mean * sampled }
}

fn counted(interval: &Interval, side: RevisionFilter) -> f64 {
    let counts = sum_counts([interval], side);
    counts.requests + counts.connections
}

/// A pod that did not answer may be the one that gets the requests.
fn is_still(interval: &Interval, side: RevisionFilter, unit: Unit) -> bool {
    let coverage = interval.coverage(side);
    let was_read = interval.per_second(side, unit).is_some() && coverage.ready > 0 && coverage.silent == 0;
    was_read && counted(interval, side) == 0.0
}
