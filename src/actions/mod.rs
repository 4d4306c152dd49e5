//! What an operator can ask for. A key and its subcommand both come here. Pure.
//!
//! An `action` that meets its `preconditions` becomes a `proposal`, which `describe` puts into words. Once the operator
//! says yes, its patch is sent, and `pending_write` tells when the controller has acted on it.

mod action;
mod describe;
mod pending_write;
mod preconditions;
mod proposal;
#[cfg(test)]
mod tests;

pub(crate) use self::action::{Action, Refusal, refuse};
pub(crate) use self::pending_write::{OBSERVE_TIMEOUT, PendingWrite};
pub(crate) use self::proposal::{PatchTarget, Proposal};
