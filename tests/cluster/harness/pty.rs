//! A pseudo-terminal, and its screen as the user sees it. The tests of the demo use it too.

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
    output: mpsc::Receiver<Vec<u8>>,
    parser: vt100::Parser,
}

impl Session {
    pub(crate) fn of(command: CommandBuilder) -> Session {
        let (program, pty) = Program::start(command, true);
        let (mut reader, (sender, output)) = (pty.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while reader.read(&mut bytes).is_ok_and(|n| n > 0 && sender.send(bytes[..n].to_vec()).is_ok()) {}
        });
        let parser = vt100::Parser::new(NonZeroU16::new(24).unwrap(), NonZeroU16::new(80).unwrap(), 0);
        Session { program, keyboard: pty.take_writer().unwrap(), pty, output, parser }
    }

    pub(crate) fn types(&mut self, keys: &str) -> &mut Session {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub(crate) fn until(&mut self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) -> &mut Session {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self.parser.screen()) {
            let bytes = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            assert!(bytes.is_ok(), "waited in vain for {what} on\n{}", self.parser.screen().contents());
            self.parser.process(&bytes.unwrap());
        }
        self
    }

    #[track_caller]
    pub(crate) fn sees(&mut self, text: &str) -> &mut Session {
        self.until(text, |screen| screen.contents().contains(text))
    }

    pub(crate) fn gets_its_terminal_back(&mut self) {
        self.until("the normal screen", |s| !s.alternate_screen() && !s.hide_cursor() && !s.bracketed_paste());
        assert_eq!(self.parser.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        self.program.exits_cleanly();
        let modes = format!("{:?}", self.pty.get_termios().unwrap().local_flags);
        assert!(modes.contains("ICANON"), "still in raw mode: {modes}");
    }
}
