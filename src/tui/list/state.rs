//! The list's rows, filter and selection.

use std::cell::OnceCell;
use std::sync::Arc;

use jiff::Timestamp;

use super::state_counts::StateCounts;
use crate::analysis::ListTraffic;
use crate::cluster::{ReleaseList, WatchHealth};
use crate::release::ReleaseState;
use crate::tui::keys::{Motion, TextInput};
use crate::tui::widgets::{SearchBox, Viewport};
use crate::view::{self, Row, with_readings};

/// The Rollouts of one context.
#[derive(Default)]
pub(crate) struct ContextList {
    pub(crate) context: String,
    /// As the watches and the measuring give them.
    pub(crate) listed: ReleaseList,
    pub(crate) traffic: ListTraffic,
}

#[derive(Default)]
pub(crate) struct ListScreen {
    /// [`ListScreen::update`] joins them into `all`, which has the health of the healthiest.
    pub(crate) contexts: Vec<ContextList>,
    pub(crate) all: ReleaseList,
    /// Until the user has done anything, a release that starts to fail takes the selection.
    pub(crate) is_in_use: bool,
    /// The rows that pass the filter.
    pub(super) shown: Vec<Arc<Row>>,
    pub(crate) filter: SearchBox,
    /// Into `shown`.
    pub(crate) selected: usize,
    pub(crate) viewport: Viewport,
    /// Over all rows, so that the columns keep still while one scrolls.
    pub(super) longest_name: usize,
    pub(super) longest_namespace: usize,
    /// 0 unless there are several.
    pub(super) longest_context: usize,
    pub(super) has_releases: bool,
    /// Counted when they are first drawn after a change.
    pub(super) state_counts: OnceCell<StateCounts>,
    /// The selection stays on its Rollout when rows move. While the first rows arrive it stays at the top instead.
    is_selection_pinned: bool,
}

impl ListScreen {
    pub(crate) fn selected_row(&self) -> Option<&Row> {
        self.shown.get(self.selected).map(Arc::as_ref)
    }

    pub(crate) fn context(&mut self, name: &str) -> Option<&mut ContextList> {
        self.contexts.iter_mut().find(|list| list.context == name)
    }

    /// Those whose rows are missing, or may be out of date.
    pub(crate) fn contexts_not_live(&self) -> impl Iterator<Item = (&str, &WatchHealth)> {
        let all = self.contexts.iter().map(|list| (list.context.as_str(), list.listed.health.overall()));
        all.filter(|(_, health)| **health != WatchHealth::Live)
    }

    pub(super) fn is_loading(&self) -> bool {
        self.contexts_not_live().any(|(_, health)| *health == WatchHealth::Loading)
    }

    /// Whether something in sight counts seconds.
    pub(crate) fn shows_seconds(&self) -> bool {
        let mut in_sight = self.shown.iter().skip(self.viewport.top).take(self.viewport.page);
        self.contexts_not_live().any(|(_, health)| matches!(health, WatchHealth::Stale { .. } | WatchHealth::Loading))
            || in_sight.any(|row| matches!(row.state, ReleaseState::TimedPause(_)))
    }

    pub(crate) fn update(&mut self, now: Timestamp) {
        let mut lists: Vec<_> =
            self.contexts.iter().map(|list| with_readings(&list.listed.rows, &list.traffic, now)).collect();
        let healthiest = self.contexts.iter().map(|list| &list.listed.health).min_by_key(|health| health.overall());
        let is_several = lists.len() > 1;
        let rows = if is_several { view::merged(&lists) } else { lists.pop().unwrap_or_default() };
        let all = ReleaseList { rows, health: healthiest.cloned().unwrap_or_default() };
        self.longest_context =
            self.contexts.iter().filter(|_| is_several).map(|list| list.context.len()).max().unwrap_or(0);
        self.has_releases = all.rows.iter().any(|row| row.reading.is_some());
        self.longest_name = all.rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
        self.longest_namespace = all.rows.iter().map(|row| row.namespace.len()).max().unwrap_or(0);
        self.all = all;
        self.state_counts.take();
        self.apply_filter();
        if !self.is_in_use && self.shown.first().is_some_and(|row| row.is_failing()) {
            self.selected = 0;
        }
        self.is_selection_pinned |=
            *self.all.health.overall() == WatchHealth::Live && !self.is_loading() && !self.shown.is_empty();
    }

    /// Typing selects the first match.
    pub(crate) fn type_filter(&mut self, input: TextInput) {
        self.filter.input(input);
        self.apply_filter();
        if !self.filter.text.is_empty() {
            self.selected = 0;
        }
    }

    /// The Rollout that was found stays selected.
    pub(crate) fn clear_filter(&mut self) {
        self.filter = SearchBox::default();
        self.apply_filter();
    }

    pub(crate) fn select(&mut self, motion: Motion) {
        self.selected = motion.apply(self.selected, self.shown.len().saturating_sub(1), self.viewport.page);
        (self.is_selection_pinned, self.is_in_use) = (true, true);
    }

    fn apply_filter(&mut self) {
        let was_selected = self.shown.get(self.selected).cloned();
        let filter = self.filter.text.to_lowercase().replace('/', " ");
        let words: Vec<&str> = filter.split_whitespace().collect();
        let has_word = |row: &Row, word| {
            row.name.contains(word)
                || row.namespace.contains(word)
                || (self.longest_context > 0 && row.context.to_lowercase().contains(word))
                || row.state.label().contains(word)
                || row.grade().is_some_and(|grade| grade.to_string().starts_with(word))
        };
        self.shown =
            self.all.rows.iter().filter(|row| words.iter().all(|word| has_word(row, *word))).cloned().collect();
        if self.is_selection_pinned
            && let Some(old) = was_selected
            && let Some(index) = self
                .shown
                .iter()
                .position(|row| row.name == old.name && row.namespace == old.namespace && row.context == old.context)
        {
            self.selected = index;
        }
        self.selected = self.selected.min(self.shown.len().saturating_sub(1));
    }
}
