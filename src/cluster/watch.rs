//! One list-and-watch that never gives up, and says how it is doing.
//!
//! kube's watcher decodes a list as a whole, so one odd object would hide the rest. Here each object is handed over
//! as its JSON text, and the caller keeps only what it needs.

use std::time::Duration;

use http::Method;
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::error::{ClusterError, Status};
use super::feed::WatchHealth;
use super::items::{Head, Headed, Items};
use super::request::{Cluster, TIMEOUT, collection, decode, within};
use crate::api::kind::Kind;
use crate::release::sources::Query;

/// The server ends each watch after this long. It is the only sign of life that a quiet watch gives.
const WATCH_SECONDS: u64 = 7;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 3);
const FIRST_DELAY: Duration = Duration::from_millis(200);
/// Short, so that a server's return is seen at once. A refused connection costs it nothing.
const LONGEST_OUTAGE_DELAY: Duration = Duration::from_millis(800);
/// A role or a CRD is seldom added, and each attempt lands in the audit log.
const LONGEST_DENIAL_DELAY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    pub(super) namespace: String,
    pub(super) name: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Change<T> {
    /// Everything that there is. What it lacks is gone.
    All(Vec<(Key, T)>),
    Put(Key, T),
    Gone(Key),
    Health(WatchHealth),
}

pub(super) struct Watch<T> {
    pub(super) cluster: Cluster,
    pub(super) kind: Kind,
    /// Empty for every namespace.
    pub(super) namespace: String,
    pub(super) query: Query,
    /// From an object's JSON to what is kept of it.
    pub(super) keep: fn(Kind, &Key, &str) -> T,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// How far a watch has come, and whom it tells.
struct Cursor<Tag, T> {
    /// `None` until a list has given a version to watch from.
    version: Option<String>,
    listed_before: bool,
    /// When the objects were last known to be current.
    confirmed: Timestamp,
    health: WatchHealth,
    denials: u32,
    outages: u32,
    tag: Tag,
    changes: mpsc::Sender<(Tag, Change<T>)>,
}

impl<Tag: Clone, T> Cursor<Tag, T> {
    async fn tell(&mut self, change: Change<T>) {
        // Whoever drops the receiver also stops this task.
        self.changes.send((self.tag.clone(), change)).await.ok();
    }

    async fn report(&mut self, health: WatchHealth) {
        if self.health != health {
            self.health = health.clone();
            self.tell(Change::Health(health)).await;
        }
    }

    async fn confirm(&mut self) {
        self.confirmed = Timestamp::now();
        self.report(WatchHealth::Live).await;
    }

    /// Reports a failure and waits before the next attempt.
    async fn back_off(&mut self, error: ClusterError) {
        let health = match error {
            ClusterError::Forbidden(reason) => WatchHealth::Forbidden(reason),
            ClusterError::NotFound(reason) => WatchHealth::Absent(reason),
            other => WatchHealth::Stale { since: self.confirmed, reason: other.to_string() },
        };
        // Counted apart, since a server that is starting up denies for a moment what it will soon allow.
        let (failures, longest) = match health {
            WatchHealth::Stale { .. } => (&mut self.outages, LONGEST_OUTAGE_DELAY),
            _ => (&mut self.denials, LONGEST_DENIAL_DELAY),
        };
        let delay = FIRST_DELAY.saturating_mul(2_u32.saturating_pow(*failures)).min(longest);
        *failures = failures.saturating_add(1);
        self.report(health).await;
        sleep(delay.mul_f32(1.0 + fastrand::f32() / 4.0)).await;
    }
}

/// Appends the next part of a reply. False at its end.
async fn read_more(body: &mut Body, buffer: &mut Vec<u8>) -> Result<bool, ClusterError> {
    let Some(frame) = body.frame().await else { return Ok(false) };
    if let Some(data) = frame.map_err(|error| ClusterError::of_transport(&error))?.data_ref() {
        buffer.extend_from_slice(data);
    }
    Ok(true)
}

impl<T> Watch<T> {
    /// Runs until it is dropped. Each change carries `tag`, so that watches can share a channel.
    pub(super) async fn run<Tag: Clone>(self, tag: Tag, changes: mpsc::Sender<(Tag, Change<T>)>) {
        let mut cursor = Cursor {
            version: None,
            listed_before: false,
            confirmed: Timestamp::now(),
            health: WatchHealth::Loading,
            denials: 0,
            outages: 0,
            tag,
            changes,
        };
        loop {
            let began = Instant::now();
            match self.follow(&mut cursor).await {
                Ok(()) => {
                    (cursor.denials, cursor.outages) = (0, 0);
                    sleep_until(began + FIRST_DELAY).await;
                }
                Err(error) => {
                    // What silenced one connection has silenced the idle ones too.
                    if let Some(link) = self.cluster.link.as_ref().filter(|_| began.elapsed() >= SILENCE) {
                        link.hang_up();
                    }
                    cursor.back_off(error).await;
                }
            }
        }
    }

    /// A few objects, which come much sooner than all of them.
    pub(super) async fn first(&self, limit: usize) -> Result<Vec<(Key, T)>, ClusterError> {
        Ok(self.list(&[("limit", &limit.to_string())]).await?.1)
    }

    /// Every object, read consistently and not watched.
    pub(super) async fn once(&self) -> Result<Vec<(Key, T)>, ClusterError> {
        Ok(self.list(&[]).await?.1)
    }

    async fn open(&self, options: &[(&str, &str)]) -> Result<Body, ClusterError> {
        let uri = format!("{}?{}", collection(self.kind, &self.namespace)?, self.query.encode(options));
        // A watch is answered at once, where a list may take its time.
        let limit = if options.contains(&("watch", "true")) { SILENCE } else { TIMEOUT };
        match within(limit, self.cluster.open(Method::GET, &uri, None)).await {
            Err(ClusterError::NotFound(_)) => Err(ClusterError::not_served(self.kind)),
            reply => reply,
        }
    }

    async fn list(&self, options: &[(&str, &str)]) -> Result<(String, Vec<(Key, T)>), ClusterError> {
        let mut body = self.open(options).await?;
        let (mut items, mut buffer, mut entries) = (Items::default(), Vec::new(), Vec::new());
        // The limit is on each part, since a long list over a slow link is no failure.
        while within(TIMEOUT, read_more(&mut body, &mut buffer)).await? {
            items.read(&mut buffer, |Head { namespace, name, .. }, json| {
                let key = Key { namespace, name };
                let kept = (self.keep)(self.kind, &key, json);
                entries.push((key, kept));
            });
        }
        Ok((items.finish(&buffer)?, entries))
    }

    /// Lists if it must, then follows one watch to its end.
    async fn follow<Tag: Clone>(&self, cursor: &mut Cursor<Tag, T>) -> Result<(), ClusterError> {
        if cursor.version.is_none() {
            // The server's cache is quick, but may be older than what has been shown since.
            let options: &[_] = if cursor.listed_before { &[] } else { &[("resourceVersion", "0")] };
            let (version, entries) = self.list(options).await?;
            (cursor.version, cursor.listed_before) = (Some(version), true);
            cursor.tell(Change::All(entries)).await;
            cursor.confirm().await;
        }
        let options = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &WATCH_SECONDS.to_string()),
            ("resourceVersion", cursor.version.as_deref().unwrap_or_default()),
        ];
        let mut body = match self.open(&options).await {
            // A 410 among others: whatever is wrong with the version, a list gives a good one.
            Err(error @ ClusterError::Refused(_)) => {
                cursor.version = None;
                return Err(error);
            }
            reply => reply?,
        };
        cursor.confirm().await;

        let mut buffer = Vec::new();
        while let Ok(more) = timeout(SILENCE, read_more(&mut body, &mut buffer)).await {
            cursor.confirmed = Timestamp::now();
            if !more? {
                return Ok(());
            }
            let whole = buffer.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            for line in buffer[..whole].split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
                if let Err(error) = self.take(line, cursor).await {
                    cursor.version = None;
                    return Err(error);
                }
            }
            buffer.drain(..whole);
        }
        // Only a network can go silent. A server within the process just has nothing to say.
        self.cluster
            .link
            .as_ref()
            .map_or(Ok(()), |_| Err(ClusterError::Unreachable("the connection has gone silent".into())))
    }

    async fn take<Tag: Clone>(&self, line: &[u8], cursor: &mut Cursor<Tag, T>) -> Result<(), ClusterError> {
        let Event { r#type, object } = decode(line)?;
        if r#type == "ERROR" {
            let Status { message, .. } = decode(object.get().as_bytes())?;
            return Err(ClusterError::Unreachable(format!("the watch has expired ({message})")));
        }
        let Head { namespace, name, resource_version } = decode::<Headed>(object.get().as_bytes())?.metadata;
        let key = Key { namespace, name };
        cursor.version = Some(resource_version);
        (cursor.denials, cursor.outages) = (0, 0);
        match r#type {
            "ADDED" | "MODIFIED" => {
                let kept = (self.keep)(self.kind, &key, object.get());
                cursor.tell(Change::Put(key, kept)).await;
            }
            "DELETED" => cursor.tell(Change::Gone(key)).await,
            _ => {}
        }
        Ok(())
    }
}
