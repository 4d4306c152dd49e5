//! Child processes that never outlive the tests, even when those are killed.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, kill_process};

use super::eventually;

/// A shell that cleans up if this process ends without dropping it: statics are never dropped, and a signal drops nothing.
pub(super) struct Undertaker(Child);

impl Undertaker {
    /// `script` finds `subject` in `$0`.
    pub(super) fn hire(script: &str, subject: impl AsRef<std::ffi::OsStr>) -> Self {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("read -r _ || {{ {script}; }}")).arg(subject);
        // In a group of its own, Ctrl-C does not reach it.
        shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self(shell.spawn().unwrap())
    }
}

impl Drop for Undertaker {
    fn drop(&mut self) {
        let _ = self.0.stdin.take().map(|mut stdin| stdin.write_all(b"\n"));
        let _ = self.0.wait();
    }
}

/// A server. Dropping it is `kill -9`.
pub(crate) struct Process {
    child: Child,
    log: PathBuf,
    _undertaker: Undertaker,
}

impl Process {
    pub(super) fn spawn(command: &mut Command, log: &Path) -> Self {
        let file = File::create(log).unwrap();
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let undertaker = Undertaker::hire(r#"kill -9 "$0""#, child.id().to_string());
        Self { child, log: log.to_owned(), _undertaker: undertaker }
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// All that it has printed.
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    #[track_caller]
    pub(crate) fn assert_running(&mut self) {
        if let Some(status) = self.child.try_wait().unwrap() {
            panic!("{} ended with {status}:\n{}", self.log.display(), self.log());
        }
    }

    /// Sends SIGTERM and waits for the end.
    pub(crate) fn terminate(&mut self) -> ExitStatus {
        self.assert_running();
        kill_process(self.pid(), Signal::TERM).unwrap();
        eventually("the process to end", || self.child.try_wait().unwrap().ok_or_else(|| self.log()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// How a command ended.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    pub(crate) fn of(command: &mut Command, input: &str) -> Self {
        let stdin = tempfile::tempfile().unwrap();
        std::os::unix::fs::FileExt::write_all_at(&stdin, input.as_bytes(), 0).unwrap();
        let child = command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _undertaker = Undertaker::hire(r#"kill -9 "$0""#, child.id().to_string());
        let output = child.wait_with_output().unwrap();
        let decode = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: decode(&output.stdout), stderr: decode(&output.stderr) }
    }

    /// Asserts success, and gives the standard output.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    /// Asserts exit code 1, and gives the standard error.
    #[track_caller]
    pub(crate) fn refused(self) -> String {
        assert_eq!(self.code, Some(1), "{self:#?}");
        self.stderr
    }
}

/// A program from `$KUBEBUILDER_ASSETS` or `PATH`.
pub(crate) fn program(name: &str) -> Command {
    let lists = ["KUBEBUILDER_ASSETS", "PATH"].map(|variable| std::env::var_os(variable).unwrap_or_default());
    let found = lists.iter().flat_map(std::env::split_paths).map(|folder| folder.join(name)).find(|p| p.is_file());
    Command::new(found.unwrap_or_else(|| panic!("{name} is neither in $KUBEBUILDER_ASSETS nor on PATH")))
}

/// This program again, in a network namespace that has no way out and where the pod range 10.128.0.0/24 is local.
/// `None` for the copy that runs there. The API server's pod proxy needs this, since it refuses loopback addresses.
pub(crate) fn isolated() -> Option<Command> {
    const INSIDE: &str = "ROLLSCOPE_TEST_IN_NETNS";
    let script = r#"PATH=$PATH:/usr/sbin:/sbin; ip link set lo up; ip route add local 10.128.0.0/24 dev lo; exec "$@""#;
    let mut command = Command::new("unshare");
    command.args(["--user", "--map-root-user", "--net", "sh", "-ec", script, "sh"]);
    command.arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    std::env::var_os(INSIDE).is_none().then_some(command)
}

/// Runs the test again, [`isolated`], and fails where that cannot be done. False in the outer copy, once the inner has passed.
pub(crate) fn is_in_a_network_namespace() -> bool {
    let Some(mut command) = isolated() else { return true };
    let test = std::thread::current().name().unwrap().to_owned();
    let Outcome { stdout, stderr, .. } = Outcome::of(command.args(["--ignored", "--nocapture", "--exact", &test]), "");
    assert!(stdout.contains("ok. 1 passed"), "in a network namespace (needs unshare and ip):\n{stdout}\n{stderr}");
    print!("{stdout}");
    false
}

/// A loopback port that is free now and that no other test was given.
pub(crate) fn free_port() -> u16 {
    static GIVEN: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    let mut given = GIVEN.lock().unwrap();
    // Below the ephemeral range, so that no outgoing connection takes it before its server listens.
    let is_free = |port: &u16| !given.contains(port) && TcpListener::bind(("127.0.0.1", *port)).is_ok();
    let port = std::iter::repeat_with(|| fastrand::u16(20_000..32_000)).find(is_free).unwrap();
    given.push(port);
    port
}
