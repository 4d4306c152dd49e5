//! Commands, flags, exit codes, and the JSON that needs no cluster.

use regex::Regex;

use crate::list::{assert_has_key, entries};
use crate::run::{WEB, json_for, rollscope};

/// With no cluster and no terminal most commands fail with exit code 1, but only after they were understood.
#[track_caller]
fn assert_is_understood(args: &[&str]) {
    let output = rollscope(args);
    assert!(matches!(output.status.code(), Some(0 | 1)), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn every_command_exists() {
    for args in entries("command") {
        assert_is_understood(&args);
        // A word that is no command is taken for the name of a Rollout, so that alone proves too little.
        let help = String::from_utf8(rollscope(&[args[0], "--help"]).stdout).unwrap();
        assert!(Regex::new(&format!(r"rollscope {}\s", args[0])).unwrap().is_match(&help), "{args:?}: {help}");
    }
}

#[test]
fn every_flag_and_value_is_accepted() {
    for args in entries("usage") {
        assert_is_understood(&args);
    }
}

#[test]
fn every_global_flag_is_accepted_before_and_after_every_command() {
    for flag in entries("global") {
        assert_is_understood(&flag);
        for command in entries("command") {
            assert_is_understood(&[&flag[..], &command].concat());
            assert_is_understood(&[&command[..], &flag].concat());
        }
    }
}

#[test]
fn exit_codes_keep_their_meaning() {
    for entry in entries("exit") {
        let (code, args) = (entry[0].parse().unwrap(), &entry[1..]);
        assert_eq!(rollscope(args).status.code(), Some(code), "{args:?}");
    }
}

#[test]
fn check_and_plan_keep_their_json_keys() {
    let (_, rollout_alone) = WEB.rsplit_once("---\n").unwrap();
    let check = [
        json_for(rollout_alone, &["check"]),
        json_for(&WEB.replace("hosts: [web]", "hosts: [web]\n  gateways: [edge]"), &["check"]),
        json_for(WEB, &["check", "--controller", "stock"]),
    ];
    let plan = [json_for(WEB, &["plan", "--step", "2"])];
    for entry in entries("json") {
        match entry[..] {
            ["check", path, expected] => assert_has_key("check", &check, path, expected),
            ["plan", path, expected] => assert_has_key("plan", &plan, path, expected),
            _ => panic!("no test checks {entry:?}"),
        }
    }
}
