//! A kubelet whose pods answer. Each has an address of its own, and counts its requests as a sidecar does.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::harness::api::RUNTIME;
use crate::harness::{Namespace, image, kubelet, name, text};

/// A deleted pod goes on answering for this long, as with a preStop hook.
const PRE_STOP: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Server {
    requests: AtomicU64,
    has_stopped: AtomicBool,
}

fn listen(address: Ipv4Addr, port: u16, router: Router) {
    let listener = RUNTIME.block_on(TcpListener::bind((address, port))).unwrap();
    RUNTIME.spawn(axum::serve(listener, router).into_future());
}

/// The pod tells its image and the request that it saw. Once stopped it fails every request, and Envoy retries none.
fn start_server(address: Ipv4Addr, image: String) -> Arc<Server> {
    let server = Arc::new(Server::default());
    let (application, sidecar) = (Arc::clone(&server), Arc::clone(&server));
    let answer = move |uri: Uri, headers: HeaderMap| async move {
        application.requests.fetch_add(1, Ordering::Relaxed);
        let status = if application.has_stopped.load(Ordering::Relaxed) { StatusCode::GONE } else { StatusCode::OK };
        let headers: BTreeMap<_, _> = headers.iter().map(|(key, value)| (key.as_str(), value.to_str().ok())).collect();
        (status, json!({"image": image, "path": uri.to_string(), "headers": headers}).to_string())
    };
    let counters = move || async move {
        let total = sidecar.requests.load(Ordering::Relaxed);
        format!("istio_requests_total{{reporter=\"destination\",response_code=\"200\"}} {total}\n")
    };
    listen(address, 8080, Router::new().fallback(answer));
    listen(address, 15090, Router::new().fallback(counters));
    server
}

/// Starts and stops the namespace's pods, until `is_over` is set.
pub(crate) fn run(namespace: &Namespace, is_over: &AtomicBool) {
    let mut running: HashMap<String, Arc<Server>> = HashMap::new();
    let mut deleted_at: HashMap<String, Instant> = HashMap::new();
    let mut addresses = (10..=u8::MAX).map(|host| Ipv4Addr::new(10, 128, 0, host));
    while !is_over.load(Ordering::Relaxed) {
        for pod in namespace.list("Pod") {
            let uid = text(&pod["metadata"]["uid"]).to_owned();
            let server =
                running.entry(uid.clone()).or_insert_with(|| start(namespace, &pod, addresses.next().unwrap()));
            let is_deleted = !pod["metadata"]["deletionTimestamp"].is_null();
            if is_deleted && deleted_at.entry(uid).or_insert_with(Instant::now).elapsed() > PRE_STOP {
                server.has_stopped.store(true, Ordering::Relaxed);
                namespace.request("DELETE", "Pod", name(&pod), &json!({"gracePeriodSeconds": 0})).unwrap();
            }
        }
        std::thread::sleep(Duration::from_millis(300));
    }
}

fn start(namespace: &Namespace, pod: &Value, address: Ipv4Addr) -> Arc<Server> {
    let server = start_server(address, image(pod).to_owned());
    let mut patch = kubelet::status(pod, true);
    patch["status"]["podIP"] = json!(address);
    namespace.patch("Pod", &format!("{}/status", name(pod)), &patch);
    server
}
