//! What the summary and the tabs may read while they draw.

use jiff::Timestamp;

use crate::release::Snapshot;
use crate::tui::theme::Theme;
use crate::view::ReleaseView;

pub(crate) struct ReleaseContext<'a> {
    pub(crate) theme: &'a Theme,
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) view: &'a ReleaseView,
    pub(crate) chart_marks: &'a [(Timestamp, String)],
    pub(crate) now: Timestamp,
    pub(crate) terminal_width: u16,
}
