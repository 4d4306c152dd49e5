//! The console.
//!
//! | Module | Job |
//! |---|---|
//! | `console` | The state, and `update`: an event in, effects out as plain data |
//! | `setting` | What it is connected to, and what may be done there |
//! | `list`, `subject` | The state of the list, and of one watched release |
//! | `marks` | When a watched release changed step, for its charts |
//! | `view`, `tabs`, `dialogs` | Drawing, which only reads. A tab or a dialog is one file |
//! | `panes` | The state, keys and feeds of the tabs of text |
//! | `aside` | The bell and the clipboard |
//! | `keys`, `theme`, `glyph` | The one table each of keys, styles and special characters |
//! | `fidelity` | Fewer colours, or ASCII, for a lesser terminal |
//! | `widgets` | Panels, tables, meters and charts |
//! | `driver` | Carries effects out on the cluster, and turns what comes back into events |
//! | `terminal` | Raw mode, input and painting |

mod aside;
mod console;
mod dialogs;
mod driver;
mod fidelity;
mod glyph;
mod keys;
mod list;
mod marks;
mod panes;
mod setting;
mod subject;
mod tabs;
mod terminal;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod theme;
mod view;
mod widgets;

use std::mem;
use std::time::Duration;

use color_eyre::Result;
use color_eyre::eyre::bail;
use futures::future::{BoxFuture, OptionFuture};
use tokio::time::{Instant, sleep_until};

use self::driver::Driver;
pub(crate) use self::fidelity::Fidelity;
pub(crate) use self::terminal::require_terminal;
use self::terminal::{Input, Terminal};
pub(crate) use self::theme::Theme;
use crate::cluster::{self, Cluster};
use crate::telemetry::MetricsConfig;

/// Changes in the cluster are drawn at most this often. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(25);

pub(crate) struct Options {
    /// The namespace and name of the Rollout to open.
    pub(crate) open: Option<(String, String)>,
    /// `None` lists every namespace.
    pub(crate) namespace: Option<String>,
    pub(crate) theme: Theme,
    pub(crate) metrics: MetricsConfig,
    /// The time over which rates are smoothed.
    pub(crate) window: Duration,
    /// Ring when a release comes to need a person.
    pub(crate) bell: bool,
    /// Present if the cluster is simulated, which every screen then says.
    pub(crate) simulated: Option<NewRelease>,
    /// The contexts to switch to, and how.
    pub(crate) contexts: Option<(Vec<String>, Connect)>,
}

/// Connects to the context of this name, or says why not.
pub(crate) type Connect = Box<dyn Fn(String) -> BoxFuture<'static, Result<Connection, String>> + Send + Sync>;
pub(crate) type Connection = (Cluster, MetricsConfig);

/// Starts a release of the Rollout with this namespace and name. Either way the result is a sentence to show.
pub(crate) type NewRelease = Box<dyn Fn(String, String) -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

/// Runs the console until the operator quits, a signal comes, or the terminal goes away.
pub(crate) async fn run(cluster: Cluster, options: Options, fidelity: Fidelity, mouse: bool) -> Result<()> {
    let (terminal, mut inputs) = Terminal::open(mouse)?;
    let mut driver = Driver::start(cluster, options, crossterm::terminal::size()?.into());
    let mut next_frame = Instant::now();
    let (mut loans, mut lent) = (cluster::terminal_requests(), None);
    while !driver.console.has_quit() {
        tokio::select! {
            biased;
            input = inputs.recv() => match input {
                Some(Input::Event(event)) => {
                    driver.apply(console::Event::Terminal(event));
                    next_frame = Instant::now();
                }
                Some(Input::Suspend) => driver.suspending = true,
                Some(Input::Panicked) => bail!("stopped after an internal error"),
                Some(Input::Closed) | None => break,
            },
            Some(loan) = loans.recv(), if lent.is_none() => {
                terminal.step_aside(&format!("rollscope: {}; Ctrl-C quits\n", crate::text::line(&loan.reason)));
                loan.granted.send(()).ok();
                lent = Some(loan.returned);
            }
            Some(_) = OptionFuture::from(lent.as_mut()) => {
                lent = None;
                driver.apply(console::Event::Terminal(terminal.come_back()?));
            }
            () = sleep_until(next_frame), if driver.console.has_changed() => {}
            () = driver.advance() => {}
        }
        if mem::take(&mut driver.suspending) {
            if !terminal.suspend()? {
                driver.apply(console::Event::Told(Err("There is no shell to suspend to; q quits".into())));
            } else if lent.is_none() {
                driver.apply(console::Event::Terminal(terminal.come_back()?));
            }
        }
        if driver.console.has_changed() && inputs.is_empty() && Instant::now() >= next_frame {
            let mut frame = driver.console.frame();
            fidelity.apply(&mut frame);
            terminal.show(frame, mem::take(&mut driver.console.aside));
            next_frame = Instant::now() + FRAME;
        }
    }
    Ok(())
}
