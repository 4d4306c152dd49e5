//! The binary on a pseudo-terminal, against the demo.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

const ROLLSCOPE: &str = env!("CARGO_BIN_EXE_rollscope");
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// The demo's process, which is stopped when a test ends.
struct Demo(Box<dyn Child + Send + Sync>);

impl Demo {
    /// Only a controlling terminal sends signals.
    fn start(controlling: bool) -> (Demo, Box<dyn MasterPty + Send>) {
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(ROLLSCOPE);
        command.arg("demo");
        command.env("ROLLSCOPE_CONFIG", "/dev/null");
        command.set_controlling_tty(controlling);
        (Demo(pty.slave.spawn_command(command).unwrap()), pty.master)
    }

    fn exits_cleanly(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        while self.0.try_wait().unwrap().is_none() {
            assert!(Instant::now() < deadline, "it is still running");
            thread::sleep(Duration::from_millis(20));
        }
        assert!(self.0.wait().unwrap().success());
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.0.process_id().unwrap().cast_signed()).unwrap(), signal).unwrap();
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        if self.0.try_wait().unwrap().is_none() {
            self.signal(Signal::KILL);
        }
    }
}

/// The demo on a terminal that reads it.
struct Session {
    demo: Demo,
    pty: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: mpsc::Receiver<Vec<u8>>,
    parser: vt100::Parser,
}

impl Session {
    fn start() -> Session {
        let (demo, pty) = Demo::start(true);
        let (mut reader, (sender, output)) = (pty.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while reader.read(&mut bytes).is_ok_and(|n| n > 0 && sender.send(bytes[..n].to_vec()).is_ok()) {}
        });
        let parser = vt100::Parser::new(NonZeroU16::new(24).unwrap(), NonZeroU16::new(80).unwrap(), 0);
        let mut session = Session { demo, keyboard: pty.take_writer().unwrap(), pty, output, parser };
        session.sees("waiting for approval");
        session
    }

    fn types(&mut self, keys: &str) -> &mut Session {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn until(&mut self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) -> &mut Session {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self.parser.screen()) {
            let bytes = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            assert!(bytes.is_ok(), "waited in vain for {what} on\n{}", self.parser.screen().contents());
            self.parser.process(&bytes.unwrap());
        }
        self
    }

    #[track_caller]
    fn sees(&mut self, text: &str) -> &mut Session {
        self.until(text, |screen| screen.contents().contains(text))
    }

    fn gets_its_terminal_back(&mut self) {
        self.until("the normal screen", |s| !s.alternate_screen() && !s.hide_cursor() && !s.bracketed_paste());
        self.demo.exits_cleanly();
        let modes = format!("{:?}", self.pty.get_termios().unwrap().local_flags);
        assert!(modes.contains("ICANON"), "still in raw mode: {modes}");
    }
}

#[test]
fn a_step_is_approved_from_the_keyboard() {
    let mut session = Session::start();
    session.sees("simulated").types("\r").sees("sidecars, last").types("a").sees("y yes");
    session.types("y").sees("approved step").types("q").gets_its_terminal_back();
}

#[test]
fn a_release_is_cut_uncut_jumped_and_rolled_back_from_the_keyboard() {
    let mut session = Session::start();
    session.types("x").sees("1.25 times the load").types("y").sees("all traffic is routed to stable");
    session.types("x").sees("y yes").types("y").sees("the cut is lifted");
    session.types("J").sees("Jump to a step").types("k\r").sees("y yes").types("y").sees("jumped to step 1");
    session.types("u").sees("GitOps").types("y").sees("rolled back");
}

#[test]
fn a_paste_is_text_and_a_subset_is_renamed_in_the_editor() {
    let mut session = Session::start();
    session.types("\x1b[200~qay\x1b[201~e").sees("additionalParams of");
    session.types("\x1b[200~-2\x1b[201~").sees("Change to Istio").types("\x13").sees("y yes");
    session.types("y").sees("additionalParams saved").types("\x03").gets_its_terminal_back();
}

#[test]
fn a_signal_gives_the_terminal_back() {
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let mut session = Session::start();
        session.demo.signal(signal);
        session.gets_its_terminal_back();
    }
}

#[test]
fn the_screen_follows_a_resize() {
    let mut session = Session::start();
    session.pty.resize(PtySize { rows: 10, ..PtySize::default() }).unwrap();
    session.sees("too small").pty.resize(PtySize::default()).unwrap();
    session.sees("Rollouts");
}

#[test]
fn it_exits_when_the_terminal_goes_away_without_a_signal() {
    let (mut demo, pty) = Demo::start(false);
    pty.try_clone_reader().unwrap().read_exact(&mut [0; 256]).unwrap();
    drop(pty);
    demo.exits_cleanly();
}

#[test]
fn ctrl_c_works_on_a_terminal_that_has_stopped_reading() {
    let (mut demo, pty) = Demo::start(true);
    pty.try_clone_reader().unwrap().read_exact(&mut [0; 256]).unwrap();
    let mut keyboard = pty.take_writer().unwrap();
    // Each of these repaints the screen, and together they are more than a terminal buffers.
    for _ in 0..100 {
        keyboard.write_all(b"?").unwrap();
        thread::sleep(Duration::from_millis(15));
    }
    keyboard.write_all(b"\x03").unwrap();
    demo.exits_cleanly();
}

#[test]
fn without_a_terminal_it_names_the_command_for_scripts() {
    let output = std::process::Command::new(ROLLSCOPE).arg("demo").output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert!(String::from_utf8_lossy(&output.stderr).contains("rollscope get"));
}
