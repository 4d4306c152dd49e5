//! What the watches hand to the console: always the latest state, so a burst is one update.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::RemoteHandle;
use jiff::Timestamp;
use tokio::sync::watch;

use super::error::ClusterError;
use crate::api::Kind;
use crate::release::Snapshot;
use crate::view::Row;

/// How many updates may wait in a channel before the watches stop reading.
pub(super) const BACKLOG: usize = 1024;

/// How one watch is doing, from best to worst.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WatchHealth {
    Live,
    /// The first full list has not come yet.
    #[default]
    Loading,
    /// The cluster does not serve this kind. The text says what to install.
    Absent(String),
    /// The text names the missing permission.
    Forbidden(String),
    /// The connection is lost. What is shown was true at `since`.
    Stale {
        since: Timestamp,
        reason: String,
    },
}

impl WatchHealth {
    /// The health after an error that lasts until someone adds a role or a CRD. `None` for any other error.
    pub(super) fn denied(error: &ClusterError) -> Option<WatchHealth> {
        match error {
            ClusterError::Forbidden(_) => Some(WatchHealth::Forbidden(error.to_string())),
            ClusterError::NotServed(_) | ClusterError::NotFound(_) => Some(WatchHealth::Absent(error.to_string())),
            _ => None,
        }
    }

    pub(super) fn denial_reason(&self) -> Option<&str> {
        match self {
            WatchHealth::Forbidden(reason) | WatchHealth::Absent(reason) => Some(reason),
            _ => None,
        }
    }
}

/// The health of each kind that a feed watches.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FeedHealth(pub(crate) BTreeMap<Kind, WatchHealth>);

impl FeedHealth {
    /// For the header: stale if any watch is, else the Rollouts' own health. Writes need it to be `Live`.
    pub(crate) fn overall(&self) -> &WatchHealth {
        let stale = self.0.values().filter(|health| matches!(health, WatchHealth::Stale { .. })).min();
        stale.or(self.0.get(&Kind::Rollout)).unwrap_or(&WatchHealth::Loading)
    }
}

/// The list of releases.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReleaseList {
    /// Those that need a person, then those under way, then the rest; each by namespace and name.
    /// While `health` is `Loading` these are only the first few.
    pub(crate) rows: Vec<Arc<Row>>,
    pub(crate) health: FeedHealth,
}

/// The one open release.
#[derive(Clone, Debug, Default)]
pub(crate) struct WatchedRelease {
    pub(crate) release: ReleaseLookup,
    pub(crate) health: FeedHealth,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum ReleaseLookup {
    /// Nothing is known yet; the health may say why.
    #[default]
    Loading,
    /// There is no such Rollout, or it will not parse.
    Unavailable(String),
    Found(Arc<Snapshot>),
}

/// Dropping it ends its watches.
pub(crate) struct Feed<T> {
    latest: watch::Receiver<T>,
    _task: RemoteHandle<()>,
}

impl<T: Clone + Default> Feed<T> {
    pub(super) fn spawn<F: Future<Output = ()> + Send + 'static>(run: impl FnOnce(watch::Sender<T>) -> F) -> Feed<T> {
        let (sender, latest) = watch::channel(T::default());
        Feed { latest, _task: spawn_until_dropped(run(sender)) }
    }

    /// Waits for a change and gives the state after it. Safe to cancel, as in `select!`.
    pub(crate) async fn next(&mut self) -> T {
        if self.latest.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
        self.latest.borrow_and_update().clone()
    }
}

/// Runs `work` as a task, which ends when the handle is dropped.
pub(super) fn spawn_until_dropped(work: impl Future<Output = ()> + Send + 'static) -> RemoteHandle<()> {
    let (work, handle) = work.remote_handle();
    tokio::spawn(work);
    handle
}
