//! Leader election on a Lease. Each replica times it by its own monotonic clock, so clocks need not agree.

use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{info, warn};

use crate::api::object::Object;
use crate::cluster::{Cluster, ClusterError};

/// Whoever wants to know that the controller is alive looks at this Lease, so the name may never change.
pub(crate) const LEASE: &str = "rollscope-controller";
/// How long a Lease must stay unchanged before another replica takes it.
const DURATION: Duration = Duration::from_secs(15);
/// How long a leader acts after it sent its last accepted renewal. The rest of [`DURATION`] lets its writes land.
const TERM: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(2);
/// Short enough for a second attempt within the term.
const ATTEMPT_LIMIT: Duration = Duration::from_secs(4);

pub(crate) struct Election {
    cluster: Cluster,
    collection: String,
    identity: String,
    /// The Lease's `spec` as last read, and since when it has been so.
    seen: (Value, Instant),
    /// What was last logged, so that a state is logged once.
    told: String,
}

enum Attempt {
    /// When the accepted write was sent.
    Won(Instant),
    HeldBy(String),
}

impl Election {
    /// No two live processes may share an `identity`. One that follows a dead one of its name need not wait.
    pub(crate) fn new(cluster: Cluster, namespace: &str, identity: String) -> Election {
        let collection = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
        Election { cluster, collection, identity, seen: (Value::Null, Instant::now()), told: String::new() }
    }

    /// Waits to be the leader, then runs `work`. `None` if the Lease was lost first, which drops the work.
    pub(crate) async fn lead<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let renewed = loop {
            match self.attempt().await {
                Some(Attempt::Won(at)) => break at,
                Some(Attempt::HeldBy(leader)) if self.told != leader => {
                    info!(leader, "standing by");
                    self.told = leader;
                }
                _ => {}
            }
            sleep(PERIOD).await;
        };
        tokio::select! {
            biased;
            () = self.keep(renewed) => {
                warn!("lost the Lease, and stopped reconciling");
                None
            }
            outcome = work => Some(outcome),
        }
    }

    /// Renews the Lease for as long as that works.
    async fn keep(&mut self, mut renewed: Instant) {
        loop {
            let renewal = async {
                sleep(PERIOD).await;
                self.attempt().await
            };
            let attempt = tokio::select! {
                biased;
                () = sleep_until(renewed + TERM) => return,
                attempt = renewal => attempt,
            };
            match attempt {
                Some(Attempt::Won(at)) => renewed = at,
                Some(Attempt::HeldBy(_)) => return,
                None => {}
            }
        }
    }

    async fn attempt(&mut self) -> Option<Attempt> {
        let fault = match timeout(ATTEMPT_LIMIT, self.claim()).await {
            Ok(Ok(Attempt::Won(at))) => {
                self.told.clear();
                return Some(Attempt::Won(at));
            }
            Ok(Ok(held)) => return Some(held),
            Ok(Err(ClusterError::Conflict(_))) => return None,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the API server did not answer in time".to_owned(),
        };
        if self.told != fault {
            warn!(error = fault, "cannot take or renew Lease {LEASE}");
            self.told = fault;
        }
        None
    }

    async fn claim(&mut self) -> Result<Attempt, ClusterError> {
        let stored = self.cluster.find(&self.path()).await?;
        let (method, path) = match stored {
            Some(_) => (Method::PUT, self.path()),
            None => (Method::POST, self.collection.clone()),
        };
        let mut lease = stored.unwrap_or_else(|| json!({"metadata": {"name": LEASE}}));
        // A Lease that was deleted still has its holder, who does not know yet.
        if method == Method::PUT && lease["spec"] != self.seen.0 {
            self.seen = (lease["spec"].clone(), Instant::now());
        }
        let holder = self.seen.0["holderIdentity"].text();
        if !holder.is_empty() && holder != self.identity && self.seen.1.elapsed() < DURATION {
            return Ok(Attempt::HeldBy(holder.to_owned()));
        }
        let now = format!("{:.6}", Timestamp::now());
        if lease["spec"]["holderIdentity"] != self.identity.as_str() {
            let transitions = lease["spec"]["leaseTransitions"].as_i64().map_or(0, |count| count.saturating_add(1));
            let spec = json!({"holderIdentity": self.identity, "acquireTime": now, "leaseTransitions": transitions});
            lease.set(&["spec"], spec);
        }
        lease.set(&["spec", "leaseDurationSeconds"], DURATION.as_secs());
        lease.set(&["spec", "renewTime"], now);
        let sent = Instant::now();
        self.cluster.request(method, &path, Some(&lease)).await?;
        self.seen = (lease["spec"].clone(), sent);
        Ok(Attempt::Won(sent))
    }

    /// Lets another replica lead at once. If this fails, the Lease runs out by itself.
    pub(crate) async fn resign(self) {
        let release = async {
            let stored = self.cluster.find(&self.path()).await?;
            if let Some(mut lease) = stored.filter(|lease| lease["spec"]["holderIdentity"] == self.identity.as_str()) {
                lease.unset(&["spec", "holderIdentity"]);
                self.cluster.request(Method::PUT, &self.path(), Some(&lease)).await?;
            }
            Ok::<_, ClusterError>(())
        };
        if !matches!(timeout(ATTEMPT_LIMIT, release).await, Ok(Ok(()))) {
            warn!("cannot release Lease {LEASE}; it runs out in {} seconds", DURATION.as_secs());
        }
    }

    fn path(&self) -> String {
        format!("{}/{LEASE}", self.collection)
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::future::pending;
    use std::sync::{Arc, Mutex};

    use kube::client::Body;

    use super::*;

    /// A replica whose requests hang from `cut_off` on.
    fn replica(name: &str, lease: &Arc<Mutex<Value>>, cut_off: Instant) -> Election {
        let lease = Arc::clone(lease);
        let server = tower::service_fn(move |request: http::Request<Body>| {
            let lease = Arc::clone(&lease);
            async move {
                if Instant::now() >= cut_off {
                    pending::<()>().await;
                }
                if let Ok(written) = serde_json::from_slice(&request.into_body().collect_bytes().await.unwrap()) {
                    *lease.lock().unwrap() = written;
                }
                let body = Body::from(lease.lock().unwrap().to_string().into_bytes());
                Ok::<_, Infallible>(http::Response::new(body))
            }
        });
        Election::new(Cluster::new(kube::Client::new(server, "system"), "test"), "system", name.to_owned())
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_cannot_renew_stops_well_before_another_starts() {
        let lease = Arc::new(Mutex::new(json!({"spec": {}})));
        let cut_off = Instant::now() + Duration::from_secs(60);
        let (mut first, mut second) = (replica("a", &lease, cut_off), replica("b", &lease, cut_off + DURATION * 9));
        let (stopped, started) = tokio::join!(
            async {
                first.lead(pending::<()>()).await;
                Instant::now()
            },
            async {
                sleep(Duration::from_secs(1)).await;
                second.lead(async { Instant::now() }).await.unwrap()
            }
        );
        assert!(stopped > cut_off);
        assert!(started >= stopped + Duration::from_secs(5), "{:?}", started - stopped);
        assert_eq!(lease.lock().unwrap()["spec"]["holderIdentity"], "b");
    }
}
