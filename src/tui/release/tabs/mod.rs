//! The tabs of a release. To add one, write a file like `pods.rs` (drawn) or `yaml.rs` (text), and list it in [`TABS`].
//!
//! `tab` says what a tab is. For the tabs of text, `text_page` wraps and searches, and `feed` brings live data.

mod diff;
mod events;
mod feed;
mod findings;
mod history;
mod logs;
mod pods;
mod routes;
mod tab;
mod text_page;
mod traffic;
mod yaml;

pub(crate) use self::feed::{FeedData, TabFeed};
use self::tab::Tab;
pub(crate) use self::tab::TabContent;
pub(crate) use self::text_page::TextPage;

const LOGS: &str = "Logs";

/// In the order of their number keys.
pub(crate) const TABS: &[Tab] = &[
    Tab::new("Traffic", || TabContent::Drawn(traffic::draw)),
    Tab::new("Routes", || TabContent::Drawn(routes::draw)),
    Tab::new("Pods", || TabContent::Drawn(pods::draw)),
    Tab::new("Findings", || TabContent::Drawn(findings::draw)).with_badge(findings::badge),
    Tab::new("Events", TabContent::text::<events::EventsTab>),
    Tab::new(LOGS, TabContent::text::<logs::LogsTab>),
    Tab::new("Diff", TabContent::text::<diff::DiffTab>),
    Tab::new("YAML", TabContent::text::<yaml::YamlTab>),
    Tab::new("History", TabContent::text::<history::HistoryTab>),
];

/// The index of the Logs tab, and that tab for one pod alone.
pub(crate) fn logs_of(pod: String) -> (usize, TabContent) {
    let index = TABS.iter().position(|tab| tab.title == LOGS).unwrap_or_default();
    (index, TabContent::Text(Box::new(logs::LogsTab::of_pod(pod))))
}
