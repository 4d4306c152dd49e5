//! From a snapshot of a release to the next write. Pure.

pub(crate) mod analysis;
pub(crate) mod context;
pub(crate) mod converge;
pub(crate) mod decide;
pub(crate) mod desired_state;
pub(crate) mod finalize;
pub(crate) mod idle;
pub(crate) mod status;
pub(crate) mod steps;
