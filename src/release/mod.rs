//! A Rollout joined with its objects. Pure: time is passed in.

pub(crate) mod action;
pub(crate) mod row;
pub(crate) mod share;
pub(crate) mod snapshot;
pub(crate) mod state;
pub(crate) mod step;
pub(crate) mod traffic;
pub(crate) mod view;
