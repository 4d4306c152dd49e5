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
use crossterm::style::Print;
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, queue};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{self, Signal};
use rustix::termios::{QueueSelector, tcflush};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::aside::Aside;

/// How long an exit waits for a terminal that has stopped reading.
const PATIENCE: Duration = Duration::from_millis(500);
/// How often the reader of keys looks whether another program wants them.
const LOOK_UP: Duration = Duration::from_millis(200);
/// Asks for buttons and the wheel in SGR encoding, and stops that. Crossterm's own command asks for every movement
/// too, which floods a slow link.
const MOUSE: [&str; 2] = ["\x1b[?1006h\x1b[?1000h", "\x1b[?1000l\x1b[?1006l"];

pub(super) enum Input {
    Event(Event),
    /// SIGTSTP.
    Suspend,
    /// A signal asked us to stop, or the terminal is gone.
    Closed,
    /// A thread has panicked, and the terminal is already restored.
    Panicked,
}

/// Holds raw mode, the alternate screen and the mouse, and gives them back when dropped.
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
    /// While another program is to have the terminal: what to write on the way out.
    away: Option<String>,
    painting: bool,
    reading: bool,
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
    pub(super) fn open(mouse: bool) -> Result<(Terminal, mpsc::Receiver<Input>)> {
        require_terminal()?;
        let (inputs, received) = mpsc::channel(256);
        for kind in [SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit()] {
            let (mut signal, inputs) = (signal(kind)?, inputs.clone());
            tokio::spawn(async move {
                signal.recv().await;
                inputs.send(Input::Closed).await
            });
        }
        let (mut stops, suspends) = (signal(SignalKind::from_raw(Signal::TSTP.as_raw()))?, inputs.clone());
        tokio::spawn(
            async move { while stops.recv().await.is_some() && suspends.send(Input::Suspend).await.is_ok() {} },
        );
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
            let _ = paint(&easel, out, mouse);
            easel.change(|slot| slot.closed = true);
        })?;
        let easel = terminal.0.clone();
        spawn("keys", &inputs, move |inputs| drop(read_keys(&easel, inputs)))?;
        // With no event asked for, `poll` returns only on a hang-up, which SIGHUP does not always announce.
        spawn("hang-up", &inputs, |_| {
            while poll(&mut [PollFd::new(&io::stdin(), PollFlags::empty())], None) == Err(Errno::INTR) {}
        })?;
        Ok((terminal, received))
    }

    /// Leaves the screen and the keys to another program, until [`Terminal::come_back`].
    pub(super) fn step_aside(&self, farewell: &str) {
        self.0.change(|slot| slot.away = Some(farewell.replace('\n', "\r\n")));
        drop(self.0.changed.wait_timeout_while(self.0.lock(), 2 * PATIENCE, |slot| slot.painting || slot.reading));
        let _ = terminal::disable_raw_mode();
    }

    /// Gives the size, which may have changed meanwhile.
    pub(super) fn come_back(&self) -> io::Result<Event> {
        terminal::enable_raw_mode()?;
        // What was typed for the other program is no command of ours.
        tcflush(io::stdin(), QueueSelector::IFlush)?;
        self.0.change(|slot| (slot.away, slot.frame) = (None, None));
        terminal::size().map(|(width, height)| Event::Resize(width, height))
    }

    /// Steps aside and stops until the shell resumes us. False under `ssh -t` and the like, where nothing ever would.
    pub(super) fn suspend(&self) -> io::Result<bool> {
        let is_job = process::getsid(None)? != process::getpgrp();
        if is_job {
            self.step_aside("");
            process::kill_current_process_group(Signal::STOP)?;
        }
        Ok(is_job)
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

    fn wait_while(&self, waits: impl FnMut(&mut Slot) -> bool) -> MutexGuard<'_, Slot> {
        self.changed.wait_while(self.lock(), waits).unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until the terminal is ours. False if it never will be again.
    fn turn(&self, begin: impl FnOnce(&mut Slot)) -> bool {
        let mut slot = self.wait_while(|slot| slot.away.is_some() && !slot.closing);
        begin(&mut slot);
        !slot.closing
    }

    fn next_frame(&self) -> Option<Buffer> {
        let is_ours = |slot: &Slot| slot.away.is_none() && !slot.closing;
        let mut slot = self.wait_while(|slot| slot.frame.is_none() && is_ours(slot));
        slot.frame.take().filter(|_| is_ours(&slot))
    }

    fn close(&self) {
        self.change(|slot| slot.closing = true);
        drop(self.changed.wait_timeout_while(self.lock(), PATIENCE, |slot| !slot.closed));
        let _ = terminal::disable_raw_mode();
    }
}

fn read_keys(easel: &Easel, inputs: &mpsc::Sender<Input>) -> io::Result<()> {
    while easel.turn(|slot| slot.reading = true) {
        let event = event::poll(LOOK_UP)?.then(event::read).transpose()?;
        easel.change(|slot| slot.reading = false);
        if event.is_some_and(|event| inputs.blocking_send(Input::Event(event)).is_err()) {
            break;
        }
    }
    Ok(())
}

fn paint(easel: &Easel, out: File, mouse: bool) -> io::Result<()> {
    while easel.turn(|slot| slot.painting = true) {
        paint_frames(easel, &out, mouse)?;
        let farewell = easel.lock().away.clone().unwrap_or_default();
        (&out).write_all(farewell.as_bytes())?;
        easel.change(|slot| slot.painting = false);
    }
    Ok(())
}

/// Writes only the cells that differ from the frame before, and nothing at all if none does.
fn paint_frames(easel: &Easel, out: &File, mouse: bool) -> io::Result<()> {
    let [capture, release] = if mouse { MOUSE } else { [""; 2] }.map(Print);
    let mut out = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, out));
    execute!(out, EnterAlternateScreen, EnableBracketedPaste, capture, cursor::Hide)?;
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
    execute!(out, release, DisableBracketedPaste, LeaveAlternateScreen, cursor::Show)
}
