//! Reads and writes the split in a release's VirtualServices.

use super::drain;
use super::objects::{ManagedVirtualService, RouterInput, RoutingObjects};
use crate::api::{Side, Write};
use crate::controller::planner::{CurrentRoutes, RouteChange};
use crate::problem::Problem;
use crate::routing::{ReplacedSplit, RouteTarget, Split, SplitKind, replaced_splits, side_name, virtual_service};

/// The split that we last wrote. If every record of it is lost, the pods tell which side had the traffic.
pub(crate) fn last_split(objects: &RoutingObjects, input: &RouterInput) -> Split {
    match objects.written_routes().next() {
        Some(written) => written.split.clone(),
        None if input.pods.stable.wanted == 0 && input.pods.canary.ready > 0 => Split::Weight(100),
        None => Split::Weight(0),
    }
}

/// What the VirtualServices do, or did before they were reset. `None` if there is none.
pub(crate) fn current(objects: &RoutingObjects, input: &RouterInput, desired: &Split) -> Option<CurrentRoutes> {
    let last = last_split(objects, input);
    let splits =
        objects.virtual_services.iter().map(|managed| managed.written.as_ref().map_or(&last, |written| &written.split));
    let mut routes = CurrentRoutes {
        highest_weight: splits.clone().map(Split::percent).max()?,
        lowest_weight: splits.clone().map(Split::percent).min()?,
        has_match_rules: splits.clone().any(|split| matches!(split, Split::Matches { .. })),
        are_desired: splits.clone().all(|split| split == desired),
        selectors_settled: objects.selectors_settled(),
        routes_settled: objects.routes_settled(),
        ..CurrentRoutes::default()
    };
    for side in Side::BOTH {
        routes.is_drained[side] = !routes.reach(side) && drain::is_drained(objects, input, side);
        routes.late_weight[side] = if routes.is_drained[side] { 0 } else { objects.late_routes.weight(side) };
    }
    Some(routes)
}

/// Whether every VirtualService that exists could take `split`. Nothing is written.
pub(crate) fn check(objects: &RoutingObjects, split: &Split) -> Result<(), Problem> {
    let known = objects.snapshot.known_virtual_services();
    for managed in &objects.virtual_services {
        virtual_service::write(managed.object, &known, &objects.target, split)?;
    }
    Ok(())
}

/// The same, and none may be missing.
pub(crate) fn check_all(objects: &RoutingObjects, split: &Split) -> Result<(), Problem> {
    match &objects.missing {
        Some(problem) => Err(problem.clone()),
        None => check(objects, split),
    }
}

/// Whether none of them has our edits, and they cannot take any under the subset names that the release began with.
pub(crate) fn cannot_start(objects: &RoutingObjects) -> bool {
    objects.virtual_services.iter().all(|managed| managed.in_effect().is_none())
        && check(objects, &Split::Weight(0)).is_err()
}

/// The next write that makes the planner's change.
pub(crate) fn change(objects: &RoutingObjects, change: RouteChange, desired: &Split) -> Result<Option<Write>, Problem> {
    next_write(objects, |now| match (change, now?) {
        (RouteChange::Lower(to), Split::Weight(weight)) if *weight <= to => None,
        (RouteChange::Raise(to), now) if now.percent() >= to => None,
        (RouteChange::Lower(to) | RouteChange::Raise(to), _) => Some(Split::Weight(to)),
        (RouteChange::ToDesired, _) => Some(desired.clone()),
    })
}

/// The next write that gives a VirtualService the split that `choose` picks for it, if it picks one.
///
/// `choose` is given the split in effect, or `None` for a VirtualService without our edits.
pub(super) fn next_write(
    objects: &RoutingObjects,
    choose: impl Fn(Option<&Split>) -> Option<Split>,
) -> Result<Option<Write>, Problem> {
    let known = objects.snapshot.known_virtual_services();
    for managed in &objects.virtual_services {
        let in_effect = managed.in_effect().map(|written| &written.split);
        let Some(split) = choose(in_effect) else { continue };
        let mut wanted = virtual_service::write(managed.object, &known, &target_for(objects, managed), &split)?;
        if wanted == *managed.object {
            continue;
        }
        let replaced = ReplacedSplit { split: SplitKind::of(in_effect), at: objects.clock.now };
        replaced_splits::add(&mut wanted, replaced, objects.waits().removal);
        return Ok(Some(Write::Replace(objects.stamp(wanted))));
    }
    Ok(None)
}

/// Routes move to a renamed or an added subset only once the proxies know it.
fn target_for(objects: &RoutingObjects, managed: &ManagedVirtualService) -> RouteTarget {
    let written = managed.in_effect();
    let is_settled = || if written.is_some() { objects.subsets_were_pushed() } else { objects.selectors_settled() };
    let is_known = |side: Side| objects.defines(&objects.target.names[side], side) && is_settled();
    let mut target = objects.target.clone();
    if !is_known(Side::Stable) {
        let names = written.map_or(&objects.target.original_names, |written| &written.names);
        target.names.stable.clone_from(&names.stable);
    }
    if let Some(written) = written
        && written.split != Split::Weight(0)
        && !is_known(Side::Canary)
    {
        target.names.canary.clone_from(&written.names.canary);
    }
    let is_routed = |name: &String| written.is_some_and(|written| written.extra_subsets.contains(name));
    // An extra subset needs a canary side from the moment that the main one has it.
    let has_sides = |name: &String| {
        objects.defines(name, Side::Stable)
            && (!objects.defines_canary() || objects.defines(&side_name(name, Side::Canary), Side::Canary))
    };
    target.extra_subsets.retain(|name| is_routed(name) || (has_sides(name) && is_settled()));
    target
}
