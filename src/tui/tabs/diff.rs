//! What the release changes in the pod template.

use super::page::Page;
use super::side_name;
use crate::release::snapshot::Snapshot;
use crate::routing::diff;
use crate::tui::console::Console;
use crate::tui::glyph;
use crate::tui::theme::Role;
use crate::tui::widgets::diff_lines;
use crate::view::release::{ReleaseView, Side};

pub(super) fn page(console: &Console, snapshot: &Snapshot, view: &ReleaseView) -> Page {
    let theme = &console.theme;
    let heading = vec![
        theme.span(Role::Muted, "pod template  "),
        side_name(theme, Side::Stable),
        theme.span(Role::Muted, format!(" {} ", glyph::ARROW)),
        side_name(theme, Side::Canary),
    ];
    let page = Page { heading: heading.into(), indent: 4, ..Page::default() };
    if view.canary.is_none() {
        return page.or_else(
            Role::Text,
            "No release is under way",
            "During one, this shows what it changes in the pod template.",
        );
    }
    let [Some(stable), Some(canary)] = snapshot.templates() else {
        let why = snapshot.unread.values().next().map_or("The workload's history does not hold it.", String::as_str);
        return page.or_else(Role::Warning, "One of the templates is not known", why);
    };
    let signed = diff::between(&stable, &canary).into_iter().map(|line| line.kind.sign().to_owned() + &line.text);
    Page { entries: diff_lines(theme, &Vec::from_iter(signed), u16::MAX), ..page }.or_else(
        Role::Text,
        "The templates are the same",
        "",
    )
}
