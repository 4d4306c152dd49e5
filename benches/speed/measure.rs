//! What Linux counts for a process, and how samples are summed up.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::Pid;

pub(crate) fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

/// `share` 0.5 is the median, and 1 the worst.
pub(crate) fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

pub(crate) fn median(samples: &[f64]) -> f64 {
    quantile(samples, 0.5)
}

/// The median, the 95th percentile and the worst of some milliseconds.
pub(crate) fn spread(samples: &[f64]) -> String {
    let [median, p95, worst] = [0.5, 0.95, 1.0].map(|share| quantile(samples, share));
    format!("median {median:.1} ms, p95 {p95:.1} ms, worst {worst:.1} ms, of {}", samples.len())
}

/// `VmRSS` is the resident memory now, and `VmHWM` its peak.
pub(crate) fn mebibytes(pid: Pid, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

/// The percentage of one core that a process takes while `wait` runs.
pub(crate) fn cpu_percent(pid: Pid, wait: impl FnOnce()) -> f64 {
    // Clock ticks are too coarse for an idle console, so the scheduler's nanoseconds are summed over the threads.
    let used = || -> f64 {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        let stats = threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
        stats.map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    };
    let (began, before) = (Instant::now(), used());
    wait();
    100.0 * (used() - before) / began.elapsed().as_nanos() as f64
}
