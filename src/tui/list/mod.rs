//! The screen that lists the Rollouts. It asks the cluster for nothing but the list.
//!
//! | Module | Job |
//! |---|---|
//! | `state` | The rows, the filter and the selection |
//! | `screen` | The layout, and the table of rows |
//! | `columns` | Which columns fit, and what each shows |
//! | `detail`, `state_counts` | The two panels under the table |

mod columns;
mod detail;
pub(crate) mod screen;
mod state;
mod state_counts;

pub(crate) use self::state::{ContextList, ListScreen};
