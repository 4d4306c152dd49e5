//! The console as a whole. An event changes the state and returns effects as data, and drawing only reads.
//!
//! | Module | Job |
//! |---|---|
//! | `event` | What can happen, and what the console can ask for |
//! | `state` | Everything that the console knows |
//! | `update`, `input` | What each event does to the state, and each key and click. No clock, terminal or network |
//! | `draw`, `header`, `footer` | The frame, with the list or a release between the header and the footer |
//! | `bell`, `clipboard` | When to ring, and how much to copy |
//! | `options`, `driver`, `context_feed` | Carrying effects out on the clusters, and turning what comes back into events |
//! | `main_loop` | Joins the driver to the terminal |

pub(super) mod bell;
mod clipboard;
mod context_feed;
pub(crate) mod draw;
mod driver;
pub(crate) mod event;
mod footer;
mod header;
mod input;
mod main_loop;
mod options;
pub(crate) mod state;
pub(crate) mod update;

pub(crate) use self::main_loop::run;
pub(crate) use self::options::{Connection, Connections, ConsoleOptions, Namespaces};
