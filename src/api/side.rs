//! The two sides of a release, and a value for each.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Side {
    Stable,
    Canary,
}

impl Side {
    pub(crate) const BOTH: [Side; 2] = [Side::Stable, Side::Canary];

    pub(crate) fn other(self) -> Side {
        if self == Side::Stable { Side::Canary } else { Side::Stable }
    }
}

/// Clusters store some of these, so the names of the fields must not change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sides<T> {
    pub(crate) stable: T,
    pub(crate) canary: T,
}

impl<T> Sides<T> {
    pub(crate) fn from_fn(mut value: impl FnMut(Side) -> T) -> Sides<T> {
        Sides { stable: value(Side::Stable), canary: value(Side::Canary) }
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        if side == Side::Stable { &self.stable } else { &self.canary }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        if side == Side::Stable { &mut self.stable } else { &mut self.canary }
    }
}
