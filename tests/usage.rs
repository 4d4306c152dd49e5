//! The command line itself.
#![cfg(test)]

use std::process::{Command, Output};

fn rollscope(args: &[&str]) -> Output {
    let home = tempfile::tempdir().unwrap();
    Command::new(env!("CARGO_BIN_EXE_rollscope")).env_clear().env("HOME", home.path()).args(args).output().unwrap()
}

#[test]
fn completions_are_scripts_that_know_the_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        let script = String::from_utf8(rollscope(&["completions", shell]).stdout).unwrap();
        assert!(script.contains("set-param") && script.contains("read-only"), "{shell}");
    }
}

#[test]
fn bad_usage_exits_2() {
    for args in [&["wait", "web"][..], &["wait", "web", "--for", "done", "--timeout", "5"], &["jump", "web"]] {
        assert_eq!(rollscope(args).status.code(), Some(2), "{args:?}");
    }
}
