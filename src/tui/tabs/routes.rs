//! Each rule of the VirtualServices, in the order that Istio tries them, and where it sends requests.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{side_name, side_role};
use crate::release::share::percent_text;
use crate::tui::console::Console;
use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, Viewport, gap, hanging, meter};
use crate::view::release::{DestinationView, ReleaseView, RuleView};

pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console, view: &ReleaseView) -> Viewport {
    let theme = canvas.theme;
    if view.rules.is_empty() {
        canvas.empty(area, Role::Text, "No Istio rules to show", view.routed.note.as_deref().unwrap_or_default());
        return Viewport::default();
    }
    let mut lines = Vec::new();
    for rules in view.rules.chunk_by(|a, b| a.virtual_service == b.virtual_service) {
        let name = rules.first().map_or("", |rule| &rule.virtual_service);
        lines.extend((!lines.is_empty()).then(Line::default));
        lines.push(vec![theme.span(Role::Muted, "VirtualService "), theme.span(Role::Strong, name)].into());
        for rule in rules {
            lines.extend((area.height >= 20).then(Line::default));
            lines.extend(rule_lines(theme, rule, area.width));
        }
    }
    canvas.window(area, lines, console.tab_viewport.top)
}

fn rule_lines(theme: &Theme, rule: &RuleView, width: u16) -> Vec<Line<'static>> {
    let name = rule.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    let added = if rule.added { " (added for this step)" } else { "" };
    let position = theme.span(Role::Accent, format!("{:8}", rule.position));
    let mut lines = hanging(theme, position, Role::Text, &format!("{name}{}{added}", rule.when), width);
    let branch =
        |last| theme.span(Role::Border, format!("  {} ", if last { glyph::LAST_BRANCH } else { glyph::BRANCH }));
    for (index, to) in rule.destinations.iter().enumerate() {
        let mut line = Line::from(branch(index + 1 == rule.destinations.len()));
        line.extend(destination(theme, to, usize::from(width / 4)).spans);
        lines.push(line);
    }
    if rule.destinations.is_empty() {
        lines.push(
            vec![branch(true), theme.span(Role::Muted, rule.action.as_deref().unwrap_or("no destination"))].into(),
        );
    }
    if let Some(retries) = &rule.retries {
        lines.extend(hanging(theme, theme.span(Role::Muted, "     retries"), Role::Text, retries, width));
    }
    lines
}

fn destination(theme: &Theme, to: &DestinationView, bar: usize) -> Line<'static> {
    let mut line = Line::from(theme.span(Role::Strong, format!("{:>4} ", percent_text(to.percent))));
    line.extend(meter(theme, to.side.map_or(Role::Muted, side_role), to.percent, bar));
    let side = to.side.map_or_else(|| theme.span(Role::Muted, "other "), |side| side_name(theme, side));
    line.extend([gap(2), side, gap(2), theme.span(Role::Text, &to.host)]);
    if let Some(subset) = &to.subset {
        line.extend([theme.span(Role::Muted, " subset "), theme.span(Role::Text, subset)]);
    }
    line
}
