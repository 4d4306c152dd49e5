//! What an operator can ask for. A key and its subcommand both come here. Pure.
//!
//! An `action` that meets its `preconditions` becomes a `proposal`, which `describe` puts into words. Once the operator
//! says yes, its `patch` is sent, and `pending_write` tells when the controller has acted on it.

pub(crate) mod action;
mod describe;
pub(crate) mod patch;
pub(crate) mod pending_write;
mod preconditions;
pub(crate) mod proposal;
#[cfg(test)]
mod tests;
