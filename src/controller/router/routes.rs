//! The VirtualServices of a release.

use super::{Network, Route, weight};
use crate::api::write::Write;
use crate::controller::planner::Traffic;
use crate::routing::virtual_service::{self, Drift};
use crate::routing::{RouteTarget, Side, Split};

impl Network<'_> {
    /// What each VirtualService does, or did before it was reset. `otherwise` stands for one with no record.
    fn splits<'s>(&'s self, otherwise: &'s Split) -> impl Iterator<Item = &'s Split> {
        self.routes.iter().map(move |route| route.written.as_ref().map_or(otherwise, |written| &written.split))
    }

    /// The split of the first VirtualService that has our record.
    pub(crate) fn split(&self) -> Option<&Split> {
        self.routes.iter().find_map(|route| Some(&route.written.as_ref()?.split))
    }

    pub(crate) fn traffic(&self, goal: &Split, otherwise: &Split) -> Option<Traffic> {
        Some(Traffic {
            most: self.splits(otherwise).map(weight).max()?,
            least: self.splits(otherwise).map(weight).min()?,
            lane: self.splits(otherwise).any(|split| matches!(split, Split::Matches { .. })),
            at_goal: self.splits(otherwise).all(|split| split == goal),
            selectors_settled: self.selectors_settled(),
            routes_settled: self.routes_settled(),
        })
    }

    pub(super) fn routes_settled(&self) -> bool {
        self.have_settled(self.routes.iter().map(|route| route.object))
    }

    /// A VirtualService in which our edits do not stand.
    pub(crate) fn unrouted(&self) -> Option<&str> {
        self.routes.iter().find(|route| route.standing().is_none()).map(name)
    }

    /// Whether our edits stand in none of them.
    pub(crate) fn is_unrouted(&self) -> bool {
        self.routes.iter().all(|route| route.standing().is_none())
    }

    /// A VirtualService in which someone set the canary's weight to 0.
    pub(crate) fn zeroed(&self) -> Option<&str> {
        self.routes.iter().find(|route| route.drift == Drift::Zeroed).map(name)
    }

    /// Why `split` could not be written, found before anything is.
    pub(crate) fn check(&self, split: &Split) -> Result<(), String> {
        let mut written = self.routes.iter().map(|route| virtual_service::write(route.object, &self.target, split));
        written.find_map(Result::err).map_or(Ok(()), |refusal| Err(refusal.to_string()))
    }

    /// The next write that gives each VirtualService the split that `wanted` picks from its standing one.
    pub(crate) fn route(&self, wanted: impl Fn(Option<&Split>) -> Option<Split>) -> Result<Option<Write>, String> {
        for route in &self.routes {
            let Some(split) = wanted(route.standing().map(|written| &written.split)) else { continue };
            let object =
                virtual_service::write(route.object, &self.target_for(route), &split).map_err(|r| r.to_string())?;
            if let Some(write) = self.replace(route.object, object) {
                return Ok(Some(write));
            }
        }
        Ok(None)
    }

    /// Routes move to a renamed subset only once the proxies know it.
    fn target_for(&self, route: &Route<'_>) -> RouteTarget {
        let mut target = self.target.clone();
        let names = route.standing().map_or(&self.target.original_names, |written| &written.names);
        if !(self.selectors_settled() && self.defines(&target.names.stable, Side::Stable)) {
            target.names.stable.clone_from(&names.stable);
        }
        let in_use = route.standing().is_some_and(|written| written.split != Split::Weight(0));
        if in_use && !(self.selectors_settled() && self.defines(&target.names.canary, Side::Canary)) {
            target.names.canary.clone_from(&names.canary);
        }
        target
    }

    /// The names of a side that standing routes send requests to.
    pub(super) fn names_in_use(&self, side: Side) -> impl Iterator<Item = &str> {
        self.routes.iter().filter_map(move |route| {
            // Part of a reset VirtualService may still be as we wrote it.
            let written = route.written.as_ref()?;
            match side {
                Side::Stable => Some(written.names.stable.as_str()),
                Side::Canary => (written.split != Split::Weight(0)).then_some(written.names.canary.as_str()),
            }
        })
    }
}

fn name<'a>(route: &Route<'a>) -> &'a str {
    crate::api::object::Object::name(route.object)
}
