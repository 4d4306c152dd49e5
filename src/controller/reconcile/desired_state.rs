//! Where a release should stand: the pods of each side, and the routes.

use super::context::Situation;
use crate::api::rollout::Step;
use crate::controller::planner::Goal;
use crate::controller::router::weight;
use crate::release::pod_counts::PodCounts;
use crate::release::too_few_pods;
use crate::routing::Split;

pub(crate) struct Aim {
    pub(crate) goal: Goal,
    pub(crate) split: Split,
    /// Why this is less than was asked for.
    pub(crate) obstacle: Option<String>,
}

impl Situation<'_> {
    fn aim(&self, stable: u32, canary: u32, split: Split) -> Aim {
        let split = if canary == 0 { Split::Weight(0) } else { split };
        let threshold = self.snapshot.rollout.strategy().and_then(|strategy| strategy.failure_threshold.as_ref());
        let tolerance = threshold.map_or(0, |threshold| threshold.of(canary));
        let goal =
            Goal { stable, canary, weight: weight(&split), lane: matches!(split, Split::Matches { .. }), tolerance };
        Aim { goal, split, obstacle: None }
    }

    /// Why the workload's only pod cannot be replaced by one of the other side.
    fn lone_pod(&self) -> Option<String> {
        if self.network.is_none() || self.workload.budget().most > 1 {
            return None;
        }
        Some(too_few_pods::no_second_pod(&self.snapshot.rollout, self.snapshot.workload.as_ref()?)?.to_string())
    }

    pub(crate) fn all_stable(&self) -> Aim {
        let cornered = !self.workload.budget().grows_first && self.stable.wanted == 0 && self.canary.ready > 0;
        Aim { obstacle: self.lone_pod().filter(|_| cornered), ..self.aim(self.replicas, 0, Split::Weight(0)) }
    }

    pub(crate) fn all_canary(&self, promoting: bool) -> Aim {
        match self.lone_pod().filter(|_| self.stable.wanted > 0) {
            Some(obstacle) => Aim { obstacle: Some(obstacle), ..self.all_stable() },
            None if self.replicas == 0 => self.all_stable(),
            // An extra Deployment has to run first, to tell its revision label.
            None if !promoting => self.aim(self.replicas, 1, Split::Weight(0)),
            None => self.aim(0, self.replicas.saturating_add(self.workload.extra()), Split::Weight(100)),
        }
    }

    pub(crate) fn at_step(&self, index: i64, step: &Step) -> Aim {
        let (total, wanted) = (self.replicas, step.canary_pods(self.replicas));
        let PodCounts { stable, canary } = PodCounts::at_step(&self.snapshot.rollout, step, total);
        let aim = self.aim(stable, canary, Split::of_step(step, stable, canary));
        let blocked = |aim, obstacle| Aim { obstacle: Some(obstacle), ..aim };
        if total == 0 {
            return blocked(self.all_stable(), "the workload is scaled to zero; scale it up to go on".to_owned());
        }
        let rollout = &self.snapshot.rollout;
        if wanted == total && stable == 0 && self.network.is_some() {
            return self.all_canary(true);
        }
        let workload = self.snapshot.workload.as_ref();
        match workload.and_then(|workload| too_few_pods::at_step(rollout, workload, usize::try_from(index).ok()?)) {
            None => aim,
            Some(problem) if total > 1 => blocked(aim, problem.to_string()),
            Some(problem) => blocked(self.all_stable(), problem.to_string()),
        }
    }

    /// `aim` with the canary given nothing more than it has, while the workload's size is still followed.
    pub(crate) fn frozen(&self, aim: Aim, cut: bool) -> Aim {
        let split = match self.presumed_split() {
            _ if cut => Split::Weight(0),
            Split::Weight(now) => Split::Weight(now.min(aim.goal.weight)),
            lane => lane,
        };
        let needs_stable = self.network.is_some() && weight(&split) < 100;
        if self.stable.wanted == 0 && aim.goal.stable == 0 && !needs_stable || self.replicas == 0 {
            return aim;
        }
        let most = self.workload.budget().most;
        let canary = self.canary.wanted.min(aim.goal.canary).min(most.saturating_sub(u32::from(needs_stable)));
        let least = self.replicas.saturating_sub(canary.saturating_sub(self.workload.extra()));
        let stable = self.stable.wanted.min(most.saturating_sub(canary)).max(least).max(u32::from(needs_stable));
        Aim { obstacle: aim.obstacle, ..self.aim(stable, canary, split) }
    }
}
