//! A state, a verdict or a side, in the same words and colours on every screen.

use ratatui::text::{Line, Span};

use super::text::{icon, note};
use crate::analysis::{Grade, Verdict};
use crate::api::Side;
use crate::release::ReleaseState;
use crate::tui::glyph;
use crate::tui::theme::{Role, Theme};

pub(crate) fn state_role(state: ReleaseState) -> Role {
    match state {
        ReleaseState::Unreadable | ReleaseState::Stuck | ReleaseState::Cut | ReleaseState::RollingBack => Role::Bad,
        ReleaseState::NotReady | ReleaseState::RolledBack | ReleaseState::Promoting => Role::Warning,
        state if state.needs_person() => Role::Warning,
        ReleaseState::Released => Role::Good,
        ReleaseState::Unseen | ReleaseState::Idle | ReleaseState::Disabled | ReleaseState::Deleting => Role::Muted,
        _ => Role::Busy,
    }
}

pub(crate) fn state(theme: &Theme, state: ReleaseState) -> Line<'static> {
    let role = state_role(state);
    let icon = if role == Role::Warning && state.needs_person() { glyph::WAITING } else { icon(role) };
    theme.line(role, format!("{icon} {state}"))
}

/// Wrapped to `width`. No verdict gives no lines.
pub(crate) fn verdict(theme: &Theme, verdict: Option<Verdict>, width: u16) -> Vec<Line<'static>> {
    let Some(verdict) = verdict else { return Vec::new() };
    let role = match verdict.grade {
        Grade::Healthy => Role::Good,
        Grade::Failing => Role::Bad,
        Grade::Inconclusive => Role::Warning,
        Grade::NoData => Role::Muted,
    };
    note(theme, role, &verdict.to_string(), width)
}

/// `None` is a pod or a destination that belongs to neither side.
pub(crate) fn side_role(side: impl Into<Option<Side>>) -> Role {
    match side.into() {
        Some(Side::Stable) => Role::Stable,
        Some(Side::Canary) => Role::Canary,
        None => Role::Muted,
    }
}

/// Always six cells wide.
pub(crate) fn side(theme: &Theme, side: impl Into<Option<Side>>) -> Span<'static> {
    let side = side.into();
    let name = match side {
        Some(Side::Stable) => "stable",
        Some(Side::Canary) => "canary",
        None => "other ",
    };
    theme.span(side_role(side), name)
}

/// A value, or a dash if it is not known.
pub(crate) fn or_unknown(theme: &Theme, role: Role, value: Option<impl AsRef<str>>) -> Line<'static> {
    match value {
        Some(value) => theme.line(role, value),
        None => theme.line(Role::Muted, glyph::UNKNOWN),
    }
}
