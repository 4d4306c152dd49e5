//! The list's rows, filter and selection.

use std::cell::OnceCell;
use std::sync::Arc;

use super::state_counts::StateCounts;
use crate::cluster::{ReleaseList, WatchHealth};
use crate::release::ReleaseState;
use crate::tui::keys::{Motion, TextInput};
use crate::tui::widgets::{SearchBox, Viewport};
use crate::view::Row;

#[derive(Default)]
pub(crate) struct ListScreen {
    pub(crate) all: ReleaseList,
    /// The rows that pass the filter.
    pub(super) shown: Vec<Arc<Row>>,
    pub(crate) filter: SearchBox,
    /// Into `shown`.
    pub(crate) selected: usize,
    pub(crate) viewport: Viewport,
    /// Over all rows, so that the columns keep still while one scrolls.
    pub(super) longest_name: usize,
    pub(super) longest_namespace: usize,
    /// Counted when they are first drawn after a change.
    pub(super) state_counts: OnceCell<StateCounts>,
    /// The selection stays on its Rollout when rows move. While the first rows arrive it stays at the top instead.
    is_selection_pinned: bool,
}

impl ListScreen {
    pub(crate) fn selected_row(&self) -> Option<&Row> {
        self.shown.get(self.selected).map(Arc::as_ref)
    }

    /// Whether something in sight counts seconds.
    pub(crate) fn shows_seconds(&self) -> bool {
        let mut in_sight = self.shown.iter().skip(self.viewport.top).take(self.viewport.page);
        matches!(self.all.health.overall(), WatchHealth::Stale { .. })
            || in_sight.any(|row| matches!(row.state, ReleaseState::TimedPause(_)))
    }

    pub(crate) fn update(&mut self, all: ReleaseList) {
        self.longest_name = all.rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
        self.longest_namespace = all.rows.iter().map(|row| row.namespace.len()).max().unwrap_or(0);
        self.all = all;
        self.state_counts.take();
        self.apply_filter();
        self.is_selection_pinned |= *self.all.health.overall() == WatchHealth::Live && !self.shown.is_empty();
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
        self.is_selection_pinned = true;
    }

    fn apply_filter(&mut self) {
        let was_selected = self.shown.get(self.selected).cloned();
        let filter = self.filter.text.to_lowercase().replace('/', " ");
        let words: Vec<&str> = filter.split_whitespace().collect();
        let has_word = |row: &Row, word| {
            row.name.contains(word) || row.namespace.contains(word) || row.state.label().contains(word)
        };
        self.shown =
            self.all.rows.iter().filter(|row| words.iter().all(|word| has_word(row, *word))).cloned().collect();
        if self.is_selection_pinned
            && let Some(old) = was_selected
            && let Some(index) =
                self.shown.iter().position(|row| row.name == old.name && row.namespace == old.namespace)
        {
            self.selected = index;
        }
        self.selected = self.selected.min(self.shown.len().saturating_sub(1));
    }
}
