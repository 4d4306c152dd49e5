//! When the last pods of a side may go: once the counters show that requests have left them, or else after a wait.

use std::time::Duration;

use super::objects::{RouterInput, RoutingObjects};
use crate::api::{DRAIN_TIMEOUT, Draining, Side};
use crate::controller::decision::RolloutEvent;
use crate::controller::planner::{CurrentRoutes, DesiredState};
use crate::release::Drain;

/// Nothing that is watched changes with a reading.
const READING_POLL: Duration = Duration::from_secs(2);

/// A side whose last pods are due to go.
pub(crate) struct DrainReport {
    pub(crate) draining: Draining,
    /// What its pods wait for, unless they may go.
    pub(crate) message: Option<String>,
    /// The wait has timed out just now.
    pub(crate) event: Option<RolloutEvent>,
}

/// What was reported for the side, unless it has had routes since.
fn reported(objects: &RoutingObjects, input: &RouterInput, side: Side) -> Option<Draining> {
    let replaced_at = objects.late_routes.last_replaced(side);
    input.draining.filter(|draining| draining.side == side && Some(draining.since) >= replaced_at)
}

/// Only for a side to which no stored route leads.
pub(super) fn is_drained(objects: &RoutingObjects, input: &RouterInput, side: Side) -> bool {
    if objects.waits().grace == 0 || reported(objects, input, side).is_some_and(|draining| draining.timed_out) {
        return true;
    }
    match objects.late_routes.drain(side, objects.snapshot.activity[side]) {
        Drain::Drained => true,
        Drain::Requests(_) | Drain::Measuring => false,
        Drain::TooQuiet | Drain::Unmeasured => objects.late_routes.last_replaced(side).is_none(),
    }
}

pub(crate) fn report(
    objects: &RoutingObjects,
    input: &RouterInput,
    routes: &CurrentRoutes,
    desired: &DesiredState,
) -> Option<DrainReport> {
    let (waits, clock) = (objects.waits(), objects.clock);
    let is_due_to_go = |side: &Side| desired.pods[*side] == 0 && input.pods[*side].ready > 0 && !routes.reach(*side);
    let side = Side::BOTH.into_iter().find(is_due_to_go).filter(|_| waits.grace > 0)?;
    let begun = Draining { side, since: clock.now, per_second: None, timed_out: false };
    let mut draining = reported(objects, input, side).unwrap_or(begun);
    if routes.is_drained[side] {
        return Some(DrainReport { draining, message: None, event: None });
    }

    let mut drain = objects.late_routes.drain(side, objects.snapshot.activity[side]);
    if let Drain::Requests(per_second) = &mut drain {
        // Each new figure is a write to the status, so one that is nearly the same is left out.
        let is_near = |earlier: &u32| earlier.abs_diff(*per_second) <= earlier / 4;
        *per_second = draining.per_second.filter(is_near).unwrap_or(*per_second);
        draining.per_second = Some(*per_second);
    }
    if drain != Drain::Unmeasured {
        clock.wake_in(READING_POLL);
    }
    let (mut message, mut event) = (drain.describe(side), None);
    if matches!(drain, Drain::TooQuiet | Drain::Unmeasured) {
        message += &format!(", so they stay for {}s after their last route", waits.removal);
    } else if clock.has_passed(draining.since, waits.drain_timeout) {
        draining.timed_out = true;
        let cause = if drain == Drain::Measuring { "no reading has shown that requests have left" } else { &message };
        let warning = format!(
            "Removing the last pods, since {DRAIN_TIMEOUT} has passed ({}s), though {cause}. \
             Look for callers that bypass the routes",
            waits.drain_timeout
        );
        event = Some(RolloutEvent::warning("DrainTimeout", warning));
    }
    Some(DrainReport { draining, message: Some(message), event })
}
