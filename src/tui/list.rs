//! The list's rows, filter and selection.

use std::sync::Arc;

use super::keys::Motion;
use super::subject::Key;
use super::widgets::Viewport;
use crate::cluster::feed::{ReleaseList, WatchHealth};
use crate::view::row::Row;

#[derive(Default)]
pub(super) struct List {
    pub(super) listing: ReleaseList,
    /// The rows that pass the filter.
    pub(super) shown: Vec<Arc<Row>>,
    pub(super) filter: String,
    pub(super) typing: bool,
    pub(super) selected: usize,
    pub(super) viewport: Viewport,
    /// Of all rows, so that the columns keep still while one scrolls.
    pub(super) longest_name: usize,
    pub(super) longest_namespace: usize,
    /// The selection follows its Rollout. While the first rows arrive it stays at the top instead.
    pinned: bool,
}

impl List {
    pub(super) fn selected_key(&self) -> Option<Key> {
        self.shown.get(self.selected).map(|row| Key::new(&row.namespace, &row.name))
    }

    pub(super) fn follow(&mut self, listing: ReleaseList) {
        self.longest_name = listing.rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
        self.longest_namespace = listing.rows.iter().map(|row| row.namespace.len()).max().unwrap_or(0);
        self.listing = listing;
        self.refresh();
        self.pinned |= *self.listing.health.overall() == WatchHealth::Live && !self.shown.is_empty();
    }

    /// Typing selects the first match; clearing keeps the Rollout that was found.
    pub(super) fn edit_filter(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.filter);
        self.refresh();
        if !self.filter.is_empty() {
            self.selected = 0;
        }
    }

    pub(super) fn select(&mut self, motion: Motion) {
        self.selected = motion.apply(self.selected, self.shown.len().saturating_sub(1), self.viewport.page);
        self.pinned = true;
    }

    fn refresh(&mut self) {
        let key = self.selected_key().filter(|_| self.pinned);
        let filter = self.filter.to_lowercase();
        let words: Vec<&str> =
            filter.split(|c: char| c.is_whitespace() || c == '/').filter(|w| !w.is_empty()).collect();
        let has =
            |row: &Row, word: &str| [&row.name, &row.namespace, row.state.label()].iter().any(|t| t.contains(word));
        self.shown = self.listing.rows.iter().filter(|row| words.iter().all(|word| has(row, word))).cloned().collect();
        let same = |key: Key| self.shown.iter().position(|row| row.name == key.name && row.namespace == key.namespace);
        self.selected = key.and_then(same).unwrap_or(self.selected).min(self.shown.len().saturating_sub(1));
    }
}
