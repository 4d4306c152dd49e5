//! What a tab is.

use std::future;

use futures::future::BoxFuture;
use ratatui::layout::Rect;

use super::text_page::{PageKind, TextPage};
use crate::cluster::Cluster;
use crate::cluster::events::Timeline;
use crate::cluster::logs::Logs;
use crate::release::snapshot::Snapshot;
use crate::tui::release::context::ReleaseContext;
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, Viewport};
use crate::view::release::ReleaseView;

/// Gives a count to show after a tab's title, and the role to show it in.
type TabBadge = fn(&ReleaseView) -> Option<(Role, usize)>;

pub(crate) struct Tab {
    pub(crate) title: &'static str,
    pub(crate) open: fn() -> TabContent,
    pub(crate) badge: TabBadge,
}

impl Tab {
    pub(super) const fn new(title: &'static str, open: fn() -> TabContent) -> Tab {
        Tab { title, open, badge: |_| None }
    }

    pub(super) const fn with_badge(self, badge: TabBadge) -> Tab {
        Tab { badge, ..self }
    }
}

pub(crate) enum TabContent {
    /// Fills the inside of the panel, scrolled down to the given line.
    Drawn(fn(&mut Canvas, Rect, &ReleaseContext, usize) -> Viewport),
    /// Lines that can be searched and copied.
    Text(Box<dyn TextTab>),
}

impl TabContent {
    pub(super) fn text<T: TextTab + Default + 'static>() -> TabContent {
        TabContent::Text(Box::new(T::default()))
    }
}

/// A tab of text. It lives only while it is open. All methods after `switch` are for a tab with a feed of its own.
pub(crate) trait TextTab: Send {
    fn page(&self, context: &ReleaseContext) -> TextPage;

    /// The user asks for the other side, or the next object.
    fn switch(&mut self) {}

    /// Starts the feed, or adjusts it to the release. The driver calls this after every event.
    fn sync_feed(&mut self, _cluster: &Cluster, _snapshot: &Snapshot) {}

    /// Waits for the feed to change. It must be safe to cancel.
    fn next_data(&mut self) -> BoxFuture<'_, FeedData> {
        Box::pin(future::pending())
    }

    /// Takes what `next_data` gave, which comes back as an event.
    fn receive(&mut self, _data: FeedData) {}

    /// The user has scrolled to the end, or back from it.
    fn set_following(&mut self, _is_following: bool) {}
}

pub(crate) enum FeedData {
    Events(Timeline),
    Logs(Logs),
}

/// A feed's data, with a copy that stands still while the user is scrolled back.
#[derive(Default)]
pub(super) struct Scrollback<T> {
    pub(super) latest: T,
    frozen: Option<T>,
}

impl<T: Clone> Scrollback<T> {
    pub(super) fn shown(&self) -> &T {
        self.frozen.as_ref().unwrap_or(&self.latest)
    }

    pub(super) fn page_kind(&self) -> PageKind {
        if self.frozen.is_some() { PageKind::ScrolledBack } else { PageKind::Following }
    }

    pub(super) fn set_following(&mut self, is_following: bool) {
        if is_following {
            self.frozen = None;
        } else if self.frozen.is_none() {
            self.frozen = Some(self.latest.clone());
        }
    }
}
