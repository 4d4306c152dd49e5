//! The tabs of a release. A tab is one file, a line in [`TABS`], and its number in the key table.

pub(super) mod findings;
mod pods;
mod routes;
mod traffic;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::console::Console;
use super::glyph;
use super::theme::{Role, Theme};
use super::widgets::{Canvas, Viewport};
use crate::release::view::{Side, View};

pub(super) struct Tab {
    title: &'static str,
    /// Fills the inside of the panel, scrolled down to line `console.tab_viewport.top`.
    draw: fn(&mut Canvas, Rect, &Console, &View) -> Viewport,
}

const FINDINGS: &str = "Findings";

pub(super) const TABS: [Tab; 4] = [
    Tab { title: "Traffic", draw: traffic::draw },
    Tab { title: "Routes", draw: routes::draw },
    Tab { title: "Pods", draw: pods::draw },
    Tab { title: FINDINGS, draw: findings::draw },
];

pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console, view: &View) -> Viewport {
    let theme = canvas.theme;
    let title = |(index, tab): (usize, &Tab)| {
        let role = if index == console.tab { Role::Brand } else { Role::Text };
        let badge = (tab.title == FINDINGS).then(|| findings::badge(theme, view)).flatten();
        [theme.span(role, format!(" {} {} ", index + 1, tab.title))].into_iter().chain(badge)
    };
    let inside = canvas.panel(area, Role::Border, Line::from_iter(TABS.iter().enumerate().flat_map(title)));
    let viewport = TABS.get(console.tab).map(|tab| (tab.draw)(canvas, inside, console, view)).unwrap_or_default();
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
