//! When to repair routes that someone else has undone.
//!
//! Each reset in a row is repaired later than the last, so that we and a GitOps sync do not overwrite each other
//! without rest.

use std::time::Duration;

use serde_json::Value;

use super::objects::{RouteUpkeep, RouterInput, RoutingObjects};
use super::{reach, restore};
use crate::api::{RouteResets, Side};
use crate::backoff::Backoff;
use crate::controller::decision::RolloutEvent;
use crate::controller::planner::CurrentRoutes;
use crate::problem::{Problem, ProblemId};

/// Resets that are further apart than this are unrelated.
const RELATED_SECONDS: i64 = 900;
const REPAIR_BACKOFF: Backoff = Backoff { first: Duration::from_secs(5), longest: Duration::from_secs(300) };

/// Counts a new reset in `stored`. `None` if nothing is undone, or if it is to be repaired now.
pub(super) fn postpone_repair(
    objects: &RoutingObjects,
    input: &RouterInput,
    routes: &CurrentRoutes,
    stored: &mut Option<RouteResets>,
) -> Option<RouteUpkeep> {
    let Some(undone) = undone_object(objects, input, routes) else {
        if let Some(resets) = stored {
            resets.pending = false;
        }
        return None;
    };
    let resets = count_reset(objects, *stored);
    // The user's own routes would bring requests back to a canary that is cut or rolled back.
    let delay = if input.is_rolling_back || input.is_cut { 0 } else { repair_delay(resets.count) };
    let problem = reset_problem(undone, resets.count, delay);
    let is_due = objects.clock.has_passed(resets.last, delay);
    if *stored != Some(resets) {
        *stored = Some(resets);
        let event = RolloutEvent::warning("RoutesReset", problem.to_string());
        return Some(RouteUpkeep::Reset(problem, Some(event)));
    }
    if is_due {
        return None;
    }
    if !reach::loses_requests(objects) {
        return Some(RouteUpkeep::Reset(problem, None));
    }
    // What is left of our edits loses requests, so it is repaired at once. If that has not lasted several times, the
    // rest of our edits go too, provided that the user's own routes work.
    if resets.count < RouteResets::TOO_MANY || objects.is_pinned() {
        return None;
    }
    let ready: Vec<_> = objects.snapshot.pods.iter().filter(|pod| pod.is_ready()).collect();
    reach::check_restored(objects, &ready, Side::Stable).ok()?;
    Some(RouteUpkeep::Write(restore::virtual_services(objects.snapshot)?.into()))
}

/// A VirtualService without our edits, or an object that has lost a subset or selector on which the routes rely.
fn undone_object<'a>(objects: &'a RoutingObjects, input: &RouterInput, routes: &CurrentRoutes) -> Option<&'a Value> {
    if input.is_starting {
        return None;
    }
    if let Some(unrouted) = objects.unrouted() {
        return Some(unrouted);
    }
    let lost_canary = objects.names_in_use(Side::Canary).any(|name| !objects.defines(&name, Side::Canary));
    let lost_pin = routes.reach(Side::Stable) && input.pods.stable.ready > 0 && !objects.is_pinned();
    (lost_canary || lost_pin).then(|| objects.selector_object())
}

/// The resets in a row, with the one that is seen now.
fn count_reset(objects: &RoutingObjects, stored: Option<RouteResets>) -> RouteResets {
    let clock = objects.clock;
    let earlier = match stored {
        Some(earlier) if !clock.has_passed(earlier.last, RELATED_SECONDS) => earlier,
        _ => RouteResets::default(),
    };
    // A repair takes a grace period. One that takes much longer is being undone as it goes.
    let repair_seconds = objects.waits().grace.saturating_mul(2).saturating_add(5);
    if earlier.pending && !clock.has_passed(earlier.last, repair_delay(earlier.count).saturating_add(repair_seconds)) {
        return earlier;
    }
    RouteResets { count: earlier.count.saturating_add(1), last: clock.now, pending: true }
}

/// The seconds before a repair, after `count` resets in a row. The first is repaired at once.
fn repair_delay(count: u32) -> i64 {
    if count < 2 { 0 } else { REPAIR_BACKOFF.delay(count - 2).as_secs().cast_signed() }
}

fn reset_problem(object: &Value, count: u32, delay: i64) -> Problem {
    let cause = match delay {
        0 => "someone else reset it, and it is being repaired".to_owned(),
        _ => format!("someone else reset it {count} times, so its repair waits {delay}s"),
    };
    let remedy = "if a GitOps tool syncs it, have that tool ignore it during a release";
    Problem::new(ProblemId::RouteResets, object, cause, remedy)
}
