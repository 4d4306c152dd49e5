//! A pod's log. Each line follows from the pod's name and the time, so none is stored.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use fastrand::Rng;
use futures::{StreamExt, stream};

use jiff::Timestamp;

use super::call::{ApiCall, ApiFailure, bad_request};
use crate::api::hash;
use crate::demo::handle::Demo;
use crate::demo::scenario::Build;
use crate::demo::scenario::Scenario;
use crate::sim::ObjectKey;

/// A pod logs one of its requests in each period of this many milliseconds.
const PERIOD: i64 = 1500;

fn stamped(millisecond: i64, text: &str) -> String {
    format!("{} {text}\n", Timestamp::from_millisecond(millisecond).unwrap_or_default())
}

/// The lines after `from`, up to `to`.
fn requests(pod: &str, build: Build, from: i64, to: i64) -> String {
    let line = |period: i64| {
        let mut random = Rng::with_seed(hash(&format!("{pod} {period}")));
        let at = period * PERIOD + random.i64(0..PERIOD);
        let request = random.choice(["GET /v1/items", "GET /v1/items", "GET /v1/session", "POST /v1/query"])?;
        let took = build.p95_ms * (0.25 + 0.8 * random.f64().powi(2));
        let text = if random.f64() * 100.0 < build.error_percent {
            format!("ERROR {request} 503 {took:.0}ms: no free database connection")
        } else {
            format!("INFO  {request} 200 {took:.0}ms trace={:08x}", random.u32(..))
        };
        (from < at && at <= to).then(|| stamped(at, &text))
    };
    (from / PERIOD..=to / PERIOD).filter_map(line).collect()
}

pub(super) fn serve(demo: &Demo, call: &ApiCall, key: ObjectKey) -> Result<Body, ApiFailure> {
    let runner = demo.lock();
    let pod = runner.cluster.pod(&key)?;
    let container = pod.spec.containers.first().cloned().unwrap_or_default();
    if pod.status.phase != "Running" {
        return Err(bad_request(format!("container {:?} is waiting to start", container.name)));
    }
    let build = Scenario::build_of(&runner.scenarios, pod).unwrap_or_default();
    let started =
        pod.metadata.creation_timestamp.unwrap_or_default().as_millisecond() + build.pods.start_seconds * 1000;
    let greeting = stamped(started, &format!("INFO  starting {}", container.image));
    if build.pods.crashes {
        let cause = stamped(started + 40, "FATAL cannot load the configuration: DATABASE_URL is not set");
        return Ok(Body::from(greeting + &cause));
    }
    let now = Timestamp::now().as_millisecond();
    let from =
        now.saturating_sub(i64::from(call.option("tailLines").parse().unwrap_or(u16::MAX)) * PERIOD).max(started);
    let past = if from == started { greeting } else { String::new() } + &requests(&key.name, build, from, now);
    let later = stream::unfold((demo.clone(), key, now), move |(demo, key, from)| async move {
        tokio::time::sleep(Duration::from_millis(500)).await;
        demo.lock().cluster.pod(&key).ok()?;
        let now = Timestamp::now().as_millisecond();
        Some((requests(&key.name, build, from, now), (demo, key, now)))
    });
    let parts = if call.option("follow") == "true" { usize::MAX } else { 1 };
    Ok(Body::from_stream(stream::iter([past]).chain(later).take(parts).map(Ok::<_, Infallible>)))
}
