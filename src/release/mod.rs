//! A Rollout joined with its objects. Pure: time is passed in.

pub(crate) mod snapshot;
pub(crate) mod traffic;
