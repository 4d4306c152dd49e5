//! Runs today's binary in `v1/`, with no cluster and nothing of the developer's environment.

use std::fs;
use std::process::{Command, Output};

use portable_pty::{CommandBuilder, PtySize};
use serde_json::Value;

use crate::pty::{Program, Session};

const ROLLSCOPE: &str = env!("CARGO_BIN_EXE_rollscope");
pub(crate) const V1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/v1");
pub(crate) const WEB: &str = include_str!("v1/web.yaml");

pub(crate) fn command(args: &[&str]) -> Command {
    let mut command = Command::new(ROLLSCOPE);
    // That folder has no kubeconfig and no config file where they are looked for.
    command.env_clear().env("HOME", V1).current_dir(V1).args(args);
    command
}

pub(crate) fn rollscope(args: &[&str]) -> Output {
    command(args).output().unwrap()
}

/// The JSON that a command prints for these manifests.
pub(crate) fn json_for(manifests: &str, args: &[&str]) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, manifests).unwrap();
    let output = command(args).args(["-o", "json", "-f"]).arg(file.path()).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("{args:?}: {error}: {output:?}"))
}

/// The demo on a large terminal, once it shows its list.
pub(crate) fn demo(args: &[&str], variables: &[(&str, &str)]) -> Session {
    let mut command = CommandBuilder::new(ROLLSCOPE);
    command.arg("demo");
    command.args(args);
    command.cwd(V1);
    command.env_clear();
    command.env("HOME", V1);
    for (name, value) in variables {
        command.env(name, value);
    }
    let (program, pty) = Program::start_sized(command, true, PtySize { rows: 40, cols: 120, ..PtySize::default() });
    let mut session = Session::attach(program, pty);
    session.sees("checkout").sees("shipping");
    session
}

/// Whether the screen has a cell that meets a condition.
pub(crate) fn has_cell(screen: &vt100::Screen, holds: impl Fn(&vt100::Cell) -> bool) -> bool {
    (0..40).any(|row| (0..120).any(|column| screen.cell(row, column).is_some_and(&holds)))
}
