//! Notices when a release comes to need a person, or starts to fail.

use std::collections::{HashMap, HashSet};

use crate::analysis::Grade;
use crate::cluster::{ReleaseList, WatchHealth};
use crate::release::ReleaseState;
use crate::tui::list::ContextList;
use crate::tui::release::ReleaseKey;

#[derive(Default)]
pub(crate) struct Bell {
    /// The releases that need one, each with its state and step.
    waiting: HashMap<ReleaseKey, (ReleaseState, Option<usize>)>,
    /// The contexts whose whole list has been seen. What waits in a first list is no news.
    whole: HashSet<String>,
    /// Those that have rung for failing. One that wavers rings again only after it has been healthy, or has ended.
    failing: HashSet<ReleaseKey>,
}

impl Bell {
    /// `list` has the rows of all of `contexts`.
    pub(super) fn rings_for(&mut self, list: &ReleaseList, contexts: &[ContextList]) -> bool {
        let with_health = |is_wanted: fn(&WatchHealth) -> bool| {
            contexts.iter().filter(move |it| is_wanted(it.listed.health.overall())).map(|it| it.context.clone())
        };
        self.whole.retain(|context| with_health(|health| *health == WatchHealth::Loading).all(|it| it != *context));
        if *list.health.overall() != WatchHealth::Live {
            return false;
        }
        let rows = list.rows.iter().filter(|row| row.state.needs_person());
        let now: HashMap<_, _> = rows.map(|row| (ReleaseKey::of(row), (row.state, row.step))).collect();
        let rings = now.iter().any(|(key, at)| self.whole.contains(&key.context) && self.waiting.get(key) != Some(at));
        self.waiting = now;
        self.whole.extend(with_health(|health| *health == WatchHealth::Live));
        rings | self.has_new_failure(list)
    }

    fn has_new_failure(&mut self, list: &ReleaseList) -> bool {
        let before = std::mem::take(&mut self.failing);
        for row in list.rows.iter().filter(|row| row.grade().is_some_and(|grade| grade != Grade::Healthy)) {
            let key = ReleaseKey::of(row);
            if row.is_failing() || before.contains(&key) {
                self.failing.insert(key);
            }
        }
        !self.failing.is_subset(&before)
    }
}
