//! Key scripts on the console's state, with no terminal and no cluster.
//!
//! `harness` is what they run on. `screenshot` and `svg` draw the pictures, and `generated` checks generated files.

mod charts;
mod contexts;
mod editing;
pub(crate) mod generated;
mod harness;
mod mouse;
mod screens;
pub(crate) mod screenshot;
mod script;
mod svg;
mod text_tabs;
mod triage;
mod writing;
