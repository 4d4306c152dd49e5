//! `plan` and `check`.
pub(crate) fn run() {}
