//! A Rollout joined with its objects. Pure: time is passed in.

pub(crate) mod action;
mod allowed;
pub(crate) mod batch;
mod describe;
pub(crate) mod edge;
pub(crate) mod events;
pub(crate) mod findings;
pub(crate) mod in_charge;
pub(crate) mod logs;
pub(crate) mod milestone;
pub(crate) mod preview;
pub(crate) mod report;
mod revert;
mod routes;
pub(crate) mod row;
pub(crate) mod sent;
pub(crate) mod share;
mod sides;
pub(crate) mod snapshot;
pub(crate) mod state;
pub(crate) mod step;
pub(crate) mod trace;
pub(crate) mod traffic;
pub(crate) mod verdict;
pub(crate) mod view;

#[cfg(test)]
pub(crate) mod fixture;
#[cfg(test)]
mod steering_tests;
#[cfg(test)]
mod stock_tests;
#[cfg(test)]
mod stock_view_tests;
#[cfg(test)]
mod tests;
