//! The History tab: past releases, the newest first, with who did what in each.

use ratatui::text::Line;

use super::feed::{FeedData, TabFeed};
use super::tab::TextTab;
use super::text_page::TextPage;
use crate::api::Image;
use crate::cluster::{Cluster, watch_events};
use crate::history::{EntryKind, HistorySource, ReleaseHistory, ReleaseOutcome, ReleaseRecord, TimelineEntry};
use crate::release::Snapshot;
use crate::tui::glyph;
use crate::tui::release::context::ReleaseContext;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{gap, icon, labels};
use crate::view::{EventFilter, history};

#[derive(Default)]
pub(super) struct HistoryTab {
    /// Only a line for each release.
    is_short: bool,
    is_watching_events: bool,
}

impl TextTab for HistoryTab {
    fn page(&self, context: &ReleaseContext, feed: &TabFeed) -> TextPage {
        let ReleaseContext { theme, snapshot, .. } = *context;
        let mut all = ReleaseHistory::of(snapshot);
        if let Some(FeedData::Events(timeline)) = &feed.latest {
            all = history::with_events(all, &timeline.events);
        }
        let mut page = TextPage {
            heading: theme.line(Role::Muted, "releases, the newest first; times are UTC"),
            warning: history::caveat(&all, snapshot),
            indent: 10,
            switch_hint: Some(if self.is_short { "timelines" } else { "one line each" }),
            ..TextPage::default()
        };
        for mut release in all.releases {
            release.images = release.images.iter().map(Image::without_registry).collect();
            if !self.is_short && !page.entries.is_empty() {
                page.entries.push(Line::default());
            }
            page.entries.push(heading(theme, &release));
            if !self.is_short {
                page.entries.extend(details(theme, &release));
            }
        }
        page.if_empty(Role::Text, "No release yet", "Press n to start one.")
    }

    fn switch(&mut self) {
        self.is_short = !self.is_short;
    }

    fn sync_feed(&mut self, feed: &mut TabFeed, cluster: &Cluster, snapshot: &Snapshot) {
        if !self.is_watching_events && ReleaseHistory::of(snapshot).source == HistorySource::Revisions {
            let metadata = &snapshot.rollout.metadata;
            let events = watch_events(cluster, &metadata.namespace, EventFilter::of_rollout(&metadata.name));
            (*feed, self.is_watching_events) = (TabFeed::new(events, FeedData::Events), true);
        }
    }
}

fn heading(theme: &Theme, release: &ReleaseRecord) -> Line<'static> {
    let role = match release.outcome {
        ReleaseOutcome::Released => Role::Good,
        ReleaseOutcome::InProgress => Role::Busy,
        ReleaseOutcome::RolledBack | ReleaseOutcome::Abandoned => Role::Warning,
        ReleaseOutcome::Superseded | ReleaseOutcome::Unknown => Role::Muted,
    };
    Line::from(vec![
        theme.span(Role::Strong, format!("Release {}", release.number)),
        gap(2),
        theme.span(role, format!("{} {:11}", icon(role), release.outcome.to_string())),
        gap(2),
        theme.span(Role::Text, history::images(release).replace(" -> ", &format!(" {} ", glyph::ARROW))),
    ])
}

fn details(theme: &Theme, release: &ReleaseRecord) -> Vec<Line<'static>> {
    let indented = |role, text: String| theme.line(role, format!("  {text}"));
    let mut lines = vec![indented(Role::Muted, history::times_and_revision(release))];
    if let Some(last) = &release.verdict {
        lines.push(indented(labels::grade_role(last.verdict), format!("verdict   {}", history::verdict(last))));
        lines.extend(history::counts(last).map(|counts| indented(Role::Muted, format!("counted   {counts}"))));
    }
    lines.extend(history::omitted(release).map(|note| indented(Role::Muted, note)));
    lines.extend(release.timeline.iter().map(|entry| entry_line(theme, release, entry)));
    lines
}

fn entry_line(theme: &Theme, release: &ReleaseRecord, entry: &TimelineEntry) -> Line<'static> {
    let role = match entry.action {
        EntryKind::Failing => Role::Bad,
        EntryKind::Cut | EntryKind::Rollback => Role::Warning,
        EntryKind::StepRouted | EntryKind::PauseEnded | EntryKind::Promote | EntryKind::Event => Role::Muted,
        _ => Role::Text,
    };
    let mut line = theme.line(Role::Muted, format!("  {}  ", history::time_in(release, entry.at)));
    line.push_span(theme.span(role, history::what_and_who(entry)));
    if !entry.reason.is_empty() {
        line.extend([theme.span(role, ": "), theme.span(Role::Strong, &entry.reason)]);
    }
    line
}
