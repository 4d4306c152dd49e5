//! The tabs of a release. A tab is one file, a line in [`TABS`], and its number in the key table.

mod diff;
mod events;
pub(super) mod findings;
mod logs;
mod page;
mod pods;
mod routes;
mod traffic;
mod yaml;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use self::page::Page;
use super::console::Console;
use super::glyph;
use super::theme::{Role, Theme};
use super::widgets::{Canvas, Viewport, gap};
use crate::release::snapshot::Snapshot;
use crate::release::view::{Side, View};

pub(super) struct Tab {
    title: &'static str,
    content: Content,
}

enum Content {
    /// Fills the inside of the panel, scrolled down to line `console.tab_viewport.top`.
    Drawn(fn(&mut Canvas, Rect, &Console, &View) -> Viewport),
    Text(fn(&Console, &Snapshot, &View) -> Page),
}

const FINDINGS: &str = "Findings";
pub(super) const EVENTS: &str = "Events";
pub(super) const LOGS: &str = "Logs";

pub(super) const TABS: [Tab; 8] = [
    Tab { title: "Traffic", content: Content::Drawn(traffic::draw) },
    Tab { title: "Routes", content: Content::Drawn(routes::draw) },
    Tab { title: "Pods", content: Content::Drawn(pods::draw) },
    Tab { title: FINDINGS, content: Content::Drawn(findings::draw) },
    Tab { title: EVENTS, content: Content::Text(events::page) },
    Tab { title: LOGS, content: Content::Text(logs::page) },
    Tab { title: "Diff", content: Content::Text(diff::page) },
    Tab { title: "YAML", content: Content::Text(yaml::page) },
];

pub(super) fn title(console: &Console) -> &'static str {
    TABS.get(console.tab).map_or("", |tab| tab.title)
}

pub(super) fn is_page(console: &Console) -> bool {
    TABS.get(console.tab).is_some_and(|tab| matches!(tab.content, Content::Text(_)))
}

fn page(console: &Console) -> Option<Page> {
    let (Content::Text(page), subject) = (&TABS.get(console.tab)?.content, console.subject()?) else { return None };
    Some(page(console, subject.snapshot()?, &subject.view).searched(console))
}

/// The lines of a tab of text, and whether they are a stream.
pub(super) fn text(console: &Console) -> Option<(Vec<String>, bool)> {
    page(console).map(|page| (page.entries.iter().map(Line::to_string).collect(), page.stream))
}

/// As the room shrinks the tabs move closer, and then all but the open one lose their titles.
fn bar(console: &Console, view: &View, room: usize) -> Line<'static> {
    let theme = &console.theme;
    let bar = |(space, titled): (&str, bool)| {
        let mut bar = Line::default();
        for (index, tab) in TABS.iter().enumerate() {
            let lead = if index == 0 || (index == console.tab + 1 && !space.is_empty()) { "" } else { " " };
            if index == console.tab {
                bar.push_span(theme.span(Role::Brand, format!(" {} {} ", index + 1, tab.title)));
            } else {
                bar.push_span(theme.span(Role::Accent, format!("{lead}{}", index + 1)));
                bar.extend(titled.then(|| theme.span(Role::Text, format!(" {}", tab.title))));
            }
            if let Some(badge) = (tab.title == FINDINGS).then(|| findings::badge(theme, view)).flatten() {
                let [before, after] = if index == console.tab { [0, 1] } else { [1, 0] };
                bar.extend([gap(before), badge, gap(after)]);
            }
            bar.extend((index + 1 < TABS.len()).then(|| theme.span(Role::Text, space)));
        }
        bar
    };
    [(" ", true), ("", true)].into_iter().map(bar).find(|bar| bar.width() <= room).unwrap_or_else(|| bar((" ", false)))
}

pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console, view: &View) -> Viewport {
    let inside = canvas.panel(area, Role::Border, bar(console, view, area.width.saturating_sub(6).into()));
    let viewport = match (TABS.get(console.tab).map(|tab| &tab.content), page(console)) {
        (Some(Content::Drawn(draw)), _) => draw(canvas, inside, console, view),
        (_, Some(page)) => {
            canvas.label(area.rows().next_back().unwrap_or_default(), page.hints(canvas.theme));
            page.draw(canvas, inside, console)
        }
        _ => Viewport::default(),
    };
    canvas.position(area, viewport);
    viewport
}

pub(super) fn side_role(side: Side) -> Role {
    match side {
        Side::Stable => Role::Stable,
        Side::Canary => Role::Canary,
    }
}

fn side_name(theme: &Theme, side: Side) -> Span<'static> {
    theme.span(side_role(side), if side == Side::Stable { "stable" } else { "canary" })
}

/// A table cell that may not be known.
fn cell(theme: &Theme, role: Role, text: Option<impl AsRef<str>>) -> Line<'static> {
    text.map_or_else(|| theme.span(Role::Muted, glyph::UNKNOWN), |text| theme.span(role, text)).into()
}
