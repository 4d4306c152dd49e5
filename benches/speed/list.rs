//! The list of every Rollout, turn about with k9s.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::fleet::{self, App};
use crate::harness::{Cluster, program};
use crate::measure::{cpu_percent, mebibytes, median};
use crate::terminal::Terminal;

const RUNS: usize = 5;
const IDLE: Duration = Duration::from_secs(5);
/// Before each start, so that it does not pay for the end of the program before it.
pub(crate) const REST: Duration = Duration::from_secs(2);
const FIGURES: [&str; 7] = [
    "Start to first row, ms",
    "Start to the whole list, ms",
    "A change to the screen, ms",
    "Key to output, ms",
    "Peak memory, MiB",
    "Idle CPU, % of a core",
    "Idle output, bytes a second",
];

pub(crate) fn run() {
    let cluster = Cluster::private();
    let (mut rollscope, mut k9s) = (cluster.command(), program("k9s"));
    rollscope.arg("-A");
    k9s.args(["-A", "-c", "rollouts", "--splashless"]);
    for numbers in [0..1000, 1000..5000] {
        let total = numbers.end;
        fleet::add_listed(&cluster, numbers);
        // Not counted: it fills the discovery cache of k9s.
        Terminal::open(&cluster, &k9s).shows(r"app-\d{5}", Instant::now());

        let runs: Vec<_> = (0..RUNS).map(|_| [&rollscope, &k9s].map(|each| measure(&cluster, each, total))).collect();
        println!("| {total} Rollouts | rollscope | k9s | Times less |\n|---|--:|--:|--:|");
        for (index, figure) in FIGURES.iter().enumerate() {
            let [ours, theirs] = [0, 1].map(|who| median(&runs.iter().map(|run| run[who][index]).collect::<Vec<_>>()));
            println!("| {figure} | {ours:.2} | {theirs:.2} | {:.1} |", theirs / ours);
        }
        let routed: Vec<_> = (0..RUNS).map(|_| first_routed_share(&cluster, &rollscope)).collect();
        println!("| Start to routed shares, ms | {:.2} | | |\n", median(&routed));
    }
}

/// The [`FIGURES`] of one start.
fn measure(cluster: &Cluster, command: &Command, total: usize) -> [f64; FIGURES.len()] {
    thread::sleep(REST);
    let mut terminal = Terminal::open(cluster, command);
    let (pid, started) = (terminal.pid(), terminal.started);
    let first = terminal.shows(r"app-\d{5}", started);
    let all = terminal.shows(&format!(r"[\[ ]{},?000[\] ]", total / 1000), started);

    terminal.idle(Duration::from_secs(3));
    let before = terminal.written;
    let cpu = cpu_percent(pid, || terminal.idle(IDLE));
    let bytes = (terminal.written - before) as f64 / IDLE.as_secs_f64();

    let keys = ["j", "k", "j", "k", "j", "k", "j"].map(|key| {
        terminal.idle(Duration::from_millis(170));
        let sent = terminal.types(key);
        terminal.answers(sent)
    });
    terminal.types("/");
    terminal.idle(Duration::from_millis(300));
    terminal.types("newcomer\r");
    let changes = [(); 3].map(|()| {
        // At random, since k9s looks at fixed times.
        terminal.idle(Duration::from_millis(fastrand::u64(300..1300)));
        change(cluster, &mut terminal)
    });
    [first, all, median(&changes), median(&keys), mebibytes(pid, "VmHWM"), cpu, bytes]
}

/// From sending a new Rollout to the API server to its name on the screen.
fn change(cluster: &Cluster, terminal: &mut Terminal) -> f64 {
    let app = App { name: format!("newcomer-{}", fastrand::u32(..)), ..App::numbered(cluster, 0) };
    let (rollout, sent) = (&app.manifests()["Rollout"], Instant::now());
    app.namespace.create(rollout);
    let shown = terminal.shows(&app.name, sent);
    app.namespace.request("DELETE", "Rollout", &app.name, &json!(null)).unwrap();
    shown
}

fn first_routed_share(cluster: &Cluster, rollscope: &Command) -> f64 {
    thread::sleep(REST);
    let mut terminal = Terminal::open(cluster, rollscope);
    terminal.shows(&format!("app-00000 .* {}%", fleet::ROUTED), terminal.started)
}
