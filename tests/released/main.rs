//! What earlier releases offered to scripts and read from the user's files, checked against today's binary.
//!
//! `interface.txt` is the list, and `v1/` holds files of the first format version. The real-cluster tests check the
//! entries that need a cluster, and finish the releases in `v1/releases/`.
#![cfg(test)]

mod command_line;
mod crd;
mod environment;
mod findings;
mod list;
#[path = "../cluster/harness/pty.rs"]
#[expect(dead_code, reason = "the other tests use the rest")]
mod pty;
mod run;
mod settings;

#[test]
fn every_entry_is_of_a_kind_that_a_test_checks() {
    let here = ["command", "usage", "global", "exit", "env", "theme", "finding", "param", "crd", "crd-field", "json"];
    let in_cluster = ["cluster-exit", "cluster-env", "cluster-json"];
    for line in list::lines() {
        assert!(here.contains(&line[0]) || in_cluster.contains(&line[0]), "{line:?}");
    }
}
