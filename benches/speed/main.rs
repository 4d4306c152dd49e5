//! The figures of `docs/reference/performance.md`: `cargo bench [-- PART...]`.
//!
//! It needs Linux, the programs that the real-cluster tests need, and `k9s`. Each part has its own network namespace.
#![cfg(test)]

mod churn;
mod contexts;
mod controller;
mod files;
mod fleet;
#[path = "../../tests/cluster/harness/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;
mod list;
mod measure;
mod mesh;
mod pods;
mod series;
mod terminal;
mod verdicts;

use std::process::ExitCode;

const PARTS: [(&str, fn()); 8] = [
    ("list", list::run),
    ("contexts", contexts::run),
    ("verdicts", verdicts::run),
    ("churn", churn::run),
    ("pods", pods::run),
    ("controller", controller::run),
    ("series", series::run),
    ("files", files::run),
];

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let Some(unknown) = wanted.iter().find(|word| PARTS.iter().all(|(part, _)| part != word)) {
        eprintln!("there is no part {unknown:?}; choose from {:?}", PARTS.map(|(part, _)| part));
        return ExitCode::from(2);
    }
    for (part, run) in PARTS {
        if !wanted.is_empty() && wanted.iter().all(|word| word != part) {
            continue;
        }
        // A process for each, since a part's servers keep their addresses until it ends.
        if let Some(mut command) = harness::isolated() {
            if !command.arg(part).status().expect("the benchmark needs unshare and ip").success() {
                return ExitCode::FAILURE;
            }
        } else {
            println!("\n## {part}\n");
            run();
        }
    }
    ExitCode::SUCCESS
}
