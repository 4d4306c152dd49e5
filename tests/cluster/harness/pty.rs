//! A pseudo-terminal, and its screen as the user sees it. The tests of the demo and the benchmark use it too.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// A process, which is stopped when a test ends.
pub(crate) struct Program(Box<dyn Child + Send + Sync>);

impl Program {
    /// Only a controlling terminal sends signals.
    pub(crate) fn start(command: CommandBuilder, controlling: bool) -> (Program, Box<dyn MasterPty + Send>) {
        Program::start_sized(command, controlling, PtySize::default())
    }

    pub(crate) fn start_sized(
        mut command: CommandBuilder,
        controlling: bool,
        size: PtySize,
    ) -> (Program, Box<dyn MasterPty + Send>) {
        let pty = native_pty_system().openpty(size).unwrap();
        command.set_controlling_tty(controlling);
        (Program(pty.slave.spawn_command(command).unwrap()), pty.master)
    }

    pub(crate) fn exits_cleanly(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        while self.0.try_wait().unwrap().is_none() {
            assert!(Instant::now() < deadline, "it is still running");
            thread::sleep(Duration::from_millis(20));
        }
        assert!(self.0.wait().unwrap().success());
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_raw(self.0.process_id().unwrap().cast_signed()).unwrap()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if self.0.try_wait().unwrap().is_none() {
            self.signal(Signal::KILL);
        }
    }
}

/// A program on a terminal that reads it.
pub(crate) struct Session {
    pub(crate) program: Program,
    pub(crate) pty: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: mpsc::Receiver<(Instant, Vec<u8>)>,
    parser: vt100::Parser,
}

impl Session {
    pub(crate) fn of(command: CommandBuilder) -> Session {
        let (program, pty) = Program::start(command, true);
        Session::attach(program, pty)
    }

    /// Begins to read the terminal of a program that has started.
    pub(crate) fn attach(program: Program, pty: Box<dyn MasterPty + Send>) -> Session {
        let (mut reader, (sender, output)) = (pty.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut bytes = [0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut bytes)
                && sender.send((Instant::now(), bytes[..count].to_vec())).is_ok()
            {}
        });
        let size = pty.get_size().unwrap();
        let [rows, columns] = [size.rows, size.cols].map(|cells| NonZeroU16::new(cells).unwrap());
        let parser = vt100::Parser::new(rows, columns, 0);
        Session { program, keyboard: pty.take_writer().unwrap(), pty, output, parser }
    }

    /// Puts the next piece of output on the screen, and gives it with the moment at which it came.
    /// `None` if the deadline passes or the program ends first.
    pub(crate) fn read(&mut self, deadline: Instant) -> Option<(Instant, Vec<u8>)> {
        let (at, bytes) = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()?;
        self.parser.process(&bytes);
        Some((at, bytes))
    }

    pub(crate) fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub(crate) fn types(&mut self, keys: &str) -> &mut Session {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub(crate) fn until(&mut self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) -> &mut Session {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self.screen()) {
            assert!(self.read(deadline).is_some(), "waited in vain for {what} on\n{}", self.screen().contents());
        }
        self
    }

    #[track_caller]
    pub(crate) fn sees(&mut self, text: &str) -> &mut Session {
        self.until(text, |screen| screen.contents().contains(text))
    }

    pub(crate) fn gets_its_terminal_back(&mut self) {
        self.until("the normal screen", |s| !s.alternate_screen() && !s.hide_cursor() && !s.bracketed_paste());
        assert_eq!(self.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        self.program.exits_cleanly();
        let modes = format!("{:?}", self.pty.get_termios().unwrap().local_flags);
        assert!(modes.contains("ICANON"), "still in raw mode: {modes}");
    }
}
