//! Our controller with 1,000 Rollouts, 100 of them waiting for an approval.

use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use futures::{StreamExt, future};
use kube::runtime::watcher::Event;
use serde_json::{Value, json};

use crate::fleet::{self, App};
use crate::harness::api::RUNTIME;
use crate::harness::{Cluster, name, text};
use crate::measure::{cpu_percent, mebibytes, millis, spread};

const ROLLOUTS: usize = 1000;
const APPROVALS: usize = 50;
const RESTING: Duration = Duration::from_secs(30);

/// Each change to an object of a kind, and when the watch brought it.
type Changes = Receiver<(Instant, Value)>;

pub(crate) fn run() {
    let cluster = Cluster::private();
    let mut controller = cluster.start_controller();
    fleet::for_each(&cluster, 0..ROLLOUTS, |app| app.create(&app.manifests()));
    fleet::for_each(&cluster, 0..ROLLOUTS, |app| app.wait_until_idle());
    let releasing = || (0..ROLLOUTS).map(|number| App::numbered(&cluster, number)).filter(|app| app.is_releasing);
    releasing().for_each(|app| app.release());
    releasing().for_each(|app| app.wait_for_approval());

    let watches = ["Rollout", "ReplicaSet"].map(|kind| changes(&cluster, kind));
    thread::sleep(Duration::from_secs(15));
    let before = reads(&cluster);
    let cpu = cpu_percent(controller.pid(), || thread::sleep(RESTING));
    let rate = (reads(&cluster) - before) / RESTING.as_secs_f64();
    println!("While they wait: {cpu:.1}% CPU, and {rate:.0} reads a second at the API server");

    let mut waiting = releasing();
    approve(waiting.by_ref().take(APPROVALS), &watches);
    println!("Peak memory: {:.1} MiB", mebibytes(controller.pid(), "VmHWM"));

    println!("\nFrom the moment that a new controller leads, and has every Rollout to look at:");
    assert!(controller.terminate().success());
    let controller = cluster.start_controller();
    approve(waiting.take(APPROVALS / 5), &watches);
    println!("Peak memory: {:.1} MiB", mebibytes(controller.pid(), "VmHWM"));
}

/// One after another, a second or two apart.
fn approve<'a>(apps: impl Iterator<Item = App<'a>>, [rollouts, replica_sets]: &[Changes; 2]) {
    let (mut started, mut scaled) = (Vec::new(), Vec::new());
    for app in apps {
        let sent = Instant::now();
        app.namespace.approve_rollout(&app.name);
        let first = |changes: &Changes, holds: &dyn Fn(&Value) -> bool| loop {
            let (at, object) = changes.recv_timeout(Duration::from_mins(1)).expect("the controller did not react");
            if at > sent && name(&object).starts_with(&app.name) && holds(&object) {
                return millis(at - sent);
            }
        };
        started.push(first(rollouts, &|rollout| rollout["status"]["canaryStatus"]["currentStepIndex"] == 2));
        scaled.push(first(replica_sets, &|set| set["spec"]["replicas"] == 2 && is_canary(set)));
        thread::sleep(Duration::from_millis(fastrand::u64(1000..2000)));
    }
    println!("Approval sent to the next step in the status: {}", spread(&started));
    println!("Approval sent to the canary scaled up: {}", spread(&scaled));
}

fn is_canary(replica_set: &Value) -> bool {
    text(&replica_set["spec"]["template"]["spec"]["containers"][0]["image"]) == "web:2"
}

fn changes(cluster: &Cluster, kind: &str) -> Changes {
    let (sender, changes) = mpsc::channel();
    let forward = move |event| {
        let is_heard = match event {
            Event::Apply(object) => sender.send((Instant::now(), json!(object))).is_ok(),
            _ => true,
        };
        future::ready(is_heard)
    };
    RUNTIME.spawn(cluster.api.watch(kind, None).all(forward));
    changes
}

/// The API server's own count of gets and lists.
fn reads(cluster: &Cluster) -> f64 {
    let metrics = cluster.request("GET", "/metrics", &Value::Null).unwrap();
    let is_read = |line: &&str| {
        line.starts_with("apiserver_request_total{")
            && (line.contains("verb=\"GET\"") || line.contains("verb=\"LIST\""))
    };
    text(&metrics).lines().filter(is_read).map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}
