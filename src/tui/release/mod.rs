//! The screen of one release.
//!
//! | Module | Job |
//! |---|---|
//! | `key` | Its context, namespace and name |
//! | `open_release` | What is known of it, and the writes to it that are under way |
//! | `chart_marks` | When it changed step |
//! | `context` | What the summary and the tabs may read while they draw |
//! | `screen` | The layout, and the summary above the tabs |
//! | `tab_panel` | Which tab is open, and its search, scrolling and zoom |
//! | `tabs` | One file for each tab |

mod chart_marks;
mod context;
mod key;
mod open_release;
pub(crate) mod screen;
mod tab_panel;
pub(crate) mod tabs;

pub(crate) use self::context::ReleaseContext;
pub(crate) use self::key::ReleaseKey;
pub(crate) use self::open_release::OpenRelease;
pub(crate) use self::tab_panel::TabPanel;
pub(crate) use self::tabs::{FeedData, TABS};
