//! A state, a verdict or a side, in the same words and colours on every screen.

use ratatui::text::{Line, Span};

use super::text::{clip, icon, note};
use crate::analysis::{Grade, Missing, Verdict, checks};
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
    state_within(theme, state, usize::MAX)
}

/// In shorter words if the usual ones do not fit.
pub(crate) fn state_within(theme: &Theme, state: ReleaseState, width: usize) -> Line<'static> {
    let role = state_role(state);
    let icon = if role == Role::Warning && state.needs_person() { glyph::WAITING } else { icon(role) };
    let shorter: &[&str] = match state {
        ReleaseState::WaitingForApproval => &["needs approval", "approve?"],
        ReleaseState::Cut => &["cut off"],
        ReleaseState::TimedPause(_) => &["timed"],
        ReleaseState::UpdatingPods => &["updating"],
        ReleaseState::MovingTraffic => &["routing"],
        ReleaseState::RollingBack => &["rollback"],
        ReleaseState::RolledBack => &["reverted"],
        _ => &[],
    };
    let fitting = [state.label()].into_iter().chain(shorter.iter().copied()).find(|label| label.len() + 2 <= width);
    clip(theme.line(role, format!("{icon} {}", fitting.unwrap_or(state.label()))), width)
}

pub(crate) fn grade_role(grade: Grade) -> Role {
    match grade {
        Grade::Healthy => Role::Good,
        Grade::Failing => Role::Bad,
        Grade::Inconclusive => Role::Warning,
        Grade::NoData => Role::Muted,
    }
}

/// The verdict in a word, behind its icon if that fits.
pub(crate) fn grade(theme: &Theme, verdict: &Verdict, width: usize) -> Line<'static> {
    let role = grade_role(verdict.grade);
    let word = if verdict.missing == Some(Missing::Reading) { "measuring".into() } else { verdict.grade.to_string() };
    let text = if word.len() + 2 <= width { format!("{} {word}", icon(role)) } else { word };
    clip(theme.line(role, text), width)
}

/// Wrapped to `width`, with the values of the team's checks under it. No verdict gives no lines.
pub(crate) fn verdict(theme: &Theme, verdict: Option<Verdict>, width: u16) -> Vec<Line<'static>> {
    let Some(verdict) = verdict else { return Vec::new() };
    let mut lines = note(theme, grade_role(verdict.grade), &verdict.to_string(), width);
    let mut line = Line::default();
    for check in &verdict.checks {
        let role = grade_role(checks::grade(check));
        let label = theme.span(role, format!("  {} {}", icon(role), checks::label(check)));
        if line.width() > 0 && line.width() + label.width() > width.into() {
            lines.push(std::mem::take(&mut line));
        }
        line.push_span(label);
    }
    lines.extend((line.width() > 0).then_some(line));
    lines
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
