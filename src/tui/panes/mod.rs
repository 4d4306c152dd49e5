//! The state of the tabs that are read like a page: Events, Logs, Diff and YAML.

mod feeds;
mod input;

use super::keys::Motion;
use super::widgets::Viewport;
use crate::cluster::events::Timeline;
use crate::cluster::logs::Logs;
use crate::view::release::{ReleaseView, Side};

pub(super) use self::feeds::Feeds;
pub(super) use self::input::edit;

/// The latest from the open tab's feed.
#[derive(Clone, Default)]
pub(super) enum Heard {
    #[default]
    Nothing,
    Events(Timeline),
    Logs(Logs),
}

#[derive(Default)]
pub(super) struct Pane {
    pub(super) latest: Heard,
    /// What was there when the operator scrolled back, so that the lines stand still.
    held: Option<Heard>,
    /// How often the side or object was switched.
    pub(super) turns: usize,
    pub(super) search: String,
    /// The search has the keyboard.
    pub(super) typing: bool,
    /// The tab has the whole screen.
    pub(super) zoomed: bool,
}

impl Pane {
    pub(super) fn shown(&self) -> &Heard {
        self.held.as_ref().unwrap_or(&self.latest)
    }

    pub(super) fn is_following(&self) -> bool {
        self.held.is_none()
    }

    pub(super) fn follow(&mut self) {
        self.held = None;
    }

    /// For another tab. What was heard stays until its feed is stopped.
    pub(super) fn start_over(&mut self) {
        *self = Pane { latest: std::mem::take(&mut self.latest), zoomed: self.zoomed, ..Pane::default() };
    }

    /// Whose logs are shown. Outside a release every pod is stable.
    pub(super) fn side(&self, view: &ReleaseView) -> Side {
        if view.canary.is_some() && self.turns.is_multiple_of(2) { Side::Canary } else { Side::Stable }
    }

    pub(super) fn scroll(&mut self, viewport: &mut Viewport, motion: Motion) {
        viewport.scroll(motion);
        if viewport.top + viewport.page >= viewport.total {
            self.follow();
        } else {
            self.held.get_or_insert_with(|| self.latest.clone());
        }
    }
}
