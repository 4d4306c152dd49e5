//! What an operator can ask for. A key and its subcommand both come here. Pure.
//!
//! An `action` that meets its `preconditions` becomes a `proposal`, which `describe` puts into words. Once the operator
//! says yes, its `patch` is sent, and `pending_write` tells when the controller has acted on it.
//!
//! `new_release` and `steps` have the preconditions and the words for starting a release, and for changing the steps.

mod action;
mod describe;
mod description;
mod new_release;
mod patch;
mod pending_write;
mod preconditions;
mod proposal;
mod steps;
#[cfg(test)]
mod tests;

pub(crate) use self::action::{Action, Refusal, refuse};
pub(crate) use self::new_release::check_can_start;
pub(crate) use self::patch::PatchTarget;
pub(crate) use self::pending_write::{OBSERVE_TIMEOUT, PendingWrite};
pub(crate) use self::proposal::Proposal;
pub(crate) use self::steps::{StepsEdit, stored_steps};
