//! SHIM: the old names, until their callers use the new ones. Then this file goes.

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::watch;

use super::access::{self, Rights};
use super::client::Cluster;
use super::error::ClusterError;
use super::events::{self, Timeline};
use super::feed::{Feed, ReleaseList, WatchedRelease};
use super::logs::{self, Logs};
use super::new_event::new_event;
use super::{list_feed, release_feed, snapshot, write};
use crate::actions::action::Proposal;
use crate::actions::pending_write::PendingWrite;
use crate::api::kind::Kind;
use crate::release::neighbours::Neighbours;
use crate::release::snapshot::Snapshot;
use crate::view::events::EventFilter;
use crate::view::logs::LogSource;

impl Cluster {
    pub(crate) fn watch_list(&self, namespace: Option<&str>) -> Feed<ReleaseList> {
        list_feed::watch_list(self, namespace)
    }
    pub(crate) fn watch_release(&self, namespace: &str, name: &str) -> Feed<WatchedRelease> {
        release_feed::watch_release(self, namespace, name)
    }
    pub(crate) fn watch_events(&self, namespace: &str, filter: EventFilter) -> Feed<Timeline> {
        events::watch_events(self, namespace, filter)
    }
    pub(crate) fn follow_logs(&self, namespace: &str, wanted: watch::Receiver<Vec<LogSource>>) -> Feed<Logs> {
        logs::follow_logs(self, namespace, wanted)
    }
    pub(crate) async fn rights(&self, namespace: &str) -> Result<Rights, ClusterError> {
        Rights::read(self, namespace).await
    }
    pub(crate) async fn namespaces(&self) -> Result<Vec<String>, ClusterError> {
        access::namespaces(self).await
    }
    pub(crate) fn operator() -> String {
        access::local_username()
    }
    pub(crate) async fn send(&self, proposal: Proposal) -> Result<PendingWrite, ClusterError> {
        write::send(self, proposal).await
    }
    pub(crate) async fn partial_snapshot(&self, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
        snapshot::for_user(self, namespace, name).await
    }
    pub(crate) async fn surveyed_snapshot(&self, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
        snapshot::with_neighbours(self, namespace, name).await
    }
    pub(crate) async fn neighbours(&self, namespace: &str, rollouts: &[Value]) -> Option<Neighbours> {
        snapshot::neighbours(self, namespace, rollouts).await
    }
}

impl Rights {
    pub(crate) fn lack_to_patch(&self, kind: Kind, status: bool, name: &str) -> Option<String> {
        self.missing_to_patch(kind, status, name)
    }
}

pub(crate) fn event_object(involved: &Value, warning: bool, reason: &str, message: &str, now: Timestamp) -> Value {
    new_event(serde_json::from_value(involved.clone()).unwrap_or_default(), warning, reason, message, now)
}
