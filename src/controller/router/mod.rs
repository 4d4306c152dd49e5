//! Which Istio objects and weights a release has, given its pods. It does not know who moves the pods.
//!
//! It is given the snapshot's routing objects, the clock, the desired split and the numbers in `interface`. All it stores
//! is the count of resets and whether a cut is in effect. It answers with a write, an Event or a problem.
//!
//! `read` gives the `objects`. A decision then asks `cut`, `maintain` (which asks `resets`), and last has
//! `virtual_services` write the planner's next weight. `selectors` writes the subsets or Services, `reach` tells
//! whether they select any pod, and `restore` undoes every edit at the end.

pub(super) mod cut;
pub(super) mod interface;
pub(super) mod maintain;
pub(super) mod objects;
pub(super) mod reach;
pub(super) mod read;
mod resets;
pub(super) mod restore;
mod selectors;
pub(super) mod virtual_services;
