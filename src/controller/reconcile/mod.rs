//! From a snapshot of a release to the next write. Pure.
//!
//! `decide` picks the part of a release's life: `idle` (with `unheld`), `steps` (with `analysis`) or `finalize`. That
//! part chooses a `desired_state`, and `converge` asks the router, the planner and the workload for the next write
//! towards it. `transitions` moves a release from one part or step to another. All of them read the `context` and
//! note what they find in the `status`, which is written when no other write is due. The `history` is part of it.
//!
//! `companion` decides in the same way for a release whose pods stock Kruise moves. It shares all that has to do with
//! the routes and the status: whatever takes a `RoutedRelease`, and `release` and `finalizer`.

mod analysis;
pub(crate) mod companion;
mod context;
mod converge;
pub(crate) mod decide;
mod desired_state;
mod finalize;
mod finalizer;
mod history;
mod idle;
mod release;
mod status;
mod steps;
mod transitions;
mod unheld;

pub(crate) use self::analysis::{is_analysed, is_routed};
pub(crate) use self::decide::decide;
