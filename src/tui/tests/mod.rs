//! Key scripts on the pure state.

mod bench;
mod editing;
mod screens;
mod writing;
