//! What an operator can ask for: approve, pause, cut, roll back, jump, set parameters. Pure.

pub(crate) mod action;
pub(crate) mod describe;
pub(crate) mod pending_write;
pub(crate) mod preconditions;
#[cfg(test)]
pub(crate) mod tests;
