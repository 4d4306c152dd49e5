//! The loop that joins the driver to the terminal.

use std::mem;
use std::time::Duration;

use color_eyre::Result;
use color_eyre::eyre::bail;
use futures::future::OptionFuture;
use tokio::time::{Instant, sleep_until};

use super::draw;
use super::driver::Driver;
use super::event::ConsoleEvent;
use super::options::{Connections, ConsoleOptions};
use crate::tui::terminal::{Terminal, TerminalCapabilities, TerminalInput};
use crate::tui::theme::Role;
use crate::{cluster, text};

/// Changes in the cluster are drawn at most this often. A key and the first row are drawn at once.
const FRAME_INTERVAL: Duration = Duration::from_millis(25);

/// Runs the console until the user quits, a signal comes, or the terminal goes away.
pub(crate) async fn run(
    connections: Connections,
    options: ConsoleOptions,
    capabilities: TerminalCapabilities,
    mouse: bool,
) -> Result<()> {
    let (terminal, mut inputs) = Terminal::open(mouse)?;
    let mut driver = Driver::start(connections, options, crossterm::terminal::size()?.into());
    let mut next_frame = Instant::now();
    // A credential plugin may ask for the terminal. While it has it, `returned` waits for it to finish.
    let mut requests = cluster::terminal_requests();
    let mut returned = None;
    while !driver.console.wants_quit {
        let had_row = driver.console.list.selected_row().is_some();
        tokio::select! {
            biased;
            input = inputs.recv() => match input {
                Some(TerminalInput::Event(event)) => {
                    driver.apply(ConsoleEvent::Terminal(event));
                    next_frame = Instant::now();
                }
                Some(TerminalInput::Suspend) => driver.console.wants_suspend = true,
                Some(TerminalInput::Panicked) => bail!("stopped after an internal error"),
                Some(TerminalInput::Closed) | None => break,
            },
            Some(request) = requests.recv(), if returned.is_none() => {
                terminal.lend(&format!("rollscope: {}; Ctrl-C quits\n", text::line(&request.reason)));
                request.granted.send(()).ok();
                returned = Some(request.returned);
            }
            Some(_) = OptionFuture::from(returned.as_mut()) => {
                returned = None;
                driver.apply(ConsoleEvent::Terminal(terminal.take_back()?));
            }
            () = sleep_until(next_frame), if driver.console.needs_redraw => {}
            () = driver.advance() => {}
        }
        if !had_row && driver.console.list.selected_row().is_some() {
            next_frame = Instant::now();
        }
        if mem::take(&mut driver.console.wants_suspend) {
            if !terminal.suspend()? {
                driver
                    .apply(ConsoleEvent::Notice(Role::Bad, "There is no shell to suspend to. Press q to quit.".into()));
            } else if returned.is_none() {
                driver.apply(ConsoleEvent::Terminal(terminal.take_back()?));
            }
        }
        if driver.console.needs_redraw && inputs.is_empty() && Instant::now() >= next_frame {
            let mut frame = draw::frame(&mut driver.console);
            capabilities.apply(&mut frame);
            terminal.show(frame, mem::take(&mut driver.console.extra_output));
            next_frame = Instant::now() + FRAME_INTERVAL;
        }
    }
    Ok(())
}
