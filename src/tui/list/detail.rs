//! The panel on the selected release. It is drawn from the row alone, so moving through the list costs no request.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::analysis::Grade;
use crate::release::{ReleaseState, Share};
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, ShareRow, gap, labels, note, shares, spaced, steps, wrap};
use crate::view::{Row, history};

pub(super) const HEIGHT: u16 = 10;
/// With a blank line between the lines.
pub(super) const TALL_HEIGHT: u16 = 17;

pub(super) fn draw(canvas: &mut Canvas, area: Rect, row: &Row, names_context: bool) {
    let theme = canvas.theme;
    let inside = canvas.panel(area, Role::Border, theme.span(Role::Accent, &row.name));
    canvas.top_right(area, labels::state(theme, row.state));
    let mut lines = Vec::new();
    if row.state != ReleaseState::Unreadable {
        let context = if names_context { format!(", context {}", row.context) } else { String::new() };
        let namespace = theme.span(Role::Muted, format!("in {}{context}", row.namespace));
        lines.push(vec![theme.span(Role::Text, &row.workload), gap(1), namespace].into());
        lines.extend(steps::numbers(theme, row.step, row.steps, inside.width.into()));
        let mut rows = vec![ShareRow::new("planned", &row.planned), ShareRow::new("routed", &row.routed)];
        if let Some(reading) = &row.reading {
            let note = reading.is_from_controller.then(|| "by the controller".to_owned());
            rows.push(ShareRow::new("measured", &Share { percent: reading.canary_percent, note }));
        }
        lines.extend(shares::lines(theme, &rows, inside.width));
    }
    if area.height >= TALL_HEIGHT {
        lines = spaced(lines, 2).collect();
        lines.insert(0, Line::default());
    } else if row.message.is_empty() && row.reading.is_none() {
        lines.push(Line::default());
    }
    // A step that is not routed has no verdict, which its state and message say better.
    let verdict = row.reading.as_ref().map(|reading| reading.verdict.clone());
    lines.extend(labels::verdict(
        theme,
        verdict.filter(|it| it.grade != Grade::NoData || it.missing.is_some()),
        inside.width,
    ));
    if let Some(cause) = row.cause.as_ref().filter(|_| row.message.is_empty()) {
        lines.extend(note(theme, Role::Accent, &history::with_reason(cause), inside.width));
    } else if row.message.is_empty() {
        lines.extend(wrap(theme, Role::Muted, explanation(row.state), inside.width));
    } else {
        lines.extend(note(
            theme,
            if row.state.is_blocked() { Role::Bad } else { Role::Accent },
            &row.message,
            inside.width,
        ));
    }
    if lines.len() > inside.height.into() {
        canvas.bottom_right(area, theme.span(Role::Muted, "Enter shows the rest"));
    }
    canvas.lines(inside, lines);
}

fn explanation(state: ReleaseState) -> &'static str {
    match state {
        ReleaseState::Unreadable => "This Rollout cannot be read.",
        ReleaseState::Unseen => "No controller has written its status. Check that one is running.",
        ReleaseState::NotReady => "The controller has not accepted it. Check that its workload exists.",
        ReleaseState::Idle => "A release starts when the workload's pod template changes. Press n to start one.",
        ReleaseState::Released => "The last release succeeded. Press n to start another, or U to undo it.",
        ReleaseState::RolledBack => "The last release was rolled back. Press n to try another image.",
        ReleaseState::Disabled => "The Rollout is disabled, so a new pod template goes out without steps.",
        ReleaseState::Deleting => "The Rollout is being deleted.",
        ReleaseState::Starting => "The controller is preparing the first step.",
        ReleaseState::UpdatingPods => "The step's canary pods are starting.",
        ReleaseState::MovingTraffic => "The controller is changing the routes to the step's share.",
        ReleaseState::WaitingForApproval => "It waits until someone approves.",
        ReleaseState::TimedPause(_) => "It continues by itself when the step's time is up.",
        ReleaseState::Advancing => "The step is done, and the next is about to begin.",
        ReleaseState::Paused => "No further step starts until someone resumes it.",
        ReleaseState::Cut => "The canary keeps its pods but gets no traffic, until someone uncuts it.",
        ReleaseState::Stuck => "The controller cannot continue. Open it to see the findings.",
        ReleaseState::Finishing => "Every pod is getting the new revision, and your routes are being restored.",
        ReleaseState::RollingBack => "Traffic and pods are going back to the stable revision.",
        ReleaseState::Promoting => "It was disabled or deleted in mid-release, so every pod gets the new revision.",
    }
}
