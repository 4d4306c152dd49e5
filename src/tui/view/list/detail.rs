//! The selected release, from its row alone: moving through the list asks the cluster for nothing.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::release::state::ReleaseState;
use crate::tui::theme::Role;
use crate::tui::view::{self, shares, steps};
use crate::tui::widgets::{Canvas, gap, note, wrap};
use crate::view::row::Row;

/// The panel's two heights.
pub(super) const COMPACT: u16 = 9;
pub(super) const AIRY: u16 = 17;

pub(super) fn draw(canvas: &mut Canvas, area: Rect, row: &Row) {
    let theme = canvas.theme;
    let inside = canvas.panel(area, Role::Border, theme.span(Role::Accent, &row.name));
    canvas.corner(area, view::state(theme, row.state));
    let mut lines = Vec::new();
    if row.state != ReleaseState::Unreadable {
        let namespace = theme.span(Role::Muted, format!("in {}", row.namespace));
        lines.push(Line::from(vec![theme.span(Role::Text, &row.workload), gap(1), namespace]));
        lines.extend(steps::outline(theme, row.step, row.steps, inside.width.into()));
        let both = [("planned", row.planned.clone(), Role::Muted), ("routed", row.routed.clone(), Role::Muted)];
        lines.extend(shares::bars(theme, &both, inside.width));
    }
    let pitch = if area.height >= AIRY { 2 } else { 1 };
    let remark = match row.message.as_str() {
        "" => [vec![Line::default(); 2 - pitch], wrap(theme, Role::Muted, meaning(row.state), inside.width)].concat(),
        message => note(theme, Role::Bad, message, inside.width),
    };
    canvas.lines(inside, vec![Line::default(); pitch - 1].into_iter().chain(view::spaced(lines, pitch)).chain(remark));
}

fn meaning(state: ReleaseState) -> &'static str {
    match state {
        ReleaseState::Unreadable => "This Rollout cannot be read.",
        ReleaseState::Unseen => "No controller has written a status for it. Is one running?",
        ReleaseState::NotReady => "The controller has not accepted it, most often for want of the workload.",
        ReleaseState::Idle => "A release starts when the workload's pod template changes.",
        ReleaseState::Released => "The last release succeeded. A new pod template starts the next.",
        ReleaseState::RolledBack => "The last release was rolled back. A new pod template starts the next.",
        ReleaseState::Disabled => "While it is disabled, a new pod template goes out with no steps.",
        ReleaseState::Deleting => "The Rollout is being deleted.",
        ReleaseState::Starting => "The controller is preparing the first step.",
        ReleaseState::UpdatingPods => "The step's canary pods are starting.",
        ReleaseState::MovingTraffic => "The routes are being brought to the step's share.",
        ReleaseState::WaitingForApproval => "It goes no further until someone approves. Open it for the verdict.",
        ReleaseState::TimedPause(_) => "It goes on by itself when the step's time is up.",
        ReleaseState::Advancing => "The step is done, and the next is about to begin.",
        ReleaseState::Paused => "No further step starts until someone resumes it.",
        ReleaseState::Cut => "The canary keeps its pods but gets no traffic, until someone lifts the cut.",
        ReleaseState::Stuck => "The controller cannot go on. Open it for the findings.",
        ReleaseState::Finishing => "Every pod is getting the new revision, and the routes are being given back.",
        ReleaseState::RollingBack => "Traffic and pods are going back to the stable revision.",
        ReleaseState::Promoting => "It was disabled or deleted in mid-release, so every pod gets the new revision.",
    }
}
