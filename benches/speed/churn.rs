//! The list of 5,000 Rollouts while 200 of its objects change every second, for ten minutes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::fleet::{self, App};
use crate::harness::Cluster;
use crate::measure::{cpu_percent, mebibytes, spread};
use crate::terminal::Terminal;

const ROLLOUTS: usize = 5000;
const MINUTES: u64 = 10;
const BETWEEN_CHANGES: Duration = Duration::from_millis(5);
const WRITERS: usize = 8;
/// The first two rows stay where they are, so that the pointer has somewhere to go.
const STILL: usize = 2;

pub(crate) fn run() {
    let cluster = Cluster::private();
    fleet::add_listed(&cluster, 0..ROLLOUTS);
    let mut terminal = Terminal::open(&cluster, cluster.command().arg("-A"));
    let pid = terminal.pid();
    terminal.shows(&format!("app-00010 .* {}%", fleet::ROUTED), terminal.started);
    let quiet = press_keys(&mut terminal, Instant::now() + Duration::from_secs(15));
    println!("At rest, key to moved pointer: {}\n", spread(&quiet));

    println!("| Minute | Changes a second | Memory, MiB | CPU, % | Key to moved pointer |\n|--:|--:|--:|--:|---|");
    let (began, made) = (Instant::now(), AtomicUsize::new(0));
    thread::scope(|scope| {
        for _ in 0..WRITERS {
            scope.spawn(|| {
                while began.elapsed() < Duration::from_mins(MINUTES) {
                    let number = made.fetch_add(1, Ordering::Relaxed);
                    thread::sleep((BETWEEN_CHANGES * number as u32).saturating_sub(began.elapsed()));
                    change(&cluster, number);
                }
            });
        }
        for minute in 1..=MINUTES {
            let (before, mut keys) = (made.load(Ordering::Relaxed), Vec::new());
            let cpu = cpu_percent(pid, || keys = press_keys(&mut terminal, began + Duration::from_mins(minute)));
            let (rate, memory) = ((made.load(Ordering::Relaxed) - before) / 60, mebibytes(pid, "VmRSS"));
            println!("| {minute} | {rate} | {memory:.1} | {cpu:.1} | {} |", spread(&keys));
        }
    });
}

/// Goes round the releasing Rollouts. One change moves a row to another place in the list, the next alters its share.
fn change(cluster: &Cluster, number: usize) {
    let changing = ROLLOUTS / 10 - STILL;
    let app = App::numbered(cluster, 10 * (STILL + number / 2 % changing));
    let is_away = (number / 2 / changing).is_multiple_of(2);
    if number.is_multiple_of(2) {
        app.set_state(if is_away { "StepUpgrade" } else { "StepPaused" });
    } else {
        let spec = app.routes(if is_away { 50 } else { fleet::ROUTED });
        app.namespace.patch("VirtualService", &app.name, &json!({"spec": spec}));
    }
}

/// Other output never stops, so a key counts as answered only when the pointer has moved.
fn press_keys(terminal: &mut Terminal, until: Instant) -> Vec<f64> {
    let mut samples = Vec::new();
    while Instant::now() < until {
        for (key, row) in [("j", "app-00010"), ("k", "app-00000")] {
            terminal.idle(Duration::from_millis(fastrand::u64(100..300)));
            let sent = terminal.types(key);
            samples.push(terminal.shows(&format!("▌.*{row}"), sent));
        }
    }
    samples
}
