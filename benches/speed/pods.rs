//! Opening a release of 500 pods, each with a sidecar that answers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::net::TcpListener;

use crate::fleet::App;
use crate::harness::api::RUNTIME;
use crate::harness::{Cluster, name};
use crate::measure::{cpu_percent, mebibytes, median};
use crate::terminal::Terminal;

const ADDRESS: &str = "10.128.0.1";
const WATCHED: Duration = Duration::from_secs(30);

static REQUESTS: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn run() {
    let cluster = Cluster::private();
    let _controller = cluster.start_controller();
    let app = App::numbered(&cluster, 0);
    let mut manifests = app.manifests();
    manifests.get_mut("Deployment").unwrap()["spec"]["replicas"] = json!(500);
    manifests.get_mut("Rollout").unwrap()["spec"]["strategy"]["canary"]["steps"][0]["replicas"] = json!("20%");
    app.create(&manifests);
    app.wait_until_idle();
    app.release();
    app.wait_for_approval();
    for pod in app.namespace.list("Pod") {
        let status = json!({"status": {"podIP": ADDRESS, "podIPs": [{"ip": ADDRESS}]}});
        app.namespace.patch("Pod", &format!("{}/status", name(&pod)), &status);
    }
    serve_sidecars();

    let open = || Terminal::open(&cluster, cluster.command().args(["-n", &app.namespace.name, &app.name]));
    let stages = [
        ("the step and its routed share", r"routed +20%"),
        ("every pod counted", "400/400"),
        ("measured traffic", r"measured +\d+"),
    ];
    let runs = [(); 5].map(|()| {
        let mut terminal = open();
        stages.map(|(_, pattern)| terminal.shows(pattern, terminal.started))
    });
    for (index, (stage, _)) in stages.iter().enumerate() {
        println!("Start to {stage}: {:.0} ms", median(&runs.map(|run| run[index])));
    }

    let mut terminal = open();
    terminal.shows("sampled", terminal.started);
    let (pid, before) = (terminal.pid(), REQUESTS.load(Ordering::Relaxed));
    let cpu = cpu_percent(pid, || terminal.idle(WATCHED));
    let rate = (REQUESTS.load(Ordering::Relaxed) - before) as f64 / WATCHED.as_secs_f64();
    println!("While open: {rate:.1} sidecar requests a second, {cpu:.1}% CPU, {:.1} MiB", mebibytes(pid, "VmHWM"));
    println!("It says: {}", terminal.screen().lines().find(|line| line.contains("sampled")).unwrap_or_default());
}

/// One server stands in for them all: every pod takes ten requests a second.
fn serve_sidecars() {
    let began = Instant::now();
    let stats = move || async move {
        REQUESTS.fetch_add(1, Ordering::Relaxed);
        let total = began.elapsed().as_millis() / 100;
        format!("istio_requests_total{{reporter=\"destination\",response_code=\"200\"}} {total}\n")
    };
    let router = axum::Router::new().route("/stats/prometheus", axum::routing::get(stats));
    let listener = RUNTIME.block_on(TcpListener::bind((ADDRESS, 15090))).unwrap();
    RUNTIME.spawn(axum::serve(listener, router).into_future());
}
