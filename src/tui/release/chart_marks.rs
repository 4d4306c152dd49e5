//! The moments that the charts mark. A Rollout keeps no record of when its steps began, so they are noted as they
//! are seen. A step that began while the watch was down gets no mark.

use std::mem;

use jiff::Timestamp;

use crate::analysis::HISTORY;
use crate::api::{Progress, Rollout};
use crate::release::{ReleaseState, state};

#[derive(PartialEq)]
enum ReleaseStage {
    Idle,
    Step { revision: String, index: usize, cut: bool },
    Promoting,
    RollingBack,
}

#[derive(Default)]
pub(crate) struct ChartMarks {
    /// `None` while the watch is not live.
    last_stage: Option<ReleaseStage>,
    /// Each with its label, in the order in which they were noted.
    pub(crate) all: Vec<(Timestamp, String)>,
}

impl ReleaseStage {
    fn of(rollout: &Rollout) -> ReleaseStage {
        if !rollout.is_releasing() || state::awaits_start(rollout) {
            return ReleaseStage::Idle;
        }
        match (rollout.status.progress(), state::current(rollout), state::step_index(rollout)) {
            (Some(Progress::Cancelling), ..) => ReleaseStage::RollingBack,
            (Some(Progress::Finalising), ..) => ReleaseStage::Promoting,
            (_, Some(status), Some(index)) => ReleaseStage::Step {
                revision: status.canary_revision.clone(),
                index,
                cut: ReleaseState::of(rollout) == ReleaseState::Cut,
            },
            _ => ReleaseStage::Idle,
        }
    }

    fn label(&self, before: &ReleaseStage) -> String {
        match self {
            ReleaseStage::Step { cut: true, .. } => "cut".into(),
            ReleaseStage::Step { index, .. } => match before {
                ReleaseStage::Step { index: cut_at, cut: true, .. } if cut_at == index => "uncut".into(),
                _ => format!("step {index}"),
            },
            ReleaseStage::Promoting => "promote".into(),
            ReleaseStage::RollingBack => "rollback".into(),
            ReleaseStage::Idle => "end".into(),
        }
    }
}

impl ChartMarks {
    /// `rollout` is `None` unless the watch is live.
    pub(super) fn observe(&mut self, rollout: Option<&Rollout>, now: Timestamp) {
        let before = mem::replace(&mut self.last_stage, rollout.map(ReleaseStage::of));
        let mark = match (before, &self.last_stage, rollout) {
            (Some(before), Some(stage), _) if before != *stage => Some((now, stage.label(&before))),
            // The step was already under way. Our controller records when it was routed.
            (None, Some(ReleaseStage::Step { index, .. }), Some(rollout)) => {
                let routed_at = rollout.status.rollscope.as_ref().and_then(|status| status.routed_at);
                routed_at.map(|at| (at, format!("{index} routed")))
            }
            _ => None,
        };
        if let Some(mark) = mark
            && !self.all.contains(&mark)
        {
            self.all.push(mark);
        }
        self.all.retain(|(at, _)| now.duration_since(*at) <= HISTORY);
    }
}
