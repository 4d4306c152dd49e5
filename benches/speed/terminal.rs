//! A terminal of 120x40 that notes when each piece of output came.

use std::process::Command;
use std::time::{Duration, Instant};

use portable_pty::{CommandBuilder, PtySize};
use regex::Regex;
use rustix::process::Pid;
use tempfile::TempDir;

use crate::harness::Cluster;
use crate::harness::pty::{Program, Session};
use crate::measure::millis;

const SIZE: PtySize = PtySize { rows: 40, cols: 120, pixel_width: 0, pixel_height: 0 };
const PATIENCE: Duration = Duration::from_mins(2);

pub(crate) struct Terminal {
    session: Session,
    pub(crate) started: Instant,
    /// Bytes of output so far.
    pub(crate) written: usize,
    painted: Instant,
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
        Terminal { session: Session::attach(program, pty), started, written: 0, painted: started, _home: home }
    }

    pub(crate) fn pid(&self) -> Pid {
        self.session.program.pid()
    }

    fn read(&mut self, deadline: Instant) -> bool {
        let Some((at, bytes)) = self.session.read(deadline) else { return false };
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
        self.session.types(keys);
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
        self.session.screen().rows(0, SIZE.cols).collect::<Vec<_>>().join("\n")
    }
}
