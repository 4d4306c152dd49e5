//! The controller: observe, decide in a pure function, write.
//!
//! `decide` picks the part of a release's life (`idle`, `steps`, `ending`). That sets an `aim`, and `converge` makes
//! the next write towards it, in the order that `turns` gives, through `workload` and `network`.

mod aim;
pub(crate) mod analysis;
mod clock;
mod converge;
pub(crate) mod decide;
pub(crate) mod decision;
mod ending;
pub(crate) mod hold;
mod idle;
pub(crate) mod leader;
pub(crate) mod manifests;
mod measuring;
mod network;
mod report;
pub(crate) mod rivals;
pub(crate) mod runtime;
mod situation;
mod steps;
mod triggers;
mod turns;
pub(crate) mod webhook;
mod workload;
