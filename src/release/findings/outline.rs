//! A VirtualService of the files, read once for all the Rollouts that it concerns.
//!
//! Each is checked against an excerpt. Faults in the rules of other Services are found here, and one of each kind goes
//! into the excerpt to stand for the rest.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::scene::placed;
use super::{Id, Likeness, rules, stock};
use crate::routing::excerpt::{Excerpt, Index, Place, Places};
use crate::routing::{Target, reach};

pub(super) struct Outline {
    index: Index,
    shadows: HashMap<Place, usize>,
    /// The rules, sorted, that have a fault whichever Service is released.
    faults: HashMap<Likeness, Vec<Place>>,
}

/// What the checks cannot tell from an excerpt.
pub(super) struct Rest {
    pub(super) places: Places,
    /// For a rule of the excerpt that is never reached, the one that takes its requests. Both as the whole counts them.
    pub(super) shadows: HashMap<Place, usize>,
    /// How many more rules have each fault.
    pub(super) more: Vec<(Likeness, usize)>,
}

/// By the namespace and name of each VirtualService that is an excerpt.
pub(super) type Rests<'a> = HashMap<(&'a str, &'a str), Rest>;

impl Outline {
    pub(super) fn new(object: &Arc<Value>) -> Outline {
        let shadows: HashMap<_, _> = reach::shadowed(object).into_iter().collect();
        let mut faults = HashMap::<_, Vec<_>>::new();
        for placed in placed(object, &Target::default(), None) {
            let shadowed = shadows.get(&placed.place()).map(|by| rules::shadowed(Id::UnreachableRule, &placed, *by));
            for finding in [shadowed, rules::refused(&placed), stock::empty_retries(&placed)].into_iter().flatten() {
                faults.entry(finding.likeness()).or_default().push(placed.place());
            }
        }
        Outline { index: Index::new(object.clone()), shadows, faults }
    }

    pub(super) fn excerpt(&self, namespace: &str, service: &str) -> (Value, Rest) {
        let Excerpt { object, places } =
            self.index.excerpt(namespace, service, self.faults.values().map(Vec::as_slice));
        let shadows = places.all().filter_map(|place| Some((place, *self.shadows.get(&place)?))).collect();
        let left_out = |all: &[Place]| all.len() - places.all().filter(|it| all.binary_search(it).is_ok()).count();
        let more = self.faults.iter().map(|(fault, all)| (fault.clone(), left_out(all))).collect();
        (object, Rest { places, shadows, more })
    }
}
