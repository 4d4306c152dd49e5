//! The moments that the charts mark. A Rollout keeps no record of when its steps began, so they are noted as they
//! are seen, and one that passed while the watch was down gets no mark.

use jiff::Timestamp;

use crate::analysis::traffic::HISTORY;
use crate::api::rollout::Rollout;
use crate::api::status::Progress;
use crate::release::state::{self, ReleaseState};

#[derive(PartialEq)]
enum Position {
    Idle,
    Step { revision: String, index: usize, cut: bool },
    Promoting,
    RollingBack,
}

#[derive(Default)]
pub(super) struct Marks {
    /// `None` while the watch is not live.
    seen: Option<Position>,
    /// Each with its label, in the order in which they were learnt.
    pub(super) all: Vec<(Timestamp, String)>,
}

impl Position {
    fn of(rollout: &Rollout) -> Position {
        match (state::current(rollout).zip(state::step_index(rollout)), rollout.status.progress()) {
            _ if !rollout.is_releasing() || state::awaits_start(rollout) => Position::Idle,
            (_, Some(Progress::Cancelling)) => Position::RollingBack,
            (_, Some(Progress::Finalising)) => Position::Promoting,
            (Some((sub, index)), _) => Position::Step {
                revision: sub.canary_revision.clone(),
                index,
                cut: ReleaseState::of(rollout) == ReleaseState::Cut,
            },
            (None, _) => Position::Idle,
        }
    }

    fn label(&self, before: &Position) -> String {
        match (self, before) {
            (Position::Step { cut: true, .. }, _) => "cut".into(),
            (Position::Step { index, .. }, Position::Step { index: same, cut: true, .. }) if index == same => {
                "uncut".into()
            }
            (Position::Step { index, .. }, _) => format!("step {index}"),
            (Position::Promoting, _) => "promote".into(),
            (Position::RollingBack, _) => "rollback".into(),
            (Position::Idle, _) => "end".into(),
        }
    }
}

impl Marks {
    /// `rollout` is `None` unless the watch is live.
    pub(super) fn follow(&mut self, rollout: Option<&Rollout>, now: Timestamp) {
        let before = std::mem::replace(&mut self.seen, rollout.map(Position::of));
        let mark = match (before, &self.seen) {
            (Some(before), Some(position)) if before != *position => Some((now, position.label(&before))),
            // Of a step that is found under way, only our controller tells anything: when it was routed.
            (None, Some(Position::Step { index, .. })) => {
                let routed = rollout.and_then(|rollout| rollout.status.rollscope.as_ref()?.routed_at);
                routed.map(|at| (at, format!("{index} routed")))
            }
            _ => None,
        };
        let mark = mark.filter(|mark| !self.all.contains(mark));
        self.all.extend(mark);
        self.all.retain(|(at, _)| now.duration_since(*at) <= HISTORY);
    }
}
