//! A bar for a percentage.

use ratatui::text::Span;

use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};

/// Only 0 is empty and only 100 is full.
pub(crate) fn gauge(theme: &Theme, role: Role, percent: f64, width: usize) -> Vec<Span<'static>> {
    let all = width * 2;
    let least = usize::from(percent > 0.0);
    let most = all.saturating_sub(usize::from(percent < 100.0));
    let halves = ((percent / 100.0 * all as f64).round() as usize).max(least).min(most);
    let filled = glyph::GAUGE_FULL.repeat(halves / 2) + &glyph::GAUGE_HALF.repeat(halves % 2);
    vec![theme.span(role, filled), theme.span(Role::Border, glyph::GAUGE_EMPTY.repeat(width - halves.div_ceil(2)))]
}

#[cfg(test)]
mod tests {
    use ratatui::text::Line;

    use super::*;

    #[test]
    fn a_gauge_is_empty_only_at_0_and_full_only_at_100() {
        let theme = Theme::load(None).unwrap();
        let bar = |percent| Line::from(gauge(&theme, Role::Text, percent, 4)).to_string();
        assert_eq!([0.0, 0.1, 50.0, 99.9, 100.0].map(bar), ["┄┄┄┄", "╸┄┄┄", "━━┄┄", "━━━╸", "━━━━"]);
    }
}
