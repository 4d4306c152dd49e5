use std::collections::VecDeque;

use fastrand::Rng;

use super::verdict::*;
use crate::api::Params;

const BOUNDS: [f64; 7] = [10.0, 25.0, 50.0, 100.0, 250.0, 500.0, f64::INFINITY];

fn side(requests: f64, errors: f64, millis: f64) -> RequestCounts {
    let at = BOUNDS.iter().position(|bound| millis <= *bound).unwrap();
    let buckets = BOUNDS.iter().enumerate().map(|(index, bound)| (*bound, if index == at { requests } else { 0.0 }));
    RequestCounts { requests, errors, buckets: buckets.collect() }
}

fn judge(stable: &RequestCounts, canary: &RequestCounts) -> Verdict {
    Verdict::of(stable, canary, 0.0, &Params::default().analysis)
}

#[test]
fn the_reason_gives_the_counts() {
    let verdict = judge(&side(45_840.0, 46.0, 40.0), &side(11_460.0, 733.0, 40.0));
    assert_eq!(verdict.to_string(), "failing: the canary fails 6.4% of 11,460 requests, stable 0.1% of 45,840");
    let verdict = judge(&side(400.0, 0.0, 40.0), &side(99.0, 99.0, 40.0));
    assert_eq!(verdict.to_string(), "inconclusive: 99 of the 100 canary requests needed");
    let verdict = judge(&side(400.0, 4.0, 40.0), &side(100.0, 4.0, 40.0));
    assert_eq!(verdict.reason, "the canary fails 4.0% of 100 requests, stable 1.0% of 400: too early to tell");
}

#[test]
fn what_is_not_proven_is_neither_failing_nor_healthy() {
    let grade = |stable, canary| judge(&stable, &canary).grade;
    assert_eq!(grade(side(400.0, 4.0, 40.0), side(100.0, 1.0, 40.0)), Grade::Healthy);
    assert_eq!(grade(side(400.0, 4.0, 40.0), side(100.0, 4.0, 40.0)), Grade::Inconclusive);
    assert_eq!(grade(side(400.0, 0.0, 40.0), side(100.0, 100.0, 40.0)), Grade::Failing);
    assert_eq!(grade(side(4000.0, 2000.0, 40.0), side(1000.0, 500.0, 40.0)), Grade::Healthy);
    assert_eq!(grade(side(4.0, 1.0, 40.0), side(1000.0, 200.0, 40.0)), Grade::Inconclusive);
    assert_eq!(grade(RequestCounts::default(), side(1000.0, 5.0, 40.0)), Grade::Healthy);
    assert_eq!(grade(RequestCounts::default(), side(1000.0, 500.0, 40.0)), Grade::Inconclusive);
}

#[test]
fn latency_fails_only_when_the_bounds_prove_it() {
    let grade = |stable, canary| judge(&side(1000.0, 0.0, stable), &side(1000.0, 0.0, canary)).grade;
    assert_eq!(grade(49.0, 51.0), Grade::Healthy);
    assert_eq!(grade(26.0, 99.0), Grade::Healthy);
    assert_eq!(grade(40.0, 200.0), Grade::Failing);
    assert_eq!(grade(40.0, 9000.0), Grade::Failing);
    assert_eq!(grade(9000.0, 9000.0), Grade::Healthy);
}

#[test]
fn requests_that_reach_no_pod_rule_out_healthy() {
    let good = side(1000.0, 0.0, 40.0);
    assert_eq!(Verdict::of(&good, &good, 3.0, &Params::default().analysis).grade, Grade::Inconclusive);
}

/// Successes in `trials`, found by skipping from one to the next.
fn binomial(random: &mut Rng, trials: f64, chance: f64) -> f64 {
    if chance > 0.5 {
        return trials - binomial(random, trials, 1.0 - chance);
    }
    let (mut at, mut hits) = (0.0, -1.0);
    while at <= trials {
        hits += 1.0;
        at +=
            if chance > 0.0 { ((1.0 - random.f64()).ln() / (1.0 - chance).ln()).floor() + 1.0 } else { f64::INFINITY };
    }
    hits
}

/// A side's error rate, and the share of its requests in each bucket.
type SideBehaviour = (f64, [f64; 7]);

fn draw(random: &mut Rng, requests: f64, (error_rate, shares): SideBehaviour) -> RequestCounts {
    let (mut left, mut unassigned) = (requests, 1.0);
    let buckets = BOUNDS.into_iter().zip(shares).map(|(bound, share)| {
        let count = binomial(random, left, (share / unassigned).clamp(0.0, 1.0));
        (left, unassigned) = (left - count, (unassigned - share).max(f64::MIN_POSITIVE));
        (bound, count)
    });
    RequestCounts { buckets: buckets.collect(), errors: binomial(random, requests, error_rate), requests }
}

fn add(sum: &mut RequestCounts, part: &RequestCounts, sign: f64) {
    sum.requests += sign * part.requests;
    sum.errors += sign * part.errors;
    sum.buckets.iter_mut().zip(&part.buckets).for_each(|(sum, part)| sum.1 += sign * part.1);
}

/// Whether a step reads `failing` at any look, one every two seconds over a five-minute window, before `is_over`.
fn ever_fails(
    seed: u64,
    rate: f64,
    share: f64,
    behaviours: [SideBehaviour; 2],
    is_over: impl Fn(u32, f64) -> bool,
) -> bool {
    let (mut random, analysis) = (Rng::with_seed(seed), Params::default().analysis);
    let (mut sums, mut window) = ([side(0.0, 0.0, 1.0), side(0.0, 0.0, 1.0)], VecDeque::new());
    let mut counted = 0.0;
    for seconds in (2..).step_by(2) {
        let canary = binomial(&mut random, 2.0 * rate, share);
        let round = [draw(&mut random, 2.0 * rate - canary, behaviours[0]), draw(&mut random, canary, behaviours[1])];
        sums.iter_mut().zip(&round).for_each(|(sum, part)| add(sum, part, 1.0));
        window.push_back(round);
        while window.len() > 150 && sums[1].requests - window[0][1].requests >= 100.0 {
            sums.iter_mut().zip(&window.pop_front().unwrap()).for_each(|(sum, part)| add(sum, part, -1.0));
        }
        counted += canary;
        if Verdict::of(&sums[0], &sums[1], 0.0, &analysis).grade == Grade::Failing {
            return true;
        }
        if is_over(seconds, counted) {
            break;
        }
    }
    false
}

/// Pairs of nearly equal latencies: the same, astride one bound, and with a p95 that wavers between far buckets.
const LATENCIES: [[[f64; 7]; 2]; 3] = [
    [[0.0, 0.02, 0.96, 0.02, 0.0, 0.0, 0.0], [0.0, 0.02, 0.96, 0.02, 0.0, 0.0, 0.0]],
    [[0.0, 0.0, 0.97, 0.03, 0.0, 0.0, 0.0], [0.0, 0.0, 0.03, 0.97, 0.0, 0.0, 0.0]],
    [[0.0, 0.0, 0.95, 0.0, 0.0, 0.05, 0.0], [0.0, 0.0, 0.95, 0.0, 0.0, 0.05, 0.0]],
];

#[test]
fn a_good_canary_reads_failing_in_under_one_step_in_a_hundred() {
    for (rate, runs) in [(1.0, 600), (10.0, 600), (1000.0, 120)] {
        let fails = |seed: &u64| {
            let [stable, canary] = LATENCIES[*seed as usize % 3];
            let share = [0.2, 0.5][*seed as usize % 2];
            ever_fails(*seed, rate, share, [(0.01, stable), (0.01, canary)], |seconds, _| seconds >= 600)
        };
        let alarms = (0..runs).filter(fails).count() as u64;
        println!("{rate} requests a second: {alarms} false alarms in {runs} steps");
        assert!(alarms * 100 < runs, "{alarms} of {runs} at {rate} requests a second");
    }
}

#[test]
fn a_canary_with_ten_percent_errors_is_caught_within_300_requests() {
    for rate in [1.0, 10.0, 1000.0] {
        let [stable, canary] = LATENCIES[0];
        let is_caught = |seed: &u64| {
            let share = [0.05, 0.2, 0.5][*seed as usize % 3];
            ever_fails(*seed, rate, share, [(0.01, stable), (0.1, canary)], |_, counted| counted >= 300.0)
        };
        let caught = (0..300).filter(is_caught).count();
        println!("{rate} requests a second: caught in {caught} of 300 runs");
        assert!(caught >= 285, "{caught} of 300 at {rate} requests a second");
    }
}
