//! A simulated cluster inside the process, behind a real `kube::Client`.
//!
//! | Module | Job |
//! |---|---|
//! | `world` | The stored objects, Kubernetes' own controllers and the mesh (pure) |
//! | `scenario` | The releases of `scenarios.yaml` (pure) |
//! | `stage` | Plays their past with the real controller, and starts new releases (pure) |
//! | `sidecars` | Counts the requests that the routes send to each pod (pure) |
//! | `chronicle` | The Events of Kubernetes' own components (pure) |
//! | `server` | The Kubernetes API over all that |

mod chronicle;
mod scenario;
mod server;
mod sidecars;
mod stage;
#[cfg(test)]
pub(crate) mod tests;

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use color_eyre::Result;
use jiff::Timestamp;
use tokio::sync::watch;

use self::stage::Stage;

/// Where all of the demo's objects are.
const NAMESPACE: &str = "shop";

/// A handle on the simulated cluster. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Demo {
    stage: Arc<Mutex<Stage>>,
    /// The world's latest `resourceVersion`.
    version: watch::Sender<u64>,
}

impl Demo {
    /// The cluster as its scenarios leave it just now.
    pub(crate) fn open() -> Result<Demo> {
        Ok(Demo::of(Stage::open(scenario::all()?, Timestamp::now())?))
    }

    fn of(stage: Stage) -> Demo {
        Demo { version: watch::Sender::new(stage.world.version()), stage: Arc::new(Mutex::new(stage)) }
    }

    pub(crate) fn client(&self) -> kube::Client {
        let demo = self.clone();
        let service = tower::service_fn(move |request| {
            let demo = demo.clone();
            async move { Ok::<_, Infallible>(server::serve(demo, request).await) }
        });
        kube::Client::new(service, NAMESPACE)
    }

    /// Gives a release's workload its next image, as a delivery pipeline would, and returns that image.
    pub(crate) fn release(&self, name: &str) -> Result<String> {
        self.change(|stage| stage.release(name))
    }

    /// Keeps pods starting and stopping on time.
    pub(crate) async fn run(self) -> Infallible {
        let mut changed = self.version.subscribe();
        loop {
            let alarm = self.change(|stage| stage.world.next_alarm());
            let left = |at: Timestamp| at.duration_since(Timestamp::now()).try_into().unwrap_or_default();
            tokio::time::timeout(alarm.map_or(Duration::MAX, left), changed.changed()).await.ok();
        }
    }

    fn lock(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Brings the stage up to now, changes it, lets Kubernetes' controllers react and wakes the watches.
    fn change<T>(&self, change: impl FnOnce(&mut Stage) -> T) -> T {
        let mut stage = self.lock();
        stage.pass_time(Timestamp::now());
        let outcome = change(&mut stage);
        stage.settle();
        let latest = stage.world.version();
        self.version.send_if_modified(|version| std::mem::replace(version, latest) != latest);
        outcome
    }
}
