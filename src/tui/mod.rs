//! The console. A module imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | `keys`, `theme`, `glyph` | The one table each of keys, styles and special characters |
//! | `widgets` | The pieces that screens are made of: panels, tables, gauges and charts |
//! | `terminal` | Raw mode, input and painting |
//! | `release` | The screen of one release, with a file for each tab in `release/tabs` |
//! | `list` | The screen that lists the Rollouts |
//! | `cluster_info` | Which cluster this is, and what the user may do there |
//! | `dialogs` | What opens over a screen and takes the keyboard |
//! | `app` | The whole state, what each event does to it, and the main loop |

mod app;
mod cluster_info;
mod dialogs;
mod glyph;
pub(crate) mod keys;
mod list;
pub(crate) mod release;
mod terminal;
#[cfg(test)]
pub(crate) mod tests;
mod theme;
mod widgets;

pub(crate) use self::app::{Connection, Connections, ConsoleOptions, Namespaces, run};
pub(crate) use self::release::ReleaseKey;
pub(crate) use self::terminal::{TerminalCapabilities, require_terminal};
pub(crate) use self::theme::Theme;
