//! Which rows of something long are in sight.

use crate::tui::keys::Motion;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Viewport {
    pub(crate) top: usize,
    /// How many rows fit.
    pub(crate) page: usize,
    pub(crate) total: usize,
}

impl Viewport {
    pub(crate) fn new(top: usize, height: u16, total: usize) -> Viewport {
        let page = usize::from(height);
        Viewport { top: top.min(total.saturating_sub(page)), page, total }
    }

    pub(crate) fn scroll(&mut self, motion: Motion) {
        self.top = motion.apply(self.top, self.total.saturating_sub(self.page), self.page);
    }

    pub(crate) fn is_scrollable(self) -> bool {
        self.total > self.page
    }

    /// `11-30 of 42`, unless everything is in sight.
    pub(crate) fn position(self) -> Option<String> {
        self.is_scrollable().then(|| format!("{}-{} of {}", self.top + 1, self.top + self.page, self.total))
    }
}
