//! A VirtualService of the files, read once for all the Rollouts that it concerns.
//!
//! Each is checked against an excerpt. Faults in the rules of other Services are found here, and one of each kind goes
//! into the excerpt to stand for the rest.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::context::placed;
use super::dedup::DedupKey;
use super::rules;
use crate::kruise::findings;
use crate::problem::ProblemId;
use crate::routing::excerpt::{Excerpt, HostIndex, ListPosition, ListPositions};
use crate::routing::{RouteTarget, unreachable_rules};

pub(super) struct Outline {
    index: HostIndex,
    shadows: HashMap<ListPosition, usize>,
    /// The rules, sorted, that have a fault whichever Service is released.
    faults: HashMap<DedupKey, Vec<ListPosition>>,
}

/// What the checks cannot tell from an excerpt.
pub(crate) struct Rest {
    pub(super) places: ListPositions,
    /// For a rule of the excerpt that is never reached, the one that takes its requests. Both as the whole counts them.
    pub(super) shadows: HashMap<ListPosition, usize>,
    /// How many more rules have each fault.
    pub(super) more: Vec<(DedupKey, usize)>,
}

/// By the namespace and name of each VirtualService that is an excerpt.
pub(crate) type Rests<'a> = HashMap<(&'a str, &'a str), Rest>;

impl Outline {
    pub(super) fn new(object: &Arc<Value>) -> Outline {
        let shadows: HashMap<_, _> = unreachable_rules::shadowed(object).into_iter().collect();
        let mut faults = HashMap::<_, Vec<_>>::new();
        for placed in placed(object, &RouteTarget::default(), None) {
            let shadowed =
                shadows.get(&placed.place()).map(|by| rules::shadowed(ProblemId::UnreachableRule, &placed, *by));
            for finding in [shadowed, rules::refused(&placed), findings::empty_retries(&placed)].into_iter().flatten() {
                faults.entry(DedupKey::of(&finding)).or_default().push(placed.place());
            }
        }
        Outline { index: HostIndex::new(object.clone()), shadows, faults }
    }

    pub(super) fn excerpt(&self, namespace: &str, service: &str) -> (Value, Rest) {
        let Excerpt { object, places } =
            self.index.excerpt(namespace, service, self.faults.values().map(Vec::as_slice));
        let shadows = places.all().filter_map(|place| Some((place, *self.shadows.get(&place)?))).collect();
        let left_out =
            |all: &[ListPosition]| all.len() - places.all().filter(|it| all.binary_search(it).is_ok()).count();
        let more = self.faults.iter().map(|(fault, all)| (fault.clone(), left_out(all))).collect();
        (object, Rest { places, shadows, more })
    }
}
