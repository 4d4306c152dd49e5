//! The terminal, kept at arm's length.
//!
//! Reading and writing can block for ever over a poor link, and crossterm spins on a terminal that is gone. So each
//! has a thread of its own that nothing waits for, and the console's loop only ever touches channels.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{panic, thread};

use color_eyre::Result;
use color_eyre::eyre::ensure;
use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, queue};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::aside::Aside;

/// How long an exit waits for a terminal that has stopped reading.
const PATIENCE: Duration = Duration::from_millis(500);

pub(super) enum Input {
    Event(Event),
    /// A signal asked us to stop, or the terminal is gone.
    Closed,
    /// A thread has panicked, and the terminal is already restored.
    Panicked,
}

/// Holds raw mode and the alternate screen, and gives them back when dropped.
pub(super) struct Terminal(Arc<Easel>);

/// Where the loop leaves a frame for the painter. There is room for one, so a slow terminal skips frames.
#[derive(Default)]
struct Easel {
    slot: Mutex<Slot>,
    changed: Condvar,
}

#[derive(Default)]
struct Slot {
    frame: Option<Buffer>,
    aside: Aside,
    closing: bool,
    closed: bool,
}

/// Fails unless there is a terminal to draw on.
pub(crate) fn require_terminal() -> Result<()> {
    ensure!(
        io::stdin().is_terminal() && io::stdout().is_terminal(),
        "the console needs a terminal; in a script or a pipe, use `rollscope get`"
    );
    Ok(())
}

impl Terminal {
    pub(super) fn open() -> Result<(Terminal, mpsc::Receiver<Input>)> {
        require_terminal()?;
        let (inputs, received) = mpsc::channel(256);
        for kind in [SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit()] {
            let (mut signal, inputs) = (signal(kind)?, inputs.clone());
            tokio::spawn(async move {
                signal.recv().await;
                inputs.send(Input::Closed).await
            });
        }
        // A handle of our own: a blocked write must not hold the lock of `io::stdout`.
        let out = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        terminal::enable_raw_mode()?;
        let terminal = Terminal(Arc::default());

        let (easel, report, panicked) = (terminal.0.clone(), panic::take_hook(), inputs.clone());
        panic::set_hook(Box::new(move |info| {
            easel.close();
            report(info);
            let _ = panicked.try_send(Input::Panicked);
        }));

        let easel = terminal.0.clone();
        spawn("paint", &inputs, move |_| {
            let _ = paint(&easel, out);
            easel.change(|slot| slot.closed = true);
        })?;
        spawn("keys", &inputs, |inputs| {
            while event::read().is_ok_and(|event| inputs.blocking_send(Input::Event(event)).is_ok()) {}
        })?;
        // With no event asked for, `poll` returns only on a hang-up, which SIGHUP does not always announce.
        spawn("hang-up", &inputs, |_| {
            while poll(&mut [PollFd::new(&io::stdin(), PollFlags::empty())], None) == Err(Errno::INTR) {}
        })?;
        Ok((terminal, received))
    }

    /// Never blocks. A frame that has not been painted yet is replaced.
    pub(super) fn show(&self, frame: Buffer, aside: Aside) {
        self.0.change(|slot| {
            slot.frame = Some(frame);
            slot.aside.add(aside);
        });
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Runs a job on its own thread. The console cannot go on without any of them.
fn spawn(
    name: &str,
    inputs: &mpsc::Sender<Input>,
    job: impl FnOnce(&mpsc::Sender<Input>) + Send + 'static,
) -> io::Result<()> {
    let inputs = inputs.clone();
    let run = move || {
        job(&inputs);
        inputs.blocking_send(Input::Closed)
    };
    thread::Builder::new().name(name.into()).spawn(run).map(drop)
}

impl Easel {
    fn lock(&self) -> MutexGuard<'_, Slot> {
        self.slot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, change: impl FnOnce(&mut Slot)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    fn next_frame(&self) -> Option<Buffer> {
        let mut slot = self.changed.wait_while(self.lock(), |slot| slot.frame.is_none() && !slot.closing).ok()?;
        slot.frame.take().filter(|_| !slot.closing)
    }

    fn close(&self) {
        self.change(|slot| slot.closing = true);
        drop(self.changed.wait_timeout_while(self.lock(), PATIENCE, |slot| !slot.closed));
        let _ = terminal::disable_raw_mode();
    }
}

/// Writes only the cells that differ from the frame before, and nothing at all if none does.
fn paint(easel: &Easel, out: File) -> io::Result<()> {
    let mut out = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, out));
    execute!(out, EnterAlternateScreen, EnableBracketedPaste, cursor::Hide)?;
    let mut shown = Buffer::default();
    while let Some(frame) = easel.next_frame() {
        if frame.area != shown.area {
            queue!(out, Clear(ClearType::All))?;
            shown = Buffer::empty(frame.area);
        }
        let changes = shown.diff(&frame);
        if !changes.is_empty() {
            out.draw(changes.into_iter())?;
            Write::flush(&mut out)?;
        }
        shown = frame;
        // Taken first, so that the lock is not held while writing.
        let aside = std::mem::take(&mut easel.lock().aside);
        aside.write(&mut out)?;
    }
    execute!(out, DisableBracketedPaste, LeaveAlternateScreen, cursor::Show)
}
