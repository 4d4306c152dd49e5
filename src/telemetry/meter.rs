//! Chooses the pods to ask, and turns their replies into a round of counts for each revision.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::counts::Counts;
use super::ledger::{PerSecond, Round, Tally};
use super::reading::Reading;
use super::scope::{Scope, Target};
use crate::analysis::traffic::NoData;

/// The most pods asked in a round.
pub(super) const MAX_PODS: usize = 40;
/// The API server's times are cut to whole seconds, and reach us a little late.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// By the pod's uid.
pub(super) type Replies = HashMap<String, Result<Timed, NoData>>;

pub(super) struct Timed {
    pub(super) at: Timestamp,
    pub(super) reading: Reading,
}

#[derive(Default)]
pub(super) struct Meter {
    /// The ends of the first round and of the last.
    span: Option<(Timestamp, Timestamp)>,
    /// The last reading of each pod that is being asked, and the end of its round.
    baselines: HashMap<String, (Timed, Timestamp)>,
    ready_last_round: HashSet<String>,
    /// Pods that may have served requests already.
    ever_ready: HashSet<String>,
}

impl Meter {
    /// Revisions take turns, so that two canary pods among 500 are both read. A pod that was read is chosen again,
    /// since a rate needs two readings. Pods that are not Ready may still be draining, and get what room is left.
    pub(super) fn choose<'a>(&self, scope: &'a Scope) -> Vec<&'a Target> {
        let mut targets: Vec<_> = scope.targets.iter().filter(|target| target.obstacle.is_none()).collect();
        targets
            .sort_by_cached_key(|target| (!target.is_ready(), !self.baselines.contains_key(&target.uid), &target.uid));
        let mut turns = HashMap::<&str, usize>::new();
        let mut queue = Vec::new();
        for target in targets {
            let turn = turns.entry(&target.revision).or_default();
            *turn += 1;
            queue.push(((!target.is_ready(), *turn), target));
        }
        queue.sort_by_key(|(place, _)| *place);
        queue.into_iter().take(MAX_PODS).map(|(_, target)| target).collect()
    }

    pub(super) fn has_baseline(&self) -> bool {
        !self.baselines.is_empty()
    }

    pub(super) fn record(&mut self, scope: &Scope, replies: Replies, now: Timestamp) -> Round {
        if self.span.is_some_and(|(_, last)| now < last) {
            // The clock was set back.
            *self = Meter::default();
        }
        let (first, from) = self.span.unwrap_or((now, now));
        let mut by_revision = BTreeMap::<&str, Vec<&Target>>::new();
        for target in &scope.targets {
            by_revision.entry(&target.revision).or_default().push(target);
        }
        let tally = |(revision, pods): (&str, Vec<_>)| (revision.to_owned(), self.tally(scope, &pods, &replies));
        let revisions = by_revision.into_iter().map(tally).collect();

        self.span = Some((first, now));
        self.baselines.retain(|uid, _| replies.contains_key(uid));
        self.baselines.extend(replies.into_iter().filter_map(|(uid, reply)| Some((uid, (reply.ok()?, now)))));
        let ready = scope.targets.iter().filter(|target| target.is_ready());
        self.ready_last_round = ready.map(|target| target.uid.clone()).collect();
        let served = |target: &&Target| target.is_ready() || self.ever_ready.contains(&target.uid);
        self.ever_ready = scope.targets.iter().filter(served).map(|target| target.uid.clone()).collect();
        Round { from, to: now, revisions, unanswered: None }
    }

    /// Pods that were Ready all through the round share the load evenly, so those that were read stand in for those
    /// that were not. A pod that came or went carried only part of that, and speaks for itself alone.
    fn tally(&self, scope: &Scope, pods: &[&Target], replies: &Replies) -> Tally {
        let mut tally = Tally::default();
        let (mut steady, mut passing) = (PerSecond::default(), PerSecond::default());
        let (mut steady_pods, mut steady_read, mut read) = (0.0, 0.0, false);
        let mut failure = None;
        for target in pods {
            let is_steady = target.is_ready() && self.ready_last_round.contains(&target.uid);
            steady_pods += f64::from(is_steady);
            let reply = replies.get(&target.uid);
            let answer = reply.and_then(|reply| reply.as_ref().ok());
            tally.has_series |= answer.is_some_and(|answer| answer.reading.has_series());
            let gain = answer.and_then(|answer| self.gain(scope, target, answer));
            if let Some((counts, seconds)) = &gain {
                tally.counts.add(counts);
                let sum = if is_steady { &mut steady } else { &mut passing };
                *sum = sum.plus(PerSecond::of(counts, *seconds), 1.0);
                steady_read += f64::from(is_steady);
                read |= target.is_ready();
            }
            if target.is_ready() {
                let problem = target.obstacle.as_ref().or(reply.and_then(|reply| reply.as_ref().err()));
                failure = failure.or(problem);
                tally.coverage.ready += 1;
                if reply.is_none() && problem.is_none() {
                    tally.coverage.skipped += 1;
                } else if problem.is_some() || (is_steady && gain.is_none()) {
                    tally.coverage.silent += 1;
                }
            }
        }
        if steady_read > 0.0 {
            tally.per_second = passing.plus(steady, steady_pods / steady_read);
        } else if steady_pods == 0.0 && (read || tally.coverage.ready == 0) {
            tally.per_second = passing;
        } else {
            tally.no_data = Some(failure.cloned().unwrap_or(NoData::Measuring));
        }
        tally
    }

    /// What a pod has counted since its last reading, and in how many seconds. A first reading is only a baseline.
    fn gain(&self, scope: &Scope, target: &Target, answer: &Timed) -> Option<(Counts, f64)> {
        let (first, last) = self.span?;
        let (counts, since) = match self.baselines.get(&target.uid) {
            Some((baseline, round)) => {
                // A pod that was silent while the routes changed would bring the old share into the new window.
                if scope.routed_at.is_some_and(|routed| *round < routed && routed <= last) {
                    return None;
                }
                (answer.reading.since(&baseline.reading), baseline.at)
            }
            None if self.is_newborn(target, first, last, answer.at) => {
                (answer.reading.since(&Reading::default()), last)
            }
            None => return None,
        };
        let seconds = answer.at.duration_since(since).as_secs_f64();
        (seconds > 0.0).then_some((counts, seconds))
    }

    /// Whether it began to serve in this round, so that all it has counted belongs here. If the API server's clock
    /// differs from ours the answer is no, which costs one round of one pod.
    fn is_newborn(&self, target: &Target, first: Timestamp, last: Timestamp, now: Timestamp) -> bool {
        let since = |time: Option<Timestamp>, start: Timestamp| {
            time.is_some_and(|time| start.duration_since(time).max(time.duration_since(now)) <= CLOCK_SLACK)
        };
        !self.ever_ready.contains(&target.uid) && since(target.created, first) && since(target.ready_since, last)
    }
}
