//! What is wrong with the release, the worst first, each with its fix.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::problem::Problem;
use crate::tui::console::Console;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, Viewport, gap, hanging, mark};
use crate::view::release::ReleaseView;

fn role(finding: &Problem) -> Role {
    if finding.is_error() { Role::Bad } else { Role::Warning }
}

/// How many there are, for the tab's title.
pub(super) fn badge(view: &ReleaseView) -> Option<(Role, String)> {
    let findings = view.findings();
    let role = role(findings.first()?);
    Some((role, format!("{}{}", mark(role), findings.len())))
}

/// The worst error on one line, unless the controller's message, which is shown too, says the same.
pub(in crate::tui) fn headline(theme: &Theme, view: &ReleaseView) -> Option<Line<'static>> {
    let worst = view.findings().into_iter().find(|it| it.is_error() && !view.message.contains(&it.cause))?;
    let text = format!("{} {}: {}", mark(Role::Bad), worst.object, worst.message());
    Some(theme.span(Role::Bad, text).into())
}

pub(super) fn draw(canvas: &mut Canvas, area: Rect, console: &Console, view: &ReleaseView) -> Viewport {
    let (theme, findings) = (canvas.theme, view.findings());
    if findings.is_empty() {
        canvas.empty(area, Role::Text, "No findings", "Nothing is amiss in the objects that could be read.");
        return Viewport::default();
    }
    let mut lines = Vec::new();
    for finding in &findings {
        let (id, role) = (finding.id, role(finding));
        lines.extend((!lines.is_empty()).then(Line::default));
        let severity = theme.span(role, format!("{} {}", mark(role), id.severity().label()));
        let (object, id) = (theme.span(Role::Strong, finding.object.to_string()), theme.span(Role::Muted, id.name()));
        lines.push(vec![severity, gap(2), object, gap(2), id].into());
        lines.extend(hanging(theme, gap(1), Role::Text, &finding.message(), area.width));
        lines.extend(hanging(theme, theme.span(Role::Accent, "  fix"), Role::Text, &finding.remedy, area.width));
    }
    canvas.window(area, lines, console.tab_viewport.top)
}
