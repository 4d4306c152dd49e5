//! A terminal of 120x40 that notes when each piece of output came.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{CommandBuilder, MasterPty, PtySize};
use regex::Regex;
use tempfile::TempDir;

use crate::harness::Cluster;
use crate::harness::pty::Program;
use crate::measure::millis;

const SIZE: PtySize = PtySize { rows: 40, cols: 120, pixel_width: 0, pixel_height: 0 };
const PATIENCE: Duration = Duration::from_mins(2);

pub(crate) struct Terminal {
    pub(crate) program: Program,
    pub(crate) started: Instant,
    /// Bytes of output so far.
    pub(crate) written: usize,
    keyboard: Box<dyn Write + Send>,
    output: mpsc::Receiver<(Instant, Vec<u8>)>,
    parser: vt100::Parser,
    painted: Instant,
    _pty: Box<dyn MasterPty + Send>,
    _home: TempDir,
}

impl Terminal {
    /// Starts a program with an empty home folder.
    pub(crate) fn open(cluster: &Cluster, program: &Command) -> Terminal {
        let (home, kubeconfig) = (tempfile::tempdir().unwrap(), cluster.kubeconfig());
        let mut command = CommandBuilder::new(program.get_program());
        command.args(program.get_args());
        command.env_clear();
        command.env("TERM", "xterm-256color");
        command.env("LANG", "C.UTF-8");
        command.env("HOME", home.path());
        // k9s keeps what it discovered of the API here from one start to the next, as it does for a user.
        command.env("KUBECACHEDIR", kubeconfig.with_file_name("discovered"));
        command.env("KUBECONFIG", kubeconfig);
        let started = Instant::now();
        let (program, pty) = Program::start_sized(command, true, SIZE);
        let (mut reader, (sender, output)) = (pty.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut bytes = [0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut bytes)
                && sender.send((Instant::now(), bytes[..count].to_vec())).is_ok()
            {}
        });
        let [rows, columns] = [SIZE.rows, SIZE.cols].map(|cells| NonZeroU16::new(cells).unwrap());
        let (keyboard, parser) = (pty.take_writer().unwrap(), vt100::Parser::new(rows, columns, 0));
        Terminal { program, started, written: 0, keyboard, output, parser, painted: started, _pty: pty, _home: home }
    }

    fn read(&mut self, deadline: Instant) -> bool {
        let Ok((at, bytes)) = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) else {
            return false;
        };
        self.parser.process(&bytes);
        (self.painted, self.written) = (at, self.written + bytes.len());
        true
    }

    pub(crate) fn idle(&mut self, duration: Duration) {
        let deadline = Instant::now() + duration;
        while self.read(deadline) {}
    }

    /// Gives the moment at which they were sent.
    pub(crate) fn types(&mut self, keys: &str) -> Instant {
        let sent = Instant::now();
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        sent
    }

    /// Milliseconds from `since` to the next output.
    pub(crate) fn answers(&mut self, since: Instant) -> f64 {
        assert!(self.read(since + PATIENCE), "nothing was written");
        millis(self.painted - since)
    }

    /// Waits for the screen to match. Gives the milliseconds from `since` to the output that made it so.
    #[track_caller]
    pub(crate) fn shows(&mut self, pattern: &str, since: Instant) -> f64 {
        let (regex, deadline) = (Regex::new(pattern).unwrap(), Instant::now() + PATIENCE);
        while !regex.is_match(&self.screen()) {
            assert!(self.read(deadline), "waited in vain for /{pattern}/ on\n{}", self.screen());
        }
        millis(self.painted - since)
    }

    pub(crate) fn screen(&self) -> String {
        self.parser.screen().rows(0, SIZE.cols).collect::<Vec<_>>().join("\n")
    }
}
