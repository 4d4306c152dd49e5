//! The Diff tab: what the release changes in the pod template.

use super::feed::TabFeed;
use super::tab::TextTab;
use super::text_page::TextPage;
use crate::api::Side;
use crate::routing::diff;
use crate::tui::glyph;
use crate::tui::release::context::ReleaseContext;
use crate::tui::theme::Role;
use crate::tui::widgets::{diff_lines, labels};

#[derive(Default)]
pub(super) struct DiffTab;

impl TextTab for DiffTab {
    fn page(&self, context: &ReleaseContext, _: &TabFeed) -> TextPage {
        let ReleaseContext { theme, snapshot, view, .. } = *context;
        let heading = vec![
            theme.span(Role::Muted, "pod template  "),
            labels::side(theme, Side::Stable),
            theme.span(Role::Muted, format!(" {} ", glyph::ARROW)),
            labels::side(theme, Side::Canary),
        ];
        let mut page = TextPage { heading: heading.into(), indent: 4, ..TextPage::default() };
        if view.canary.is_none() {
            let advice = "During a release, this tab shows what changes in the pod template.";
            return page.if_empty(Role::Text, "No release is under way", advice);
        }
        let [Some(stable), Some(canary)] = snapshot.templates() else {
            let why = match snapshot.unread.values().next() {
                Some(why) => why.to_string(),
                None => "One of them is missing from the workload's revision history.".into(),
            };
            return page.if_empty(Role::Warning, "Cannot compare the pod templates", why);
        };
        let lines: Vec<_> =
            diff::between(&stable, &canary).iter().map(|line| line.kind.sign().to_owned() + &line.text).collect();
        page.entries = diff_lines(theme, &lines, u16::MAX);
        page.if_empty(Role::Text, "The templates are the same", "")
    }
}
