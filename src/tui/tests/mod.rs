//! Key scripts on the pure state.

mod bench;
mod editing;
mod panes;
mod screens;
mod writing;
