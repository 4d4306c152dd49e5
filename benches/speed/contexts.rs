//! One list across five contexts, turn about with the list of one. All five lead to the same API server.

use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::fleet;
use crate::harness::Cluster;
use crate::list::REST;
use crate::measure::{mebibytes, median};
use crate::terminal::Terminal;

const CONTEXTS: [&str; 5] = ["a", "b", "c", "d", "e"];
const RUNS: usize = 9;
const FIGURES: [&str; 3] = ["Start to first row, ms", "Start to the whole list, ms", "Peak memory, MiB"];

pub(crate) fn run() {
    let cluster = Cluster::private();
    fleet::add_listed(&cluster, 0..1000);
    let mut config: Value = serde_json::from_slice(&fs::read(cluster.kubeconfig()).unwrap()).unwrap();
    let admin = json!({"cluster": config["clusters"][0]["name"], "user": "admin"});
    config["contexts"] = CONTEXTS.iter().map(|name| json!({"name": name, "context": admin})).collect();
    let kubeconfig = cluster.kubeconfig().with_file_name("five-contexts");
    fs::write(&kubeconfig, config.to_string()).unwrap();

    let (mut one, mut five) = (cluster.command(), cluster.command());
    one.args(["-A", "--context", CONTEXTS[0], "--kubeconfig"]).arg(&kubeconfig);
    five.args(["-A", "--contexts", &CONTEXTS.join(","), "--kubeconfig"]).arg(&kubeconfig);
    let both = || [measure(&cluster, &one, 1), measure(&cluster, &five, CONTEXTS.len())];
    let runs: Vec<_> = (0..RUNS).map(|_| both()).collect();
    println!("| 1,000 Rollouts in each | One context | Five |\n|---|--:|--:|");
    for (index, figure) in FIGURES.iter().enumerate() {
        let [one, five] = [0, 1].map(|which| median(&runs.iter().map(|run| run[which][index]).collect::<Vec<_>>()));
        println!("| {figure} | {one:.1} | {five:.1} |");
    }
}

/// The [`FIGURES`] of one start.
fn measure(cluster: &Cluster, command: &Command, contexts: usize) -> [f64; FIGURES.len()] {
    thread::sleep(REST);
    let mut terminal = Terminal::open(cluster, command);
    let first = terminal.shows(r"app-\d{5}", terminal.started);
    let all = terminal.shows(&format!(" {contexts},?000 "), terminal.started);
    terminal.idle(Duration::from_secs(5));
    [first, all, mebibytes(terminal.pid(), "VmHWM")]
}
