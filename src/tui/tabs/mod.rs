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

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use self::page::Page;
use super::console::Console;
use super::glyph;
use super::theme::{Role, Theme};
use super::widgets::{Canvas, Spot, Viewport, cells};
use crate::release::snapshot::Snapshot;
use crate::view::release::{ReleaseView, Side};

pub(super) struct Tab {
    title: &'static str,
    content: Content,
}

enum Content {
    /// Fills the inside of the panel, scrolled down to line `console.tab_viewport.top`.
    Drawn(fn(&mut Canvas, Rect, &Console, &ReleaseView) -> Viewport),
    Text(fn(&Console, &Snapshot, &ReleaseView) -> Page),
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

/// On the panel's top border. Where their titles do not fit, all but the open tab show only their number.
fn draw_bar(canvas: &mut Canvas, panel: Rect, console: &Console, view: &ReleaseView) {
    let theme = canvas.theme;
    let label = |index: usize, tab: &Tab, titled: bool| {
        let is_open = index == console.tab;
        let [key, text] = if is_open { [Role::Brand; 2] } else { [Role::Accent, Role::Text] };
        let mut label = Line::from(theme.span(key, format!(" {} ", index + 1)));
        label.extend((titled || is_open).then(|| theme.span(text, format!("{} ", tab.title))));
        if let Some((role, count)) = (tab.title == FINDINGS).then(|| findings::badge(view)).flatten() {
            label.push_span(theme.span(if is_open { text } else { role }, format!("{count:3}")));
        }
        label
    };
    let labels = |titled| Vec::from_iter(TABS.iter().enumerate().map(|(index, tab)| label(index, tab, titled)));
    let width = |labels: &[Line]| cells(labels.iter().map(Line::width).sum());
    let border = Rect { height: panel.height.min(1), ..panel }.inner(Margin::new(1, 0));
    let labels = Some(labels(true)).filter(|titled| width(titled) <= border.width).unwrap_or_else(|| labels(false));
    let mut x = border.x + u16::from(width(&labels) < border.width);
    for (index, label) in labels.into_iter().enumerate() {
        let area = Rect { x, width: cells(label.width()), ..border }.intersection(border);
        canvas.clear(area);
        canvas.draw(area, label);
        canvas.spots.push((area, Spot::Tab(index)));
        x = area.right();
    }
}

pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console, view: &ReleaseView) -> Viewport {
    let inside = canvas.panel(area, Role::Border, Line::default());
    draw_bar(canvas, area, console, view);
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
