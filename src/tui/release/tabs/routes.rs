//! The Routes tab: each rule of the VirtualServices, in the order that Istio tries them, and where it sends requests.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::release::percent_text;
use crate::tui::glyph;
use crate::tui::release::context::ReleaseContext;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, Viewport, gap, gauge, hanging, labels};
use crate::view::RuleView;

pub(super) fn draw(canvas: &mut Canvas, area: Rect, context: &ReleaseContext, top: usize) -> Viewport {
    let ReleaseContext { theme, view, .. } = *context;
    if view.rules.is_empty() {
        let why = view.routed.note.as_deref().unwrap_or_default();
        return canvas.placeholder(area, Role::Text, "No Istio rules to show", why);
    }
    let mut lines = Vec::new();
    for rules in view.rules.chunk_by(|a, b| a.virtual_service == b.virtual_service) {
        if !lines.is_empty() {
            lines.push(Line::default());
        }
        let name = theme.span(Role::Strong, &rules[0].virtual_service);
        lines.push(vec![theme.span(Role::Muted, "VirtualService "), name].into());
        for rule in rules {
            if area.height >= 20 {
                lines.push(Line::default());
            }
            lines.extend(rule_lines(theme, rule, area.width));
        }
    }
    canvas.scrolled_lines(area, lines, top)
}

fn rule_lines(theme: &Theme, rule: &RuleView, width: u16) -> Vec<Line<'static>> {
    let name = rule.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    let added = if rule.added { " (added for this step)" } else { "" };
    let position = theme.span(Role::Accent, format!("{:8}", rule.position));
    let mut lines = hanging(theme, position, Role::Text, &format!("{name}{}{added}", rule.when), width);
    let branch = |glyph: &str| theme.span(Role::Border, format!("  {glyph} "));
    for (index, to) in rule.destinations.iter().enumerate() {
        let is_last = index + 1 == rule.destinations.len();
        let mut line = Line::from(branch(if is_last { glyph::LAST_BRANCH } else { glyph::BRANCH }));
        line.push_span(theme.span(Role::Strong, format!("{:>4} ", percent_text(to.percent))));
        line.extend(gauge(theme, labels::side_role(to.side), to.percent, usize::from(width / 4)));
        line.extend([gap(2), labels::side(theme, to.side), gap(2), theme.span(Role::Text, &to.host)]);
        if let Some(subset) = &to.subset {
            line.extend([theme.span(Role::Muted, " subset "), theme.span(Role::Text, subset)]);
        }
        lines.push(line);
    }
    if rule.destinations.is_empty() {
        let action = theme.span(Role::Muted, rule.action.as_deref().unwrap_or("no destination"));
        lines.push(vec![branch(glyph::LAST_BRANCH), action].into());
    }
    if let Some(retries) = &rule.retries {
        lines.extend(hanging(theme, theme.span(Role::Muted, "     retries"), Role::Text, retries, width));
    }
    lines
}
