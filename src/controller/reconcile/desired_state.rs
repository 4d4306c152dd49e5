//! Where a release should stand: the pods of each side, and the routes.

use super::context::Situation;
use crate::api::rollout::Step;
use crate::controller::planner::Goal;
use crate::controller::router::weight;
use crate::preview::PodCounts;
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
        let workload = &self.snapshot.rollout.spec.workload_ref;
        let budget = self.workload.budget();
        (self.network.is_some() && self.replicas == 1 && budget.most == 1).then(|| {
            format!(
                "{} {} has one replica and no room for a second pod, so replacing it would drop requests; \
                 scale it to 2{}, or disable the Rollout to replace it anyway",
                workload.kind,
                workload.name,
                if budget.grows_first { ", allow a maxSurge of 1" } else { "" },
            )
        })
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
        let PodCounts { stable, canary } = PodCounts::of_step(&self.snapshot.rollout, step, total, wanted);
        let aim = self.aim(stable, canary, Split::of_step(step, stable, canary));
        let blocked = |aim, obstacle| Aim { obstacle: Some(obstacle), ..aim };
        if total == 0 {
            return blocked(self.all_stable(), "the workload is scaled to zero; scale it up to go on".to_owned());
        }
        if wanted < total || self.network.is_none() || self.snapshot.rollout.uses_extra_workload() {
            aim
        } else if stable == 0 {
            self.all_canary(true)
        } else if total > 1 {
            let obstacle = format!(
                "step {index} makes all {total} pods new but leaves traffic on stable; \
                 lower its replicas, scale the workload up, or jump to another step"
            );
            blocked(aim, obstacle)
        } else {
            self.lone_pod().map_or(aim, |obstacle| blocked(self.all_stable(), obstacle))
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
