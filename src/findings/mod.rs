//! Findings: the ways in which a release goes wrong in silence. Pure.
//!
//! | File | Job |
//! |---|---|
//! | `checks/` | The checks, in a file for each kind of object. Stock Kruise's own are in `kruise::findings` |
//! | `context`, `located_rule` | A release as the checks read it |
//! | `dedup` | Folds like findings into one |
//! | `result` | The findings of one release, for the console and for `check` |
//! | `files` | The same for manifests, with no cluster |
//! | `gate` | The findings that stop a release before its first edit |
//!
//! A new finding is a line in `problem::id`, a check, a case in `tests`, and a row in `docs/reference/findings.md`.

mod checks;
mod context;
mod dedup;
mod files;
pub(crate) mod gate;
mod located_rule;
mod result;
#[cfg(test)]
mod tests;

pub(crate) use self::context::CheckContext;
pub(crate) use self::files::Files;
pub(crate) use self::located_rule::LocatedRule;
pub(crate) use self::result::{CheckResult, Findings};
