//! Key scripts on the pure state.

mod bench;
mod charts;
mod editing;
mod mouse;
mod panes;
mod screens;
mod writing;
